"""Joining a dataset's three lists by id as they stream past, in flat memory.

Lists that are in one order, as ours are, are read side by side. A row that comes before its turn
waits in a scratch database, which spills to disk.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from groundqa import steps
from groundqa.dataset import layout
from groundqa.errors import InputError
from groundqa.files.text import count_lines, is_text, read_jsonl, read_lines

Row = tuple[int, dict[str, Any]]  # with its line

_BATCH_ROWS = 256
_SCHEMA = """
    CREATE TABLE cases (id PRIMARY KEY, line) WITHOUT ROWID;
    CREATE TABLE waiting (list, id, line, fields, PRIMARY KEY (list, id)) WITHOUT ROWID;
    CREATE TABLE pairs (id, other, PRIMARY KEY (id, other)) WITHOUT ROWID;
    CREATE TABLE listed (split, id, line);
    CREATE TABLE members (id, split, PRIMARY KEY (id, split)) WITHOUT ROWID;
"""


def read_twins(root: Path) -> Iterator[tuple[str, str]]:
    """Each twin's id, with its original's."""
    rows = read_jsonl(path) if (path := root / layout.DETAILS).exists() else ()
    return ((str(row.get("id")), str(row["twin_of"])) for _, row in rows if row.get("twin_of"))


class Lists:
    """One reading of the lists in a folder. Close it afterwards."""

    def __init__(self, root: Path, splits: Sequence[Path] = ()) -> None:
        """`splits` are the lists of ids that `is_chosen` goes by."""
        self._root, self._splits = root, splits
        self._scratch = sqlite3.connect("", check_same_thread=False)
        self._scratch.executescript(_SCHEMA)

    def close(self) -> None:
        self._scratch.close()

    def rows(self, step: str) -> Iterator[tuple[Row, Row, Row | None]]:
        """Each case's row, its label's and its details'. Some faults show only at the end."""
        self._read_splits()
        path = self._root / layout.CASES
        labels = _Companion(self._scratch, self._root / layout.LABELS)
        details = _Companion(self._scratch, self._root / layout.DETAILS, is_optional=True)
        for row in steps.counted(step, self._noted(path), count_lines(path)):
            line, case_id = row[0], row[1]["id"]
            if not (label := labels.take(case_id, line)):
                raise InputError(
                    f"{path}:{line}: {case_id!r} has no label; add one to {layout.LABELS}"
                )
            yield row, label, details.take(case_id, line)
        details.first_left_over()
        if orphan := labels.first_left_over():
            raise InputError(
                f"{labels.path}:{orphan[0]}: {orphan[1]!r} is not in {layout.CASES}; "
                "remove the label or add its case"
            )
        self._check_splits()

    def is_chosen(self, case_id: str) -> bool:
        """Whether every split lists the case, its twin or its original."""
        if not self._splits:
            return True
        found = self._scratch.execute("SELECT count(*) FROM members WHERE id = ?", (case_id,))
        return bool(found.fetchone()[0] == len(self._splits))

    def _noted(self, path: Path) -> Iterator[Row]:
        """The cases' rows, each once its id is known to be its own."""
        rows = read_jsonl(path)
        while batch := list(islice(rows, _BATCH_ROWS)):
            self._note_ids(path, batch)
            yield from batch

    def _note_ids(self, path: Path, batch: list[Row]) -> None:
        ids = [(_id_of(path, row), row[0]) for row in batch]
        added = self._scratch.executemany("INSERT OR IGNORE INTO cases VALUES (?, ?)", ids)
        for case_id, line in ids if added.rowcount < len(ids) else ():
            if (first := _line_of_case(self._scratch, case_id)) != line:
                raise InputError(f"{path}:{line}: the id {case_id!r} is repeated from line {first}")

    def _read_splits(self) -> None:
        if not self._splits:
            return
        insert = self._scratch.executemany
        pairs = (pair for pair in read_twins(self._root) if all(map(is_text, pair)))
        insert("INSERT OR IGNORE INTO pairs VALUES (?1, ?2), (?2, ?1)", pairs)
        for number, path in enumerate(self._splits):
            insert(f"INSERT INTO listed VALUES ({number}, ?2, ?1)", read_lines(path))
        self._scratch.execute("""
            INSERT OR IGNORE INTO members SELECT id, split FROM listed
            UNION ALL SELECT other, split FROM listed JOIN pairs USING (id)
        """)

    def _check_splits(self) -> None:
        unknown: Iterable[tuple[int, str, int]] = self._scratch.execute(
            "SELECT * FROM listed WHERE id NOT IN (SELECT id FROM cases)"
        )
        for split, case_id, line in unknown:
            # Twins may have been switched off.
            if not _line_of_case(self._scratch, case_id.removesuffix(layout.MIRRORED)):
                raise InputError(
                    f"{self._splits[split]}:{line}: {case_id!r} is not a case of the dataset; "
                    "remove it"
                )


class _Companion:
    """A list with at most one row for each case, in any order."""

    def __init__(
        self, scratch: sqlite3.Connection, path: Path, *, is_optional: bool = False
    ) -> None:
        self.path, self._name, self._scratch, self._waiting = path, path.name, scratch, 0
        self._rows = iter(()) if is_optional and not path.exists() else read_jsonl(path)

    def take(self, case_id: str, case_line: int) -> Row | None:
        if self._waiting:
            where, key = "FROM waiting WHERE list = ? AND id = ?", (self._name, case_id)
            if found := self._scratch.execute(f"SELECT line, fields {where}", key).fetchone():
                self._scratch.execute(f"DELETE {where}", key)
                self._waiting -= 1
                return found[0], json.loads(found[1])
        for row in self._rows:
            if row[1].get("id") == case_id:
                return row
            self._set_aside(row, case_line)
        return None

    def first_left_over(self) -> tuple[int, str] | None:
        """Read to the end, and give the line and id of a row that no case has taken."""
        for row in self._rows:
            self._set_aside(row, None)
        query = "SELECT line, id FROM waiting WHERE list = ? ORDER BY line"
        return next(self._scratch.execute(query, (self._name,)), None)

    def _set_aside(self, row: Row, case_line: int | None) -> None:
        """The cases before `case_line`, or all of them, have had their rows."""
        case_id = _id_of(self.path, row)
        own_line = _line_of_case(self._scratch, case_id)
        is_taken = own_line and (case_line is None or own_line < case_line)
        values = self._name, case_id, row[0], json.dumps(row[1])
        added = self._scratch.execute("INSERT OR IGNORE INTO waiting VALUES (?, ?, ?, ?)", values)
        if is_taken or not added.rowcount:
            raise InputError(f"{self.path}:{row[0]}: the id {case_id!r} is repeated; keep one")
        self._waiting += 1


def _id_of(path: Path, row: Row) -> str:
    if not is_text(case_id := row[1].get("id")):
        raise InputError(f'{path}:{row[0]}: "id" must be a string that is not empty')
    return case_id


def _line_of_case(scratch: sqlite3.Connection, case_id: str) -> int | None:
    found = scratch.execute("SELECT line FROM cases WHERE id = ?", (case_id,)).fetchone()
    return int(found[0]) if found else None
