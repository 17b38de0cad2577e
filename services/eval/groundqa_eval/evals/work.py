"""Evaluation as a kind of work: one job is one chunk of cases.

Nothing is staged. A reply is worth keeping whichever attempt paid for it, so each is stored at
once, and the first one stands.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from groundqa.chat.catalog import is_local, require_listed
from groundqa.chat.client import RequestRefused
from groundqa.errors import FrameError, InputError, Outage
from groundqa.files.durable import write_bytes
from groundqa.redaction import without_addresses
from groundqa.reports.evaluation import write_report
from groundqa.scoring.answerers import Answerer, open_answerer
from groundqa.scoring.asking import answer_chunks, is_endpoints_fault, stored_replies
from groundqa.scoring.latency import turns_at
from groundqa.scoring.store import read_manifest
from groundqa.scoring.summary import score_evaluation
from groundqa_common.db.tables import Batch
from groundqa_common.queue.evaluations import EvaluationPlan
from groundqa_common.queue.work import read_plan
from groundqa_common.settings import ClusterSettings

REQUESTS_PER_JOB = 4
ATTEMPTS_PER_REQUEST = 3  # longer waits are the scheduler's, so that the slot is free meanwhile


def report_path(batch: Batch) -> Path:
    """Its own copy, because a later evaluation may score other cases in the same folder."""
    return Path(batch.output) / "reports" / f"{batch.id}.html"


_loaded: dict[tuple[str, str], Answerer] = {}


def _local_answerer(name: str, settings: ClusterSettings, version: str) -> Answerer:
    """One set of weights in each process, however many evaluations it has open."""
    if (name, version) not in _loaded:
        _loaded.clear()
        _loaded[name, version] = open_answerer(name, settings)
    return _loaded[name, version]


class EvaluationWork:
    def __init__(self, batch: Batch, settings: ClusterSettings) -> None:
        self._plan = read_plan(EvaluationPlan, batch)
        self._settings = settings
        self._folder = Path(batch.output)
        self._report = report_path(batch)
        self._last_error = self._report.with_suffix(".error")

    def is_done(self, position: int) -> bool:
        return all(reply and not reply.error for reply in stored_replies(self._folder, position))

    def stage(self, position: int, attempt: str) -> None:
        try:
            self._answer_chunk(position)
        except (InputError, Outage) as error:
            # It belongs to no case, so no reply records it, and a cancel would lose it.
            with suppress(OSError):
                write_bytes(self._last_error, without_addresses(error).encode(errors="replace"))
            raise
        self._last_error.unlink(missing_ok=True)

    def _answer_chunk(self, position: int) -> None:
        try:
            self._ask(position, record_outages=False)
        except Outage as outage:
            if is_endpoints_fault(outage):
                raise
            # Waiting is right if the endpoint is down, but one bad case must not hold up the rest.
            with suppress(RequestRefused):
                self._answerer().answer(["Say OK."], [], 16)
            self._ask(position, record_outages=True)
        errors = [reply and reply.error for reply in stored_replies(self._folder, position)]
        if errors and all(errors):
            raise FrameError(str(errors[0]))

    def publish(self, position: int, attempt: str) -> bool:
        return all(stored_replies(self._folder, position))

    def discard(self, position: int, attempt: str) -> None:
        pass

    def missing(self, positions: Sequence[int]) -> list[int]:
        manifest = read_manifest(self._folder)
        return [at for at in positions if not all(stored_replies(self._folder, at, manifest))]

    def close(self, failures: Mapping[int, str]) -> dict[str, Any]:
        summary = score_evaluation(self._folder)
        if summary.missing and self._last_error.is_file():
            summary.first_error = self._last_error.read_text("utf-8")
        write_bytes(self._report, write_report(self._folder, summary).read_bytes())
        return summary.model_dump(mode="json")

    def _ask(self, chunk: int, *, record_outages: bool) -> None:
        answerer = self._answerer()
        answer_chunks(
            self._folder,
            [chunk],
            answerer,
            turns=turns_at(self._settings.home, answerer.queue),
            concurrency=1 if is_local(self._plan.setup.model) else REQUESTS_PER_JOB,
            record_outages=record_outages,
        )

    def _answerer(self) -> Answerer:
        name = self._plan.setup.model
        require_listed(name, self._settings)
        if is_local(name):
            # Weights that cannot be identified are loaded again for each round.
            version = read_manifest(self._folder).weights or str(self._folder)
            answerer = _local_answerer(name, self._settings, version)
        else:
            answerer = self._endpoint
        now, planned = answerer.setup, self._plan.setup
        is_same = (now.served_as, now.request) == (planned.served_as, planned.request)
        if answerer.source != self._plan.source or not is_same:
            raise InputError(f"{name} is another model now; submit the evaluation again")
        return answerer

    @cached_property
    def _endpoint(self) -> Answerer:
        return open_answerer(self._plan.setup.model, self._settings, attempts=ATTEMPTS_PER_REQUEST)
