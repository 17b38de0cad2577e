"""Unpacking a recording that travels as a zip."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from groundqa import steps
from groundqa.errors import InputError
from groundqa.files.zips import entry_count, extract, files_of, open_zip
from groundqa.sources.cache import cached_folder, file_state
from groundqa.sources.calibration import OWN_NAMES
from groundqa.sources.folder import FolderSource
from groundqa.sources.formats.tick_log import TickLog
from groundqa.sources.recognition import FORMATS, RECORDING_SUFFIXES, format_of, what_it_lacks

MAX_MEMBERS = 200_000
MAX_DEPTH = 8
MAX_EXPANSION = 50  # raw depth and images of a plain scene shrink about tenfold
ALWAYS_ALLOWED_BYTES = 1 << 30


def unpack_recording(zipped: Path, scratch: Path, take_room: Callable[[int], None]) -> Path:
    """Unpack into `scratch`, and give the one recording's folder. `take_room` may refuse a size."""
    too_many = InputError(
        f"the zip is over the limit of {MAX_MEMBERS:,} files; split the recording"
    )
    with zipped.open("rb") as file, open_zip(file, MAX_MEMBERS, too_many) as archive:
        members = list(files_of(archive, MAX_DEPTH))
        if entry_count(members) > MAX_MEMBERS:
            raise too_many
        size = sum(member.file_size for member, _ in members)
        if size > max(MAX_EXPANSION * zipped.stat().st_size, ALWAYS_ALLOWED_BYTES):
            raise InputError(
                f"the zip unpacks to over {MAX_EXPANSION} times its size; zip it with no "
                "compression, as `zip -0` does"
            )
        take_room(size)
        scratch.mkdir()
        for member, parts in steps.counted("Unpacking the files", members):
            extract(archive, member, path := scratch.joinpath(*parts))
            with path.open("rb+") as written:
                os.fsync(written.fileno())
    found = _recordings(scratch)
    if len(found) != 1:
        names = " and ".join(path.name for path in found[:2])
        why = f", such as {names}" if found else f" ({_why_none(scratch)})"
        raise InputError(f"the zip holds {len(found)} recordings{why}; zip one recording")
    _take_in_calibration(found[0], scratch)
    return found[0]


def unpacked_in_cache(zipped: Path) -> Path:
    """The recording in a zip on this machine, which is unpacked once."""
    # Named as on a server, since a TUM folder's name may give its lens.
    inside = Path("recording", zipped.stem.lstrip(".") or "recording")

    def build(folder: Path) -> None:
        def take_room(size: int) -> None:
            if size > shutil.disk_usage(folder).free:
                raise InputError(
                    f"there is no room to unpack {zipped.name}; free some of the disk that "
                    "GROUNDQA_HOME is on, or move that"
                )

        (folder / inside).parent.mkdir()
        unpack_recording(zipped, folder / "unpacked", take_room).rename(folder / inside)
        shutil.rmtree(folder / "unpacked", ignore_errors=True)

    return cached_folder(f"zip {file_state([zipped])}", build) / inside


def _recordings(folder: Path) -> list[Path]:
    """The folders that are recordings. Files are listed only where several share a folder."""
    with suppress(InputError):
        format_of(folder)
        return [folder]
    inner = sorted(folder.iterdir())
    files = [path for path in inner if path.suffix.lower() in RECORDING_SUFFIXES and path.is_file()]
    found = [each for path in inner if path.is_dir() for each in _recordings(path)]
    return found + files if len(files) > 1 else found


def _why_none(folder: Path) -> str:
    """Of the outermost folder that has part of a recording."""
    while len(inner := list(folder.iterdir())) == 1 and inner[0].is_dir():
        if any(source.lacks(folder) for source in FORMATS if issubclass(source, FolderSource)):
            break
        folder = inner[0]
    return what_it_lacks(folder)


def _take_in_calibration(recording: Path, root: Path) -> None:
    """Only the recording's folder is kept, and a KITTI drive's or a tick log's may lie above it."""
    above = [*recording.parent.glob("calib_*.txt")]
    if format_of(recording) is TickLog and not any((recording / n).exists() for n in OWN_NAMES):
        above += [recording.parent / name for name in OWN_NAMES]
    for file in above if recording != root else ():
        if file.is_file() and not (recording / file.name).exists():
            file.rename(recording / file.name)
