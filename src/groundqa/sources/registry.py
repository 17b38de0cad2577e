"""The options that the recording formats take between them, and opening a recording."""

import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic import create_model
from pydantic.fields import FieldInfo

from groundqa.errors import InputError
from groundqa.sources.cache import file_state, with_log
from groundqa.sources.options import Flag, SourceOptions
from groundqa.sources.panoramas import in_views
from groundqa.sources.recognition import FORMATS, format_of
from groundqa.sources.source import FrameSource
from groundqa.sources.zipped import unpacked_in_cache
from groundqa.ticks.layout import TICKS_FILE

MAX_OPEN_RECORDINGS = 8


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


def recording_at(path: Path, *, confined: bool = False) -> Path:
    """The path, or what a zip there unpacks to. A server unpacks zips only as it receives them."""
    is_zip = path.suffix.lower() == ".zip" and path.is_file() and not confined
    return unpacked_in_cache(path) if is_zip else path


def open_source(
    path: Path, options: SourceOptions | None = None, *, confined: bool = False
) -> FrameSource:
    """Open a recording, or give this process's open one if none of its files has changed.

    Options that name files hold paths. `confined` forbids data outside the recording's folder.
    """
    given = options.model_dump(exclude_defaults=True) if options else {}
    files = sorted(path.glob("*")) if path.is_dir() else with_log([path])
    files += sorted(path.glob(f"*/{TICKS_FILE}"))  # which grow while a robot runs
    state = file_state([*files, *(Path(given[key]) for key in sorted(FILE_KEYS & set(given)))])
    with _opening:
        return _opened(path.absolute(), tuple(given.items()), confined, state)


@lru_cache(MAX_OPEN_RECORDINGS)
def _opened(path: Path, given: tuple[tuple[str, Any], ...], confined: bool, _: str) -> FrameSource:
    try:
        path = recording_at(path, confined=confined)
        source = format_of(path)
        for key, _value in given:
            if key not in source.Options.model_fields:
                raise InputError(
                    f"{OPTIONS[key].flag} (spec key {key}) does not apply to {path.name}, whose "
                    f"format is {source.title}; leave it out"
                )
        return in_views(source(path, source.Options(**dict(given)), confined=confined))
    except OSError as error:
        raise InputError(
            f"cannot use {error.filename or path}: {error.strerror}; check the path and its "
            "permissions"
        ) from None
    except InputError as refusal:
        refusal.field = refusal.field or _option_named_in(str(refusal), dict(given)) or "recording"
        raise


def _option_named_in(message: str, given: dict[str, Any]) -> str | None:
    """The first option that a refusal speaks of, by its flag or by the file or topic given."""
    names = {option.flag: key for key, option in OPTIONS.items()}
    names |= {Path(value).name: key for key, value in given.items() if isinstance(value, str)}
    return names.get(min((name for name in names if name in message), key=message.find, default=""))


def _start_afresh() -> None:
    """Neither a SQLite connection, a file's position nor a held lock may cross a fork."""
    global _opening
    _opening = threading.Lock()
    _opened.cache_clear()


_opening = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
