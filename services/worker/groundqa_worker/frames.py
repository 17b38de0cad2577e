"""A run's stages as kinds of work: one job observes a frame, and a later one asks about it."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import structlog

from groundqa.dataset import layout
from groundqa.errors import ModelMismatch
from groundqa.generation.plan import RunPlan
from groundqa.generation.progress import Stage
from groundqa.generation.stages import Stages
from groundqa.perception.protocol import Perception
from groundqa_common.db.tables import Batch
from groundqa_common.queue.runs import writer_name
from groundqa_common.queue.work import NextStage, WorkKinds, read_plan
from groundqa_common.settings import ClusterSettings
from groundqa_perception.connect import open_perception

_perception = cache(open_perception)  # one set of models, or of connections, per process


def perception_of_process(settings: ClusterSettings) -> Perception:
    return _perception(settings)


class _FrameWork:
    def __init__(self, batch: Batch, settings: ClusterSettings) -> None:
        self._plan = read_plan(RunPlan, batch)
        self._settings = settings
        self._stages = Stages(self._plan, settings, lambda: _perception(settings))
        self._store = self._stages.store
        self._writer = writer_name(batch.user)

    def stage(self, position: int, attempt: str) -> None:
        try:
            self._make(position, attempt)
        except ModelMismatch:
            if self._settings.triton_url:
                _perception.cache_clear()  # or it would remember the wrong server for ever
            raise

    def _make(self, position: int, attempt: str) -> None:
        raise NotImplementedError

    def _index(self, position: int) -> int:
        index = self._plan.frame_indices[position]
        structlog.contextvars.bind_contextvars(frame=index)
        return index


class ObservingWork(_FrameWork):
    """Its closing job is the one that makes the map."""

    def is_done(self, position: int) -> bool:
        return self._stages.is_observed(self._index(position))

    def publish(self, position: int, attempt: str) -> bool:
        return self._store.observations.publish(self._index(position), attempt)

    def discard(self, position: int, attempt: str) -> None:
        self._store.observations.discard(self._index(position), attempt)

    def missing(self, positions: Sequence[int]) -> list[int]:
        self._store.unmark_damaged(self._plan.identity)
        indices = self._plan.frame_indices
        return [at for at in positions if not self._stages.is_observed(indices[at])]

    def close(self, failures: Mapping[int, str]) -> NextStage:
        self._stages.make_map()
        self._stages.recall_stranded({self._plan.frame_indices[at] for at in failures})
        complete = set(layout.complete_frames(self._plan.output))
        indices = enumerate(self._plan.frame_indices)
        return NextStage(Stage.ask, {at for at, index in indices if index in complete})

    def _make(self, position: int, attempt: str) -> None:
        self._stages.observe(self._index(position), attempt)


class AskingWork(_FrameWork):
    def is_done(self, position: int) -> bool:
        """Also where the observation is gone: closing finds such a frame, and has it observed."""
        return not self._stages.awaits_asking(self._index(position))

    def publish(self, position: int, attempt: str) -> bool:
        self._store.publish(self._index(position), attempt)
        return self.is_done(position)

    def discard(self, position: int, attempt: str) -> None:
        self._store.discard(self._index(position), attempt)

    def missing(self, positions: Sequence[int]) -> list[int]:
        self._store.unmark_damaged(self._plan.identity)
        indices = self._plan.frame_indices
        unfinished = set(self._stages.unfinished(indices[at] for at in positions))
        return [at for at in positions if indices[at] in unfinished]

    def close(self, failures: Mapping[int, str]) -> dict[str, Any]:
        indices = self._plan.frame_indices
        self._store.sweep_staging()
        summary = self._plan.finalise({indices[at]: cause for at, cause in failures.items()})
        self._store.release(self._writer)
        return summary.model_dump(mode="json")

    def _make(self, position: int, attempt: str) -> None:
        self._plan.cache_finished_block(position)
        self._stages.ask(self._index(position), attempt)


STAGE_WORK: WorkKinds = {Stage.observe: ObservingWork, Stage.ask: AskingWork}
