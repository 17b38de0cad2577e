"""Bounds, terms of sums and parts of longer numbers, which no reader takes for an answer."""

import pytest

from groundqa.scoring.replies.counts import read_count
from groundqa.scoring.replies.quantities import read_number


@pytest.mark.parametrize(
    "wording",
    ["Minimum {}", "It exceeds {}", "above {}", ">= {}", "sixty {}", "2 x {}", "{} or fewer"],
)
def test_what_is_inexact_is_neither_a_count_nor_a_length(wording):
    assert read_count(wording.format("3"), "How many different chairs appear?") is None
    assert read_number(wording.format("3 m"), "m", "How far is the chair?") is None
