"""The quick ways of measuring a mask agree with the libraries' own."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from groundqa.geometry.boxes import Box
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.masks import bounding_box, core_box
from groundqa.observation.gates import Gates
from groundqa.observation.ranging import RangeFinder
from groundqa.sources.frame import AlignedCloud
from groundqa.spec import Grounding


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_a_bounding_box_is_opencvs(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    assert bounding_box(mask) == Box(x, y, x + width, y + height)


def test_a_speck_does_not_widen_a_core_box():
    mask = np.zeros((60, 80), bool)
    mask[20:30, 40:50] = mask[2, 75] = True
    assert core_box(mask) == Box(40, 20, 50, 30)


@given(st.integers(1, 40), st.floats(0, 0.5), st.floats(0.5, 1))
def test_a_ranges_quantiles_are_numpys(count, low, high):
    points_xyz = np.random.default_rng(count).uniform((-1, -1, 2), (1, 1, 9), (count, 3))
    gates = Gates(Grounding(min_foreground_points=1), spread_quantiles=(low, high))
    camera = Pinhole(100, 100, 60, 60, 120, 120)
    finder = RangeFinder(AlignedCloud(points_xyz, 0, np.eye(4), "tf"), camera, gates)
    measured = finder.measure(np.ones((120, 120), bool))
    near, far, median = np.quantile(finder.ranges_m, [low, high, 0.5]).tolist()
    expected = [median - abs(near - median), median + abs(far - median), median]
    assert [*measured.range_span_m, measured.range_m] == expected
