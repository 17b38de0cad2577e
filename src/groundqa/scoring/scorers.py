"""A scorer for each type of answer: how a reply is read, and what it earns against a label."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from groundqa.chat.points import Pair, PointFormat, shrunk_size
from groundqa.dataset.balance import NUMBER_TOLERANCE, LabelValue
from groundqa.dataset.cases import AnswerType
from groundqa.dataset.prompts import rotated
from groundqa.questions.family import COUNT
from groundqa.scoring import store
from groundqa.scoring.questions import Question
from groundqa.scoring.replies.choices import read_choice
from groundqa.scoring.replies.counts import read_count
from groundqa.scoring.replies.points import read_point
from groundqa.scoring.replies.quantities import read_number
from groundqa.scoring.store import StoredReply
from groundqa.scoring.targets import read_target

# Raise it when a stored reply could get another score, so that older scores are worked out again.
READING_REVISION = 1
TOLERANCES = np.arange(1, 11) * 0.05  # of VSI-Bench's mean relative accuracy
_ROUNDING = 1e-9  # so that a value exactly on an edge falls on the same side everywhere


class Scorer(Protocol):
    correct_from: float = 1.0  # the least score that counts as correct

    def read(self, reply: StoredReply, case: Question, rotation: int) -> LabelValue | None:
        """The reply's answer, in the terms of the case's label."""

    def portable(self, answer: LabelValue, case: Question) -> LabelValue:
        """The answer in a form that can be scored against another case's label."""
        return answer

    def scores(self, answers: NDArray[Any], label: LabelValue, mask: str | None) -> NDArray[Any]:
        """What each portable answer earns, from 0 to 1, against one portable label."""


class ChoiceScorer(Scorer):
    def read(self, reply: StoredReply, case: Question, rotation: int) -> str | None:
        shown = rotated(case.choices, rotation)
        return read_choice(reply.text, shown, case.question, truncated=reply.truncated)

    def scores(self, answers: NDArray[Any], label: LabelValue, mask: str | None) -> NDArray[Any]:
        return np.asarray(answers == label, float)


class NumberScorer(Scorer):
    correct_from = float(np.mean(TOLERANCES >= NUMBER_TOLERANCE - _ROUNDING))

    def read(self, reply: StoredReply, case: Question, rotation: int) -> float | None:
        if case.unit == COUNT:
            return read_count(reply.text, case.question, truncated=reply.truncated)
        return read_number(reply.text, case.unit or "m", case.question, truncated=reply.truncated)

    def scores(self, answers: NDArray[Any], label: LabelValue, mask: str | None) -> NDArray[Any]:
        error = np.abs(answers / label - 1) - _ROUNDING
        return np.asarray((len(TOLERANCES) - np.searchsorted(TOLERANCES, error)) / len(TOLERANCES))


class PointScorer(Scorer):
    """Points are read in pixels, and scored as fractions of the image."""

    def __init__(
        self, folder: Path, points: PointFormat | None, max_pixels: int | None = None
    ) -> None:
        self._folder, self._points, self._max_pixels = folder, points, max_pixels

    def read(self, reply: StoredReply, case: Question, rotation: int) -> Pair | None:
        if not (written := read_point(reply.text, case.question, truncated=reply.truncated)):
            return None
        seen_wh = shrunk_size(case.size_wh, self._max_pixels)
        x, y = np.multiply(written.to_fractions(self._points, seen_wh), case.size_wh).round(6)
        return float(x), float(y)

    def portable(self, answer: LabelValue, case: Question) -> LabelValue:
        x, y = np.divide(answer, case.size_wh)
        return float(x), float(y)

    def scores(self, answers: NDArray[Any], label: LabelValue, mask: str | None) -> NDArray[Any]:
        target = read_target(store.mask_path(self._folder, str(mask)))
        return target.holds(answers.reshape(-1, 2)).astype(float)


def scorers_for(folder: Path, setup: store.Setup) -> dict[AnswerType, Scorer]:
    """The scorers of the evaluation in `folder`, whose model writes points as `setup` says."""
    return {
        "choice": ChoiceScorer(),
        "number": NumberScorer(),
        "point": PointScorer(folder, setup.points, setup.max_pixels),
    }


def score_of(scorer: Scorer, answer: LabelValue | None, case: Question) -> float:
    """What an answer earns against its own case's label."""
    if answer is None:
        return 0.0
    if isinstance(answer, str):
        return float(answer == case.answer.value)
    answers, label = (
        np.array([scorer.portable(answer, case)]),
        scorer.portable(case.answer.value, case),
    )
    return float(scorer.scores(answers, label, case.mask_sha256)[0])
