"""Which schedulers and workers are alive, and what they say is wrong."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from groundqa_common.db.database import Now, storable
from groundqa_common.db.tables import Batch, Job, JobState, Pool, Process

_IS_LIVE_SLOT = Process.worker.is_not(None) & (Process.expires_at >= Now())
_LIVE_SLOTS = select(Process.pool, func.count()).where(_IS_LIVE_SLOT).group_by(Process.pool)


@dataclass(frozen=True)
class WorkerState:
    name: str
    slots: int
    busy: int
    remote_slots: int
    remote_busy: int
    problem: str | None


def announce(
    session: Session,
    name: str,
    lease_s: float,
    *,
    worker: str | None,
    problem: str | None,
    pool: Pool = Pool.compute,
) -> None:
    """Renew a process's row, or make it anew, since it may be forgotten at any moment."""
    state = {
        "worker": worker,
        "pool": pool,
        "problem": problem and storable(problem),
        "expires_at": Now() + lease_s,
    }
    renewal = update(Process).where(Process.name == name).values(state)
    if not session.connection().execute(renewal).rowcount:
        session.add(Process(name=name, **state))


def leave(session: Session, name: str) -> None:
    session.execute(delete(Process).where(Process.name == name))


def forget_the_dead(session: Session) -> None:
    session.execute(
        delete(Process).where(Process.expires_at < Now()),
        execution_options={"synchronize_session": False},
    )


def live_slots(session: Session) -> dict[Pool, int]:
    return dict.fromkeys(Pool, 0) | dict(session.execute(_LIVE_SLOTS).all())


def live_workers(session: Session) -> list[WorkerState]:
    running = (
        select(Job.worker, Batch.pool).join_from(Job, Batch).where(Job.state == JobState.running)
    )
    busy = Counter(map(tuple, session.execute(running)))
    rows = select(
        Process.worker,
        func.count().filter(Process.pool == Pool.compute),
        func.count().filter(Process.pool == Pool.remote),
        func.max(Process.problem),
    )
    return [
        WorkerState(
            str(name), slots, busy[name, Pool.compute], remote, busy[name, Pool.remote], problem
        )
        for name, slots, remote, problem in session.execute(
            rows.where(_IS_LIVE_SLOT).group_by(Process.worker).order_by(Process.worker)
        )
    ]


def why_nothing_runs(session: Session, pool: Pool = Pool.compute) -> str | None:
    """What the cluster as a whole lacks, if anything."""
    schedulers = select(Process.problem).where(
        Process.worker.is_(None), Process.expires_at >= Now()
    )
    problems = session.scalars(schedulers).all()
    if not problems:
        return "no scheduler is running; start one with `groundqa serve scheduler`"
    if all(problems):
        return problems[0]
    slots = live_slots(session)
    if not any(slots.values()):
        return "no worker is running; start one with `groundqa serve worker`"
    if not slots[pool]:
        return f"no worker has {pool} slots; start one with `groundqa serve worker`"
    return None
