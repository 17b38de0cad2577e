"""An index of a dataset's questions, so that no page or filter has to read every frame.

It is only a cache of `audit/`. The caller holds a lock on it (see `indexing`).
"""

import heapq
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

from groundqa.dataset.records import GroundTruth
from groundqa.seeding import draw

FORMAT_VERSION = 1  # part of the file's name, so releases never read each other's
SCHEMA = """
    CREATE TABLE kinds (
        kind INTEGER PRIMARY KEY, family, status, outcome, count, UNIQUE (family, status, outcome)
    );
    CREATE TABLE questions (
        frame, position, kind, id, wording, PRIMARY KEY (frame, position)
    ) WITHOUT ROWID;
    CREATE INDEX by_kind ON questions (kind, frame, position);
    CREATE TABLE wordings (wording INTEGER PRIMARY KEY, text UNIQUE);
    CREATE TABLE lottery (
        family, ticket, frame, position, PRIMARY KEY (family, ticket, frame, position)
    ) WITHOUT ROWID;
"""
_QUESTIONS = """
    SELECT frame, position, id, family, text, outcome
    FROM questions JOIN kinds USING (kind) JOIN wordings USING (wording)
"""

Status = Literal["answered", "rejected"]


class Entry(NamedTuple):
    frame: int
    position: int  # among its frame's questions
    id: str
    family: str
    wording: str
    outcome: str

    @property
    def subject(self) -> tuple[str, str, tuple[str, ...], str]:
        question, *choices = json.loads(self.wording)
        return self.id, question, tuple(choices), self.outcome


@dataclass(frozen=True)
class Kind:
    """The questions that every filter takes or leaves together."""

    family: str
    status: Status
    outcome: str  # the answer, or the rejection's reason
    count: int


class QuestionIndex:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute

    def add(self, truth: GroundTruth) -> None:
        for position, question in enumerate(truth.questions):
            [kind] = self._sql(
                "INSERT INTO kinds VALUES (NULL, ?, ?, ?, 1) "
                "ON CONFLICT (family, status, outcome) DO UPDATE SET count = count + 1 "
                "RETURNING kind",
                (question.family, question.status, question.answer or question.reason or ""),
            ).fetchone()
            text = json.dumps([question.question, *question.choices])
            self._sql("INSERT OR IGNORE INTO wordings VALUES (NULL, ?)", (text,))
            place = truth.frame_index, position
            self._sql(
                "INSERT INTO questions SELECT ?, ?, ?, ?, wording FROM wordings WHERE text = ?",
                (*place, kind, question.id, text),
            )
            if question.status == "answered":
                ticket = _ticket(question.id)
                self._sql(
                    "INSERT INTO lottery VALUES (?, ?, ?, ?)", (question.family, ticket, *place)
                )

    def remove(self, frame: int) -> None:
        for entry in self.of_frame(frame):
            self._sql(
                "DELETE FROM lottery WHERE (family, ticket, frame) = (?, ?, ?)",
                (entry.family, _ticket(entry.id), frame),
            )
        removed = self._sql("DELETE FROM questions WHERE frame = ? RETURNING kind", (frame,))
        for kind in removed.fetchall():
            self._sql("UPDATE kinds SET count = count - 1 WHERE kind = ?", kind)

    def kinds(self) -> dict[int, Kind]:
        rows = self._sql("SELECT * FROM kinds WHERE count ORDER BY family, status, outcome")
        return {number: Kind(*fields) for number, *fields in rows}

    def of_frame(self, frame: int) -> list[Entry]:
        return [Entry(*row) for row in self._sql(f"{_QUESTIONS} WHERE frame = ?", (frame,))]

    def page(self, kinds: list[int], start: tuple[int, int], limit: int) -> list[tuple[int, int]]:
        """The (frame, position) of these kinds' questions from `start` on: one seek for each."""
        seek = """
            SELECT frame, position FROM questions INDEXED BY by_kind
            WHERE kind = ? AND (frame, position) >= (?, ?) ORDER BY frame, position LIMIT ?
        """
        runs = [self._sql(seek, (kind, *start, limit)).fetchall() for kind in kinds]
        return list(islice(heapq.merge(*runs), limit))

    def shuffled(self, family: str, seed: int) -> Iterator[Entry]:
        """A family's cases in a random order. A frame added later changes no two cases' order.

        Each case has a fixed place on a ring, and the seed says where to start going round.
        """
        arc = """
            SELECT frame, position, id, lottery.family, text, outcome
            FROM lottery CROSS JOIN questions USING (frame, position)
            JOIN kinds USING (kind) JOIN wordings USING (wording)
            WHERE lottery.family = ? AND ticket >= ? AND ticket < ? ORDER BY ticket
        """
        start = draw("review start", family, seed)
        rows = chain.from_iterable(
            self._sql(arc, (family, *ends)) for ends in ((start, 1), (0, start))
        )
        return map(Entry._make, rows)


def _ticket(case_id: str) -> float:
    return draw("review", case_id)
