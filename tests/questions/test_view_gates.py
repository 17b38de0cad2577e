"""What the families over several views refuse, in small scenes that each set one trap."""

import math
from dataclasses import replace

import numpy as np
import pytest

from groundqa.questions.families.appearance_order import AppearanceOrder
from groundqa.questions.families.count_in_views import CountInViews
from groundqa.questions.families.object_motion import ObjectMotion
from groundqa.questions.families.object_size import ObjectSize
from groundqa.questions.families.relative_direction import RelativeDirection
from groundqa.questions.family import Rejection
from groundqa.questions.views.shots import Shot
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import Tour, Walk
from tests.support.rooms import Block, is_close
from tests.support.walks import Mapped, Seen

TABLE = Block("table", (0, 0), (1.7, 0.6, 1.15))


def strip_of(rooms, shown=None):
    """The frames that are not shown are its witnesses."""
    mapped = Mapped(rooms)
    walk = Walk(mapped.map)
    shots = [Shot(index, mapped.settled(index)) for index in range(len(rooms))]
    stops = tuple(walk.stops[index] for index in shown or range(len(rooms)))
    return Strip(Tour(stops, walk), shots.__getitem__)


def around(blocks, *bearings_deg, looking_aside_deg=0):
    """Views of the origin from 3.2 m. At 0 degrees, they are of the end of `TABLE`."""
    return [
        Seen(
            blocks,
            camera_height_m=1.1,
            pitch_deg=12,
            yaw_deg=bearing + 90 + looking_aside_deg,
            position_xy=3.2 * np.array([math.cos(turn := math.radians(bearing)), math.sin(turn)]),
        )
        for bearing in bearings_deg
    ]


def reason(question, strip):
    with pytest.raises(Rejection) as raised:
        question.measure(strip)
    return raised.value.reason


@pytest.mark.parametrize("shape", ["table", "sofa", "corner"])
def test_a_size_needs_both_ends_seen(shape):
    parts, question = TABLE.as_furniture(shape), ObjectSize(object_query="table")
    assert reason(question, strip_of(around(parts, 175, 185))) == "end_not_seen"
    label = question.measure(strip_of(around(parts, 160, 215, 270, 325, 380)))
    assert is_close(label.answer, 1.7)


def test_an_end_that_only_a_witness_saw_gives_no_size():
    rooms = around([TABLE], 178, 184, 240, 300, 355)
    assert reason(ObjectSize(object_query="table"), strip_of(rooms, [0, 1])) == "end_not_seen"


@pytest.mark.parametrize("seed", range(4))
def test_a_view_that_cuts_an_object_off_rules_out_no_part_of_it(seed):
    draw = np.random.default_rng(seed).uniform
    parts, bearing = TABLE.as_furniture("table"), draw(30, 60)
    rooms = around(parts, bearing - 8) + around(parts, bearing, looking_aside_deg=draw(30, 36))
    strip = strip_of(rooms)
    silhouette = strip.shots[1].silhouette(strip.the("table"))
    top_xyz = draw((-0.8, -0.25, 1.05), (0.8, 0.25, 1.1), (200, 3))
    assert not strip.shots[1].image.locate(top_xyz).is_inside.all()
    assert silhouette.allows(top_xyz).all()


def test_an_object_that_shows_only_through_gaps_has_not_appeared():
    sofa, chair = Block("sofa", (0, 5), (1, 0.6, 0.9)), Block("chair", (3.5, 4), (0.5, 0.5, 0.9))
    slats = [Block("screen", (x, 2.5), (0.2, 0.02, 1.5)) for x in (-0.11, 0.11, -0.33, 0.33)]
    views = [{}, {"position_xy": (1.6, 0), "yaw_deg": -5}, {"position_xy": (1.9, 0)}]
    question = AppearanceOrder(object_queries=("chair", "sofa"))

    def strip(blocks):
        return strip_of([Seen(blocks, 1.1, 10, **view) for view in views])

    assert question.measure(strip([sofa, chair])).answer == "sofa"
    assert reason(question, strip([sofa, chair, *slats])) == "no_suitable_views"


def test_two_that_only_ever_show_on_one_spot_are_not_counted():
    chairs = [
        Block("chair near", (0, 3), (0.5, 0.4, 0.5), bottom_m=0.45),
        Block("chair far", (0, 4.5), (1.2, 0.5, 1.2)),
    ]
    question = CountInViews(object_query="chair")
    ahead = [Seen(chairs, 1.1, 10, position_xy=(0, y)) for y in (0, 0.2)]
    aside = [Seen(chairs, 1.1, 10, yaw_deg=20, position_xy=(x, 0.3)) for x in (1.5, 1.8)]
    with pytest.raises(Rejection, match="two boxes may be of one chair"):
        question.measure(strip_of(ahead + aside, [0, 1]))
    assert question.measure(strip_of(ahead + aside, [0, 1, 2])).answer == 2


def test_an_object_whose_masks_are_of_different_things_is_not_named():
    def room(sofa_parts, x):
        return Seen(sofa_parts, 1.1, 10, position_xy=(x, 0))

    sofa, beside = Block("sofa", (0, 4), (0.8, 0.6, 0.8)), Block("sofa", (1, 4), (1.2, 0.6, 0.8))
    apart = [sofa, replace(beside, name="bench")]
    assert strip_of([room(apart, x) for x in (0, 0.2, 0.4)]).the("sofa")
    with pytest.raises(Rejection, match="disagree"):
        strip_of([room(apart, 0), room([sofa, beside], 0.2), room([sofa, beside], 0.4)]).the("sofa")


def turning_from(near, far):
    """Four views, the last of which has a part of the near object at its edge, with no box."""
    views = [((0, 0), -12), ((0.2, 0), -8), ((0, 0.2), 25), ((0.1, 0.3), 8)]
    scores = [{}, {}, {}, {near.name: 0}]
    return [
        Seen([near, far], 1.1, 10, yaw_deg=yaw_deg, position_xy=xy, scores=own)
        for (xy, yaw_deg), own in zip(views, scores, strict=True)
    ]


def test_a_nearer_namesake_at_the_edge_is_the_nearest_though_it_has_no_box():
    near, far = (Block(f"chair {at}", at, (0.6, 0.6, 0.9)) for at in ((1.75, 2.8), (-1, 4.5)))
    strip = strip_of(turning_from(near, far), [2, 3])
    assert not strip.shots[1].sightings("chair")[1:]
    assert reason(ObjectMotion(object_query="chair", is_nearest=True), strip) == "doubtful_nearest"
    assert reason(CountInViews(object_query="chair"), strip) == "may_be_in_view"


def test_a_direction_allows_for_the_back_of_what_is_seen_only_from_its_end():
    blocks = [
        Block("sofa", (0, 0), (2, 0.7, 1.2)),
        Block("chair", (0.3, -1.4), (0.3, 0.3, 0.5)),
        Block("table", (0.3, 1.4), (0.3, 0.3, 0.5)),
    ]
    question = RelativeDirection(standing_at="chair", facing="table", object_query="sofa")
    with pytest.raises(Rejection, match="to the right, but a back is unseen"):
        question.measure(strip_of(around(blocks, -3, 3)))


@pytest.mark.parametrize("seed", range(4))
def test_what_creeps_too_slowly_to_notice_is_not_said_to_stay(seed):
    draw = np.random.default_rng(seed).uniform
    range_m, heading_deg = draw(10, 14), draw(-20, 20)

    def strip(step_m, shown):
        places = [(step_m * index, range_m) for index in range(7)]
        return strip_of(
            [
                Seen([Block("person", xy, (4.2, 1.8, 1.5), heading_deg)], 1.3, 3, 20, 0, (0, y))
                for xy, y in zip(places, np.arange(7) / 5, strict=True)
            ],
            shown,
        )

    question = ObjectMotion(object_query="person")
    assert question.measure(strip(0, [2, 3])).answer == "stayed"
    assert reason(question, strip(0.06, [0, 6])) == "motion_unclear"


def test_no_tour_crosses_a_jump_that_shows_only_once_the_camera_looks_back():
    blocks = [Block("sofa", (0, 3), (1.5, 0.7, 1))]
    rooms = [
        Seen(blocks, 1.1, 20, 30, yaw_deg, pose_error_m=(0, 0.6 * (index > 2), 0))
        for index, yaw_deg in enumerate([0, 30, 60, 70, 60, 10])
    ]
    walk = Walk(Mapped(rooms).map)
    assert 2 in walk.stops[3].viewpoint.overlaps  # those two show only the floor
    tours = walk.tours_to(5)
    assert tours
    assert min(tour.frames[0] for tour in tours) == 2


def test_a_person_who_walks_through_the_view_is_no_jump():
    rooms = [
        Seen([Block("person", (x, 2.5), (0.6, 0.4, 1.7))], 1.1, 20, 30, position_xy=(0, y))
        for x, y in ((-0.5, 0), (0.5, 0.2))
    ]
    assert Mapped(rooms).map.viewpoints[1].overlaps == (0,)
