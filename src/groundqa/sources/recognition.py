"""The recording formats, and telling which one a file or a folder has."""

import pkgutil
from importlib import import_module
from itertools import islice
from pathlib import Path

from groundqa.errors import InputError
from groundqa.sources import formats
from groundqa.sources.folder import FolderSource
from groundqa.sources.source import FrameSource

_MAX_LOOKED_AT = 200
_MISTAKES = {
    b"version https://git-lfs": "is a Git LFS pointer, not the data; run `git lfs pull`",
    b"\x1f\x8b": "is a gzip archive; unpack it first",
    b"PK\x03\x04": "is a zip archive; unpack it first",
    b"#ROSBAG V1": "is in the old bag format 1; run `rosbag fix` on it",
}

FORMATS: tuple[type[FrameSource], ...] = tuple(
    member
    for module in pkgutil.iter_modules(formats.__path__, f"{formats.__name__}.")
    for member in vars(import_module(module.name)).values()
    if isinstance(member, type)
    and issubclass(member, FrameSource)
    and member.__module__ == module.name
)
RECORDING_SUFFIXES = tuple(dict.fromkeys(end for source in FORMATS for end in source.suffixes))


def format_of(path: Path) -> type[FrameSource]:
    """Tell a recording's format by its content.

    A folder's layout wins over a file that lies in it, and a format over one that it refines.
    """
    head = b""
    if path.is_file():  # opening a pipe would wait for ever
        with path.open("rb") as file:
            head = file.read(32)
        if not head:
            raise InputError(f"{path} is empty; copy it again from its source")
    elif not path.is_dir():
        raise InputError(f"there is no file {path}; check the path")
    if matches := [source for source in FORMATS if source.recognises(path, head)]:
        return max(matches, key=lambda source: (source.has_layout(path), len(source.__mro__)))
    known = ", ".join(source.title for source in FORMATS)
    foreign = f"is not a recording in a known format ({known})"
    foreign += "" if head else _advice_for(path)
    mistake = next((text for start, text in _MISTAKES.items() if head.startswith(start)), foreign)
    raise InputError(f"{path} {mistake}")


def what_it_lacks(folder: Path) -> str:
    """Which files would make a folder a recording."""
    lacks = (source.lacks(folder) for source in FORMATS if issubclass(source, FolderSource))
    return next(
        filter(None, lacks),
        "a folder needs rgb/ and depth/, or frame-N.color.png and frame-N.depth.png, or image_2/ "
        "and velodyne/, or a tick log's ticks.jsonl, or the files of one bag",
    )


def _advice_for(folder: Path) -> str:
    inner = [
        path.name
        for path in sorted(islice(folder.iterdir(), _MAX_LOOKED_AT))
        if path.suffix in RECORDING_SUFFIXES or any(each.has_layout(path) for each in FORMATS)
    ]
    if inner:
        return f"; name a recording in it, such as {' or '.join(inner[:2])}"
    return f": {what_it_lacks(folder)}"
