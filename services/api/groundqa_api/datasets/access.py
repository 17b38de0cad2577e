"""The run that a path names, if this user may see it."""

from typing import Annotated

from fastapi import Depends

from groundqa.jobs import batches
from groundqa.jobs.runs import RUN
from groundqa.jobs.tables import Batch
from groundqa_api.dependencies import CurrentUser, Server


def _visible_run(server: Server, user: CurrentUser, id: str) -> Batch:
    with server.database.read() as session:
        return batches.get_visible(session, user, RUN, id)


VisibleRun = Annotated[Batch, Depends(_visible_run)]
