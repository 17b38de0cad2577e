import threading
import time
from email.utils import formatdate

import pytest
from pydantic import SecretStr

from groundqa.chat import client
from groundqa.chat.client import ChatModel, RateLimited, RequestRefused
from groundqa.chat.reply import ToolCall
from groundqa.errors import FrameError, InputError, Outage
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
    sent = request["response_format"]["json_schema"]
    assert (sent["schema"], sent["strict"]) == ({"type": "object"}, True)


def test_tool_calls_and_truncation():
    assert reply_to(Calls(("find", "{", "c1")))[0].tool_calls == [ToolCall("c1", "find", "{")]
    assert reply_to(Truncated())[0].truncated


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"content": None}, ""),
        ({"content": None, "refusal": "I cannot"}, "I cannot"),
        ({"content": [{"type": "thinking"}, {"type": "text", "text": "B"}]}, "B"),
        ({"content": None, "reasoning_content": "C"}, "C"),
        ({"content": "B", "reasoning": "C?"}, "B"),
        ({"content": "half \ud83d"}, "half ?"),
    ],
)
def test_dialects(message, text):
    assert reply_to({"choices": [{"message": message}]})[0].text == text


@pytest.mark.parametrize(
    "fault",
    [
        Status(429, headers=AT_ONCE),
        Status(500),
        HANG_UP,
        {"error": "upstream"},
        {"choices": []},
        {"choices": [{"message": {"content": "A door is on the"}, "finish_reason": "error"}]},
    ],
)
def test_a_passing_fault_is_retried(fault):
    reply, requests = reply_to(fault, "hi")
    assert (reply.text, len(requests)) == ("hi", 2)


def test_a_time_out_is_an_outage():
    gave_up = threading.Event()
    with ChatServer(lambda _: gave_up.wait(120) and "late") as server:
        model = ChatModel(server.endpoint(timeout_s=0.05), attempts=1)
        with pytest.raises(Outage, match="no reply in"):
            model.complete(HELLO)
        gave_up.set()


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
        (Status(429, "insufficient_quota"), InputError),
        ({"choices": [{"message": {}, "finish_reason": "content_filter"}]}, RequestRefused),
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


@pytest.mark.parametrize(
    "choices", [[], [{"message": {"reasoning_content": "B, or"}, "finish_reason": "stop"}]]
)
def test_a_budget_spent_on_thinking_is_a_truncation(choices):
    spent = {"choices": choices, "usage": {"completion_tokens": 50}, "model": "m-0614"}
    with ChatServer([spent]) as server:
        model = ChatModel(server.endpoint(max_tokens=50))
        reply = model.complete(HELLO)
    assert (reply.text, reply.truncated, reply.model) == ("", True, "m-0614")
    with pytest.raises(FrameError, match="whole budget of 50 tokens"):
        model.require_finished(reply)


@pytest.mark.parametrize(
    "refusal",
    [
        Status(400, "auto tool choice requires --enable-auto-tool-choice"),
        Status(400, "gemma3 does not support tools"),
        Status(500, "tools param requires --jinja flag"),
        Status(400, "Function call is missing a thought_signature"),
    ],
)
def test_an_endpoint_that_cannot_call_tools_stops_the_run_in_its_own_words(refusal):
    with pytest.raises(InputError, match=refusal.message):
        reply_to(refusal, "hi", tools=[{"type": "function"}])


def test_the_providers_own_fields_are_kept_for_the_next_turn():
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    call = {"id": "c", "index": 0, "type": "function", "function": {"name": "find"}, **signed}
    message = {"tool_calls": [call], "reasoning_content": "hm", "annotations": []}
    reply, _ = reply_to({"choices": [{"message": message}]})
    assert (reply.text, reply.extra) == ("", {"reasoning_content": "hm"})
    assert reply.tool_calls[0].extra == signed


def test_the_operators_fields_are_sent_and_never_dropped():
    fields = {"reasoning_effort": "low", "temperature": 0.6}
    with ChatServer(["hi", Status(400, "Unsupported value: 'temperature'")]) as server:
        model = ChatModel(server.endpoint(request=fields))
        model.complete(HELLO)
        with pytest.raises(InputError, match=r"check temperature in models\.toml"):
            model.complete(HELLO)
    assert server.requests[0].items() >= fields.items()


@pytest.mark.parametrize(
    ("usage", "output_tokens"),
    [
        ({"prompt_tokens": 300, "completion_tokens": 2, "total_tokens": 902}, 602),  # Gemini
        ({"prompt_tokens": 300, "completion_tokens": 602, "total_tokens": 902}, 602),  # OpenAI
        ({"prompt_tokens": 300, "total_tokens": 902}, 602),
        ({"completion_tokens": 2, "total_tokens": 902}, 2),
    ],
)
def test_thinking_is_counted_once_as_output(usage, output_tokens):
    reply, _ = reply_to({"choices": [{"message": {"content": "A"}}], "usage": usage})
    assert reply.output_tokens == output_tokens


def quota_error(period, message="You exceeded your current quota. " + "See the docs. " * 40):
    violations = [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}]
    return Status(429, message, details=[{"violations": violations}, {"retryDelay": "37s"}])


@pytest.mark.parametrize(
    ("refusal", "wait_s"),
    [
        (quota_error("Minute"), 38),
        (Status(429, "Quota exceeded. Please retry in 20.5s."), 21.5),
        (quota_error("Day"), 3600),
    ],
)
def test_geminis_wait_is_read_from_the_body(refusal, wait_s):
    with ChatServer([refusal]) as server, pytest.raises(RateLimited) as raised:
        ChatModel(server.endpoint(), attempts=1).complete(HELLO)
    assert raised.value.retry_after_s == wait_s


def test_a_rate_limit_that_states_no_wait_is_sat_out_for_over_a_minute(monkeypatch):
    slept_s = []
    with ChatServer(lambda _: "hi" if sum(slept_s) > 60 else Status(429)) as server:
        monkeypatch.setattr(time, "sleep", slept_s.append)
        assert ChatModel(server.endpoint()).complete(HELLO).text == "hi"


def test_a_request_that_loses_the_quota_to_our_others_waits_its_turn(monkeypatch):
    def script(body):
        if body["messages"] and len(server.requests) < 10:
            model.complete([])
            return Status(429)
        return "hi"

    monkeypatch.setattr(client, "_BACKOFF", lambda _: 0)
    with ChatServer(script) as server:
        model = ChatModel(server.endpoint(), attempts=2)
        assert model.complete(HELLO).text == "hi"


def test_reasoning_is_turned_off_only_where_tools_need_that():
    tools = [{"type": "function", "function": {"name": "find"}}]
    refusal = Status(400, "Function tools with reasoning_effort are not supported for this model")

    def script(body):
        return refusal if "tools" in body and body.get("reasoning_effort") != "none" else "hi"

    with ChatServer(script) as server:
        model = ChatModel(server.endpoint())
        for given in (tools, tools, None):
            model.complete(HELLO, tools=given)
        efforts = [body.get("reasoning_effort") for body in server.requests]
        assert efforts == [None, "none", "none", None]
        server.script = [refusal]
        with pytest.raises(InputError, match="needs tool calls"):
            ChatModel(server.endpoint()).complete(HELLO, tools=tools)
