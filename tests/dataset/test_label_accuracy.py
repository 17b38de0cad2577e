import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from groundqa.dataset.label_accuracy import (
    REPLACED,
    Judged,
    Run,
    Stratum,
    label_accuracy,
    random_sample,
)


@pytest.mark.parametrize(("right", "wrong"), [(20, 0), (17, 3), (0, 5)])
def test_one_large_family_gives_clopper_pearsons_interval(right, wrong):
    accuracy = label_accuracy([Stratum(10**9, right, wrong)])
    expected = proportion_confint(right, right + wrong, method="beta")
    assert accuracy.interval == pytest.approx(expected, abs=1e-6)


def test_a_full_review_is_exact_and_no_review_gives_nothing():
    assert label_accuracy([Stratum(4, 3, 1), Stratum(6, 6)]).interval == (0.9, 0.9)
    assert label_accuracy([Stratum(4, unclear=2)]) is None


def test_the_interval_covers_the_truth_for_unequal_families():
    rng, families = np.random.default_rng(0), [(4500, 500), (95, 5), (240, 160)]
    truth = sum(right for right, _ in families) / sum(map(sum, families))
    covered = 0
    for _ in range(400):
        drawn = [(sum(family), rng.hypergeometric(*family, 20)) for family in families]
        strata = [Stratum(cases, right, 20 - right) for cases, right in drawn]
        low, high = label_accuracy(strata).interval
        covered += low <= truth <= high
    assert covered >= 0.95 * 400


def test_unclear_labels_and_later_cases_widen_the_interval():
    accuracy = label_accuracy([Stratum(19, right=6, wrong=1, unclear=12)])
    assert (accuracy.estimate, *accuracy.interval) == pytest.approx((6 / 7, 6 / 19, 18 / 19))
    assert label_accuracy([Stratum(20, right=10, added=10)]).interval == (0.5, 1)


def test_a_sampled_label_that_is_gone_never_raises_the_estimate():
    right = [Judged(ticket / 100, "right", 40) for ticket in range(8)]
    gone = [Judged(0.035, REPLACED, 40), Judged(0.045, "unclear", 40), Judged(0.5, "unclear", 40)]

    def stratum(cases, run):
        return Stratum.of(cases, random_sample(right, cases, [run], gone))

    # The run has passed one of the two that were not wrong, and so judged what took its place.
    partial = stratum(40, Run(0, 0, 0.1))
    assert partial == Stratum(40, right=8, wrong=1, unclear=1, replaced=1)
    accuracy = label_accuracy([partial])
    assert (accuracy.estimate, accuracy.interval[1]) == (pytest.approx(8 / 9), 1)
    assert stratum(8, Run(0, 0, None)) == Stratum(8, right=8)
