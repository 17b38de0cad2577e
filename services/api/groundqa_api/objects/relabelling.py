"""The task that stores verdicts on objects, and brings a dataset's labels into line with them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path, PureWindowsPath

from sqlalchemy import ColumnElement
from sqlalchemy.orm import Session

from groundqa.dataset import writers
from groundqa.errors import InputError
from groundqa.generation.plan import RunPlan
from groundqa.generation.relabelling import Relabeller, check_relabellable, plan_of
from groundqa.mapping.verdicts import Verdict
from groundqa.sources.locate import with_files_located
from groundqa_api.recordings.service import find_file, find_recording
from groundqa_common import datasets
from groundqa_common.db.tables import Batch, Dataset
from groundqa_common.errors import Conflict
from groundqa_common.queue import tasks
from groundqa_common.queue.runs import RUN
from groundqa_common.queue.tasks import Attempt, Task, TaskKind
from groundqa_common.web.areas import UserArea


class Relabelling(Task):
    """Whichever of a dataset's tasks comes first stores the verdicts of all, in the order given.

    They leave the payloads only afterwards. A killed attempt may store them twice, which changes
    nothing, since the last verdict on an object holds.
    """

    kind = TaskKind.relabelling

    verdicts: list[Verdict]  # that are not stored yet

    def run(self, attempt: Attempt) -> None:
        with attempt.fenced() as session:
            dataset = session.get_one(Dataset, attempt.batch.dataset_id)
        area, root = UserArea(attempt.settings, dataset.user), datasets.folder(dataset)
        with area.relabelling_locked(dataset.id), ExitStack() as held:
            with attempt.fenced() as session:
                waiting = tasks.active(session, relabels(dataset))
            if not (verdicts := verdicts_of(waiting)) and not writers.is_half_relabelled(root):
                return
            relabeller = Relabeller(confined_plan(area, root), attempt.settings)
            with area.locked():  # so that the folder is not being deleted or copied
                attempt.check_is_held()
                writers.check_idle(root)
                held.enter_context(relabeller.held())
            relabeller.store(verdicts)
            with attempt.fenced() as session:
                for task in waiting:
                    session.get_one(Batch, task.id).payload = Relabelling(verdicts=[]).model_dump()
            relabeller.ask_again()
            with area.dataset_locked(dataset.id):  # or the index could read half of the lists
                relabeller.publish()


def relabels(dataset: Dataset) -> ColumnElement[bool]:
    return (Batch.dataset_id == dataset.id) & (Batch.kind == TaskKind.relabelling.value)


def verdicts_of(waiting: Sequence[Batch]) -> list[Verdict]:
    return [one for task in waiting for one in Relabelling.model_validate(task.payload).verdicts]


def check_no_run(session: Session, dataset: Dataset) -> None:
    if any(run.is_active for run in datasets.batches_of(session, dataset, RUN)):
        raise writers.BeingWritten(
            f"a run is writing to {dataset.name}; judge its objects once that has ended"
        )


def confined_plan(area: UserArea, root: Path) -> RunPlan:
    """The dataset's plan, with only files that its owner may use, since anyone can write one.

    A dataset from another machine finds its recording here by its name.
    """

    def found(find: Callable[[UserArea, str], Path], path: str) -> Path:
        for name in (path, last_name := PureWindowsPath(path).name):
            with suppress(InputError):
                return find(area, name)
        raise Conflict(
            f"relabelling measures again in {last_name[:200]}, which is not among the recordings "
            f"of the owner of {root.name}; the owner can upload it under that name"
        )

    plan = plan_of(root)
    recording = found(find_recording, plan.spec.recording)
    spec = with_files_located(plan.spec, partial(found, find_file))
    spec = spec.model_copy(update={"recording": str(recording)})
    check_relabellable(plan := plan.model_copy(update={"spec": spec, "on_server": True}))
    return plan
