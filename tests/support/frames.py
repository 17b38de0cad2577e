"""Checks on calibrated frames."""

import numpy as np

from groundqa.geometry.projection import project
from tests.support import scenes


def assert_same_frame(frame, expected):
    assert frame.camera == expected.camera
    assert abs(frame.image_ts - expected.image_ts) < 1e-6
    np.testing.assert_array_equal(frame.image_rgb, expected.image_rgb)
    assert (frame.cloud is None) == (expected.cloud is None), frame.no_cloud_reason
    if expected.cloud:
        np.testing.assert_array_equal(frame.cloud.points_xyz, expected.cloud.points_xyz)
        np.testing.assert_allclose(
            frame.cloud.camera_from_cloud, expected.cloud.camera_from_cloud, rtol=0, atol=1e-12
        )


def assert_shows_scene(frame):
    """Each box of `scenes.py` has its colour, and every point on it has its range."""
    assert frame.cloud, frame.no_cloud_reason
    seen = project(frame.cloud.points_xyz, frame.cloud.camera_from_cloud, frame.camera)
    for name, colour_rgb in scenes.COLOURS_RGB.items():
        colours = frame.image_rgb[seen.pixel_uv[:, 1], seen.pixel_uv[:, 0]].astype(int)
        on_box = np.abs(colours - colour_rgb).max(axis=1) < 40
        assert on_box.sum() > 30, name
        range_m = np.linalg.norm(seen.camera_xyz[on_box], axis=1)
        np.testing.assert_allclose(range_m, scenes.RANGES_M[name], atol=1e-3)
