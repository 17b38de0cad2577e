import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.challenge.boxes import OrientedBox, axis_aligned_iou, gap_m, oriented_ious

CUBE = OrientedBox((0, 0, 0), (1, 1, 1))
boxes = st.builds(
    OrientedBox,
    st.tuples(*[st.floats(-0.5, 0.5)] * 3),
    st.tuples(*[st.floats(0.5, 2)] * 3),
    st.floats(-math.pi, math.pi),
)


def contains(box, points):
    x, y, z = (points - box.center).T
    cos, sin = math.cos(box.heading_rad), math.sin(box.heading_rad)
    local = np.stack([x * cos + y * sin, y * cos - x * sin, z], axis=1)
    return (np.abs(local) <= np.array(box.size) / 2).all(axis=1)


@given(boxes, boxes)
def test_oriented_iou_agrees_with_sampling(a, b):
    points = np.random.default_rng(0).uniform(-2, 2, (100_000, 3))
    in_a, in_b = contains(a, points), contains(b, points)
    assert oriented_ious([(a, b)])[0] == pytest.approx(
        (in_a & in_b).sum() / (in_a | in_b).sum(), abs=0.05
    )


@given(boxes)
def test_a_quarter_turn_with_swapped_edges_is_the_same_box(box):
    length, width, height = box.size
    turned = OrientedBox(box.center, (width, length, height), box.heading_rad + math.pi / 2)
    assert oriented_ious([(box, turned)])[0] == pytest.approx(1, abs=1e-4)
    shorter, longer = sorted((length, width))
    assert axis_aligned_iou(box, turned) == pytest.approx(shorter / (2 * longer - shorter))


@pytest.mark.parametrize("size", [(0, 0, 0), (1, 0, 1), (-1, 1, 1), (-1, -1, 1)])
def test_a_box_with_no_volume_overlaps_nothing(size):
    box = OrientedBox((0, 0, 0), size)
    assert axis_aligned_iou(CUBE, box) == oriented_ious([(CUBE, box)])[0] == 0


def test_gap_is_between_surfaces():
    assert gap_m(CUBE, OrientedBox((4, 0, 5), (1, 1, 1))) == 5
