"""Removing a user. It ends their access and their work under way, and deletes nothing."""

from pydantic import BaseModel, Field
from sqlalchemy import select

from groundqa.settings import Settings
from groundqa_common import datasets
from groundqa_common.accounts import users
from groundqa_common.db.database import Database, count, now, take_control
from groundqa_common.db.tables import Batch, Dataset, Status
from groundqa_common.queue import batches, tasks
from groundqa_common.queue.evaluations import EVALUATION
from groundqa_common.queue.runs import RUN
from groundqa_common.web.areas import UserArea


class Removal(BaseModel):
    name: str
    cancelled: int = Field(description="Runs and evaluations. What they had finished is kept.")
    shared_datasets: int = Field(description="These stay shared.")
    private_datasets: int = Field(description="An admin can share, merge or delete these.")
    runs: int = Field(description="These stay with their datasets.")
    folder: str = Field(description="Where all their files stay, uploads included.")


def remove_user(settings: Settings, database: Database, name: str) -> Removal:
    """Doing it again changes nothing. `users.restore_user` undoes it, but for the tokens."""
    with database.write() as session:
        take_control(session)
        user = users.get_user(session, name, removed_too=True)
        user.removed_at = user.removed_at or now(session)
        users.revoke_tokens(session, user)
        under_way = [
            batch
            for kind in (RUN, EVALUATION)
            for batch in batches.active_of_kind(session, kind)
            if batch.user_id == user.id and not batch.ending_as
        ]
        unstarted = [one for one in under_way if one.kind == RUN and one.status == Status.queued]
        for batch in under_way:
            batches.stop(session, batch, Status.cancelled, f"{user.name} was removed")
        tasks.settle_planning(session)
        own = select(Dataset.shared).where(Dataset.user_id == user.id, Dataset.path.is_not(None))
        are_shared = session.scalars(own).all()
        removal = Removal(
            name=user.name,
            cancelled=len(under_way),
            shared_datasets=sum(are_shared),
            private_datasets=len(are_shared) - sum(are_shared),
            runs=count(session, Batch.user_id == user.id, Batch.kind == RUN),
            folder=str(UserArea(settings, user).root),
        )
    for run in unstarted:
        datasets.release_folder(settings, database, run)
    return removal
