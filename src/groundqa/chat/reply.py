"""What a model said, read from the many dialects of a chat completion."""

import json
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict

_SERVER_FAILURES = {"error", "abort", "network_error", "insufficient_system_resource"}
_SENT_BACK = {"reasoning_content", "reasoning_details", "extra_content"}


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # meant to be JSON, but the model wrote it
    # The provider's own fields, such as Gemini's thought signature, which must be sent back.
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    truncated: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    latency_s: float = 0.0
    model: str | None = None  # the version that the endpoint says has answered
    extra: dict[str, Any] = field(default_factory=dict)  # to send back with the tool calls


class Interrupted(ValueError):
    """The server says that it failed while the model was writing."""


class Filtered(ValueError):
    """The provider's content filter withheld the reply."""


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _Call(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str | None = None
    type: Any = None
    index: Any = None
    function: _Function = _Function()


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: Any = None
    extra_content: Any = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None

    @property
    def output_tokens(self) -> int:
        """With the thinking, which is billed as output but which Gemini puts only in the total."""
        rest = (self.total_tokens or 0) - self.prompt_tokens if self.prompt_tokens else 0
        return max(self.completion_tokens or 0, rest)


class _Completion(BaseModel):
    choices: list[_Choice] | None = None
    model: Any = None
    error: Any = None
    usage: _Usage | None = None


def read_completion(body: bytes, latency_s: float, max_tokens: int) -> Reply:
    """Read a response's body. Raises ValueError if it holds no reply of the model's."""
    # Not pydantic's own JSON parser, which refuses the half emoji that a cut-off reply can end in.
    completion = _Completion.model_validate(json.loads(body.decode(errors="replace")))
    choice, usage = (completion.choices or [_Choice()])[0], completion.usage or _Usage()
    reason, message = (choice.finish_reason or "").lower(), choice.message or _Message()
    if completion.error or choice.error or reason in _SERVER_FAILURES:
        raise Interrupted(json.dumps(completion.error or choice.error or reason))
    if reason == "content_filter":
        raise Filtered
    content = message.content or message.refusal or ""
    if not isinstance(content, str):
        content = "".join(part.text for part in content if part.type == "text")
    is_empty = not (content.strip() or message.tool_calls)
    # When thinking takes the whole budget, some gateways give no reason, or no choice at all.
    budget_spent = usage.output_tokens >= 0.95 * max_tokens
    truncated = reason in ("length", "max_tokens") or (is_empty and budget_spent)
    if choice.message is None and not truncated:
        raise ValueError("no message")
    thought = message.reasoning_content or message.reasoning
    if is_empty and not truncated and isinstance(thought, str):
        # A server that expects thinking files the whole reply there if the model did none.
        content = thought
    return Reply(
        text=_storable(content),
        tool_calls=[_tool_call(call) for call in message.tool_calls or ()],
        truncated=truncated,
        input_tokens=usage.prompt_tokens or 0,
        output_tokens=usage.output_tokens,
        latency_s=latency_s,
        model=_storable(str(completion.model))[:200] if completion.model else None,
        extra=message.model_dump(include=_SENT_BACK, exclude_none=True),
    )


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _tool_call(call: _Call) -> ToolCall:
    arguments = call.function.arguments
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return ToolCall(call.id or "", call.function.name or "", text, call.model_extra or {})
