"""A dataset, as the API takes and shows it."""

from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from groundqa.dataset import layout
from groundqa.dataset.evidence import count_lists
from groundqa.dataset.merge import MAX_SOURCES
from groundqa.dataset.provenance import MergeRecord, Origin, Source, origin_of, sources_of
from groundqa.dataset.records import read_record
from groundqa.dataset.summary import RunRecord
from groundqa.errors import InputError
from groundqa_common import datasets
from groundqa_common.db import tables
from groundqa_common.db.database import moment
from groundqa_common.queue.evaluations import EVALUATION
from groundqa_common.queue.runs import RUN
from groundqa_common.web.tasks import TaskState, task_view

_Ids = Annotated[list[Annotated[str, Field(max_length=64)]], Field(max_length=MAX_SOURCES)]


class MergeRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=200)
    datasets: _Ids = Field(min_length=1, description="The ids of datasets that you may see.")
    test: _Ids = Field(default=[], description="Those that make `test`. The others make `train`.")


class Contents(BaseModel):
    """What the folder's lists hold. A run rewrites them when it ends."""

    origin: Origin = "generated"
    frame_count: int = 0
    case_count: int = 0
    sources: list[Source] = []
    leaked_images: int | None = Field(default=None, description="That a merge kept out of `train`.")
    why_no_questions: str | None = None
    problem: str | None = Field(default=None, description="Why the folder cannot be read.")


class DatasetRun(BaseModel):
    id: str
    status: tables.Status
    ending_as: tables.Status | None = Field(description="As in the run itself.")
    created_at: datetime


class EvaluationCounts(BaseModel):
    active: int = Field(description="Deleting the dataset cancels these.")
    finished: int = Field(description="These keep their reports and their leaderboard.")


class Dataset(Contents):
    id: str
    name: str
    owner: str
    shared: bool
    status: Literal["building", "failed", "writing", "ready", "unwritten"] = Field(
        description="A merge or an upload is `building` or has `failed`. A run is `writing`, or "
        "has left it `unwritten`."
    )
    task: TaskState | None = Field(description="Its merge or upload, until that has succeeded.")
    created_by: str | None = Field(description="The run that it may be deleted with.")
    output: str = Field(description="The folder's absolute path on the server.")
    runs: list[DatasetRun] = Field(description="Those that wrote to it, oldest first.")
    evaluations: EvaluationCounts = Field(description="Everyone's.")
    created_at: datetime


def dataset_view(session: Session, dataset: tables.Dataset) -> Dataset:
    root, runs = Path(str(dataset.path)), datasets.batches_of(session, dataset, RUN)
    evaluations = datasets.batches_of(session, dataset, EVALUATION)
    contents = None
    with suppress(OSError):
        written = [root / layout.CASES, *root.glob(layout.RUN_RECORD)]
        contents = _contents(root, max(path.stat().st_mtime_ns for path in written))
    status = (
        "writing" if any(run.is_active for run in runs) else "ready" if contents else "unwritten"
    )
    build = datasets.build_of(session, dataset)
    if build and (build.is_active or not contents):
        status = "building" if build.is_active else "failed"
    return Dataset(
        **dict(contents or Contents()),
        id=dataset.id,
        name=dataset.name,
        owner=dataset.user.name,
        shared=dataset.shared,
        status=status,
        task=task_view(session, build) if build and status in ("building", "failed") else None,
        created_by=dataset.created_by,
        output=str(root),
        runs=[
            DatasetRun(
                id=run.id,
                status=run.status,
                ending_as=run.ending_as,
                created_at=moment(run.created_at),
            )
            for run in runs
        ],
        evaluations=EvaluationCounts(
            active=sum(one.is_active for one in evaluations),
            finished=sum(one.status == tables.Status.succeeded for one in evaluations),
        ),
        created_at=moment(dataset.created_at),
    )


@lru_cache(maxsize=1024)
def _contents(root: Path, _written_ns: int) -> Contents:
    try:
        contents = Contents(origin=origin_of(root), sources=sources_of(root))
        contents.frame_count, contents.case_count = count_lists(root)
        if len(contents.sources) == 1 and contents.sources[0].case_count is not None:
            contents.sources = [
                contents.sources[0].model_copy(update={"case_count": contents.case_count})
            ]
        if contents.origin == "merged":
            merge = read_record(MergeRecord, root / layout.MERGE_RECORD)
            contents.leaked_images = merge.leaked_images if "train" in merge.splits else None
        elif contents.sources[0].fingerprint:
            run = read_record(RunRecord, root / layout.RUN_RECORD).summary
            contents.why_no_questions = run.why_no_questions
    except InputError as error:
        return Contents(problem=str(error))
    return contents
