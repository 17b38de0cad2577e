"""The names that a run would find. They need the vision models, so a worker finds them."""

from pathlib import Path

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from groundqa.files.images import data_url, encode_jpeg
from groundqa.observation.finding import find_names
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa_common.db.database import take_control
from groundqa_common.db.tables import Batch, Pool, Status, User
from groundqa_common.queue import leases, tasks
from groundqa_common.queue.tasks import Attempt, Task, TaskKind
from groundqa_common.web.tasks import TaskState, task_view


class Name(BaseModel):
    name: str
    frame: int = Field(description="Where the crop is from.")
    crop: str = Field(description="A small JPEG, as a `data:` URL.")


class Names(BaseModel):
    task: TaskState
    names: list[Name] | None = Field(description="Null until the task has succeeded.")


class NamePreview(Task):
    kind = TaskKind.name_preview
    pool = Pool.compute

    recording: Path
    options: RecordingOptions

    def run(self, attempt: Attempt) -> None:
        source = open_source(self.recording, self.options, confined=True)
        names = [
            Name(name=one.name, frame=one.frame_index, crop=data_url(encode_jpeg(one.crop_rgb, 80)))
            for one in find_names(source, attempt.perception())
        ]
        with attempt.fenced() as session:
            leases.close(session, attempt.claim, {"names": [name.model_dump() for name in names]})


def submit(session: Session, user: User, preview: NamePreview) -> Batch:
    """Queue a preview in place of the user's unfinished one, so that they cannot pile up."""
    take_control(session)
    for earlier in tasks.active(
        session, Batch.user_id == user.id, Batch.kind == preview.kind.value
    ):
        if NamePreview.model_validate(earlier.payload) == preview:
            return earlier
        tasks.cancel(session, earlier)
    return tasks.submit(session, user, preview)


def names_view(session: Session, task: Batch) -> Names:
    result = task.result if task.status == Status.succeeded else None
    return Names(task=task_view(session, task), names=(result or {}).get("names"))
