"""A scripted OpenAI-compatible endpoint, over real HTTP on loopback.

    with ChatServer(["yes", Calls(("detect_objects", {"query": "chair"})), Status(429)]) as server:
        model = ChatModel(server.endpoint())

A script is a list of replies, whose last one repeats, or a function of the request body.
A reply is text, `Truncated`, `Calls`, `Status`, `HANG_UP`, or a dict that is sent as the body.
"""

import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from groundqa.chat.catalog import Endpoint

HANG_UP = object()
_call_numbers = itertools.count(1)


@dataclass
class Status:
    code: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)
    details: list | None = None  # as Google's errors have


@dataclass
class Truncated:
    text: str = ""


class Calls:
    """Tool calls, each (name, arguments) or (name, arguments, id). Text arguments go as given."""

    def __init__(self, *calls):
        self.calls = calls


def text_of(body):
    """All the text of a request's messages."""
    return "\n".join(part["text"] for part in _parts(body) if part["type"] == "text")


def images_of(body):
    return [part["image_url"]["url"] for part in _parts(body) if part["type"] == "image_url"]


def _parts(body):
    for message in body["messages"]:
        content = message.get("content") or []
        yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def _tool_call(name, arguments, call_id=None):
    return {
        "id": f"call-{next(_call_numbers)}" if call_id is None else call_id,
        "type": "function",
        "function": {
            "name": name,
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        },
    }


def _completion(reply):
    if isinstance(reply, dict):
        return reply
    if isinstance(reply, Calls):
        calls = [_tool_call(*call) for call in reply.calls]
        message, reason = {"content": None, "tool_calls": calls}, "tool_calls"
    elif isinstance(reply, Truncated):
        message, reason = {"content": reply.text}, "length"
    else:
        message, reason = {"content": reply}, "stop"
    return {
        "object": "chat.completion",
        "choices": [{"message": {"role": "assistant", **message}, "finish_reason": reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 5},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        except (ConnectionError, ValueError):
            return  # the client was killed while it was sending
        if self.path == "/v1/chat/completions":
            reply = self.server.owner.reply_to(body, self.headers)
        else:
            reply = Status(404, "no such route")
        if isinstance(reply, Status):
            details = {"details": reply.details} if reply.details else {}
            self._send(reply.code, {"error": {"message": reply.message} | details}, reply.headers)
        elif reply is not HANG_UP:
            self._send(200, _completion(reply), {})

    def _send(self, code, body, headers):
        content = json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class ChatServer:
    """`requests` holds each request's body and `headers` its headers, in order of arrival."""

    def __init__(self, script):
        self.script = script
        self.requests = []
        self.headers = []
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def endpoint(self, name="scripted", **fields):
        return Endpoint(name, self.url, name, **fields)

    def reply_to(self, body, headers):
        with self._lock:
            position = len(self.requests)
            self.requests.append(body)
            self.headers.append(headers)
        if callable(self.script):
            return self.script(body)
        return self.script[min(position, len(self.script) - 1)]
