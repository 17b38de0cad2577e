"""Request bodies, read only once the sender is known, and never past a limit.

FastAPI's own body parameters are read whole before any dependency runs, so no route uses them.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from groundqa.errors import InputError
from groundqa.files.text import decode_text, parse_json
from groundqa_common.web.dependencies import CurrentUser

MAX_JSON_BYTES = 256 << 10
FILE_SCHEMA = {"type": "string", "format": "binary"}

Model = TypeVar("Model", bound=BaseModel)


async def limited_stream(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    too_large = HTTPException(413, f"what was sent is over the limit of {max_bytes:,} bytes")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > max_bytes:
            raise too_large
        yield chunk


def json_body(
    model: type[Model], max_bytes: int = MAX_JSON_BYTES
) -> Callable[..., Awaitable[Model]]:
    """A dependency. It reads JSON as a file of it would be read, whatever the Content-Type."""

    async def read(request: Request, _: CurrentUser) -> Model:
        content = b"".join([chunk async for chunk in limited_stream(request, max_bytes)])
        fields = parse_json(decode_text(content, "the body"), "the body")
        if not isinstance(fields, dict):
            raise InputError("the body must be one JSON object")
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            findings = [{**found, "loc": ("body", *found["loc"])} for found in error.errors()]
            raise RequestValidationError(findings) from None

    return read


def documented_as(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that depends on `json_body(model)`."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        target = definitions.get(node.get("$ref", "").rpartition("/")[2], {})
        return {key: inlined(value) for key, value in (target | node).items() if key != "$ref"}

    return body_of_types({"application/json": inlined(schema)})


def body_of_types(schemas: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads a body of one of these media types."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


BINARY_BODY = body_of_types({"application/octet-stream": FILE_SCHEMA})
