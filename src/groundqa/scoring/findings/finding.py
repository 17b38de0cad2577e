"""A finding, and the test that tells a habit from a run of bad luck."""

import math
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field
from scipy.special import stdtrit

from groundqa.questions.wording import listed

Kind = Literal[
    "distance_scale",
    "left_right_swapped",
    "constant_answer",
    "overestimates_clearance",
    "point_convention",
]
LEVEL = 0.05 / len(get_args(Kind))  # the chance of a false finding, shared among the kinds
MIN_CASES = 8
MIN_CLUSTERS = 5


class Finding(BaseModel):
    kind: Kind
    text: str
    value: float | str = Field(
        description="The factor for `distance_scale`, the convention that fits for "
        "`point_convention`, and otherwise the share of cases that show it."
    )


def is_clearly_positive(evidence: ArrayLike, clusters: ArrayLike, level: float) -> bool:
    """Test whether the cases' evidence lies above zero, with one vote for each cluster.

    A vote runs from -1 to 1, so no much-seen object decides alone, and is shrunk if it rests on
    little. A cluster with no evidence either way has none.
    """
    values = np.asarray(evidence, float)
    if len(values) < MIN_CASES or not (typical := np.abs(values).mean()):
        return False
    _, cluster_of = np.unique(clusters, return_inverse=True)
    net, weight = np.bincount(cluster_of, values), np.bincount(cluster_of, np.abs(values))
    votes = (net / (weight + 2 * typical))[weight > typical / 4]
    if len(votes) < MIN_CLUSTERS:
        return False
    error = votes.std(ddof=1) / math.sqrt(len(votes))
    return bool(votes.mean() > max(stdtrit(len(votes) - 1, 1 - level) * error, 1e-9))


def in_words(families: list[str]) -> str:
    return listed(family.replace("_", " ") for family in families)
