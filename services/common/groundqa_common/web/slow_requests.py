"""Streaming the steps of a slow request, to a client that accepts lines of JSON.

A request that is still at some step after a second is answered with 200 and a line each second.
The last line holds the `status` and the `body` that the request would otherwise have had.
A request with a body is stopped if its client leaves, and so is a download.
"""

import asyncio
import json
from collections.abc import AsyncIterator

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from groundqa import steps
from groundqa_common.web.problems import problem

LINE_EVERY_S = 1.0
_HEADERS = [
    (b"content-type", steps.MEDIA_TYPE.encode()),
    (b"x-accel-buffering", b"no"),  # or nginx would hold the lines back
]


class StreamSteps:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        accepted = Headers(scope=scope).get("accept", "") if scope["type"] == "http" else ""
        if steps.MEDIA_TYPE not in accepted:
            return await self._app(scope, receive, send)
        with steps.following() as follower:
            exchange = _Exchange(Request(scope, receive), send, follower)
            reporting = asyncio.create_task(exchange.report_steps())
            try:
                await self._app(scope, exchange.receive, exchange.send)
            finally:
                reporting.cancel()


async def stop_with_its_client(request: Request) -> AsyncIterator[None]:
    """A dependency for routes that send a file, which leaves no room for steps."""

    async def watch(follower: steps.Follower) -> None:
        while not follower.has_left:
            await asyncio.sleep(LINE_EVERY_S)
            follower.has_left = await request.is_disconnected()

    with steps.following() as follower:
        watching = asyncio.create_task(watch(follower))
        try:
            yield
        finally:
            watching.cancel()


class _Exchange:
    """One request, and its answer, which goes out as it is unless lines have gone before it."""

    def __init__(self, request: Request, send: Send, follower: steps.Follower) -> None:
        self._request, self._send, self._follower = request, send, follower
        headers = request.headers
        self._has_body = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        self._is_read = False
        self._is_streaming = self._has_ended = False
        self._status: int | None = None
        self._body = b""
        self._sending = asyncio.Lock()

    @property
    def _is_received(self) -> bool:
        return self._is_read or not self._has_body

    async def report_steps(self) -> None:
        while not await self._has_client_left():
            async with self._sending:
                if self._status is not None:
                    return
                if self._is_received and (step := self._follower.latest):
                    await self._send_line(step._asdict())
        # The others fill a cache, or act on what is already there, and are better finished.
        self._follower.has_left = self._has_body

    async def receive(self) -> Message:
        if self._has_body or self._is_read:
            message = await self._request.receive()
        else:  # looking for the client may have taken the server's own empty message
            message = {"type": "http.request"}
        self._is_read = not message.get("more_body")
        return message

    async def send(self, message: Message) -> None:
        async with self._sending:
            self._status = message.get("status", self._status)
            if not self._is_streaming:
                await self._send(message)
            elif not self._has_ended:
                await self._gather(message)

    async def _has_client_left(self) -> bool:
        await asyncio.sleep(LINE_EVERY_S)
        # Asking any sooner would take a part of the body.
        return self._is_received and await self._request.is_disconnected()

    async def _gather(self, message: Message) -> None:
        if message["type"] == "http.response.body":
            self._body += message.get("body", b"")
            if not message.get("more_body"):
                await self._end(self._status, self._body)
        elif "json" not in Headers(raw=message["headers"]).get("content-type", "json"):
            refusal = problem(406, f"this route gives a file; do not accept {steps.MEDIA_TYPE}")
            await self._end(refusal.status_code, bytes(refusal.body))

    async def _end(self, status: int | None, body: bytes) -> None:
        self._has_ended = True
        await self._send_line({"status": status, "body": json.loads(body or "null")})

    async def _send_line(self, line: object) -> None:
        if not self._is_streaming:
            self._is_streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        part = {"body": f"{json.dumps(line)}\n".encode(), "more_body": not self._has_ended}
        await self._send({"type": "http.response.body", **part})
