"""Reading a model's replies as a responder's outputs, and finding the ticks that differ."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from groundqa.scoring.replies.counts import read_count
from groundqa.scoring.replies.markup import own_words
from groundqa.ticks.marks import same_answer
from groundqa.ticks.reader import QuestionLog
from groundqa.ticks.records import Output, parse_output
from groundqa.ticks.replay.store import TickReply, TickRequest

_MAX_OPENINGS = 200  # braces at which a JSON object is looked for
_KIND_BY_KEY = {"value": "numerical", "center": "object_reference", "waypoints": "waypoint_path"}


@dataclass(frozen=True)
class ReplayedTick:
    """One that has not been asked yet has neither an output nor an error."""

    output: Output | None = None
    latency_ms: float | None = None
    error: str = ""
    differs: bool = False


@dataclass(frozen=True)
class ReplayedQuestion:
    model: str
    ticks: list[ReplayedTick]

    @property
    def counts(self) -> dict[str, int]:
        return {
            "ticks": len(self.ticks),
            "changed": sum(tick.differs for tick in self.ticks),
            "errored": sum(bool(tick.error) for tick in self.ticks),
            "missing": sum(not (tick.output or tick.error) for tick in self.ticks),
        }

    @property
    def latencies_ms(self) -> list[float]:
        return [tick.latency_ms for tick in self.ticks if tick.latency_ms is not None]

    def last_answer(self, question_type: str) -> Output | None:
        outputs = (tick.output for tick in reversed(self.ticks) if tick.output)
        return next(
            (one for one in outputs if one.kind != "text" and one.answers(question_type)), None
        )


class ReplayTally:
    """The totals over a log's questions."""

    def __init__(self) -> None:
        self._counts = Counter(ReplayedQuestion("", []).counts)
        self._first_error: str | None = None
        self._latencies_ms: dict[str, list[float]] = {"logged_median_ms": [], "median_ms": []}

    def add(self, question: QuestionLog, replayed: ReplayedQuestion) -> None:
        self._counts.update(replayed.counts)
        for logged, tick in zip(question.ticks, replayed.ticks, strict=True):
            self._first_error = self._first_error or tick.error or None
            for key, ms in zip(
                self._latencies_ms, (logged.inference_ms, tick.latency_ms), strict=True
            ):
                self._latencies_ms[key] += [] if ms is None else [ms]

    def summary(self) -> dict[str, Any]:
        medians = {
            key: round(median(ms), 1) if ms else None for key, ms in self._latencies_ms.items()
        }
        return {**self._counts, "first_error": self._first_error, **medians}


def compare(question: QuestionLog, folder: Path, model: str) -> ReplayedQuestion:
    """What the replay in `folder` has so far for each of the question's ticks."""
    requests = (TickRequest(folder, question, index) for index in range(len(question.ticks)))
    return ReplayedQuestion(model, [_replayed(request) for request in requests])


def _replayed(request: TickRequest) -> ReplayedTick:
    if (reply := request.stored_reply()) is None:
        return ReplayedTick()
    if reply.error:
        return ReplayedTick(error=reply.error)
    logged, output = request.tick.output, read_output(reply, request.question)
    # A responder may log the reply's text, or an object of its own, as its output.
    if logged and isinstance(logged.raw, str):
        logged = read_output(TickReply(text=logged.raw), request.question)
    is_same = logged and (logged.raw == output.raw or same_answer(logged, output))
    latency_ms = None if reply.latency_s is None else round(1000 * reply.latency_s, 1)
    return ReplayedTick(output, latency_ms, differs=not is_same)


def read_output(reply: TickReply, question: QuestionLog) -> Output:
    """The reply's last JSON object, or else the count that it states, or else its text."""
    words = own_words(reply.text).strip()
    objects = [_with_kind(found) for found in _json_objects(words)]
    fields = next((one for one in reversed(objects) if "kind" in one), None)
    if fields is None and not objects and question.type == "numerical":
        count = read_count(reply.text, question.text, truncated=reply.truncated)
        if count is not None:
            fields = {"kind": "numerical", "value": int(count), "rationale": words}
    if fields is None and objects and not reply.truncated:
        fields = objects[-1]
    return parse_output(fields) or Output(json.dumps(words), "text", words or "an empty reply")


def _json_objects(text: str) -> list[dict[str, Any]]:
    """Those that lie within no other, wherever prose or a Markdown fence leaves them."""
    objects, end = [], 0
    for opening in islice(re.finditer(r"\{", text), _MAX_OPENINGS):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                found, end = json.JSONDecoder().raw_decode(text, opening.start())
                objects.append(found)
    return objects


def _with_kind(fields: dict[str, Any]) -> dict[str, Any]:
    """The robot's server may have forced a schema on its model, which others follow less well."""
    kind = next((kind for key, kind in _KIND_BY_KEY.items() if key in fields), None)
    return {"kind": kind} | fields if kind else fields
