"""Each finding is named when it is planted, and none for a model that is only noisy."""

import numpy as np
import pytest

from tests.support.simulated_answers import FAMILIES, findings_of, perceiving, rooms

SCALE, CLEARANCE = "distance_scale", "overestimates_clearance"
OPPOSITE = {"left": "right", "right": "left"}


def trials(model, seeds, **dataset):
    for random in map(np.random.default_rng, range(seeds)):
        cases = rooms(random, **dataset)
        yield findings_of(cases, model(cases, random))


def changing(family, change):
    """A slightly noisy model, whose replies in one family become `change(case, reply)`."""

    def model(cases, random):
        replies = perceiving(noise=0.05, knows=0.95)(cases, random)
        for case, said in zip(cases, replies, strict=True):
            yield change(case, said) if case.family == family else said

    return model


def wrong_in_some_rooms(cases, random):
    is_lost = random.random(100) < 0.4
    for case in cases:
        others = [choice for choice in case.choices if choice != case.label]
        wrong = str(random.choice(others)) if others else case.label * random.choice([0.4, 2.5])
        yield wrong if is_lost[case.room] else case.label


def half_guessing_three_metres(cases, random):
    for case in cases:
        sensed_m = random.choice([case.range_m, 3]) * random.lognormal(0, 0.25)
        yield case.reply(sensed_m) if case.reply else case.label


@pytest.mark.parametrize(
    ("factor", "families"),
    [
        (1.3, FAMILIES),
        (0.7, FAMILIES),
        (100, ["object_distance"]),
        (1.3, ["camera_range"]),
        (1.3, ["within_distance"]),
    ],
)
def test_a_wrong_scale_is_measured_from_numbers_or_from_choices_alone(factor, families):
    for found in trials(perceiving(factor, noise=0.08), 4, count=30, families=families):
        assert found[SCALE].value == pytest.approx(factor, rel=0.08)
        assert ("overestimates" in found[SCALE].text) == (factor > 1)
        assert set(found) <= {SCALE, CLEARANCE if factor > 1 else SCALE}


@pytest.mark.parametrize(
    ("model", "kinds", "words"),
    [
        (perceiving(1.3, noise=0.05), [CLEARANCE, SCALE], 'said "no" to'),
        (changing("clear_path", lambda _, said: 1.5 * said), [CLEARANCE], "clear path over a"),
        (changing("object_distance", lambda _, said: said / 2), [SCALE], "on object distance."),
        (
            changing("within_distance", lambda *_: "no"),
            [CLEARANCE, "constant_answer"],
            "risks a collision",
        ),
        (
            changing("horizontal_direction", lambda _, said: OPPOSITE.get(said, said)),
            ["left_right_swapped"],
            "would turn the wrong way",
        ),
        (changing("horizontal_direction", lambda *_: "left"), ["constant_answer"], '"left" on'),
        (changing("presence", lambda *_: "yes"), ["constant_answer"], '"yes" on presence'),
        (changing("object_distance", lambda *_: 4.0), ["constant_answer"], "4 m on object"),
    ],
)
def test_a_planted_habit_is_named_and_no_other(model, kinds, words):
    for found in trials(model, 3, count=40):
        assert list(found) == kinds
        assert words in found[kinds[0]].text


@pytest.mark.parametrize(
    ("model", "dataset"),
    [
        (perceiving(), {}),
        (perceiving(noise=0.3, room_noise=0.25), {}),
        (perceiving(noise=0.1, room_noise=0.3), {"count": 6, "objects": 8}),
        (perceiving(noise=0.1, knows=0.5), {"typical_m": 1.1}),
        (perceiving(knows=0), {"typical_m": 1}),
        (perceiving(noise=0.2, room_noise=0.1, middle_m=2.5, pull=0.5), {"typical_m": 1.5}),
        (half_guessing_three_metres, {"typical_m": 1.4}),
        (wrong_in_some_rooms, {}),
        (wrong_in_some_rooms, {"count": 6, "objects": 6}),
    ],
)
def test_a_model_that_is_only_noisy_has_no_finding(model, dataset):
    assert [found for found in trials(model, 12, **dataset) if found] == []
