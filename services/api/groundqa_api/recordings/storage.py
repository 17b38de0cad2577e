"""Putting an upload in its place, which is done under its area's lock."""

from functools import partial
from pathlib import Path

from sqlalchemy.orm import Session

from groundqa.files import durable
from groundqa.sources.registry import FILE_KEYS
from groundqa.sources.zipped import unpack_recording
from groundqa_common.errors import Conflict
from groundqa_common.queue import batches
from groundqa_common.queue.runs import RUN
from groundqa_common.queue.tasks import Attempt, Task, TaskKind
from groundqa_common.web.areas import UserArea
from groundqa_common.web.disk import reserve, scratch_folder
from groundqa_common.web.uploads import body_of

_SET_ASIDE = ".replaced-"  # before the name of a folder whose replacement is not yet in place


class RecordingUpload(Task):
    """Unpacks a zipped folder. Its `output` holds the name meanwhile."""

    kind = TaskKind.recording_upload

    replace: bool

    def run(self, attempt: Attempt) -> None:
        settings, task = attempt.settings, attempt.batch
        area, target = UserArea(settings, task.user), Path(task.output)
        if attempt.is_repeat and target.exists() and not self.replace:  # killed after the rename
            return
        with scratch_folder(area) as scratch:
            take_room = partial(reserve, settings, task.user, scratch)
            folder = unpack_recording(body_of(settings, task), scratch / "unpacked", take_room)
            with area.locked():
                recover(area)
                with attempt.fenced() as session:
                    check_replaceable(session, target, replace=self.replace)
                put_in_place(folder, target, scratch)


def check_may_write(session: Session, target: Path, *, replace: bool) -> None:
    batches.check_not_being_written(session, str(target))
    check_replaceable(session, target, replace=replace)


def check_replaceable(session: Session, target: Path, *, replace: bool) -> None:
    if not target.exists():
        return
    if not replace:
        raise Conflict(
            f"you already have an upload named {target.name}; replace or delete it, or rename this"
        )
    check_unread(session, target)


def check_unread(session: Session, upload: Path) -> None:
    for run in batches.active_of_kind(session, RUN):
        read = filter(None, map(run.payload["spec"].get, ("recording", *FILE_KEYS)))
        if any(Path(each).is_relative_to(upload) for each in read):
            raise Conflict(f"run {run.id} is reading {upload.name}; wait for it, or cancel it")


def put_in_place(finished: Path, target: Path, scratch: Path) -> None:
    """Move a file or folder to `target`. A folder that was there ends up in `scratch`."""
    target.parent.mkdir(exist_ok=True)
    if target.exists() and (target.is_dir() or finished.is_dir()):  # no rename can replace it
        old = target.rename(target.with_name(_SET_ASIDE + target.name))
        finished.rename(target)
        old.rename(scratch / _SET_ASIDE)
    else:
        finished.replace(target)
    durable.sync_folder(target.parent)


def interrupted_replacements(area: UserArea) -> list[Path]:
    return list(area.uploads.glob(f"{_SET_ASIDE}*"))


def recover(area: UserArea) -> None:
    """Put back each upload that a killed server had set aside and not yet replaced."""
    for old in interrupted_replacements(area):
        if (target := old.with_name(old.name.removeprefix(_SET_ASIDE))).exists():
            with scratch_folder(area) as scratch:
                old.rename(scratch / old.name)
        else:
            old.rename(target)
