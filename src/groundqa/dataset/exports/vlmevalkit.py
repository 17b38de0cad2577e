"""VLMEvalKit's TSV, written so that neither pandas nor a spreadsheet changes a text."""

import base64
import csv
import hashlib
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from string import ascii_uppercase

from groundqa.dataset.cases import Case
from groundqa.dataset.exports.selection import File, Selection, SpooledCases, answer_letter
from groundqa.dataset.prompts import question_with_notes

# pandas ignores quotes and plain spaces when it guesses a type, but `str.strip` removes this.
_KEEP_AS_TEXT = "\N{NO-BREAK SPACE}"
_READ_AS_MISSING = re.compile(r"None|<NA>|#?N/?A|n/a|#N/A N/A|NULL|null|-?(NaN|nan|1\.#(IND|QNAN))")
_READ_AS_VALUE = re.compile(r" *([-+]?([\d.]+(e[-+]?\d+)?|inf(inity)?)|true|false) *|", re.I)
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+\Z)")


def vlmevalkit_unfit(case: Case) -> str | None:
    return None if case.choices else f"VLMEvalKit's format cannot hold a {case.answer.type}"


def vlmevalkit_files(
    selection: Selection, cases: SpooledCases, index: str, image_folder: str
) -> Iterator[File]:
    """One file, which holds its images."""
    yield index, _table(selection, cases)


def _table(selection: Selection, cases: SpooledCases) -> Iterator[bytes]:
    most = max(len(case.choices) for case in cases)

    def texts(case: Case) -> list[str]:
        unused = [""] * (most - len(case.choices))
        return [case.id, question_with_notes(case), *case.choices, *unused]

    fragile = _fragile_columns(map(texts, cases))
    picture_cells = lru_cache(maxsize=2)(partial(_picture_cells, selection))
    columns = ["id", "question", *ascii_uppercase[:most]]
    yield _line(["index", "image", "image_path", *columns, "answer", "category"])
    for number, case in enumerate(cases):
        cells = [_cell(text, column in fragile) for column, text in enumerate(texts(case))]
        rest = _line([*cells, answer_letter(case), _cell(case.family, fragile=False)])
        yield b"%d\t%b\t%b" % (number, picture_cells(case.images), rest)


def _picture_cells(selection: Selection, images: Iterable[str]) -> bytes:
    """The pictures, and names made from their content, since VLMEvalKit caches them by name."""
    contents = [(selection.root / image).read_bytes() for image in images]
    encoded = [base64.b64encode(content).decode() for content in contents]
    names = [
        hashlib.sha256(content).hexdigest() + (".png" if content.startswith(b"\x89PNG") else ".jpg")
        for content in contents
    ]
    # Quoted here, since `csv` would take most of an export's time over the base64.
    cells = (
        '"{}"'.format(json.dumps(cell).replace('"', '""')) if cell[1:] else cell[0]
        for cell in (encoded, names)
    )
    return "\t".join(cells).encode()


def _line(cells: list[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, dialect="excel-tab").writerow(cells)
    return text.getvalue().encode()


def _fragile_columns(rows: Iterable[list[str]]) -> set[int]:
    """Columns with no text in them, which pandas would respell: 1 as 1.0, or true as True."""
    respelled, textual = set(), set()
    for row in rows:
        for column, text in enumerate(row):
            if not _READ_AS_VALUE.fullmatch(text):
                textual.add(column)
            elif not _PLAIN_INTEGER.fullmatch(text):
                respelled.add(column)
    return respelled - textual


def _cell(text: str, fragile: bool) -> str:
    if _FORMULA.match(text):
        return _KEEP_AS_TEXT + text
    return text + _KEEP_AS_TEXT if text and (fragile or _READ_AS_MISSING.fullmatch(text)) else text
