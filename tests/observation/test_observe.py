"""Which boxes the careful gates are sure of, doubt or rule out."""

import numpy as np
import pytest

from groundqa.geometry.boxes import Box
from tests.support.staging import CENTRE, LEFT, RIGHT, Stage, Thing

AT_EDGE, SMALL, BONNET = Box(240, 80, 300, 160), Box(100, 80, 130, 110), Box(10, 160, 290, 200)


def fate(stage, name, asked=()):
    scene = stage.evidence(asked=[name, *asked])
    [box] = scene.sightings([name])
    return "ruled out" if box.ruled_out else str(box.doubt or "sure")


@pytest.mark.parametrize(
    ("box", "confidence", "looks", "rival_score", "expected"),
    [
        (CENTRE, 0.25, {"television": 5, "microwave": 4}, 0.2, "sure"),
        (CENTRE, 0.25, {"television": 5, "microwave": 4}, 0.4, "fits microwave better"),
        (CENTRE, 0.25, {"television": 5, "microwave": 5}, 0, "fits microwave nearly as well"),
        (AT_EDGE, 0.9, {"television": 5, "microwave": 4}, 0, "fits microwave nearly as well"),
        (CENTRE, 0.9, {"microwave": 5}, 0, "fits microwave better"),
        (CENTRE, 0.4, {"microwave": 5}, 0.5, "ruled out"),
        (CENTRE, 0.15, {"microwave": 5}, 0, "ruled out"),
        (CENTRE, 0.15, {"television": 5}, 0, "low confidence"),
        (CENTRE, 0.5, {"television": 4, "microwave": 5}, 0.1, "sure"),
        (CENTRE, 0.5, {"television": 4, "microwave": 5}, 0.3, "fits microwave better"),
        (SMALL, 0.5, {"microwave": 5}, 0, "sure"),
        (SMALL, 0.25, {"television": 5}, 0, "sure"),
        (SMALL, 0.25, {"microwave": 5}, 0.5, "fits microwave better"),
        (CENTRE, None, {"television": 5}, None, "sure"),
        (CENTRE, None, {"television": 4, "microwave": 5}, 0, "fits microwave better"),
        (CENTRE, None, {"microwave": 5}, 0, "ruled out"),
        (SMALL, None, {"microwave": 5}, 0, "fits microwave better"),
    ],
)
def test_a_box_is_sure_only_if_two_models_agree(box, confidence, looks, rival_score, expected):
    things = [Thing("television", box, confidence=confidence, looks=looks)]
    stage = Stage([*things, Thing("microwave", box, confidence=rival_score)])
    assert fate(stage, "television") == expected
    assert ("verify" in stage.calls) == (expected == "ruled out")  # only for its absence


@pytest.mark.parametrize(
    ("bicycle", "expected"), [(Box(115, 125, 185, 165), "sure"), (CENTRE, "fits bicycle better")]
)
def test_what_else_is_in_the_crop_is_no_rival(bicycle, expected):
    rider = Thing("person", CENTRE, confidence=0.25, looks={"person": 4, "bicycle": 5})
    assert fate(Stage([rider, Thing("bicycle", bicycle)]), "person") == expected


def test_a_neighbour_is_cut_out_of_the_mask():
    bed = Thing("bed", Box(60, 60, 240, 180), 3.0, looks={"bed": 4, "bench": 5})
    stage = Stage([bed, Thing("bench", Box(60, 115, 240, 180), 1.5)])
    assert stage.outcome("camera_range", "bed") == "2 to under 4 m"
    [found] = stage.evidence().grounded("bed")
    assert found.mask[60:115].any()
    assert not found.mask[115:].any()


@pytest.mark.parametrize(("height", "outcome"), [(160, "doubtful_instance"), (110, "center")])
def test_one_box_may_span_two_objects_side_by_side(height, outcome):
    both = Thing("shelf", Box(20, 80, 220, 160), confidence=0.3)
    half = Thing("shelf", Box(20, 80, 110, height), confidence=0.18)
    assert Stage([both, half]).outcome("horizontal_direction", "shelf") == outcome


@pytest.mark.parametrize(
    ("box", "confidence", "looks", "is_doubted"),
    [
        (Box(20, 80, 55, 160), 0.15, {"chair": 5}, False),  # a part of the sure one
        (RIGHT, 0.15, {"chair": 5}, True),
        (RIGHT, 0.15, {"chair": 2, "sofa": 5}, False),
        (RIGHT, 0.4, {"chair": 2, "sofa": 5}, True),
    ],
)
def test_a_far_weaker_box_is_a_second_object_only_if_it_looks_like_one(
    box, confidence, looks, is_doubted
):
    things = [Thing("chair", LEFT, 2.0), Thing("chair", box, 2.0, confidence, looks=looks)]
    outcome = Stage(things).outcome("point_to_object")
    assert (outcome == "doubtful_instance") == is_doubted


@pytest.mark.parametrize(("chair_px", "is_mixed"), [(80, True), (20, False)])
def test_a_mask_that_takes_in_another_object_gives_no_label(chair_px, is_mixed):
    table = Thing("table", Box(60, 60, 240, 180), 2.0)
    stage = Stage([table, Thing("chair", Box(70, 90, 70 + chair_px, 180), 2.0)])
    assert (stage.outcome("point_to_object", "table", asked=["chair"]) == "mixed_mask") == is_mixed


def test_a_weak_box_notes_a_mixed_mask_too_since_the_map_may_make_it_sure():
    table = Thing("table", Box(60, 60, 240, 180), 2.0, confidence=0.15)
    things = [table, Thing("table", Box(0, 0, 55, 55)), Thing("chair", Box(70, 90, 150, 180), 2.0)]
    [_, weak] = Stage(things).evidence(asked=["table", "chair"]).seen("table")
    assert (weak.is_sure, weak.overlapping_name) == (False, "chair")


@pytest.mark.parametrize(
    ("name", "confidence", "is_mixed"),
    [
        ("printer", 0.9, True),
        ("laptop", 0.9, True),
        ("printer", 0.15, False),
        ("printer", None, False),
        ("countertop", 0.9, False),  # a part of it
    ],
)
def test_a_loose_thing_spoils_a_mask_though_nobody_asked_for_it(name, confidence, is_mixed):
    cabinet = Thing("cabinet", Box(60, 60, 240, 180), 2.0, confidence and 0.9)
    stage = Stage([cabinet, Thing(name, Box(70, 60, 230, 100), 2.0, confidence)])
    assert (stage.outcome("point_to_object", "cabinet") == "mixed_mask") == is_mixed


def test_a_small_box_must_beat_its_siblings():
    stage = Stage([Thing("car", SMALL, confidence=0.35), Thing("bus", SMALL, confidence=0.5)])
    assert fate(stage, "car") == "fits bus better"
    assert "score_names" not in stage.calls


def test_a_small_box_beside_a_sure_one_needs_no_namer():
    far = Thing("car", SMALL, confidence=0.25, looks={"rock": 5})
    assert fate(Stage([far]), "car") == "fits rock better"
    assert all(car.is_sure for car in Stage([far, Thing("car", RIGHT)]).evidence().seen("car"))


@pytest.mark.parametrize("other", ["bag", "rucksack", "Backpacks", "knapsack"])
def test_names_that_mean_the_same_do_not_cancel(other):
    looks = {"backpack": 5, other: 4.9}
    things = [Thing(name, CENTRE, confidence=0.25, looks=looks) for name in ("backpack", other)]
    stage = Stage(things, yes={"this a": 0.9})
    assert fate(stage, "backpack", [other]) == fate(stage, other, ["backpack"]) == "sure"


@pytest.mark.parametrize(
    ("looks", "yes", "expected"),
    [
        ({"pallet jack": 5}, 0, "sure"),
        ({"pallet jack": 3, "cart": 5}, 0.9, "sure"),
        ({"pallet jack": 3, "cart": 5}, 0.6, "fits cart better"),
        ({"cart": 5}, 0.9, "fits cart better"),
    ],
)
def test_an_unusual_name_that_loses_narrowly_goes_to_the_verifier(looks, yes, expected):
    stage = Stage([Thing("pallet jack", CENTRE, looks=looks)], yes={"pallet jack": yes})
    assert fate(stage, "pallet jack") == expected


@pytest.mark.parametrize(
    ("name", "looks", "expected"),
    [
        ("red chair", {"armchair": 6, "red chair": 5}, "sure"),
        ("red chair", {"chair": 6, "pink chair": 5}, "fits pink chair better"),
        ("red chair", {"chair": 6, "blue chair": 5}, "ruled out"),
        ("red chair", {"red chair": 2, "sofa": 5}, "fits sofa better"),
        ("folding chair", {"chair": 5, "folding chair": 6}, "sure"),
        ("folding chair", {"chair": 5, "folding chair": 2}, "fits chair better"),
    ],
)
def test_a_colour_or_another_qualifier_must_fit_too(name, looks, expected):
    assert fate(Stage([Thing(name, CENTRE, looks=looks)]), name) == expected


def test_nothing_is_absent_that_an_object_in_view_might_pass_for():
    for desk_logit, outcome in ((4, "unverified_absence"), (0, "no")):
        stage = Stage([Thing("table", CENTRE, looks={"table": 5, "desk": desk_logit})])
        assert stage.outcome("presence", "desk", asked=["table"]) == outcome


@pytest.mark.parametrize(("second", "outcome"), [(AT_EDGE, "doubtful_instance"), (RIGHT, "left")])
def test_a_faint_box_at_the_edge_may_be_a_second_instance(second, outcome):
    faint = Thing("chair", second, confidence=0.06)
    assert Stage([Thing("chair", LEFT), faint]).outcome("horizontal_direction") == outcome
    assert Stage([faint]).outcome("presence") == "no"


def test_a_bonnet_is_doubted_and_the_ignore_mask_removes_it():
    stage = Stage([Thing("car", BONNET, 1.5), Thing("car", Box(120, 60, 180, 120), 3.0)])
    assert stage.outcome("camera_range", "car", gates="literal") == "1 to under 2 m"
    assert stage.outcome("camera_range", "car") == "doubtful_nearest"
    stage.ignored = np.zeros((200, 300), bool)
    stage.ignored[165:] = True
    for gates in ("literal", "careful"):
        assert stage.outcome("camera_range", "car", gates=gates) == "2 to under 4 m"


@pytest.mark.parametrize(
    ("outline", "asked"), [(Box(130, 90, 180, 170), []), (Box(100, 70, 180, 170), ["chair"])]
)
def test_a_desk_is_not_measured_on_the_chair_in_front_of_it(outline, asked):
    desk = Thing("desk", Box(60, 70, 180, 170), 3.0, outline=outline)
    stage = Stage([desk, Thing("chair", outline, 1.5)])
    assert stage.outcome("camera_range", "desk", gates="literal") == "1 to under 2 m"
    scene = stage.evidence(asked=["desk", *asked])
    [found] = scene.grounded("desk")
    assert (found.measurement, found.record().doubt) == (
        None,
        "its mask is of something else, or of a part",
    )


def test_weak_boxes_that_decide_nothing_cost_no_crop():
    stage = Stage([Thing("chair", box, confidence=0.15) for box in (LEFT, CENTRE, RIGHT)])
    assert stage.outcome("presence") == "doubtful_detection"
    assert set(stage.calls) == {"detect"}
