"""Moving a run between its stages.

A run has one job row for each frame, which is used once to observe and once to ask. The job that
closes the observing stage makes the map.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from groundqa.generation.progress import Stage
from groundqa_common.db.database import count
from groundqa_common.db.tables import CLOSING, Batch, Job, JobState
from groundqa_common.queue.work import NextStage


def first_stage(batch: Batch) -> Stage | None:
    """Where a job starts over. An observation that is still there is not made again."""
    return Stage.observe if batch.stage else None


def shown_stage(run: Batch) -> Stage | None:
    if not (run.is_active and run.planned):
        return None
    is_observed = run.ending_as or run.done + run.failed == run.total
    return Stage.map if run.stage == Stage.observe and is_observed else run.stage


def done_in(run: Batch, stage: Stage) -> int:
    """How many frames are through this stage."""
    return run.done if run.stage == stage else (run.done_by_stage or {}).get(stage, 0)


def goes_on_when_stopped(batch: Batch) -> bool:
    """A stopped run still asks about what it observed, unless that needs the agentic oracle."""
    return batch.stage == Stage.ask and batch.payload["spec"]["question_mode"] != "agentic"


def enter(batch: Batch, stage: Stage | None) -> None:
    if batch.stage and stage != batch.stage:
        batch.done_by_stage = {**(batch.done_by_stage or {}), batch.stage: batch.done}
        batch.stage = stage


def advance(session: Session, batch: Batch, following: NextStage) -> None:
    """Queue the finished jobs again, for the next stage."""
    enter(batch, following.stage)
    finished = (Job.state == JobState.done, Job.batch_id == batch.id, Job.position != CLOSING)
    session.connection().execute(update(Job).where(*finished).values(stage=following.stage))
    positions = set(session.scalars(select(Job.position).where(*finished))) - following.skipped
    is_dropped = batch.ending_as and not goes_on_when_stopped(batch)
    change_positions(
        session,
        batch,
        positions,
        state=JobState.cancelled if is_dropped else JobState.pending,
        attempts_used=Job.attempts_used - 1,  # the attempt that succeeded goes on
        committed_attempt=None,
        finished_at=None,
        due_at=0,
    )
    batch.done = count(session, *finished)


def change_positions(
    session: Session, batch: Batch, positions: Iterable[int], **values: Any
) -> None:
    """Change these jobs, with one statement for each unbroken stretch of them."""
    stretches = []
    for _, stretch in groupby(enumerate(sorted(positions)), lambda pair: pair[1] - pair[0]):
        members = [position for _, position in stretch]
        stretches.append({"first": members[0], "last": members[-1]})
    if stretches:
        within = Job.position.between(bindparam("first"), bindparam("last"))
        change = update(Job).where(Job.batch_id == batch.id, within).values(values)
        session.connection().execute(change, stretches)
