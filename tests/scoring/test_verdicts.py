"""Seeded simulations of models whose mistakes last a whole object or place."""

import numpy as np
import pytest

from groundqa.scoring.verdicts import judge
from tests.support.simulated_models import covered, sheet_of, simulate, spatial_skills

TRIALS = 1200  # so that chance moves a rate of 5% by under a point


def rooms(count, objects=2, frames=3):
    """Objects of uneven fame, each asked two questions in each frame. Its labels tend to last."""
    random = np.random.default_rng(0)
    unit = np.repeat(
        np.arange(count * objects), 2 * random.integers(1, 2 * frames, count * objects)
    )
    groups, place = np.arange(len(unit)) % 2, unit // objects
    usual = random.random((count * objects, 2))[unit, groups]
    luck = np.where(random.random(len(unit)) < 0.6, usual, random.random(len(unit)))
    view = (np.arange(len(unit)) - np.searchsorted(unit, unit)) // 2
    labels = np.searchsorted([0.65, 0.85], luck)
    return sheet_of(groups, labels, unit=unit, place=place, frame=place * 2 * frames + view)


def models(sheet, skill, lasting=None, trials=TRIALS, **options):
    clusters = sheet.cases["clusters"][lasting] if lasting else None
    random = np.random.default_rng(round(100 * skill))
    return spatial_skills(simulate(sheet, skill, trials, random, clusters), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sheet", "lasting", "holds_for"),
    [
        (rooms(30), "place", "places"),
        (rooms(12), "unit", "places"),
        (rooms(1, objects=12, frames=12), "unit", "objects"),
    ],
)
def test_intervals_cover_the_truth_and_equal_models_seldom_get_a_winner(sheet, lasting, holds_for):
    for skill in (0.85, 0.5):
        measured = models(sheet, skill, lasting, trials=300, with_intervals=True)
        assert covered((one.interval for one in measured), skill) >= 0.93
    strong, weak = (models(sheet, skill, lasting) for skill in (0.85, 0.5))
    leads = list(map(judge, strong, weak))
    assert covered((lead.skill_interval for lead in leads), 0.35) >= 0.93
    assert np.mean([lead.better is not None for lead in map(judge, weak, weak[1:])]) <= 0.07
    assert leads[0].holds_for == holds_for


def places_of(*objects):
    """Places with so many objects each, and twelve cases about every object."""
    place = np.repeat(np.arange(len(objects)), 12 * np.array(objects))
    case = np.arange(len(place))
    labels = np.searchsorted([0.5, 0.8], np.random.default_rng(0).random(len(place)))
    return sheet_of(case % 2, labels, unit=case // 12, place=place, frame=case // 6)


@pytest.mark.parametrize("objects", [(13, 13, 13), (28, 9, 3), (22, 7, 6, 5)])
def test_a_few_places_cover_the_truth_and_name_no_false_winner_either(objects):
    strong, weak = (
        models(places_of(*objects), skill, "place", trials=300, with_intervals=True)
        for skill in (0.85, 0.5)
    )
    assert covered((one.interval for one in strong), 0.85) >= 0.93
    assert covered((one.interval for one in weak), 0.5) >= 0.93
    assert covered((lead.skill_interval for lead in map(judge, strong, weak)), 0.35) >= 0.93
    leads = list(map(judge, weak, weak[1:]))
    assert np.mean([lead.better is not None for lead in leads]) <= 0.07
    assert leads[0].holds_for == "objects"


@pytest.mark.parametrize("objects", [(79, 1), (40, 40), (44, 14, 12, 10)])
@pytest.mark.parametrize("skills", [(0.85, 0.6), (1, 0)])
def test_a_few_places_still_decide_where_mistakes_are_scattered(objects, skills):
    pairs = (models(places_of(*objects), skill, trials=30) for skill in skills)
    assert np.mean([lead.better == "a" for lead in map(judge, *pairs)]) >= 0.9


def leads_of(sheet, better, worse, lasting=None):
    return list(map(judge, *(models(sheet, p, lasting, trials=200) for p in (better, worse))))


def test_the_frames_that_a_close_verdict_asks_for_are_about_those_needed():
    close = [lead for lead in leads_of(rooms(20), 0.7, 0.5, "unit") if lead.more_frames]
    frames = len(set(rooms(20).cases["clusters"]["frame"]))
    growth = 1 + np.median([lead.more_frames for lead in close]) / frames
    half, twice = (leads_of(rooms(round(20 * growth * by)), 0.7, 0.5, "unit") for by in (0.5, 2))
    assert np.mean([one.better == "a" for one in half]) < 0.8
    assert np.mean([one.better == "a" for one in twice]) > 0.8


@pytest.mark.parametrize(("lasting", "least", "most"), [("unit", 0.8, 1), (None, 0, 0.1)])
def test_more_of_the_same_objects_is_ruled_out_only_where_mistakes_last(lasting, least, most):
    leads = leads_of(rooms(1, objects=10, frames=60), 0.6, 0.55, lasting)
    assert least <= np.mean([one.needs_new_places for one in leads if one.more_frames]) <= most


def test_the_gap_that_is_called_detectable_is_found_four_times_in_five():
    gap = np.median([lead.detectable_gap for lead in leads_of(rooms(30), 0.6, 0.5)])
    found = [lead.better == "a" for lead in leads_of(rooms(30), 0.55 + gap / 2, 0.55 - gap / 2)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(
    ("cases", "clusters", "undecided"),
    [
        (18, 9, "too_few_informative"),
        (40, 1, "no_interval"),
        (40, 2, "no_interval"),
        (40, 10, None),
    ],
)
def test_a_winner_takes_enough_cases_in_enough_clusters(cases, clusters, undecided):
    labels, unit = np.arange(cases) % 2, np.arange(cases) * clusters // cases
    sheets = [sheet_of(0, labels, answers, unit=unit) for answers in (0, labels)]
    verdict = judge(*spatial_skills(sheets))
    assert (verdict.undecided, verdict.better) == (undecided, None if undecided else "b")
