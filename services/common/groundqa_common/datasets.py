"""Datasets as records: who owns a folder, who may see it, and which batches belong to it."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from groundqa.dataset import layout, writers
from groundqa.dataset.store import DatasetStore
from groundqa.errors import InputError
from groundqa.settings import Settings
from groundqa_common.db.database import Database, newest_first, now, take_control
from groundqa_common.db.tables import Batch, Dataset, Status, User
from groundqa_common.errors import Conflict, Forbidden, NotFound
from groundqa_common.queue import batches, tasks
from groundqa_common.queue.evaluations import EVALUATION
from groundqa_common.queue.runs import RUN, writer_name
from groundqa_common.web.areas import UserArea


def at_path(session: Session, path: Path) -> Dataset | None:
    return session.scalar(select(Dataset).where(Dataset.path == str(path)))


def paths_of(session: Session, owner: User) -> set[str | None]:
    """Return the folders that have a record, and those that are being deleted."""
    doomed = {task.output for task in tasks.active(session, Batch.user_id == owner.id)}
    return {*session.scalars(select(Dataset.path).where(Dataset.user_id == owner.id)), *doomed}


def ensure(session: Session, owner: User, path: Path) -> Dataset:
    """The record of the folder at `path`. A new one is private."""
    take_control(session)
    if (dataset := at_path(session, path)) and not forget_if_failed(session, dataset):
        return dataset
    dataset = Dataset(
        id=secrets.token_hex(8),
        user=session.get_one(User, owner.id),
        name=path.name,
        path=str(path),
        created_at=now(session),
    )
    session.add(dataset)
    session.flush()
    return dataset


def get_visible(session: Session, user: User, id: str, *, deleted_too: bool = False) -> Dataset:
    """The dataset with this id, or the one that the run with this id wrote to."""
    names_it = (Batch.id == id) & (Batch.kind == RUN)
    if deleted_too:  # only its evaluations remember a deleted run
        names_it |= Batch.payload["run_id"].as_string() == id
    wanted = select(Dataset).where(
        (Dataset.id == id) | Dataset.id.in_(select(Batch.dataset_id).where(names_it)),
        _visible_to(user),
        true() if deleted_too else Dataset.path.is_not(None),
    )
    if re.fullmatch("[0-9a-f]{16}", id) and (dataset := session.scalar(wanted)):
        return dataset
    raise NotFound(f"you have no run or dataset with the id {id[:40]!r}")


def get_controlled(session: Session, user: User, id: str) -> Dataset:
    """The dataset, for a change by its owner or an admin."""
    take_control(session)
    dataset = get_visible(session, user, id)
    if not user.is_admin and dataset.user_id != user.id:
        raise Forbidden(f"only {dataset.user.name} or an admin can change this dataset")
    return dataset


def set_shared(session: Session, dataset: Dataset, *, shared: bool) -> None:
    """Unsharing also cancels the evaluations under way of all who may no longer see it."""
    dataset.shared = shared
    for evaluation in [] if shared else batches_of(session, dataset, EVALUATION):
        may_see = evaluation.user.is_admin or evaluation.user_id == dataset.user_id
        if evaluation.is_active and not may_see:
            batches.stop(session, evaluation, Status.cancelled, "its dataset is no longer shared")
    tasks.settle_planning(session)


def list_visible(
    session: Session, user: User, offset: int, limit: int
) -> tuple[Sequence[Dataset], int]:
    """One page, newest first, and how many there are in all."""
    wanted = _visible_to(user) & Dataset.path.is_not(None)
    return newest_first(session, Dataset, wanted, offset, limit)


def batches_of(session: Session, dataset: Dataset, kind: str) -> Sequence[Batch]:
    """Its runs or its evaluations, oldest first."""
    wanted = select(Batch).where(Batch.dataset_id == dataset.id, Batch.kind == kind)
    return session.scalars(wanted.order_by(Batch.created_at, Batch.id)).all()


def folder(dataset: Dataset) -> Path:
    root = Path(dataset.path or "")
    if not dataset.path or root.is_symlink() or not root.is_dir():
        raise Conflict(
            f"the folder of {dataset.name} is not on the server; wait for it, or make it again"
        )
    return root


def finished_folder(session: Session, dataset: Dataset) -> Path:
    """The folder, if its public files are written and no run is changing them."""
    try:
        batches.check_not_being_written(session, str(dataset.path))
    except Conflict as writer:
        raise writers.BeingWritten(str(writer)) from None
    writers.check_idle(root := folder(dataset))
    writers.check_relabelled(root)
    if not (root / layout.CASES).is_file():
        raise Conflict(f"no run has written the cases of {dataset.name} yet; retry its run")
    return root


@contextmanager
def holding(settings: Settings, database: Database, dataset: Dataset) -> Iterator[Path]:
    """Yield the folder, for one request at a time to change its index or reviews, or delete it."""
    with UserArea(settings, dataset.user).dataset_locked(dataset.id):
        with database.read() as session:
            check_not_deleted(session, dataset)
        yield folder(dataset)


def release_folder(settings: Settings, database: Database, run: Batch) -> None:
    """Let go of the folder of a run that was cancelled before it started, and so is not closed."""
    with UserArea(settings, run.user).locked(), suppress(Conflict):
        with database.read() as session:
            batches.check_not_being_written(session, run.output)
        DatasetStore(Path(run.output)).release(writer_name(run.user))


def check_not_deleted(session: Session, dataset: Dataset) -> None:
    if session.scalar(select(Dataset.path).where(Dataset.id == dataset.id)) is None:
        raise NotFound(f"{dataset.name} has just been deleted")


@contextmanager
def reading(database: Database, user: User, ids: Sequence[str]) -> Iterator[list[Path]]:
    """Yield the finished folders, for long work. It fails if one changes or goes meanwhile."""

    def finished_folders() -> list[Path]:
        with database.read() as session:
            return [finished_folder(session, get_visible(session, user, id)) for id in ids]

    folders = finished_folders()
    try:
        with writers.unchanged(folders):
            yield folders
    finally:
        finished_folders()


def build_of(session: Session, dataset: Dataset) -> Batch | None:
    """Return the merge or the upload that makes the dataset, unless that has succeeded."""
    task = tasks.latest(session, Batch.dataset_id == dataset.id, tasks.BUILDS_A_DATASET)
    return task if task and task.status != Status.succeeded else None


def forget_if_failed(session: Session, dataset: Dataset) -> bool:
    """Free the name of a dataset that could not be built, and return whether it was one."""
    build = build_of(session, dataset)
    if has_failed := bool(build and not build.is_active and not Path(build.output).exists()):
        dataset.path = None
        session.flush()
    return has_failed


def forget(session: Session, dataset: Dataset) -> None:
    """Forget its folder and its runs, and cancel its tasks and evaluations that are under way.

    The record stays, so that finished evaluations keep their leaderboard.
    """
    for task in tasks.active(session, Batch.dataset_id == dataset.id):
        tasks.cancel(session, task)
    batches.check_not_being_written(session, str(dataset.path))
    for run in batches_of(session, dataset, RUN):
        batches.delete(session, run)
    for evaluation in batches_of(session, dataset, EVALUATION):
        if evaluation.is_active:
            batches.stop(session, evaluation, Status.cancelled, "its dataset was deleted")
    tasks.settle_planning(session)
    dataset.path = None


def _visible_to(user: User) -> ColumnElement[bool]:
    return true() if user.is_admin else (Dataset.user_id == user.id) | Dataset.shared


def how_to_mend(damage: InputError) -> str:
    """What is wrong with a dataset's reviews, for one who may not reach the server's files."""
    return f"{damage}. If you cannot edit it there, download the zip, and upload a mended copy"
