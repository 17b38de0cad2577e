"""Removing what killed processes and ended tasks leave behind, on the disk and in the database."""

from sqlalchemy import delete, select

from groundqa_common import datasets, deletions
from groundqa_common.db.database import Database, Now, take_control
from groundqa_common.db.tables import Batch, Dataset, Status, User
from groundqa_common.queue import tasks
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.areas import UserArea
from groundqa_common.web.disk import remove_abandoned

TASKS_KEPT_S = 7 * 24 * 3600


def sweep(settings: ClusterSettings, database: Database) -> None:
    with database.read() as session:
        areas = [UserArea(settings, user) for user in session.scalars(select(User))]
    # Listed first, since each is put there by the transaction that queues its task, or after it.
    kept = [path for area in areas for path in (*area.received.glob("*"), *area.trash.glob("*"))]
    with database.write() as session:
        take_control(session)
        needed = {task.id for task in tasks.active(session)}
        is_old = tasks.IS_TASK & (Batch.finished_at < Now() - TASKS_KEPT_S)
        failed = select(Batch.dataset_id).where(is_old, Batch.status == Status.failed)
        for dataset in session.scalars(select(Dataset).where(Dataset.id.in_(failed))).all():
            datasets.forget_if_failed(session, dataset)
        session.execute(
            delete(Batch).where(is_old), execution_options={"synchronize_session": False}
        )
    for path in kept:
        if path.name not in needed:
            deletions.remove(path)
    for area in areas:
        remove_abandoned(area)
