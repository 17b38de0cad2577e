"""How well depth edges meet image edges, over several views together."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.edges import CELL_DEG, REACH_CELLS
from groundqa.geometry.transforms import Matrix
from groundqa.sources.checks.sample import View

Scores = Sequence[NDArray[np.float32]]  # for each view, a score for each shift of its points

# In standard deviations. Chance reaches about 3.5, and right placements 5 to 12.
CHANCE, AGREES = 3.3, 4.5

_TOLERATED_CELLS = round(2 / CELL_DEG)


def scores_of(views: Sequence[View], correct: Callable[[Matrix], Matrix] | None = None) -> Scores:
    """Of the views that have edges enough. `correct` changes each `camera_from_cloud`."""
    scores = (
        view.edges.agreement(view.seen_from(correct(view.cloud.camera_from_cloud)))
        if correct
        else view.edge_scores
        for view in views
    )
    return [each for each in scores if each is not None]


def combined(scores: Scores) -> NDArray[np.float32]:
    total: NDArray[np.float32] = np.sum(scores, axis=0)
    return total / max(float(total.std()), 1e-6)


def best(scores: Scores) -> float:
    return float(combined(scores).max()) if scores else 0.0


def in_place(scores: Scores) -> float:
    near = slice(REACH_CELLS - _TOLERATED_CELLS, REACH_CELLS + _TOLERATED_CELLS + 1)
    return float(combined(scores)[near, near].max()) if scores else 0.0


def edges_meet(views: Sequence[View]) -> bool:
    scores = scores_of(views)
    return in_place(scores) >= max(AGREES, 0.8 * best(scores))
