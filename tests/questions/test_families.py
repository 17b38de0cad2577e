"""Each row is a scene, a question, and what the literal and the careful gates make of it."""

import pytest

from groundqa.geometry.boxes import Box
from groundqa.questions.registry import rejection_reasons
from tests.support.staging import CENTRE, LEFT, RIGHT, Stage, Thing, floor_points

WEAK = 0.15


def chair(box=CENTRE, range_m=None, **fields):
    return Thing("chair", box, range_m, **fields)


def table(box=RIGHT, range_m=3.0, **fields):
    return Thing("table", box, range_m, **fields)


def row_of_chairs(count, **fields):
    return [chair(Box(30 * n, 10, 30 * n + 25, 50), **fields) for n in range(count)]


def check(stage, literal, careful, *question, **fields):
    records = [stage.record(*question, gates=gates, **fields) for gates in ("literal", "careful")]
    assert [record.answer or record.reason for record in records] == [literal, careful]
    for record in records:
        assert record.answer in record.choices or record.reason in rejection_reasons()
        assert record.explanation


@pytest.mark.parametrize(
    ("stage", "literal", "careful"),
    [
        (Stage([chair()]), "yes", "yes"),
        (Stage([chair(confidence=None)]), "yes", "yes"),
        (Stage([]), "no_visual_detection", "no"),
        (Stage([], yes={"chair": 0.6}), "no_visual_detection", "unverified_absence"),
        (Stage([chair(confidence=WEAK)]), "no_visual_detection", "doubtful_detection"),
        (Stage([chair(confidence=WEAK, looks={"door": 5})]), "no_visual_detection", "no"),
        (
            Stage([chair(Box(250, 80, 301, 160))], yes={"chair": 1}),
            "no_visual_detection",
            "unverified_absence",
        ),
        (Stage([chair(looks={"bench": 5})]), "yes", "doubtful_detection"),
        (Stage([chair(only_in_tiles=True)], width=700), "no_visual_detection", "yes"),
    ],
)
def test_presence(stage, literal, careful):
    check(stage, literal, careful, "presence")


@pytest.mark.parametrize(
    ("things", "literal", "careful"),
    [
        *((row_of_chairs(n), c, c) for n, c in [(2, "1-2"), (3, "3-4"), (7, "5-7"), (8, "8+")]),
        ([], "no_visual_detection", "0"),
        ([chair(confidence=None)] * 3, "1-2", "1-2"),
        ([*row_of_chairs(2), chair(confidence=WEAK)], "1-2", "uncertain_count"),
        ([*row_of_chairs(3), chair(confidence=WEAK)], "3-4", "3-4"),
        (
            [chair(LEFT), chair(), chair(Box(130, 90, 150, 120), confidence=0.5)],
            "1-2",
            "uncertain_count",
        ),
    ],
)
def test_count(things, literal, careful):
    check(Stage(things), literal, careful, "visible_count")


@pytest.mark.parametrize(
    ("yes", "careful"),
    [
        ({"chair": 0.9}, "1 to under 2 m"),
        ({"chair": 0.4}, "no_grounded_object"),
        ({"this a chair": 0.9, "there a chair": 0.1}, "no_grounded_object"),
    ],
)
def test_what_was_only_pointed_at_needs_the_verifier(yes, careful):
    stage = Stage([chair(range_m=1.5, boxed=False)], yes)
    check(stage, "1 to under 2 m", careful, "camera_range")


def test_an_object_that_two_tiles_share_counts_once():
    boxes = [Box(190, 50, 240, 120), Box(260, 50, 330, 120)]
    for confidence in (0.9, None):
        stage = Stage([chair(box, confidence=confidence) for box in boxes], width=700)
        assert [instance.box_xyxy for instance in stage.evidence().seen("chair")] == boxes


@pytest.mark.parametrize(
    ("things", "literal", "careful"),
    [
        ([chair(LEFT)], "left", "left"),
        ([chair(Box(70, 80, 130, 160))], "center", "on_side_border"),
        ([chair(Box(170, 80, 230, 160))], "right", "on_side_border"),
        ([chair(LEFT), chair(RIGHT)], "ambiguous_visual_object", "ambiguous_visual_object"),
        ([chair(LEFT), chair(RIGHT, confidence=WEAK)], "left", "doubtful_instance"),
        ([], "no_visual_detection", "no_visual_detection"),
    ],
)
def test_direction(things, literal, careful):
    check(Stage(things), literal, careful, "horizontal_direction")


@pytest.mark.parametrize(
    ("things", "literal", "careful"),
    [
        ([chair(LEFT, 3), chair(RIGHT, 0.8)], "under 1 m", "under 1 m"),
        ([chair(range_m=6)], "4 m or more", "4 m or more"),
        ([chair(range_m=2.01)], "2 to under 4 m", "range_crosses_edge"),
        ([chair(range_m=(2.6, 1.2))], "1 to under 2 m", "range_crosses_edge"),
        (
            [chair(LEFT, 3), chair(RIGHT, 1.5, confidence=WEAK)],
            "2 to under 4 m",
            "doubtful_nearest",
        ),
        ([chair(LEFT, 3), chair(RIGHT, 5, confidence=WEAK)], "2 to under 4 m", "2 to under 4 m"),
        ([chair(LEFT, 3), chair(RIGHT)], "2 to under 4 m", "doubtful_nearest"),
        ([chair(range_m=3, point_step_px=70)], "no_grounded_object", "no_grounded_object"),
        ([chair(Box(100, 100, 110, 110), 3)], "no_grounded_object", "no_grounded_object"),
        ([chair(range_m=3, box_segments=False)], "2 to under 4 m", "2 to under 4 m"),
    ],
)
def test_range(things, literal, careful):
    check(Stage(things), literal, careful, "camera_range")


@pytest.mark.parametrize(
    ("range_m", "literal", "careful"),
    [(2.5, "yes", "yes"), (3.5, "no", "no"), (2.99, "yes", "range_crosses_edge")],
)
def test_threshold(range_m, literal, careful):
    check(Stage([chair(range_m=range_m)]), literal, careful, "within_distance", threshold_m=3)


def test_an_object_beyond_the_map_borrows_no_range_and_vetoes_nothing():
    # The map's last floor voxels fall on the far chair's lowest rows.
    far = chair(Box(220, 100, 260, 176))
    floor = floor_points(reach_m=3.2)
    check(Stage([far], extra_points=floor), "2 to under 4 m", "no_grounded_object", "camera_range")
    both = Stage([far, chair(LEFT, 1.5)], extra_points=floor)
    assert both.outcome("camera_range") == "1 to under 2 m"
    assert both.outcome("compare_nearest_by_side") == "left"


def test_the_floor_viewing_thresholds_are_obeyed():
    stage = Stage([chair(range_m=3)])
    for grounding in ({"min_mask_area_px": 4801}, {"min_foreground_points": 541}):
        assert stage.outcome("camera_range", grounding=grounding) == "no_grounded_object"
    enough = {"min_mask_area_px": 4800, "min_foreground_points": 540}
    assert stage.outcome("camera_range", grounding=enough) == "2 to under 4 m"


@pytest.mark.parametrize(
    ("things", "literal", "careful"),
    [
        ([chair(LEFT, 2), chair(RIGHT, 3), chair(CENTRE, 1)], "left", "left"),
        ([chair(LEFT, 3), chair(RIGHT, 2)], "right", "right"),
        ([chair(LEFT, 3), chair(RIGHT, 3.08)], *["ambiguous_nearest_by_side"] * 2),
        ([chair(LEFT, 3), chair(RIGHT, 3.15)], "left", "ambiguous_nearest_by_side"),
        ([chair(LEFT, 3), chair(CENTRE, 2)], *["missing_grounded_side"] * 2),
        (
            [chair(LEFT, 2), chair(RIGHT, 3), chair(Box(220, 0, 280, 60), 1, confidence=WEAK)],
            "left",
            "ambiguous_nearest_by_side",
        ),
    ],
)
def test_nearest_by_side(things, literal, careful):
    check(Stage(things), literal, careful, "compare_nearest_by_side")


@pytest.mark.parametrize(
    ("things", "literal", "careful"),
    [
        ([chair(LEFT, 2), table()], "left", "left"),
        ([chair(RIGHT, 2), table(LEFT)], "right", "right"),
        ([chair(LEFT, 2), chair(CENTRE, 2), table()], *["ambiguous_first_relation_object"] * 2),
        ([chair(LEFT, 2)], *["ambiguous_second_relation_object"] * 2),
        ([chair(RIGHT, 3), table()], "duplicate_object_id", "ambiguous_second_relation_object"),
        ([chair(LEFT, 2, point_step_px=40), table()], *["insufficient_object_support"] * 2),
        ([chair(Box(124, 0, 184, 60), 3), table(CENTRE)], *["ambiguous_horizontal_relation"] * 2),
        (
            [chair(LEFT, 2), table(CENTRE), chair(RIGHT, 2, confidence=WEAK)],
            "left",
            "doubtful_instance",
        ),
        # Nearer the middle of the picture, yet farther right in metres.
        (
            [chair(Box(180, 80, 210, 160), 20), table(RIGHT, 2)],
            "right",
            "ambiguous_horizontal_relation",
        ),
    ],
)
def test_left_or_right(things, literal, careful):
    check(Stage(things), literal, careful, "compare_left_right", comparison_query="table")


def test_image_only_families_need_no_cloud():
    stage = Stage([chair(LEFT, 2)], has_cloud=False)
    kinds = ("presence", "visible_count", "horizontal_direction", "camera_range")
    assert [stage.outcome(kind) for kind in kinds] == ["yes", "1-2", "left", "no_cloud"]


@pytest.mark.parametrize(
    ("things", "outcome"),
    [
        ([chair()], "5 to under 15%"),
        ([chair(Box(0, 0, 200, 150))], "40% or more"),
        ([chair(Box(100, 100, 160, 151))], "coverage_crosses_edge"),
        ([chair(LEFT), chair(RIGHT)], "ambiguous_visual_object"),
        ([chair(LEFT), chair(RIGHT, confidence=WEAK)], "doubtful_instance"),
    ],
)
def test_image_coverage_needs_no_cloud(things, outcome):
    assert Stage(things, has_cloud=False).outcome("image_coverage") == outcome
