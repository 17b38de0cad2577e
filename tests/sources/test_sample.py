import socket

import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from groundqa.geometry.projection import project
from groundqa.geometry.transforms import invert
from groundqa.sample import PHOTO_POSE, write_sample_recording
from groundqa.sources.registry import open_source


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    source = open_source(write_sample_recording(tmp_path_factory.mktemp("walk") / "sample.db"))
    return [source.load(index) for index in range(source.frame_count)]


def test_the_sample_needs_no_network_and_is_the_same_every_time(tmp_path, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    first, second = (write_sample_recording(tmp_path / name / "sample.db", 2) for name in "ab")
    assert first.read_bytes() == second.read_bytes()
    written = first.stat().st_mtime_ns
    assert write_sample_recording(first, 2).stat().st_mtime_ns == written


def test_every_view_of_a_point_agrees_with_the_other_camera_of_the_pair(walk):
    """The right photograph had no part in the sample, so it checks depths and poses together."""
    _, right_rgb, _ = stereo_motorcycle()
    for frame in walk:
        seen = project(frame.cloud.points_xyz, frame.cloud.camera_from_cloud, frame.camera)
        photo_from_camera = invert(PHOTO_POSE.matrix()) @ frame.world_from_camera
        x, y, z = (seen.camera_xyz @ photo_from_camera[:3, :3].T + photo_from_camera[:3, 3]).T
        u = (994.978 * (x - 0.193001) / z + 311.193 + 31.086).astype(int).clip(0, 740)
        v = (994.978 * y / z + 254.877).astype(int)
        own_rgb = frame.image_rgb[seen.pixel_uv[:, 1], seen.pixel_uv[:, 0]].astype(int)
        assert len(seen) > 20_000
        assert np.median(np.abs(own_rgb - right_rgb[v, u])) <= 5


def test_the_camera_walks_ahead_over_a_floor_that_is_level_in_the_world(walk):
    ahead_m = [frame.world_from_camera[1, 3] for frame in walk]
    assert ahead_m == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    for frame in walk:
        world_xyz = frame.cloud.points_xyz @ frame.world_from_camera[:3, :3].T
        heights_m = world_xyz[:, 2] + frame.world_from_camera[2, 3]
        assert np.quantile(heights_m, [0.01, 0.1]) == pytest.approx([0, 0], abs=0.03)
