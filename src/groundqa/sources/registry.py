"""The recording formats, the options that they take between them, and opening a recording."""

import os
import pkgutil
import threading
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic import create_model
from pydantic.fields import FieldInfo

from groundqa.errors import InputError
from groundqa.sources import formats
from groundqa.sources.cache import file_state, with_log
from groundqa.sources.folder import FolderSource
from groundqa.sources.options import Flag, SourceOptions
from groundqa.sources.source import FrameSource

MAX_OPEN_RECORDINGS = 8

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


@dataclass(frozen=True)
class Option:
    """One way to say how a recording is read, for the flags and the form to be built from."""

    key: str
    label: str
    help: str
    type: Literal["text", "file", "number", "boolean"]
    default: float | None
    flag: str
    metavar: str
    formats: list[str]  # the titles of those that take it


def _option(key: str, field: FieldInfo) -> Option:
    flag = next(each for each in field.metadata if isinstance(each, Flag))
    kinds: dict[Any, Any] = {float: "number", bool: "boolean"}
    kind = kinds.get((get_args(field.annotation) or (field.annotation,))[0], "text")
    return Option(
        key,
        str(field.title),
        str(field.description),
        "file" if flag.metavar == "FILE" else kind,
        field.default,
        flag.name or f"--{key.replace('_', '-')}",
        flag.metavar,
        [source.title for source in FORMATS if key in source.Options.model_fields],
    )


_FIELDS = {key: field for each in FORMATS for key, field in each.Options.model_fields.items()}
OPTIONS = {key: _option(key, field) for key, field in _FIELDS.items()}
FILE_KEYS = {key for key, option in OPTIONS.items() if option.type == "file"}

if TYPE_CHECKING:

    class RecordingOptions(SourceOptions): ...

else:
    # Every format's options in one model, since a spec is checked before its recording is opened.
    RecordingOptions = create_model(
        "RecordingOptions",
        __base__=SourceOptions,
        __module__=__name__,
        **{key: (field.annotation, field) for key, field in _FIELDS.items()},
    )


def format_of(path: Path) -> type[FrameSource]:
    """Tell a recording's format by its content. A format that refines another wins over it."""
    head = b""
    if path.is_file():  # opening a pipe would wait for ever
        with path.open("rb") as file:
            head = file.read(32)
        if not head:
            raise InputError(f"{path} is empty; copy it again from its source")
    elif not path.is_dir():
        raise InputError(f"there is no file {path}; check the path")
    if matches := [source for source in FORMATS if source.recognises(path, head)]:
        return max(matches, key=lambda source: len(source.__mro__))
    known = ", ".join(source.title for source in FORMATS)
    foreign = f"is not a recording in a known format ({known})"
    foreign += "" if head else _advice_for(path)
    mistake = next((text for start, text in _MISTAKES.items() if head.startswith(start)), foreign)
    raise InputError(f"{path} {mistake}")


def _advice_for(folder: Path) -> str:
    """Which files a folder lacks, or which recordings lie in it."""
    lacks = (source.lacks(folder) for source in FORMATS if issubclass(source, FolderSource))
    inner = [
        path.name
        for path in sorted(islice(folder.iterdir(), _MAX_LOOKED_AT))
        if any(path.suffix in source.suffixes or source.has_layout(path) for source in FORMATS)
    ]
    if inner:
        return f"; name a recording in it, such as {' or '.join(inner[:2])}"
    return ": " + next(
        filter(None, lacks),
        "a folder needs rgb/ and depth/, or frame-N.color.png and frame-N.depth.png, or image_2/ "
        "and velodyne/, or the files of one bag; add them, or name a recording in it",
    )


def open_source(
    path: Path, options: SourceOptions | None = None, *, confined: bool = False
) -> FrameSource:
    """Open a recording, or give this process's open one if none of its files has changed.

    Options that name files hold paths. `confined` forbids data outside the recording's folder.
    """
    given = options.model_dump(exclude_defaults=True) if options else {}
    files = sorted(path.glob("*")) if path.is_dir() else with_log([path])
    state = file_state([*files, *(Path(given[key]) for key in sorted(FILE_KEYS & set(given)))])
    with _opening:
        return _opened(path.absolute(), tuple(given.items()), confined, state)


@lru_cache(MAX_OPEN_RECORDINGS)
def _opened(path: Path, given: tuple[tuple[str, Any], ...], confined: bool, _: str) -> FrameSource:
    try:
        source = format_of(path)
        for key, _value in given:
            if key not in source.Options.model_fields:
                raise InputError(
                    f"{OPTIONS[key].flag} (spec key {key}) does not apply to {path.name}, whose "
                    f"format is {source.title}; leave it out"
                )
        return source(path, source.Options(**dict(given)), confined=confined)
    except OSError as error:
        raise InputError(
            f"cannot use {error.filename or path}: {error.strerror}; check the path and its "
            "permissions"
        ) from None


def _start_afresh() -> None:
    """Neither a SQLite connection, a file's position nor a held lock may cross a fork."""
    global _opening
    _opening = threading.Lock()
    _opened.cache_clear()


_opening = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
