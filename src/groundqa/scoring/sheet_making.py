"""Scoring an evaluation's cases into a sheet, unless the stored one is still true."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa import steps
from groundqa.dataset.places import cluster_cases
from groundqa.questions.abilities import ABILITIES
from groundqa.scoring import store
from groundqa.scoring.outcomes import OUTCOMES, Result, score_cases
from groundqa.scoring.own_cases import OwnCases
from groundqa.scoring.point_misfit import PointTally
from groundqa.scoring.questions import Question
from groundqa.scoring.scorers import READING_REVISION, Scorer, scorers_for
from groundqa.scoring.sheet import (
    CASE,
    CHOICE,
    NUMBER,
    POINT,
    Notes,
    Rows,
    Sheet,
    groups_of,
    stored_sheet,
)

MAX_SWAPPED = 1000  # a larger group of numbers or points is dealt into hands of about this size


def read_sheet(folder: Path) -> Sheet:
    """The sheet as it was last written, or made again if the questions or replies have changed."""
    stored = stored_sheet(folder)
    is_true = stored and stored.notes.stamp == _stamp(folder, store.read_manifest(folder))
    return stored if stored and is_true else make_sheet(folder)


def make_sheet(folder: Path, on_result: Callable[[Result, int], object] = lambda *_: None) -> Sheet:
    """Score every case, and pass each on with the number of its unit. Nothing is written."""
    manifest = store.read_manifest(folder)
    stamp, origins = _stamp(folder, manifest), _origins(folder, manifest)
    builder = SheetBuilder(len(origins.positions), scorers_for(folder, manifest.setup)["point"])
    points = PointTally(folder)
    for result in steps.counted("Scoring", score_cases(folder), len(origins.positions)):
        position = origins.positions[result.id]
        clusters, is_own = origins.clusters[position], origins.is_own[position]
        builder.add(result, clusters, has_twin=result.id in origins.twinned, is_own=is_own)
        points.add(result)
        on_result(result, int(clusters["unit"]))
    notes = Notes(
        questions_sha256=manifest.questions_sha256,
        stamp=stamp,
        saw_dataset=origins.saw_dataset,
        point_misfit=points.misfit(),
    )
    return builder.sheet(notes)


def _stamp(folder: Path, manifest: store.Manifest) -> str:
    """Changes whenever scoring could give another result. A reply is never written twice."""
    replies = sum(1 for _ in (folder / store.REPLIES).rglob("*"))
    state = [manifest.questions_sha256, manifest.setup.model_dump(), READING_REVISION, replies]
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()


class _Origins(NamedTuple):
    """Where the cases came from, which their dataset knows and their questions do not."""

    positions: dict[str, int]  # by id
    twinned: set[str | None]
    clusters: NDArray[np.void]
    is_own: list[bool]
    saw_dataset: bool


def _origins(folder: Path, manifest: store.Manifest) -> _Origins:
    """From the dataset. Once that is gone, from the last sheet, or else from the frames' order."""
    root = manifest.dataset.path
    positions, twinned, is_own = dict[str, int](), set[str | None](), list[bool]()
    own_cases = OwnCases(root, manifest.setup)

    def questions() -> Iterator[Question]:
        for question in store.read_questions(folder):
            positions[question.id] = len(positions)
            twinned.add(question.twin_of)
            is_own.append(question in own_cases)
            yield question

    has_dataset = _holds(root, next(store.read_questions(folder), None))
    clusters = cluster_cases(questions(), root if has_dataset else None)
    if not has_dataset and (earlier := stored_sheet(folder)):
        cases, notes = earlier.cases, earlier.notes
        if (notes.questions_sha256, len(cases)) == (manifest.questions_sha256, len(clusters)):
            was_own = cases["is_own"].tolist()
            return _Origins(positions, twinned, cases["clusters"], was_own, notes.saw_dataset)
    return _Origins(positions, twinned, clusters, is_own, has_dataset)


def _holds(root: Path, case: Question | None) -> bool:
    """Whether the folder is still the dataset that this case is from."""
    with suppress(OSError):
        return case is not None and store.file_sha256(root / case.image) == case.image_sha256s[-1]
    return False


class SheetBuilder:
    """Fills a sheet from the results, in their order."""

    def __init__(self, count: int, point_scorer: Scorer) -> None:
        self._cases, self._filled = np.zeros(count, CASE), 0
        self._scorer = point_scorer
        self._groups: dict[object, int] = {}
        self._targets: dict[object, int] = {}
        self._families: dict[str, int] = {}
        self._points: list[tuple[Any, Any, str | None]] = []  # answer, label and mask

    def add(self, result: Result, clusters: object, *, has_twin: bool, is_own: bool) -> None:
        point = len(self._points)
        kind, label, answer = self._values(result)
        asked = json.dumps([*result.subject, result.image_sha256s, result.mask_sha256])
        self._cases[self._filled] = (
            hashlib.sha256(asked.encode()).digest()[:16],
            _number(self._groups, (kind, result.question, result.unit, result.choices)),
            kind,
            label,
            answer,
            round(10 * result.score),
            OUTCOMES.index(result.outcome),
            _number(self._families, result.family),
            ABILITIES.index(result.ability),
            result.twin_of is not None,
            has_twin,
            is_own,
            point,
            0,
            clusters,
        )
        self._filled += 1

    def _values(self, result: Result) -> tuple[int, Any, Any]:
        label, answer = result.answer.value, result.settled
        if result.answer.type == "number":
            return NUMBER, label, math.nan if answer is None else answer
        if result.answer.type == "choice":
            position = result.choices.index
            return CHOICE, position(label), math.nan if answer is None else position(answer)
        label = self._scorer.portable(label, result)
        answer = (-1, -1) if answer is None else self._scorer.portable(answer, result)
        self._points.append((answer, label, result.mask_sha256))
        return POINT, _number(self._targets, (label, result.mask_sha256)), math.nan

    def sheet(self, notes: Notes) -> Sheet:
        cases = self._cases[: self._filled]
        hands = list(_hands(cases))
        for number, rows in enumerate(hands):
            cases["group"][rows], cases["seat"][rows] = number, np.arange(len(rows))
        pointed = [cases["point"][rows] for rows in hands if cases["type"][rows[0]] == POINT]
        width = math.ceil(max(map(len, pointed), default=0) / 8)
        hits = np.zeros((len(self._points), 2, width), np.uint8)
        for rows in pointed:
            points = [self._points[row] for row in rows]
            given = np.array([point[:2] for point in points])
            scores = [self._scorer.scores(given, label, mask) > 0 for _, label, mask in points]
            bits = np.packbits(np.transpose(scores), axis=1).reshape(len(rows), 2, -1)
            hits[rows, :, : bits.shape[2]] = bits
        return Sheet(cases, hits, notes.model_copy(update={"families": list(self._families)}))


def _hands(cases: NDArray[np.void]) -> Iterator[Rows]:
    """Each group, or a division of it by the cases' hashes, which is the same for every model."""
    for rows in groups_of(cases["group"]):
        count = 1 if cases["type"][rows[0]] == CHOICE else math.ceil(len(rows) / MAX_SWAPPED)
        hashes = cases["identity"][rows].view("<u8")[::2]
        yield from (rows[hand] for hand in groups_of(hashes % count)) if count > 1 else [rows]


def _number(numbers: dict[Any, int], key: object) -> int:
    return numbers.setdefault(key, len(numbers))
