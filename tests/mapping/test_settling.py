"""What a frame takes from its objects, and from reviewers' verdicts on them."""

import numpy as np
import pytest
from pydantic import ValidationError

from groundqa.geometry.boxes import Box
from groundqa.mapping.anchors import Anchor
from groundqa.mapping.objects import MapObject, RecordingMap, View
from groundqa.mapping.settling import settled
from groundqa.mapping.verdicts import Verdict, standing, with_verdicts
from groundqa.observation.doubts import Doubt, DoubtKind
from groundqa.observation.sightings import Observation, Sighting
from tests.support.rooms import CAMERA
from tests.support.walks import WEAK, Mapped, walk

LEFT, RIGHT = Box(0, 0, 100, 100), Box(100, 0, 200, 100)


def sighting(own_id, box=LEFT, **fields):
    return Sighting(**{"id": own_id, "name": "sofa", "box_xyxy": box, "confidence": 0.9} | fields)


def map_object(own_id, *sightings, state="sure"):
    views = [
        View(frame_index=0, sighting_id=one.id, box_xyxy=one.box_xyxy, fit="plain", was_sure=True)
        for one in sightings
    ]
    place = {"moves": False, "centre_m": np.zeros(3), "size_m": np.ones(3)}
    return MapObject(id=own_id, name="sofa", state=state, reason="", views=views, **place)


def settle(sightings, objects):
    observation = Observation(camera=CAMERA, names=("sofa",), sightings=sightings)
    return settled(observation, RecordingMap(objects=objects).views_in(0)).sightings


def judged(objects, verdicts):
    voted = RecordingMap(objects=objects)
    return with_verdicts(voted, standing(voted, verdicts)).objects


def join(one, other):
    return Verdict(
        id=one.id, anchor=Anchor.of(one), same_as=other.id, same_as_anchor=Anchor.of(other)
    )


def test_a_box_on_a_doubtful_object_blocks_a_no_though_its_own_frame_ruled_it_out():
    box = sighting("a", doubt=Doubt(DoubtKind.RIVAL_FITS_BETTER, "bed"), ruled_out=True)
    [one] = settle([box], [map_object(1, box, state="doubtful")])
    assert (one.is_sure, one.ruled_out) == (False, False)


def test_a_sure_box_that_the_map_doubts_still_keeps_another_from_being_the_only_one():
    strong, faint = sighting("a"), sighting("b", RIGHT, confidence=0.28)
    objects = [map_object(1, strong), map_object(2, faint, state="doubtful")]
    strong, faint = settle([strong, faint], objects)
    assert faint.casts_doubt_on(strong)


@pytest.mark.parametrize(("box", "is_whole"), [(RIGHT, False), (Box(10, 10, 60, 90), True)])
def test_one_of_two_joined_boxes_stands_for_the_object_only_if_it_holds_the_other(box, is_whole):
    boxes = [sighting("a"), sighting("b", box)]
    objects = [map_object(1, boxes[0]), map_object(2, boxes[1])]
    first, second = settle(boxes, judged(objects, [join(objects[1], objects[0])]))
    assert (first.is_sure, second.is_sure, second.ruled_out) == (True, False, is_whole)
    assert is_whole or second.casts_doubt_on(first)


def test_a_name_outlasts_a_join_that_later_frames_make_by_themselves():
    boxes = [sighting("a"), sighting("b", RIGHT)]
    kept, piece = map_object(1, boxes[0]), map_object(2, boxes[1])
    verdicts = [
        Verdict(id=1, anchor=Anchor.of(kept), name="bed"),
        Verdict(id=2, anchor=Anchor.of(piece), name=None),
        join(piece, kept),
    ]
    for objects in ([kept, piece], [map_object(1, *boxes)]):
        [one] = judged(objects, verdicts)
        assert (one.name, one.state) == ("bed", "sure")


def test_where_two_judged_objects_become_one_the_verdict_on_the_lesser_lapses():
    boxes = [sighting("a"), sighting("b", RIGHT)]
    verdicts = [
        Verdict(id=1, anchor=Anchor.of(map_object(1, boxes[0])), name="bed"),
        Verdict(id=2, anchor=Anchor.of(map_object(2, boxes[1])), name=None),
    ]
    in_force, [lapsed] = standing(RecordingMap(objects=[map_object(1, *boxes)]), verdicts)
    assert in_force[1].name == "bed"
    assert str(lapsed).startswith("sofa 2 of frame 0 was judged to be none of the names, but it is")


def test_a_join_to_an_object_that_has_gone_lapses():
    one, gone = map_object(1, sighting("a")), map_object(2, sighting("b", RIGHT))
    in_force, [lapsed] = standing(RecordingMap(objects=[one]), [join(one, gone)])
    assert (in_force, lapsed.why) == ({}, "the map lacks that other object now")


def test_a_confirmed_object_blocks_labels_where_it_has_no_box():
    mapped = Mapped(walk(4, scores=lambda index: {"chair left": WEAK if index else 0}))
    assert ("horizontal_direction", "chair") in mapped.labels(0)
    [weak] = [one for one in mapped.map.objects if one.state == "doubtful"]
    confirmed = Verdict(id=weak.id, anchor=Anchor.of(weak), name="chair")
    mapped.map = RecordingMap(objects=judged(mapped.map.objects, [confirmed]))
    assert ("horizontal_direction", "chair") not in mapped.labels(0)


def test_a_stored_object_that_was_never_sighted_is_refused():
    with pytest.raises(ValidationError, match="sighting"):
        map_object(1)
