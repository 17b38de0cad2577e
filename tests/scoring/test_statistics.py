import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import proportion_confint

from groundqa.scoring.statistics import cluster_totals, clustered_mean


@pytest.mark.parametrize("lowest", [0, -1], ids=["accuracy", "paired difference"])
@pytest.mark.parametrize("clusters", [2, 5, 40])
def test_agrees_with_statsmodels(clusters, lowest):
    random = np.random.default_rng(clusters)
    groups = random.integers(0, clusters, 300)
    scores = (random.random(300) < random.uniform(0.3, 0.8, clusters)[groups]).astype(int)
    scores += lowest * (random.random(300) < 0.5)
    fit = OLS(scores, np.ones(300)).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    estimate = clustered_mean(cluster_totals(scores, groups), lowest)
    assert estimate.mean == pytest.approx(fit.params[0])
    assert estimate.standard_error == pytest.approx(fit.bse[0])
    if lowest:
        assert estimate.interval == pytest.approx(tuple(np.clip(fit.conf_int()[0], lowest, 1)))


def test_one_cluster_gives_no_interval():
    assert clustered_mean([(3, 7)]).interval is None


@pytest.mark.parametrize(("right", "clusters"), [(6, 6), (0, 6), (14, 20), (380, 380)])
def test_clusters_that_are_right_or_wrong_whole_give_the_exact_binomial_interval(right, clusters):
    totals = [(7, 7)] * right + [(0, 7)] * (clusters - right)
    exact = proportion_confint(right, clusters, method="beta")
    assert clustered_mean(totals).interval == pytest.approx(exact, abs=0.2 / clusters + 0.002)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 200)), min_size=2, max_size=80))
def test_neither_end_of_an_interval_falls_as_answers_improve(clusters):
    totals = [(right, right + wrong) for right, wrong in clusters]
    improved = [(totals[0][1], totals[0][1]), *totals[1:]]
    before, after = (np.array(clustered_mean(one).interval) for one in (totals, improved))
    assert (after >= before).all()
