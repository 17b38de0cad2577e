"""Turning what a user calls a recording into its path."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from groundqa.errors import InputError, blaming
from groundqa.sources.options import SourceOptions
from groundqa.sources.recognition import FORMATS, RECORDING_SUFFIXES, format_of
from groundqa.sources.registry import FILE_KEYS

FILE_SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".xml", ".png", ".jpg", ".jpeg")
MAX_LISTED_DEPTH = 3
MAX_LISTED = 10_000

_Options = TypeVar("_Options", bound=SourceOptions)


def locate_recording(name: str, folders: Sequence[Path], *, confined: bool = False) -> Path:
    """A path, or a name in one of `folders`, with or without its suffix.

    `confined` is for servers: only what lies inside `folders` is found, wherever links lead.
    """
    path = _locate("recording", name, RECORDING_SUFFIXES, folders, confined)
    marks = {name for source in FORMATS for names in source.layouts for name in names}
    return path.parent if path.name in marks and _has_layout(path.parent) else path


def locate_file(name: str, folders: Sequence[Path], *, confined: bool = False) -> Path:
    """A file that an option names, such as a calibration."""
    return _locate("file", name, FILE_SUFFIXES, folders, confined)


def with_files_located(options: _Options, locate: Callable[[str], Path]) -> _Options:
    """The options, or a whole spec, with a path in place of each file's name."""
    names = options.model_dump(include=FILE_KEYS, exclude_none=True)
    paths = {}
    for key, name in names.items():
        with blaming(key):
            paths[key] = str(locate(name)) if name else None
    return options.model_copy(update=paths)


def _has_layout(path: Path) -> bool:
    return any(source.has_layout(path) for source in FORMATS)


def list_recordings(folders: Sequence[Path]) -> list[Path]:
    """The recordings in these folders and a few levels below, leaving out links that lead away."""
    found: list[Path] = []
    for folder in folders:
        _collect(folder.absolute(), MAX_LISTED_DEPTH, found, lambda path: _inside(path, folders))
    return list(dict.fromkeys(found))


def list_uploads(folder: Path) -> list[Path]:
    """As `list_recordings`, but a zip that unpacked to bags or to a database is one recording."""

    @cache
    def is_unpacked(path: Path) -> bool:
        with suppress(InputError, OSError):
            return path.parent == folder.absolute() and bool(format_of(path))
        return False

    found = list_recordings([folder])
    return list(dict.fromkeys(path.parent if is_unpacked(path.parent) else path for path in found))


def _collect(folder: Path, depth: int, found: list[Path], allowed: Callable[[Path], bool]) -> None:
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if len(found) >= MAX_LISTED or path.name.startswith(".") or not allowed(path):
                continue
            with suppress(OSError):
                if _has_layout(path) or (
                    path.is_file() and path.suffix.lower() in RECORDING_SUFFIXES
                ):
                    found.append(path)
                elif depth and path.is_dir():
                    _collect(path, depth - 1, found, allowed)


def _inside(path: Path, folders: Sequence[Path]) -> bool:
    real = Path(os.path.realpath(path))
    return any(real.is_relative_to(os.path.realpath(folder)) for folder in folders)


def _is_dataset(path: Path) -> bool:
    """Or the empty folder that one is about to be written in."""
    with suppress(OSError, ValueError):
        return not _has_layout(path) and ((path / "audit").is_dir() or not any(path.iterdir()))
    return False


def _locate(
    what: str, name: str, suffixes: Sequence[str], folders: Sequence[Path], confined: bool
) -> Path:
    given = name if confined else os.path.expanduser(name)  # noqa: PTH111  # it never raises
    places = folders if confined else [Path(), *folders]
    candidates = [place / (given + suffix) for place in places for suffix in ("", *suffixes)]
    # `run/` is often the dataset that was made from `run.db`, so such a folder comes last.
    if not name.endswith(("/", os.sep)):
        candidates.sort(key=_is_dataset)
    for path in candidates if name.strip() else ():
        with suppress(OSError, ValueError):
            is_wanted = path.is_file() or (path.is_dir() and what == "recording")
            if is_wanted and (not confined or _inside(path, folders)):
                return path.resolve()
    if confined:
        raise InputError(f"no {what} {name!r} in the server's recording folders; copy it there")
    raise InputError(
        f"no {what} {name!r} was found; give its path, or put it in "
        f"{' or '.join(map(str, folders))} (GROUNDQA_RECORDING_DIRS)"
    )
