"""/ and /static. They hold nobody's data, so they need no token."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

from groundqa_api.dashboard import new_run

STATIC = Path(__file__).with_name("static")
# Trusted Types make the browser itself refuse to turn a string into markup.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
# Not the system's table: browsers refuse a module that it calls text/plain.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    path.relative_to(STATIC).as_posix(): path
    for path in STATIC.rglob("*")
    if path.suffix in _MEDIA_TYPES
}

router = APIRouter(include_in_schema=False)
router.include_router(new_run.router)


@router.api_route("/", methods=["GET", "HEAD"])
def page(request: Request) -> Response:
    return static_file(request, "index.html")


@router.get("/static/{name:path}")
def static_file(request: Request, name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "the dashboard has no such file; reload the page")
    content = _FILES[name].read_bytes()
    headers = {
        "Cache-Control": "no-cache",  # so an upgrade never mixes old modules with new
        "Content-Security-Policy": CONTENT_SECURITY_POLICY,
        "ETag": f'"{hashlib.sha256(content).hexdigest()[:32]}"',
        "Referrer-Policy": "same-origin",
    }
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(None, 304, headers)
    return Response(content, 200, headers, _MEDIA_TYPES[_FILES[name].suffix])
