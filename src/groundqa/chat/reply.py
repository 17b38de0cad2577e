"""What a model said, read from the many dialects of a chat completion."""

import json
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # meant to be JSON, but the model wrote it


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    truncated: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    latency_s: float = 0.0


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _Call(BaseModel):
    id: str | None = None
    function: _Function = _Function()


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def read_completion(body: bytes, latency_s: float) -> Reply:
    """Raises ValueError if the body is not a chat completion."""
    # Not pydantic's own JSON parser, which refuses the half emoji that a cut-off reply can end in.
    completion = _Completion.model_validate(json.loads(body.decode(errors="replace")))
    choice, usage = completion.choices[0], completion.usage or _Usage()
    content = choice.message.content or choice.message.refusal or ""
    if not isinstance(content, str):
        content = "".join(part.text for part in content if part.type == "text")
    return Reply(
        text=content.encode(errors="replace").decode(),
        tool_calls=[_tool_call(call) for call in choice.message.tool_calls or ()],
        truncated=choice.finish_reason == "length",
        input_tokens=usage.prompt_tokens or 0,
        output_tokens=usage.completion_tokens or 0,
        latency_s=latency_s,
    )


def _tool_call(call: _Call) -> ToolCall:
    arguments = call.function.arguments
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return ToolCall(call.id or "", call.function.name or "", text)
