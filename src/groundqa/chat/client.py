"""One chat request, with the retries and adaptations that real endpoints need."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import tenacity

from groundqa.chat.catalog import Endpoint
from groundqa.chat.destinations import announce_destination
from groundqa.chat.image_limits import image_limit_in
from groundqa.chat.reply import Filtered, Interrupted, Reply, read_completion
from groundqa.errors import FrameError, GroundQAError, InputError, Outage
from groundqa.files.images import data_url
from groundqa.remote_calls import awaiting

DEFAULT_ATTEMPTS = 6
DEFAULT_MAX_TOKENS = 4096
MAX_WAIT_S = 120  # a longer Retry-After is the caller's to sit out
_BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=30) + tenacity.wait_random(0, 0.25)
_RATE_LIMIT_PATIENCE = 5  # times the backoff, so that six attempts outlast a per-minute quota
_DAILY_QUOTA_WAIT_S = 3600
_DAILY_QUOTA = re.compile(r"quotaId\W{1,9}\w{0,99}PerDay")
_STATED_WAIT = re.compile(r"(?:retryDelay\W{1,9}|retry in )(\d{1,9}(?:\.\d{1,12})?)s\b")
_EFFORT = "reasoning_effort"
_UNSUPPORTED = re.compile(r"unsupported|not support|not allowed|not permitted|unrecognized", re.I)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|(invalid|unknown) model|model\b.{0,120}(not found|does not exist)", re.I
)
_BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(not valid|invalid)", re.I)
_NO_CREDIT = re.compile(r"insufficient.(quota|balance|credit)|credit balance is too low", re.I)
_ABOUT_CONTENT = re.compile(r"context|too long|too large|content.(filter|policy|management)", re.I)
_NEEDS_A_FLAG = re.compile(r"\btools?\b.{0,40}requires --")  # llama.cpp says so with status 500


class RequestRefused(GroundQAError):
    """The model will not take this one request. Others may still be answered."""


class TooManyImages(RequestRefused):
    """The model takes no request with more than `limit` images."""

    def __init__(self, message: str, limit: int) -> None:
        super().__init__(message)
        self.limit = limit


class Unreachable(Outage):
    """No connection could be made, so the request itself is not to blame."""


class RateLimited(Outage):
    """The endpoint wants fewer requests, whatever they hold."""


def _count_images(messages: Sequence[Mapping[str, Any]]) -> int:
    lists = (content for one in messages if isinstance(content := one.get("content"), list))
    return sum(part["type"] == "image_url" for content in lists for part in content)


def image_part(encoded: bytes) -> dict[str, Any]:
    """A JPEG or PNG as a part of a message's content."""
    return {"type": "image_url", "image_url": {"url": data_url(encoded)}}


class ChatModel:
    """A model at an OpenAI-compatible endpoint. Threads may share one; make it after a fork."""

    def __init__(
        self, endpoint: Endpoint, *, attempts: int = DEFAULT_ATTEMPTS, announce: bool = True
    ) -> None:
        import openai  # a second or more, which only commands that chat should pay

        self.endpoint = endpoint
        self._attempts, self._announces = attempts, announce
        self._key = endpoint.key.get_secret_value() if endpoint.key else ""
        self._refused_fields: set[str] = set()
        self._fields_for_tools: dict[str, str] = {}
        self._replied_at = 0.0
        self._quiet_until = 0.0  # one thread's Retry-After holds back them all
        # Always a key of our own, or the library would send OPENAI_API_KEY to this endpoint.
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=self._key or "none",
            timeout=openai.Timeout(endpoint.timeout_s, connect=min(10, endpoint.timeout_s)),
            max_retries=0,
        )

    def complete(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        json_schema: Mapping[str, Any] | None = None,
        max_tokens: int | None = None,
    ) -> Reply:
        """Send one request. `tools` are in OpenAI's form.

        `json_schema` is sent as strict, so each of its objects must require all its properties and
        allow no others. Some servers ignore it, so check the reply.
        """
        body: dict[str, Any] = {
            "model": self.endpoint.model,
            "messages": list(messages),
            "temperature": 0,
            "max_tokens": max_tokens or self.endpoint.max_tokens or DEFAULT_MAX_TOKENS,
        }
        if tools:
            body["tools"] = list(tools)
        if json_schema:
            schema = {"name": "reply", "schema": json_schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self._announces and _count_images(messages):
            announce_destination(self.endpoint.name, self.endpoint.host)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_worth_waiting_for),
            wait=_wait_s,
            stop=self._should_give_up,
            reraise=True,
        )
        with awaiting(f"the model {self.endpoint.name}"):
            return retrying(self._send_adapting, body)

    def require_finished(self, reply: Reply) -> Reply:
        """Fail the frame, so that it is tried again, if the author or oracle was cut off."""
        if reply.truncated:
            raise FrameError(
                f"{self.endpoint.name} used its whole budget of "
                f"{self.endpoint.max_tokens or DEFAULT_MAX_TOKENS} tokens before it finished; in "
                "models.toml, raise its max_tokens or lower its reasoning_effort"
            )
        return reply

    def _should_give_up(self, state: tenacity.RetryCallState) -> bool:
        """A request that only loses a quota to our other requests waits for its turn."""
        is_limited = isinstance(_error_of(state), RateLimited)
        is_serving = self._replied_at > max(state.start_time, time.monotonic() - MAX_WAIT_S)
        return state.attempt_number >= self._attempts and not (is_limited and is_serving)

    def _send_adapting(self, wanted: dict[str, Any]) -> Reply:
        """Send the request with the fields that this model turns out to need, and no others."""
        while True:
            body = {key: value for key, value in wanted.items() if key not in self._refused_fields}
            if "max_tokens" not in body:
                body["max_completion_tokens"] = wanted["max_tokens"]
            if "tools" in body:
                body |= self._fields_for_tools
            try:
                return self._send(body | self.endpoint.request, wanted["max_tokens"])
            except TooManyImages:
                raise
            except RequestRefused as refusal:
                # Past the model's name and URL, which could hold a field's name by chance.
                said = str(refusal).partition(": ")[2]
                if given := [
                    key for key in self.endpoint.request if key in re.findall(r"\w+", said)
                ]:
                    raise InputError(f"{refusal}; check {given[0]} in models.toml") from None
                if fields := _blamed_fields(said) & body.keys():
                    self._refused_fields |= fields
                elif "tools" in body and _EFFORT in said and _EFFORT not in body:
                    # OpenAI's later reasoning models take tools in a chat only with it off.
                    self._fields_for_tools = {_EFFORT: "none"}
                elif "tools" in body and not _ABOUT_CONTENT.search(said):
                    raise InputError(f"{refusal}; the oracle needs tool calls to work") from None
                else:
                    raise

    def _send(self, body: dict[str, Any], max_tokens: int) -> Reply:
        import openai

        where = f"{self.endpoint.name} at {self.endpoint.url}"
        while (pause_s := self._quiet_until - time.monotonic()) > 0:
            time.sleep(pause_s)
        started = time.monotonic()
        try:
            content = self._client.post("/chat/completions", body=body, cast_to=bytes)
        except openai.APITimeoutError:
            raise Outage(f"{where} gave no reply in {self.endpoint.timeout_s:g} s") from None
        except openai.APIConnectionError as error:
            # By name, because releases of openai differ in the HTTP library that they wrap.
            if type(error.__cause__).__name__ == "ConnectError":
                raise Unreachable(f"cannot reach {where}; check that it is running") from None
            raise Outage(f"{where} dropped the connection; check its log") from None
        except openai.APIStatusError as error:
            detail = self._without_key(error.response.text)
            # Under any status, since Ollama says so with 500.
            if limit := image_limit_in(detail, _count_images(body["messages"])):
                raise TooManyImages(f"{where} refused the request: {detail}", limit) from None
            wait_s = _retry_after_s(error.response.headers, error.response.text)
            failure = _failure(where, error.status_code, detail, wait_s)
            if isinstance(failure, Outage) and _worth_waiting_for(failure):
                until = time.monotonic() + (failure.retry_after_s or 0)
                self._quiet_until = max(self._quiet_until, until)
            raise failure from None
        self._replied_at = ended = time.monotonic()
        try:
            return read_completion(content, ended - started, max_tokens)
        except Filtered:
            raise RequestRefused(f"{where} withheld the reply: content filter") from None
        except Interrupted as error:
            raise Outage(f"{where} failed to reply: {self._without_key(str(error))}") from None
        except (ValueError, RecursionError):
            detail = self._without_key(content.decode(errors="replace"))
            raise Outage(f"{where} sent no chat completion; check the URL: {detail}") from None

    def _without_key(self, text: str) -> str:
        text = text.replace(self._key, "[key]") if len(self._key) > 3 else text
        return " ".join(text[:2000].split())[:400]


def _failure(where: str, status: int, detail: str, wait_s: float | None) -> GroundQAError:
    if status == 402 or _NO_CREDIT.search(detail):
        return InputError(f"{where} has no credit left ({status}); add some, then repeat: {detail}")
    if _NEEDS_A_FLAG.search(detail):
        return InputError(f"{where} is not set up for tool calls, which the oracle needs: {detail}")
    if status in (408, 409, 425, 429) or status >= 500:
        kind = RateLimited if status == 429 else Outage
        return kind(f"{where} answered {status}: {detail}", retry_after_s=wait_s)
    if status in (401, 403) or _BAD_KEY.search(detail):
        # With no detail: providers quote part of the key back.
        return InputError(f"{where} refused the key ({status}); check the key and what it may use")
    if status not in (400, 413, 422) or _UNKNOWN_MODEL.search(detail):
        return InputError(f"{where} answered {status}; check the model's name and URL: {detail}")
    return RequestRefused(f"{where} refused the request ({status}): {detail}")


def _blamed_fields(refusal: str) -> set[str]:
    blamed = {"temperature"} if "temperature" in refusal.lower() else set()
    if re.search(r"response.format|json.schema|\bstrict\b", refusal, re.I):
        blamed.add("response_format")
    # A budget that is merely too large is not cured by its newer name.
    if "max_tokens" in refusal and _UNSUPPORTED.search(refusal):
        blamed.add("max_tokens")
    return blamed


def _retry_after_s(headers: Mapping[str, str], body: str) -> float | None:
    """The wait that a header asks for or, as Gemini states it, the body."""
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit_s
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    if _DAILY_QUOTA.search(body):  # no short wait cures that, whatever the body states
        return _DAILY_QUOTA_WAIT_S
    stated_s = [float(seconds) for seconds in _STATED_WAIT.findall(body)]
    return max(stated_s) + 1 if stated_s else None  # it is rounded down to whole seconds


def _worth_waiting_for(error: BaseException) -> bool:
    return isinstance(error, Outage) and (error.retry_after_s or 0) <= MAX_WAIT_S


def _error_of(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _wait_s(state: tenacity.RetryCallState) -> float:
    error = _error_of(state)
    if isinstance(error, Outage) and error.retry_after_s is not None:
        return 0  # `_send` sits that out
    return _BACKOFF(state) * (_RATE_LIMIT_PATIENCE if isinstance(error, RateLimited) else 1)
