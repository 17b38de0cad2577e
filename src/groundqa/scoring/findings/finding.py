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


def is_clearly_positive(values: ArrayLike, clusters: ArrayLike, level: float) -> bool:
    """Test whether the cases' values lie above zero, taking each cluster as one observation."""
    _, cluster_of, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    if sizes.sum() < MIN_CASES or len(sizes) < MIN_CLUSTERS:
        return False
    sums = np.bincount(cluster_of, np.asarray(values, float)) / np.sqrt(sizes)
    error = sums.std(ddof=1) / math.sqrt(len(sums))
    return bool(sums.mean() > max(stdtrit(len(sums) - 1, 1 - level) * error, 1e-9))


def in_words(families: list[str]) -> str:
    return listed(family.replace("_", " ") for family in families)
