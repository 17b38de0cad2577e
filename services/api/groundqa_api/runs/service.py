"""Starting and ending runs: the steps that touch both the database and a dataset folder.

Work on a folder can be slow, so it is done outside any transaction, under its area's lock.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from groundqa import steps
from groundqa.dataset.store import DatasetStore
from groundqa.errors import InputError
from groundqa.generation.plan import RunPlan, default_dataset_name, plan_run
from groundqa.generation.progress import Stage
from groundqa.spec import RunSpec
from groundqa_api.recordings.service import find_recording, with_files_found
from groundqa_common import datasets
from groundqa_common.db.tables import Batch, Status, User
from groundqa_common.errors import Conflict
from groundqa_common.queue import batches
from groundqa_common.queue.runs import RUN, writer_name
from groundqa_common.web.areas import UserArea, leaving_no_folder
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.disk import Room


def submit(server: Resources, user: User, spec: RunSpec, idempotency_key: str | None) -> Batch:
    idempotency = batches.Idempotency.of(idempotency_key, spec)
    area = UserArea(server.settings, user)
    with area.locked():
        with server.database.read() as session:
            if earlier := batches.submitted_before(session, user, idempotency):
                return earlier
        plan = _plan(server, area, spec)
        with _claiming(server, user, plan), server.database.write() as session:
            return batches.submit(
                session,
                user,
                RUN,
                payload=plan.model_dump(mode="json"),
                total=len(plan.frame_indices),
                stage=Stage.observe,
                output=plan.output,
                max_active=server.settings.max_active_runs,
                idempotency=idempotency,
                dataset_id=datasets.ensure(session, user, plan.output).id,
            )


def cancel(server: Resources, user: User, run_id: str) -> Batch:
    with server.database.write() as session:
        run = batches.get_controlled(session, user, RUN, run_id)
        never_started = run.status == Status.queued
        batches.stop(session, run, Status.cancelled)
    if never_started:  # so nothing will close it, and let go of its folder
        with UserArea(server.settings, run.user).locked(), suppress(Conflict):
            with server.database.read() as session:
                batches.check_not_being_written(session, run.output)
            DatasetStore(Path(run.output)).release(writer_name(run.user))
    return run


def retry(server: Resources, user: User, run_id: str) -> Batch:
    with _changing(server, user, run_id) as run:
        batches.check_retryable(run)
        plan = RunPlan.model_validate(run.payload)
        try:
            plan.open_unchanged()
        except InputError as change:
            raise Conflict(str(change)) from None
        with _claiming(server, run.user, plan), server.database.write() as session:
            run = batches.get_controlled(session, user, RUN, run_id)
            batches.retry(session, run, server.settings.max_active_runs)
    return run


def delete(server: Resources, user: User, run_id: str) -> None:
    """The dataset goes too, unless another run also wrote to it."""
    with _changing(server, user, run_id):
        steps.begin("Deleting the files")
        with server.database.write() as session:
            run = batches.get_controlled(session, user, RUN, run_id)
            dataset = datasets.get_controlled(session, user, run_id)
            if was_last := batches.delete(session, run):
                datasets.delete(session, dataset)
        if was_last:
            shutil.rmtree(run.output, ignore_errors=True)


def _plan(server: Resources, area: UserArea, spec: RunSpec) -> RunPlan:
    recording = find_recording(area, spec.recording)
    plan = plan_run(
        with_files_found(area, spec),
        server.settings,
        server.perception.models_to_pin(),
        recording=recording,
        output=area.dataset(spec.output or default_dataset_name(recording)),
        on_server=True,
    )
    if len(plan.frame_indices) > server.settings.max_frames_per_run:
        raise InputError(
            f"{len(plan.frame_indices):,} frames are over this server's limit of "
            f"{server.settings.max_frames_per_run:,} a run; raise stride or lower stop_index"
        )
    return plan


@contextmanager
def _changing(server: Resources, user: User, run_id: str) -> Iterator[Batch]:
    with server.database.read() as session:
        run = batches.get_controlled(session, user, RUN, run_id)
    with UserArea(server.settings, run.user).locked():
        yield run


@contextmanager
def _claiming(server: Resources, owner: User, plan: RunPlan) -> Iterator[None]:
    """Hold the dataset for the run that the block queues."""
    with server.database.read() as session:
        limit = server.settings.max_active_runs
        batches.check_may_start(session, owner, RUN, str(plan.output), limit)
    steps.begin("Preparing the dataset's folder")
    Room(server.settings, owner).check_quota()
    store = DatasetStore(plan.output)
    with leaving_no_folder(plan.output):
        store.claim(plan.identity, writer_name(owner))
        try:
            steps.stop_if_abandoned()
            yield
        except Exception:
            with suppress(OSError):
                store.release(writer_name(owner))
            raise
