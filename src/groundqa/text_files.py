"""Reading text, JSON, JSONL and YAML files in the encodings that people save them in."""

import codecs
import json
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import yaml

from groundqa.errors import InputError

MAX_DOCUMENT_CHARS = 64 << 20
MAX_LINE_CHARS = 16 << 20
MAX_YAML_CHARS = 256 << 10

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _windows_1252_fallback(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not UTF-8 are nearly always what Windows editors call "ANSI"."""
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("groundqa.windows-1252", _windows_1252_fallback)


def _encoding_of(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    if len(head) >= 2 and (head[0] == 0) != (head[1] == 0):
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8"


def _not_text(name: object) -> InputError:
    return InputError(f"{name} is not a text file in a known encoding; save it as UTF-8")


def decode_text(content: bytes, name: str) -> str:
    """Text that did not come from a path, such as a zip member. `name` is for messages."""
    try:
        text = content.decode(_encoding_of(content[:4]), errors="groundqa.windows-1252")
    except UnicodeError:
        raise _not_text(name) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open("rb") as file:
            encoding = _encoding_of(file.read(4))
        with path.open(encoding=encoding, errors="groundqa.windows-1252") as text:
            yield text
    except UnicodeError:
        raise _not_text(path) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None


def read_text(path: Path, max_chars: int = MAX_DOCUMENT_CHARS) -> str:
    with _open_text(path) as file:
        text = file.read(max_chars + 1)
    if len(text) > max_chars:
        raise InputError(f"{path} is over the limit of {max_chars:,} characters; is it the one?")
    return text


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers counted from 1."""
    with _open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARS:
                raise InputError(
                    f"{path}:{number}: the line is over the limit of {MAX_LINE_CHARS:,} "
                    "characters; write one record per line"
                )
            # Files joined with `cat` keep a byte order mark at each seam.
            if stripped := line.lstrip("\ufeff").strip():
                yield number, stripped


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


def read_json(path: Path, max_chars: int = MAX_DOCUMENT_CHARS) -> Any:
    return parse_json(read_text(path, max_chars), path)


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Stream the objects of a JSONL file with their line numbers."""
    for number, line in read_lines(path):
        row = None if line.startswith("[") else parse_json(line, path, number)
        if not isinstance(row, dict):
            raise InputError(f"{path}:{number}: expected one JSON object per line, with no [ ]")
        yield number, row


class _PlainLoader(yaml.SafeLoader):
    """YAML with no aliases, which can expand without bound, and no repeated keys."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise ValueError("YAML aliases (*name) are not supported; write the value out")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        _refuse_repeated_keys([(str(key.value), None) for key, _ in node.value])
        return super().construct_mapping(node, deep)


def _decimal(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> int | str:
    text = node.value.replace("_", "")
    return int(text) if re.fullmatch("[-+]?[0-9]+", text) else str(node.value)


# PyYAML follows YAML 1.1, where frame 040 is 32, 08 and 1e-3 are text, and 2026-03-01 is not.
_PlainLoader.add_constructor("tag:yaml.org,2002:int", _decimal)
_PlainLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: str(node.value))
_PlainLoader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile("0[0-9]+$"), "0")
_PlainLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9]+\.?[0-9]*[eE][-+]?[0-9]+$"), "+-0123456789"
)


# Editors indent with tabs, and text copied from a page has no-break spaces. YAML allows neither.
_YAML_SPACING = re.compile(r"^[ \t\xa0]+|(?<=[:,-])[ \t\xa0]+", re.MULTILINE)
_AS_SPACES = str.maketrans({"\t": "  ", "\xa0": " "})


def parse_yaml(text: str, name: object) -> Any:
    text = _YAML_SPACING.sub(lambda spacing: spacing[0].translate(_AS_SPACES), text)
    try:
        return yaml.load(text, _PlainLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, advice = (mark.line + 1, _advice(text, mark.index)) if mark else (1, "")
        raise InputError(f"{name}:{line}: not valid YAML: {error.problem}{advice}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{name}: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise InputError(f"{name}: the YAML is nested too deeply; flatten it") from None


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, MAX_YAML_CHARS), path)
