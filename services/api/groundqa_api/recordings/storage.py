"""Putting an upload in its place. Hold the area's lock around each of these."""

from pathlib import Path

from sqlalchemy.orm import Session

from groundqa.files import durable
from groundqa.sources.registry import FILE_KEYS
from groundqa_common.errors import Conflict
from groundqa_common.queue import batches
from groundqa_common.queue.runs import RUN
from groundqa_common.web.areas import UserArea
from groundqa_common.web.disk import scratch_folder

_SET_ASIDE = ".replaced-"  # before the name of a folder whose replacement is not yet in place


def check_may_write(session: Session, target: Path, *, replace: bool) -> None:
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
