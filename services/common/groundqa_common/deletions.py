"""Deleting a folder of any size: it is forgotten, then moved aside, and removed by a task.

The task is queued in the transaction that forgets the folder. So wherever a server is killed, the
folder is either whole and listed, or on its way out.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy.orm import Session

from groundqa import steps
from groundqa.dataset import writers
from groundqa.files import durable
from groundqa_common.db.database import Database
from groundqa_common.db.tables import Batch, User
from groundqa_common.queue import tasks
from groundqa_common.queue.tasks import Attempt, Task, TaskKind
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.areas import UserArea


class Deletion(Task):
    """Its `output` holds the folder's name against reuse, until the folder is moved aside."""

    kind = TaskKind.deletion

    def run(self, attempt: Attempt) -> None:
        area = UserArea(attempt.settings, attempt.batch.user)
        if attempt.batch.output:  # the request may have been killed before it moved the folder
            with area.locked():
                with attempt.fenced() as session:
                    task = session.get_one(Batch, attempt.batch.id)
                if task.output:
                    with writers.excluded(Path(task.output)):
                        move_aside(attempt.settings, attempt.database, task)
        remove(area.trash / attempt.batch.id)


def queue(session: Session, owner: User, path: Path) -> Batch:
    """Queue the deletion. Hold the area's lock from before this until after `move_aside`."""
    return tasks.submit(session, owner, Deletion(), output=path)


def move_aside(settings: ClusterSettings, database: Database, task: Batch) -> None:
    """Free the folder's name, so that no attempt ever deletes a later folder of that name."""
    path, trash = Path(task.output), UserArea(settings, task.user).trash
    trash.mkdir(exist_ok=True)
    with suppress(FileNotFoundError):
        path.rename(trash / task.id)
        durable.sync_folder(path.parent)
    with database.write() as session:
        session.get_one(Batch, task.id).output = ""


def remove(path: Path) -> None:
    """Remove a file or a folder, following no link. Another process may be at it too."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    files = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    for file in steps.counted("Deleting the files", files):
        file.unlink(missing_ok=True)
    shutil.rmtree(path, ignore_errors=True)
