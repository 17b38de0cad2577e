import time
from email.utils import formatdate

import pytest
from pydantic import SecretStr

from groundqa.chat.client import ChatModel, RequestRefused, ToolCall
from groundqa.errors import InputError, Outage
from tests.support.chat_server import HANG_UP, Calls, ChatServer, Status, Truncated

HELLO = [{"role": "user", "content": "hello"}]
AT_ONCE = {"Retry-After": "0"}


def reply_to(*script, **options):
    with ChatServer(list(script)) as server:
        return ChatModel(server.endpoint(), attempts=3).complete(HELLO, **options), server.requests


def test_a_reply_has_its_text_and_token_counts():
    reply, (request,) = reply_to("hi", max_tokens=7, json_schema={"type": "object"})
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("hi", 100, 5)
    assert (request["temperature"], request["max_tokens"]) == (0, 7)
    assert request["response_format"]["json_schema"]["schema"] == {"type": "object"}


def test_tool_calls_and_truncation():
    assert reply_to(Calls(("find", "{", "c1")))[0].tool_calls == [ToolCall("c1", "find", "{")]
    assert reply_to(Truncated())[0].truncated


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"content": None}, ""),
        ({"content": None, "refusal": "I cannot"}, "I cannot"),
        ({"content": [{"type": "thinking"}, {"type": "text", "text": "B"}]}, "B"),
        ({"content": "half \ud83d"}, "half ?"),
    ],
)
def test_dialects(message, text):
    assert reply_to({"choices": [{"message": message}]})[0].text == text


@pytest.mark.parametrize(
    "fault", [Status(429, headers=AT_ONCE), Status(500), HANG_UP, {"error": "upstream"}]
)
def test_a_passing_fault_is_retried(fault):
    reply, requests = reply_to(fault, "hi")
    assert (reply.text, len(requests)) == ("hi", 2)


def test_a_time_out_is_an_outage():
    with ChatServer(lambda _: time.sleep(1) or "late") as server:
        model = ChatModel(server.endpoint(timeout_s=0.05), attempts=1)
        with pytest.raises(Outage, match="no reply in"):
            model.complete(HELLO)


def test_retries_are_bounded():
    with ChatServer([Status(503, headers=AT_ONCE)]) as server, pytest.raises(Outage, match="503"):
        ChatModel(server.endpoint(), attempts=3).complete(HELLO)
    assert len(server.requests) == 3


def test_retry_after_holds_back_the_next_request_too():
    with ChatServer([Status(429, headers={"Retry-After": "1"}), "hi"]) as server:
        model = ChatModel(server.endpoint(), attempts=1)
        started = time.monotonic()
        with pytest.raises(Outage):
            model.complete(HELLO)
        model.complete(HELLO)
        assert time.monotonic() - started >= 1


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_is_handed_to_the_caller(as_date):
    when = formatdate(time.time() + 3600, usegmt=True) if as_date else "3600"
    with pytest.raises(Outage) as raised:
        reply_to(Status(429, headers={"Retry-After": when}), "hi")
    assert raised.value.retry_after_s == pytest.approx(3600, abs=300)


def test_a_reasoning_model_is_adapted_to_once():
    def reasoning_model(body):
        if "max_tokens" in body:
            return Status(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        return Status(400, "Unsupported value: 'temperature'") if "temperature" in body else "hi"

    with ChatServer(reasoning_model) as server:
        model = ChatModel(server.endpoint())
        assert [model.complete(HELLO, max_tokens=9).text for _ in range(2)] == ["hi", "hi"]
    assert len(server.requests) == 4
    assert server.requests[-1]["max_completion_tokens"] == 9


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (Status(401), InputError),
        (Status(404), InputError),
        (Status(400, "Invalid model name passed in"), InputError),
        (Status(400, "API key not valid"), InputError),
        (Status(400, "image too small"), RequestRefused),
        (Status(400, "max_tokens is too large"), RequestRefused),
    ],
)
def test_a_lasting_fault_is_not_retried(status, kind):
    with pytest.raises(kind):
        reply_to(status, "hi")


@pytest.mark.parametrize("code", [200, 400, 401, 404, 500])
def test_a_key_that_is_quoted_back_stays_out_of_errors(code):
    with ChatServer([Status(code, "you sent sk-secret")]) as server:
        model = ChatModel(server.endpoint(key=SecretStr("sk-secret")), attempts=1)
        with pytest.raises((InputError, Outage, RequestRefused)) as raised:
            model.complete(HELLO)
    assert server.headers[0]["Authorization"] == "Bearer sk-secret"
    assert "sk-secret" not in str(raised.value)
