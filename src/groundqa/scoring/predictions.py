"""Reading answers that were made elsewhere: JSON, JSONL, CSV, TSV or an Excel workbook."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook

from groundqa.chat.points import PointFormat
from groundqa.errors import InputError
from groundqa.files.text import MAX_LINE_CHARS, read_json, read_jsonl, read_lines, read_text
from groundqa.scoring.store import Setup, file_sha256

_ID_KEYS = ("id", "question_id")
# In order of preference, since other tools keep the label in `answer`, beside the model's reply.
_ANSWER_KEYS = ("prediction", "predicted", "pred", "response", "reply", "output", "answer", "text")
_DELIMITERS = ",\t;|"
MAX_TITLE_ROWS = 10
MAX_TABLE_BYTES = 256 << 20  # of a workbook, once unzipped

_Row = tuple[str, dict[str, Any]]  # with its place in the file


def predictions_setup(
    path: Path, *, blind: bool = False, points: PointFormat | None = None
) -> tuple[Setup, str]:
    """The setup of an evaluation of this file, and the source that keys its default folder."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; give a JSON, CSV or xlsx file of id and answer")
    return Setup(model=path.stem, predictions=True, blind=blind, points=points), file_sha256(path)


def read_predictions(path: Path, case_ids: Iterable[str]) -> tuple[dict[str, str | None], int]:
    """Each case's predicted answer or None, and how many rows are about no such case."""
    answers: dict[str, str | None] = dict.fromkeys(case_ids)
    by_folded_id: dict[str, str] = {}
    matched = stray = 0
    answer_key = None
    for place, row in _rows(path):
        fields = {key.strip().casefold(): value for key, value in row.items()} | row
        is_llava = {"question_id", "text"} <= fields.keys() and "prediction" not in fields
        key = "text" if is_llava else next((key for key in _ANSWER_KEYS if key in fields), None)
        answer_key = answer_key or key
        if key and key != answer_key:
            # Falling back on `answer` where a row lacks its prediction would score the label.
            raise InputError(
                f"{place}: this row's answer is in \"{key}\" and the first row's in "
                f'"{answer_key}"; give every row the same keys'
            )
        case_id, answer = _prediction(fields, key, place)
        if case_id not in answers:
            by_folded_id = by_folded_id or {known.casefold(): known for known in answers}
            case_id = by_folded_id.get(case_id.strip().casefold(), case_id)
        if case_id not in answers:
            stray += 1
            continue
        matched += 1
        if answer is None:
            continue
        earlier = answers[case_id]
        if earlier is not None and earlier.strip().casefold() != answer.strip().casefold():
            raise InputError(f"{place}: {case_id!r} has two different answers; keep one")
        answers[case_id] = sys.intern(answer)
    if stray and not matched:
        raise InputError(f"{path}: no id is one of the dataset's; check --dataset and --split")
    return answers, stray


def _prediction(fields: dict[str, Any], key: str | None, place: str) -> tuple[str, str | None]:
    case_id = next((fields[key] for key in _ID_KEYS if key in fields), None)
    if case_id is None and not fields.keys().isdisjoint(_ID_KEYS):
        raise InputError(f"{place}: the id is empty; give one, or remove the row")
    if not isinstance(case_id, str | int) or key is None:
        raise InputError(f'{place}: expected a line such as {{"id": "case-1", "answer": "yes"}}')
    answer = fields[key]
    if isinstance(answer, date):
        raise InputError(f"{place}: the spreadsheet made a date of the answer; format it as text")
    if isinstance(answer, list) and len(answer) == 1:
        answer = answer[0]
    if answer is None or isinstance(answer, str):
        return str(case_id), answer and answer.encode(errors="replace").decode()
    # NaN is how pandas writes an answer that is absent.
    return str(case_id), None if answer != answer else json.dumps(answer, default=str)


def _rows(path: Path) -> Iterator[_Row]:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _table_rows(path, _sheet(path))
    # One array may be a single line, longer than a line may be.
    is_json = path.suffix.lower() == ".json"
    start = read_text(path, MAX_TABLE_BYTES) if is_json else next(read_lines(path), (0, "{"))[1]
    if start.lstrip().startswith("["):
        return _array_rows(path)
    if start.startswith("{") or path.suffix.lower().startswith(".json"):
        return ((f"{path}:{line}", row) for line, row in read_jsonl(path))
    return _table_rows(path, _delimited(path))


def _array_rows(path: Path) -> Iterator[_Row]:
    for number, row in enumerate(read_json(path, MAX_TABLE_BYTES), 1):
        yield f"{path}, item {number}", row if isinstance(row, dict) else {}


def _delimited(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Split by whichever delimiter gives a heading row."""
    csv.field_size_limit(MAX_LINE_CHARS)  # VLMEvalKit's tables hold whole images
    text = read_text(path, MAX_TABLE_BYTES)
    head = [line.replace('"', "") for line in text[:100_000].splitlines() if line.strip()]
    fits = (d for line in head[:MAX_TITLE_ROWS] for d in _DELIMITERS if _is_heading(line.split(d)))
    reader = csv.reader(
        io.StringIO(text), delimiter=next(fits, ","), skipinitialspace=True, strict=True
    )
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}; check the quotes") from None


def _sheet(path: Path) -> Iterator[tuple[int, list[Any]]]:
    try:
        if path.suffix.lower() != ".xls":
            with ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                    raise InputError(f"{path} is over 256 MB once unzipped; save it as JSONL")
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0)
        return enumerate(sheet.to_python(skip_empty_area=False), 1)
    except (CalamineError, BadZipFile) as error:
        raise InputError(f"{path} is not a readable workbook ({error}); save it again") from None


def _is_heading(cells: Sequence[Any]) -> bool:
    names = {str(cell).strip().casefold() for cell in cells}
    return not (names.isdisjoint(_ID_KEYS) or names.isdisjoint(_ANSWER_KEYS))


def _table_rows(path: Path, table: Iterator[tuple[int, list[Any]]]) -> Iterator[_Row]:
    filled = ((line, cells) for line, cells in table if any(str(cell).strip() for cell in cells))
    titles = zip(range(MAX_TITLE_ROWS), filled, strict=False)
    if not (heading := next((cells for _, (_, cells) in titles if _is_heading(cells)), None)):
        raise InputError(f'{path}: expected a heading row with "id" and "answer" or "prediction"')
    names = [str(name).strip().casefold() for name in heading]
    if repeated := [key for key in (*_ID_KEYS, *_ANSWER_KEYS) if names.count(key) > 1]:
        raise InputError(f'{path}: two columns are headed "{repeated[0]}"; keep one')
    for line, cells in filled:
        if any(str(cell).strip() for cell in cells[len(names) :]):
            raise InputError(f"{path}:{line}: more cells than headings; put the answer in quotes")
        values = map(_cell_value, cells)
        yield f"{path}:{line}", dict.fromkeys(names) | dict(zip(names, values, strict=False))


def _cell_value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if str(cell).strip() else None
