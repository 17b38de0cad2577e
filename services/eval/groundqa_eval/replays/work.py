"""A replay as a kind of work: one job is a few ticks of one question.

As in an evaluation nothing is staged, since a reply is worth keeping whichever attempt paid for it.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from groundqa.chat.catalog import require_listed, resolve_model
from groundqa.chat.client import ChatModel, RequestRefused
from groundqa.errors import InputError, Outage
from groundqa.scoring.asking import is_endpoints_fault
from groundqa.ticks.reader import QuestionLog
from groundqa.ticks.replay.asking import TickAsker, keep_failure
from groundqa.ticks.replay.comparison import ReplayTally, compare
from groundqa.ticks.replay.store import ReplaySetup, TickRequest
from groundqa_common.db.tables import Batch
from groundqa_common.queue.work import read_plan
from groundqa_common.settings import ClusterSettings
from groundqa_eval.evals.work import ATTEMPTS_PER_REQUEST
from groundqa_eval.tick_logs.service import stored_question

REPLAY = "replay"  # the batches' kind
TICKS_PER_JOB = 4  # few, since they are asked one at a time


class PlannedQuestion(BaseModel):
    path: str
    name: str
    tick_count: int


class ReplayPlan(BaseModel):
    log_id: str
    log: Path  # its folder on the shelf
    setup: ReplaySetup
    questions: list[PlannedQuestion]
    ticks_per_job: int = TICKS_PER_JOB

    @cached_property
    def jobs(self) -> list[tuple[int, range]]:
        """Each job's question, and its ticks."""
        return [
            (number, range(question.tick_count)[start : start + self.ticks_per_job])
            for number, question in enumerate(self.questions)
            for start in range(0, question.tick_count, self.ticks_per_job)
        ]


class ReplayWork:
    def __init__(self, batch: Batch, settings: ClusterSettings) -> None:
        self._plan = read_plan(ReplayPlan, batch)
        self._settings, self._folder = settings, Path(batch.output)
        self._question = lru_cache(1)(self._read_question)

    def is_done(self, position: int) -> bool:
        return all(request.is_answered() for request in self._requests(position))

    def stage(self, position: int, attempt: str) -> None:
        require_listed(name := self._plan.setup.model, self._settings)
        if self._asker.setup != self._plan.setup:
            raise InputError(f"{name} is another model now; start the replay again")
        for request in self._requests(position):
            if not request.is_answered():
                self._ask(request)

    def publish(self, position: int, attempt: str) -> bool:
        return all(request.stored_reply() for request in self._requests(position))

    def discard(self, position: int, attempt: str) -> None:
        pass

    def missing(self, positions: Sequence[int]) -> list[int]:
        return [position for position in sorted(positions) if not self.publish(position, "")]

    def close(self, failures: Mapping[int, str]) -> dict[str, Any]:
        tally, changed = ReplayTally(), []
        for question in map(self._question, range(len(self._plan.questions))):
            tally.add(question, replayed := compare(question, self._folder, self._plan.setup.model))
            changed.append(replayed.counts["changed"])
        return tally.summary() | {"changed_by_question": changed}

    def _ask(self, request: TickRequest) -> None:
        try:
            self._asker.ask(request)
        except Outage as outage:
            if is_endpoints_fault(outage):
                raise
            # Waiting is right if the endpoint is down, but one bad tick must not hold up the rest.
            with suppress(RequestRefused):
                self._asker.model.complete([{"role": "user", "content": "Say OK."}], max_tokens=16)
            keep_failure(request, outage)

    def _requests(self, position: int) -> list[TickRequest]:
        number, indices = self._plan.jobs[position]
        return [TickRequest(self._folder, self._question(number), index) for index in indices]

    def _read_question(self, number: int) -> QuestionLog:
        planned = self._plan.questions[number]
        return stored_question(self._plan.log, planned.path, planned.name)

    @cached_property
    def _asker(self) -> TickAsker:
        endpoint = resolve_model(self._plan.setup.model, self._settings, listed_only=True)
        return TickAsker(ChatModel(endpoint, attempts=ATTEMPTS_PER_REQUEST), self._settings)
