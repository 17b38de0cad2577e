"""Planning a run as a task: opening its recording can take minutes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from groundqa import steps
from groundqa.dataset.store import DatasetStore
from groundqa.errors import InputError
from groundqa.generation.plan import RunPlan, plan_run
from groundqa.perception.protocol import ModelSet
from groundqa.spec import RunSpec
from groundqa_common.db.database import DatabaseDown
from groundqa_common.db.tables import Dataset, Pool, User
from groundqa_common.queue import tasks
from groundqa_common.queue.runs import writer_name
from groundqa_common.queue.tasks import Attempt, Task, TaskKind
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.areas import UserArea, leaving_no_folder


class RunPlanning(Task):
    kind = TaskKind.run_planning

    spec: RunSpec  # with its files found and its output placed
    models: ModelSet

    def run(self, attempt: Attempt) -> None:
        plan = plan_on_server(self.spec, attempt.settings, self.models)
        check_frame_limit(len(plan.frame_indices), attempt.settings)
        if plan.awaits_names:
            DatasetStore(plan.output).check_resumable(plan.identity)  # while the request waits
            with attempt.fenced() as session:
                tasks.hand_on(session, attempt, NameFinding(plan=plan))
        else:
            _start(attempt, plan)


class NameFinding(Task):
    """The part of planning that needs the vision models."""

    kind = TaskKind.name_finding
    pool = Pool.compute

    plan: RunPlan

    def run(self, attempt: Attempt) -> None:
        _start(attempt, self.plan.with_names(attempt.perception()))


def plan_on_server(
    spec: RunSpec, settings: ClusterSettings, models: ModelSet, *, compare_views: bool = True
) -> RunPlan:
    """Plan a spec whose files have been found and whose output has been placed."""
    return plan_run(
        spec,
        settings,
        models,
        recording=Path(spec.recording),
        output=Path(str(spec.output)),
        on_server=True,
        compare_views=compare_views,
    )


def check_frame_limit(frame_count: int, settings: ClusterSettings) -> None:
    if frame_count > settings.max_frames_per_run:
        raise InputError(
            f"{frame_count:,} frames are over this server's limit of "
            f"{settings.max_frames_per_run:,} a run; raise `stride` or lower `stop_index`",
            field="stride",
        )


def _start(attempt: Attempt, plan: RunPlan) -> None:
    settings, owner = attempt.settings, attempt.batch.user
    steps.begin("Preparing the dataset's folder")
    with UserArea(settings, owner).locked():
        with attempt.fenced() as session:
            tasks.unplanned_parent(session, attempt)
        with claiming(owner, plan), attempt.fenced() as session:
            run = tasks.record_plan(session, attempt, plan, len(plan.frame_indices))
            dataset = session.get_one(Dataset, run.dataset_id)
            if dataset.created_by != run.id:
                dataset.created_by = None


@contextmanager
def claiming(owner: User, plan: RunPlan) -> Iterator[None]:
    """Hold the dataset for the run that the block queues. Hold the area's lock meanwhile."""
    store = DatasetStore(plan.output)
    with leaving_no_folder(plan.output):
        store.claim(plan.identity, writer_name(owner))
        try:
            yield
        except DatabaseDown:  # the run may have been queued after all
            raise
        except Exception:
            with suppress(OSError):
                store.release(writer_name(owner))
            raise
