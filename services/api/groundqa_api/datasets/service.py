"""Starting and deleting datasets: the steps that touch both the database and a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy.orm import Session

from groundqa.dataset import layout, writers
from groundqa_api.datasets.building import DatasetUpload, Merge
from groundqa_api.datasets.schemas import MergeRequest
from groundqa_common import datasets, deletions
from groundqa_common.db.database import take_control
from groundqa_common.db.tables import Batch, Dataset, User
from groundqa_common.errors import Conflict
from groundqa_common.queue import batches, tasks
from groundqa_common.web import uploads
from groundqa_common.web.areas import UserArea, entry
from groundqa_common.web.dependencies import Resources


def adopt_folders(server: Resources, user: User) -> None:
    """Give a record to each dataset that was copied into the user's area by hand."""
    area = UserArea(server.settings, user)
    folders = [path.parent for path in area.datasets.glob(f"[!.]*/{layout.CASES}")]
    with server.database.read() as session:
        known = datasets.paths_of(session, user)
    if new := [path for path in folders if str(path) not in known and not path.is_symlink()]:
        with area.locked(), server.database.write() as session:
            known = datasets.paths_of(session, user)  # one may just have been deleted
            for path in new:
                if path.is_dir() and str(path) not in known:
                    datasets.ensure(session, user, path)


def start_merge(server: Resources, user: User, request: MergeRequest) -> Batch:
    with UserArea(server.settings, user).locked(), server.database.write() as session:
        for id in (*request.datasets, *request.test):
            datasets.finished_folder(session, datasets.get_visible(session, user, id))
        merge = Merge(datasets=request.datasets, test=request.test)
        return _start(server, session, user, request.name, merge)


def start_upload(server: Resources, user: User, name: str, body: Path) -> Batch:
    with (area := UserArea(server.settings, user)).locked(), server.database.write() as session:
        task = _start(server, session, user, name, DatasetUpload())
        uploads.hand_over(area, body, task)
        return task


def check_may_start(server: Resources, user: User, name: str) -> None:
    with server.database.write() as session:
        _new_folder(server, session, user, name)


def forget_failed(server: Resources, task: Batch) -> None:
    with server.database.write() as session:
        datasets.forget_if_failed(session, session.get_one(Dataset, task.dataset_id))


def delete(server: Resources, user: User, dataset: Dataset) -> Batch:
    """Forget the dataset, and return the task that removes its files."""
    with server.database.read() as session:
        datasets.get_controlled(session, user, dataset.id)
    with undisturbed(server, dataset):
        with server.database.write() as session:
            task = forget(session, datasets.get_controlled(session, user, dataset.id))
        deletions.move_aside(server.settings, server.database, task)
    return task


@contextmanager
def undisturbed(server: Resources, dataset: Dataset) -> Iterator[None]:
    """Keep reviews, new runs and commands away from a dataset that may be deleted in the block."""
    with server.database.write() as session:  # it would hold the dataset for minutes
        take_control(session)
        for task in tasks.active(session, Batch.dataset_id == dataset.id):
            if task.kind == tasks.TaskKind.indexing:
                tasks.cancel(session, task)
    area = UserArea(server.settings, dataset.user)
    with area.dataset_locked(dataset.id), area.locked(), writers.excluded(Path(str(dataset.path))):
        yield


def forget(session: Session, dataset: Dataset) -> Batch:
    root = Path(str(dataset.path))
    datasets.forget(session, dataset)
    return deletions.queue(session, dataset.user, root)


def _start(server: Resources, session: Session, user: User, name: str, build: tasks.Task) -> Batch:
    target = _new_folder(server, session, user, name)
    dataset = datasets.ensure(session, user, target)
    return tasks.submit(session, user, build, output=target, dataset_id=dataset.id)


def _new_folder(server: Resources, session: Session, user: User, name: str) -> Path:
    target = entry(UserArea(server.settings, user).datasets, name.strip(), field="name")
    take_control(session)
    if earlier := datasets.at_path(session, target):
        datasets.forget_if_failed(session, earlier)
    if target.exists() or datasets.at_path(session, target):
        raise Conflict(
            f"you already have a dataset named {target.name}; choose another name", field="name"
        )
    batches.check_not_being_written(session, str(target))
    tasks.check_may_build(session, user)
    return target
