"""Starting and ending runs: the steps that touch both the database and a dataset folder.

Work on a folder can be slow, so it is done outside any transaction, under its area's lock.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sqlalchemy.orm import Session

from groundqa.dataset import layout
from groundqa.dataset.cases import split_names
from groundqa.dataset.merge import BALANCED
from groundqa.dataset.writers import BeingWritten
from groundqa.errors import InputError, blaming
from groundqa.generation.plan import RunPlan, default_dataset_name
from groundqa.generation.progress import Stage
from groundqa.spec import RunSpec
from groundqa_api.datasets import service as dataset_service
from groundqa_api.objects.relabelling import relabels
from groundqa_api.recordings.service import find_recording, with_files_found
from groundqa_api.runs.planning import RunPlanning, claiming
from groundqa_common import datasets, deletions
from groundqa_common.db.tables import Batch, Dataset, Status, User
from groundqa_common.errors import Conflict
from groundqa_common.queue import batches, tasks
from groundqa_common.queue.evaluations import EVALUATION
from groundqa_common.queue.runs import RUN, frame_index
from groundqa_common.web.areas import UserArea
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.disk import Room


def submit(server: Resources, user: User, spec: RunSpec, idempotency_key: str | None) -> Batch:
    """Queue a run, and the task that plans it. What needs no recording opened is checked here."""
    idempotency = batches.Idempotency.of(idempotency_key, spec)
    with server.database.read() as session:
        if earlier := batches.submitted_before(session, user, idempotency):
            return earlier
    area, models = UserArea(server.settings, user), server.perception.models_to_pin()
    Room(server.settings, user).check_quota()
    with area.locked():
        spec = with_paths(area, spec)
        output = Path(str(spec.output))
        with server.database.write() as session:
            if earlier := batches.submitted_before(session, user, idempotency):
                return earlier
            known = datasets.at_path(session, output)
            dataset = datasets.ensure(session, user, output)
            run = batches.submit(
                session,
                user,
                RUN,
                payload={"spec": spec.model_dump(mode="json")},
                total=0,
                output=output,
                stage=Stage.observe,
                max_active=server.settings.max_active_runs,
                idempotency=idempotency,
                dataset_id=dataset.id,
            )
            if dataset is not known and not output.exists():
                dataset.created_by = run.id
            tasks.submit_planning(session, run, RunPlanning(spec=spec, models=models))
    return run


def with_paths(area: UserArea, spec: RunSpec) -> RunSpec:
    """The spec with its files found, and its output placed in the area."""
    recording = find_recording(area, spec.recording)
    with blaming("output"):
        output = area.dataset(spec.output or default_dataset_name(recording))
    paths = {"recording": str(recording), "output": str(output)}
    return with_files_found(area, spec).model_copy(update=paths)


def withdraw(server: Resources, run: Batch) -> None:
    """Forget a run whose planning was refused, so that the refusal leaves nothing."""
    with server.database.write() as session:
        tasks.withdraw(session, run)
        dataset = session.get_one(Dataset, run.dataset_id)
        is_unused = dataset.created_by == run.id and not datasets.batches_of(session, dataset, RUN)
        if is_unused and not Path(run.output).exists():
            dataset.path = None


def cancel(server: Resources, user: User, run_id: str) -> Batch:
    with server.database.write() as session:
        run = batches.get_controlled(session, user, RUN, run_id)
        never_started = run.status == Status.queued
        batches.stop(session, run, Status.cancelled)
        tasks.settle_planning(session)
    if never_started:
        datasets.release_folder(server.settings, server.database, run)
    return run


def retry(server: Resources, user: User, run_id: str) -> Batch:
    with _changing(server, user, run_id) as run:
        batches.check_retryable(run)
        plan = RunPlan.model_validate(run.payload)
        try:
            plan.open_unchanged()
        except InputError as change:
            raise Conflict(str(change)) from None
        limit = server.settings.max_active_runs
        with server.database.read() as session:
            batches.check_may_start(session, run.user, RUN, run.output, limit)
        Room(server.settings, run.user).check_quota()
        with claiming(run.user, plan), server.database.write() as session:
            run = batches.get_controlled(session, user, RUN, run_id)
            batches.retry(session, run, limit)
    return run


def delete(server: Resources, user: User, run_id: str) -> Batch | None:
    """Delete the run, and return the task that deletes its dataset if that goes too."""
    with server.database.read() as session:
        batches.get_controlled(session, user, RUN, run_id)
        dataset = datasets.get_controlled(session, user, run_id)

    with ExitStack() as held:
        may_go = False
        if dataset.created_by == run_id:
            with suppress(BeingWritten):  # by a command, whose work it then holds
                held.enter_context(dataset_service.undisturbed(server, dataset))
                may_go = True
        with server.database.write() as session:
            batches.delete(session, run := batches.get_controlled(session, user, RUN, run_id))
            if not (may_go and _is_all_its_own(session, run)):
                return None
            task = dataset_service.forget(session, session.get_one(Dataset, dataset.id))
        deletions.move_aside(server.settings, server.database, task)
    return task


def _is_all_its_own(session: Session, run: Batch) -> bool:
    """Whether a run created its dataset, and nobody has since added to it or evaluated it."""
    dataset, root = session.get_one(Dataset, run.dataset_id), Path(run.output)
    evaluators = {one.user_id for one in datasets.batches_of(session, dataset, EVALUATION)}
    own_frames = {frame_index(run, position) for position in range(run.total)}
    return (
        dataset.created_by == run.id
        and (run.planned or not (root / layout.CASES).exists())
        and not datasets.batches_of(session, dataset, RUN)
        and evaluators <= {run.user_id}
        and not any(path.stat().st_size for path in root.glob("reviews/*.jsonl"))
        and not tasks.active(session, relabels(dataset))
        and set(split_names(root)) <= {BALANCED}
        and set(layout.complete_frames(root)) <= own_frames
    )


@contextmanager
def _changing(server: Resources, user: User, run_id: str) -> Iterator[Batch]:
    with server.database.read() as session:
        run = batches.get_controlled(session, user, RUN, run_id)
    with UserArea(server.settings, run.user).locked():
        yield run
