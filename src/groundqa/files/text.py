"""Reading text, JSON, JSONL and YAML files in the encodings that people save them in."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard

import jiter
from bs4 import UnicodeDammit
from ruamel import yaml
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from groundqa.errors import InputError

MAX_DOCUMENT_BYTES = 64 << 20
MAX_HAND_SAVED_BYTES = 16 << 20
MAX_LINE_CHARS = 16 << 20
MAX_YAML_BYTES = 256 << 10
# Parsing costs time and memory by the value, and a value may be as short as `{}`.
MAX_LINE_VALUES = 200_000
MAX_YAML_VALUES = 4_000
MAX_YAML_DEPTH = 20
_SURROGATE = re.compile("[\ud800-\udfff]")

logging.getLogger("bs4.dammit").disabled = True  # it warns of lost characters in an empty file


def decode_text(content: bytes, name: object) -> str:
    """Decode text that a person saved: UTF-8, UTF-16 or UTF-32 with its mark, or Windows-1252."""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if (text := decoded.unicode_markup or "") and decoded.contains_replacement_characters:
        raise InputError(f"{name} is not a text file in a known encoding; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
    with _reading(path), path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes:,} bytes; is it the one?")
    return decode_text(content, path)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, stripped, with their numbers counted from 1.

    A list too long to have been saved by hand is streamed, and must be UTF-8.
    """
    with _reading(path):
        is_long = path.stat().st_size > MAX_HAND_SAVED_BYTES
    if is_long:
        yield from stream_lines(path)
    else:
        yield from _numbered((line[0] for line in re.finditer(r".*\n?", read_text(path))), path)


def count_lines(path: Path) -> int:
    """About how many lines a file has, for showing progress."""
    with _reading(path), path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 18), b""))


def is_text(value: object) -> TypeGuard[str]:
    """Whether it is a string that is not blank, and that can be written to a file."""
    if not isinstance(value, str) or not value or value.isspace():
        return False
    return value.isascii() or not _SURROGATE.search(value)


def stream_lines(path: Path, errors: str = "strict") -> Iterator[tuple[int, str]]:
    """As `read_lines`, in flat memory, for a UTF-8 file that a program wrote."""
    with _reading(path), path.open(encoding="utf-8", errors=errors) as file:
        yield from _numbered(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), path)


def _numbered(lines: Iterator[str], path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_CHARS:
            raise InputError(
                f"{path}:{number}: the line is over the limit of {MAX_LINE_CHARS:,} "
                "characters; write one record per line"
            )
        # Files joined with `cat` keep a byte order mark at each seam.
        if stripped := line.lstrip("\ufeff").strip():
            yield number, stripped


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, as a file this long must be; convert it") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None


def _refuse_repeated_keys(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice; keep one")
        mapping[key] = value
    return mapping


# Slips that a parser's own message does not explain, as each looks in the line that it stops at.
_SLIPS = (
    (r"^\s*```", "remove the Markdown fence"),
    (r"^\s*(//|/\*)|,\s*(//|/\*)", "remove the comment"),
    (r"[\u201c\u201d]", 'replace the curly quotes with "'),
    (r'"[^"]*(?<!\\)\\[^"\\/bfnrtu]', "in double quotes, write / or \\\\ for a backslash"),
)
_MAX_SLIP_CHARS = 500


def _advice(text: str, position: int) -> str:
    """How to mend a syntax error, if it is a common one."""
    before = text[max(position - _MAX_SLIP_CHARS, 0) : position]
    after = text[position : position + _MAX_SLIP_CHARS]
    if before.rstrip().endswith(",") and after.startswith(("}", "]")):
        return "; remove the comma before it"
    line = before.rpartition("\n")[2] + after.partition("\n")[0]
    return next((f"; {advice}" for slip, advice in _SLIPS if re.search(slip, line)), "")


def parse_json(text: str, name: object, line: int | None = None) -> Any:
    """Parse JSON, naming the source and the line on failure."""
    place = f"{name}:{line}" if line else name
    if line and len(text) > MAX_LINE_VALUES and sum(map(text.count, ",[{")) > MAX_LINE_VALUES:
        raise InputError(f"{place}: the line is over the limit of {MAX_LINE_VALUES:,} values")
    try:
        return json.loads(text, object_pairs_hook=_refuse_repeated_keys)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}:{line or error.lineno}: not valid JSON at column {error.colno}: {error.msg}"
            f"{_advice(text, error.pos)}"
        ) from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    except RecursionError:
        raise InputError(f"{place}: the JSON is nested too deeply; flatten it") from None


def _parse_line(line: str, path: Path, number: int) -> Any:
    if len(line) <= MAX_LINE_VALUES:
        try:  # several times quicker. The other way takes more, and explains what is wrong
            return jiter.from_json(line.encode(), catch_duplicate_keys=True, cache_mode="keys")
        except ValueError:
            pass
    return parse_json(line, path, number)


def read_json(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> Any:
    return parse_json(read_text(path, max_bytes), path)


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Stream the objects of a JSONL file with their line numbers."""
    for number, line in read_lines(path):
        row = None if line[0] == "[" else _parse_line(line, path, number)
        if not isinstance(row, dict):
            raise InputError(f"{path}:{number}: expected one JSON object per line, with no [ ]")
        yield number, row


# Editors indent with tabs, and text copied from a page has no-break spaces. YAML allows neither.
_YAML_SPACING = re.compile(r"^[ \t\xa0]+|(?<=[:,-])[ \t\xa0]+", re.MULTILINE)
_AS_SPACES = str.maketrans({"\t": "  ", "\xa0": " "})


class _DatesAsText(SafeConstructor):
    """A recording may be named 2026-03-01."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def parse_yaml(text: str, name: object) -> Any:
    """Parse YAML 1.2, in which frame 040 is 40 and an object named `no` is a word."""
    text = _YAML_SPACING.sub(lambda spacing: spacing[0].translate(_AS_SPACES), text)
    parser = yaml.YAML(typ="safe", pure=True)
    parser.Constructor = _DatesAsText
    try:
        _refuse_costly_yaml(text)
        return parser.load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark
        line, advice = (mark.line + 1, _advice(text, mark.index)) if mark else (1, "")
        raise InputError(f"{name}:{line}: not valid YAML: {error.problem!s:.200}{advice}") from None
    except (YAMLError, ValueError) as error:
        raise InputError(f"{name}: {' '.join(str(error).split()):.200}") from None
    except (LookupError, TypeError, AttributeError, AssertionError):  # as from `!!bool maybe`
        raise InputError(f"{name}: a key or a !!tag does not fit its value; remove it") from None


def parse_json_or_yaml(text: str, name: object) -> Any:
    """Parse text as JSON if it opens as JSON does, or with a slash as its comments do."""
    return (parse_json if text.lstrip().startswith(("{", "[", "/")) else parse_yaml)(text, name)


def _refuse_costly_yaml(text: str) -> None:
    depth = values = 0
    for event in yaml.YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, yaml.AliasEvent):  # they can expand without bound
            raise ValueError("YAML aliases (*name) are not supported; write the value out")
        values += isinstance(event, yaml.NodeEvent)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            raise ValueError(f"the YAML is nested too deeply; the limit is {MAX_YAML_DEPTH} levels")
        if values > MAX_YAML_VALUES:
            raise ValueError(f"the YAML is over the limit of {MAX_YAML_VALUES:,} values")
