"""Indexing a large dataset as a task, when it is opened for the first time or after a change."""

from fastapi.concurrency import run_in_threadpool

from groundqa.errors import Outage
from groundqa_api.questions.indexing import build_index, needs_building
from groundqa_common import datasets
from groundqa_common.db.database import take_control
from groundqa_common.db.tables import Batch, Dataset
from groundqa_common.queue import tasks
from groundqa_common.queue.runs import RUN
from groundqa_common.queue.tasks import Attempt, Task, TaskKind
from groundqa_common.web.dependencies import Resources, Server, VisibleDataset
from groundqa_common.web.tasks import Patience, unfinished


class BeingIndexed(Outage):
    code = "being_indexed"


class Indexing(Task):
    kind = TaskKind.indexing

    def run(self, attempt: Attempt) -> None:
        with attempt.fenced() as session:
            dataset = session.get_one(Dataset, attempt.batch.dataset_id)
        with datasets.holding(attempt.settings, attempt.database, dataset) as root:
            build_index(root)


async def once_indexed(server: Server, dataset: VisibleDataset, patience_s: Patience) -> None:
    """A dependency of the routes that use the index. If that is not built in time, it gives 503."""
    task = await run_in_threadpool(_indexing, server, dataset)
    if task and (state := await unfinished(server, task, patience_s)):
        raise BeingIndexed(f"{dataset.name} is being opened: {state}")


def _indexing(server: Resources, dataset: Dataset) -> Batch | None:
    """Return the task that is building the index, having queued one if that is needed."""
    of_it = Batch.dataset_id == dataset.id, Batch.kind == TaskKind.indexing.value
    with server.database.read() as session:
        if under_way := tasks.active(session, *of_it):
            return under_way[0]
        is_written = any(run.is_active for run in datasets.batches_of(session, dataset, RUN))
    if is_written or not needs_building(datasets.folder(dataset)):
        return None
    with server.database.write() as session:
        take_control(session)
        datasets.check_not_deleted(session, dataset)
        if under_way := tasks.active(session, *of_it):
            return under_way[0]
        return tasks.submit(session, dataset.user, Indexing(), dataset_id=dataset.id)
