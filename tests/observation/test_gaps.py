"""A mask of the background between two things is no object's."""

import numpy as np
import pytest

from groundqa.geometry.masks import bounding_box
from groundqa.observation.ranging import RangeFinder
from tests.support.rooms import Block, Room
from tests.support.walks import GATES

CHAIRS = [Block(side, (x, 3), (0.5, 0.5, 0.9), 0) for side, x in (("left", -0.6), ("right", 0.6))]


def ranger_of(room):
    frame = room.frame()
    return RangeFinder(frame.cloud, frame.camera, GATES)


def test_the_floor_that_shows_through_a_glass_table_is_a_gap():
    room = Room(CHAIRS)
    left, right = (room.mask(side) for side in ("left", "right"))
    box, between = bounding_box(left | right), np.zeros_like(left)
    between[int(box.y_min) : int(box.centre[1]), int(box.x_min) : int(box.x_max)] = True
    ranger = ranger_of(room)
    assert ranger.is_gap(between & ~left & ~right)
    assert not ranger.is_gap(left)


@pytest.mark.parametrize("height_m", [0.5, 1.4])
def test_a_real_thing_behind_two_others_is_none(height_m):
    room = Room([*CHAIRS, Block("table", (0, 4.5), (1.5, 0.6, height_m), 0)])
    assert not ranger_of(room).is_gap(room.mask("table"))
