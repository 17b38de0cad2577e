"""Generation as a kind of work: one job is one frame."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import structlog
from pydantic import ValidationError

from groundqa.dataset.store import DatasetStore
from groundqa.errors import ModelMismatch
from groundqa.generation.asking import FrameAsker
from groundqa.generation.observing import FrameObserver
from groundqa.generation.plan import RunPlan
from groundqa_common.db.tables import Batch
from groundqa_common.queue.runs import writer_name
from groundqa_common.settings import ClusterSettings
from groundqa_perception.connect import open_perception

_perception = cache(open_perception)  # one set of models, or of connections, per process


class FrameWork:
    def __init__(self, batch: Batch, settings: ClusterSettings) -> None:
        try:
            self._plan = RunPlan.model_validate(batch.payload)
        except ValidationError:
            raise ModelMismatch("the run was planned by another release of GroundQA") from None
        self._settings = settings
        self._store = DatasetStore(self._plan.output)
        self._writer = writer_name(batch.user)

    def is_done(self, position: int) -> bool:
        return self._store.is_complete(self._index(position))

    def stage(self, position: int, attempt: str) -> None:
        self._plan.gather_behind(position)
        try:
            observed = self._observer.observe(self._index(position))
            result = self._asker.ask(observed, observed.sure_names)
        except ModelMismatch:
            if self._settings.triton_url:
                _perception.cache_clear()  # or it would remember the wrong server for ever
            raise
        if self._plan.output.is_dir():  # the run may have been cancelled and deleted meanwhile
            self._store.stage(result, attempt)

    def publish(self, position: int, attempt: str) -> bool:
        return self._store.publish(self._index(position), attempt)

    def discard(self, position: int, attempt: str) -> None:
        self._store.discard(self._index(position), attempt)

    def missing(self, positions: Sequence[int]) -> list[int]:
        self._store.unmark_damaged(self._plan.identity)
        indices = self._plan.frame_indices
        return [at for at in positions if not self._store.is_complete(indices[at])]

    def close(self, failures: Mapping[int, str]) -> dict[str, Any]:
        indices = self._plan.frame_indices
        self._store.sweep_staging()
        summary = self._plan.finalise({indices[at]: cause for at, cause in failures.items()})
        self._store.release(self._writer)
        return summary.model_dump(mode="json")

    @cached_property
    def _observer(self) -> FrameObserver:
        """Made on first use, because closing needs neither the models nor the recording."""
        return FrameObserver(self._plan, _perception(self._settings), self._settings)

    @cached_property
    def _asker(self) -> FrameAsker:
        return FrameAsker(self._plan, self._settings, lambda: _perception(self._settings))

    def _index(self, position: int) -> int:
        index = self._plan.frame_indices[position]
        structlog.contextvars.bind_contextvars(frame=index)
        return index
