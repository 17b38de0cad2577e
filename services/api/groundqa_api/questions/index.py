"""An index of a dataset's questions and reviews, so that no request has to read them all.

It is only a cache of the dataset's files. The caller holds a lock on it (see `indexing`).
"""

import heapq
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

from groundqa.dataset.balance import AnswerTally, Prompt
from groundqa.dataset.label_accuracy import (
    Judged,
    Run,
    Stratum,
    new_draws,
    outdated_draws,
    random_sample,
    sample_start,
    seeds_to_follow,
    ticket,
)
from groundqa.dataset.records import GroundTruth
from groundqa.dataset.reviews import Draw, Label, Review, Standing, Subject, standings

FORMAT_VERSION = 7  # part of the file's name, so releases never read each other's
SCHEMA = """
    CREATE TABLE kinds (
        kind INTEGER PRIMARY KEY, family, status, outcome, is_twin, corrected, review, compared,
        count, UNIQUE (family, status, outcome, is_twin, corrected, review, compared)
    );
    CREATE TABLE questions (
        frame, position, kind, id, family, wording, answer, ticket, twin_of,
        verdict, drawn_from, seed, PRIMARY KEY (frame, position)
    ) WITHOUT ROWID;
    CREATE INDEX by_kind ON questions (kind, frame, position);
    CREATE INDEX by_id ON questions (id) WHERE ticket IS NOT NULL;
    CREATE INDEX twins ON questions (twin_of) WHERE twin_of IS NOT NULL;
    CREATE INDEX ring ON questions (family, ticket) WHERE ticket IS NOT NULL;
    CREATE INDEX unjudged ON questions (family, ticket)
        WHERE ticket IS NOT NULL AND verdict IS NULL AND twin_of IS NULL;
    CREATE INDEX judged ON questions (family, drawn_from, ticket, verdict)
        WHERE verdict IS NOT NULL;
    CREATE INDEX seeds ON questions (seed) WHERE seed > 0;
    CREATE TABLE wordings (wording INTEGER PRIMARY KEY, text UNIQUE);
    CREATE TABLE reviews (line INTEGER PRIMARY KEY, id, fields, is_outdated);
    CREATE INDEX reviews_by_id ON reviews (id);
    CREATE INDEX outdated ON reviews (line) WHERE is_outdated;
"""
_CASES = """
    SELECT frame, position, id, family, text, answer, twin_of
    FROM questions JOIN wordings USING (wording) WHERE ticket IS NOT NULL
"""
_JUDGED = """
    SELECT ticket, verdict, drawn_from FROM questions INDEXED BY judged
    WHERE family = ? AND verdict IS NOT NULL
"""

Status = Literal["answered", "rejected"]
# `wrong` has no correction that stands, and `corrected` has one.
ReviewState = Literal["unreviewed", "right", "wrong", "corrected", "unclear", "disputed"]


class Entry(NamedTuple):
    """An answered question."""

    frame: int
    position: int  # among its frame's questions
    id: str
    family: str
    wording: str
    answer: str  # as JSON
    twin_of: str | None

    @property
    def subject(self) -> Subject:
        question, *choices = json.loads(self.wording)
        return self.id, question, tuple(choices), _label(self.answer)


@dataclass(frozen=True)
class Kind:
    """The questions that every filter takes or leaves together."""

    family: str
    status: Status
    outcome: str  # the choice, "number", "point", or the rejection's reason
    is_twin: bool
    corrected: str  # `outcome`, with the reviewers' choice in place of the label
    review: ReviewState
    compared: bool  # whether two people or more said right or wrong
    count: int


class QuestionIndex:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute

    def add(self, truth: GroundTruth) -> None:
        for position, one in enumerate(truth.questions):
            outcome = str(one.reason or (one.answer if one.choices else one.answer_type) or "")
            facts = one.family, one.status, outcome, bool(one.twin_of)
            kind = self._count_in(*facts, outcome, "unreviewed", False)
            text = json.dumps([one.question, *one.choices])
            self._sql("INSERT OR IGNORE INTO wordings VALUES (NULL, ?)", (text,))
            place = truth.frame_index, position
            drawn = ticket(one.id) if one.status == "answered" else None
            self._sql(
                "INSERT INTO questions SELECT ?, ?, ?, ?, ?, wording, ?, ?, ?, NULL, NULL, NULL "
                "FROM wordings WHERE text = ?",
                (
                    *place,
                    kind,
                    one.id,
                    one.family,
                    json.dumps(one.answer),
                    drawn,
                    one.twin_of,
                    text,
                ),
            )
        reviewed = "SELECT 1 FROM reviews WHERE id IN (?, ?)"
        self._note_reviewed(
            one.id
            for one in truth.answered
            if self._sql(reviewed, (one.id, one.twin_of)).fetchone()
        )

    def remove(self, frame: int) -> None:
        its_cases = "SELECT id FROM questions WHERE frame = ? AND ticket IS NOT NULL"
        self._sql(f"UPDATE reviews SET is_outdated = 1 WHERE id IN ({its_cases})", (frame,))
        removed = self._sql("DELETE FROM questions WHERE frame = ? RETURNING kind", (frame,))
        for kind in removed.fetchall():
            self._sql("UPDATE kinds SET count = count - 1 WHERE kind = ?", kind)

    def add_reviews(self, reviews: Iterable[Review], *, anew: bool = False) -> None:
        """With `anew`, they take the place of all that the index had."""
        changed: set[str] = set()
        if anew:
            changed = {id for (id,) in self._sql("DELETE FROM reviews RETURNING id")}
        for review in reviews:
            self._sql(
                "INSERT INTO reviews VALUES (NULL, ?, ?, 1)", (review.id, review.model_dump_json())
            )
            changed.add(review.id)
        self._note_reviewed(changed)

    @contextmanager
    def supposing(self, reviews: Iterable[Review]) -> Iterator[None]:
        """Answer, within the block, as if these reviews had been added."""
        self._sql("SAVEPOINT supposed")
        try:
            self.add_reviews(reviews)
            yield
        finally:
            self._sql("ROLLBACK TO supposed")
            self._sql("RELEASE supposed")

    def history(self, subject: Subject) -> dict[int, Review]:
        """The case's reviews by their line, oldest first."""
        rows = self._sql("SELECT line, fields FROM reviews WHERE id = ? ORDER BY line", subject[:1])
        found = ((line, Review.model_validate_json(fields)) for line, fields in rows)
        return {line: review for line, review in found if review.subject == subject}

    def latest_reviews(self, count: int) -> dict[int, Review]:
        """By their line, oldest first."""
        rows = self._sql("SELECT line, fields FROM reviews ORDER BY line DESC LIMIT ?", (count,))
        return {line: Review.model_validate_json(fields) for line, fields in sorted(rows)}

    def standing(self, subject: Subject) -> Standing | None:
        """A twin and its original share their reviews."""
        twin = self._sql(f"{_CASES} AND twin_of = ?", subject[:1]).fetchone()
        entry = Entry(*twin) if twin else self.find(subject[0])
        originals, history = {}, self.history(subject)
        if entry and (original := self.original_of(entry)):
            originals[entry.subject] = original.subject
            history |= self.history(entry.subject) | self.history(original.subject)
        return standings((history[line] for line in sorted(history)), originals).get(subject)

    def original_of(self, entry: Entry) -> Entry | None:
        return self.find(entry.twin_of) if entry.twin_of else None

    def find(self, case_id: str) -> Entry | None:
        row = self._sql(f"{_CASES} AND id = ?", (case_id,)).fetchone()
        return Entry(*row) if row else None

    def kinds(self) -> dict[int, Kind]:
        rows = self._sql("SELECT * FROM kinds WHERE count ORDER BY family, status, outcome")
        return {number: Kind(*fields) for number, *fields in rows}

    def cases_by_family(self) -> Counter[str]:
        """The cases that a sample is drawn from, which leaves out twins."""
        cases: Counter[str] = Counter()
        for kind in self.kinds().values():
            if kind.status == "answered" and not kind.is_twin:
                cases[kind.family] += kind.count
        return cases

    def tally(self) -> AnswerTally:
        tally = AnswerTally()
        for family, text, answer, count in self._sql("""
            SELECT family, text, answer, count(*) FROM questions JOIN wordings USING (wording)
            WHERE ticket IS NOT NULL GROUP BY family, wording, answer
        """):
            question, *choices = json.loads(text)
            tally.answers[Prompt(family, question, tuple(choices))][_label(answer)] += count
        return tally

    def page(
        self, kinds: Sequence[int], start: tuple[int, int], limit: int
    ) -> list[tuple[int, int]]:
        """The (frame, position) of these kinds' questions from `start` on: one seek for each."""
        seek = """
            SELECT frame, position FROM questions INDEXED BY by_kind
            WHERE kind = ? AND (frame, position) >= (?, ?) ORDER BY frame, position LIMIT ?
        """
        runs = [self._sql(seek, (kind, *start, limit)).fetchall() for kind in kinds]
        return list(islice(heapq.merge(*runs), limit))

    def shuffled(self, family: str, seed: int) -> Iterator[Entry]:
        """A family's cases in a random order. A frame added later changes no two cases' order."""
        arc = f"""
            {_CASES} AND twin_of IS NULL AND family = ? AND ticket >= ? AND ticket < ?
            ORDER BY ticket
        """
        start = sample_start(family, seed)
        rows = (self._sql(arc, (family, *ends)) for ends in ((start, 1), (0, start)))
        return map(Entry._make, chain.from_iterable(rows))

    def first_unjudged(self, family: str, seed: int) -> str | None:
        """The id of the first case with no verdict in the seed's order."""
        first = """
            SELECT id FROM questions INDEXED BY unjudged
            WHERE family = ? AND ticket >= ? AND verdict IS NULL AND twin_of IS NULL
            ORDER BY ticket LIMIT 1
        """
        for after in (sample_start(family, seed), 0):
            if row := self._sql(first, (family, after)).fetchone():
                return str(row[0])
        return None

    def strata(self, *, is_whole: bool = True) -> dict[str, Stratum]:
        """Each family's random sample. Until the index is whole, no label is known to be gone."""
        strata, seeds = {}, self._seeds()
        lines = "SELECT fields FROM reviews WHERE is_outdated ORDER BY line"
        gone = (Review.model_validate_json(fields) for (fields,) in self._sql(lines) if is_whole)
        outdated = outdated_draws(standings(gone))
        for family, cases in self.cases_by_family().items():
            judged = list(map(Judged._make, self._sql(_JUDGED, (family,))))
            sample = random_sample(judged, cases, self._runs(family, seeds), outdated[family])
            strata[family] = Stratum.of(cases, sample)
        return strata

    def unrecorded_draws(self, *more_seeds: int) -> dict[Subject, Draw]:
        """The cases that count, or would under `more_seeds`, but whose reviews do not say so."""
        found, seeds = {}, [*more_seeds, *self._seeds()]
        in_arc = f"{_JUDGED} AND ticket >= ? AND ticket < ?"
        for family, cases in self.cases_by_family().items():
            runs = self._runs(family, seeds)
            judged: list[tuple[float, str, int]] = []
            for arc in {arc for run in runs for arc in run.arcs}:
                judged += self._sql(f"{in_arc} AND drawn_from < ?", (family, *arc, cases))
                # Of the rest, one tells `new_draws` as much as all of them.
                judged += self._sql(f"{in_arc} AND drawn_from >= ? LIMIT 1", (family, *arc, cases))
            for place, draw in new_draws(map(Judged._make, judged), cases, runs).items():
                row = self._sql(f"{_CASES} AND family = ? AND ticket = ?", (family, place))
                found[Entry(*row.fetchone()).subject] = draw
        return found

    def _note_reviewed(self, ids: Iterable[str]) -> None:
        """Mark these cases, their twins and their originals, and their reviews as current."""
        for entry in filter(None, map(self.find, ids)):
            twins = map(Entry._make, self._sql(f"{_CASES} AND twin_of = ?", (entry.id,)).fetchall())
            for one in filter(None, (entry, self.original_of(entry), *twins)):
                for line in self.history(one.subject):
                    self._sql("UPDATE reviews SET is_outdated = 0 WHERE line = ?", (line,))
                self._mark(one, self.standing(one.subject))

    def _seeds(self) -> list[int]:
        used = self._sql("SELECT DISTINCT seed FROM questions WHERE seed > 0")
        return seeds_to_follow(chain.from_iterable(used))

    def _runs(self, family: str, seeds: Iterable[int]) -> list[Run]:
        ends = {seed: self.first_unjudged(family, seed) for seed in seeds}
        return [
            Run(seed, sample_start(family, seed), ticket(end) if end else None)
            for seed, end in ends.items()
        ]

    def _count_in(self, *kind: str | bool) -> int:
        [number] = self._sql(
            "INSERT INTO kinds VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 1) "
            "ON CONFLICT (family, status, outcome, is_twin, corrected, review, compared) "
            "DO UPDATE SET count = count + 1 RETURNING kind",
            kind,
        ).fetchone()
        return int(number)

    def _mark(self, entry: Entry, standing: Standing | None) -> None:
        place = entry.frame, entry.position
        was = self._sql(
            "UPDATE kinds SET count = count - 1 "
            "WHERE kind = (SELECT kind FROM questions WHERE frame = ? AND position = ?) "
            "RETURNING family, status, outcome, is_twin",
            place,
        ).fetchone()
        corrected, review, decided = was[2], "unreviewed", 0
        if standing:
            corrected = standing.answer if isinstance(standing.answer, str) else corrected
            review = "corrected" if standing.corrected_by else standing.verdict
            decided = sum(one.verdict != "unclear" for one in standing.reviews)
        marks: Sequence[object] = [None] * 3  # a twin is in no sample
        if standing and not entry.twin_of:
            marks = standing.verdict, standing.drawn_from, standing.seed
        self._sql(
            "UPDATE questions SET kind = ?, verdict = ?, drawn_from = ?, seed = ? "
            "WHERE frame = ? AND position = ?",
            (self._count_in(*was, corrected, review, decided > 1), *marks, *place),
        )


def _label(text: str) -> Label:
    answer = json.loads(text)
    return (answer[0], answer[1]) if isinstance(answer, list) else answer
