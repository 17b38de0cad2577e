"""Depth that is clipped, measured along the ray, not aligned to colour, or of an unlikely size."""

from dataclasses import replace

import numpy as np
import pytest

from groundqa.sources.registry import RecordingOptions, open_source
from tests.support import planted
from tests.support.planted import Walk, bag_events, ray_cast_shots, with_poses

pytestmark = pytest.mark.slow


@pytest.fixture(params=["folder", "folder with no poses", "bag"])
def opened(request, tmp_path, open_bag):
    def opened(shots, **options):
        if request.param == "bag":
            return open_bag(bag_events(shots, "depth"), **options)
        shots = shots if request.param == "folder" else with_poses(shots, lambda _: None)
        folder = planted.write_tum(tmp_path / str(len([*tmp_path.iterdir()])), shots)
        return open_source(folder, RecordingOptions(**options))

    return opened


def depths_m(source):
    return np.quantile(source.load(2).cloud.points_xyz[:, 2], [0.1, 0.5, 0.9])


def test_depth_along_the_ray_gives_the_same_points_as_depth_along_the_axis(opened):
    shots = ray_cast_shots(Walk(1))
    along_rays, true = [shot.along_rays() for shot in shots], opened(shots)
    found, stated = opened(along_rays), opened(along_rays, depth_along_ray=True)
    assert (true.warnings, stated.warnings) == ([], [])
    assert [warning.split()[-1] for warning in found.warnings] == ["--depth-along-ray"]
    assert depths_m(found) == pytest.approx(depths_m(true), rel=0.005)
    assert depths_m(stated) == pytest.approx(depths_m(true), rel=0.005)


def test_points_at_the_far_clip_are_no_surface(opened):
    shots = [shot.clipped(5.0) for shot in ray_cast_shots(Walk(1))]
    source = opened(shots)
    [warning] = source.warnings
    assert warning.endswith("--far-clip 5")
    assert 4.9 < source.load(2).cloud.points_xyz[:, 2].max() < 5
    assert opened(shots, far_clip_m=5.0).warnings == []


def test_a_scanners_greatest_range_is_no_surface(open_bag):
    def clipped(shot):
        range_m = np.linalg.norm(shot.scan_xyz, axis=1, keepdims=True)
        return replace(shot, scan_xyz=shot.scan_xyz * np.minimum(5 / range_m, 1))

    source = open_bag(bag_events(map(clipped, ray_cast_shots(Walk(1))), "lidar"))
    assert 4.9 < np.linalg.norm(source.load(2).cloud.points_xyz, axis=1).max() < 4.9999


def test_a_wall_that_a_level_camera_slides_along_is_no_clip(open_bag):
    start = replace(Walk(1).room_at(0), pitch_deg=0, yaw_deg=0)
    rooms = [replace(start, position_xy=(0.3 * step, 1)) for step in range(4)]
    source = open_bag(bag_events(map(planted.shot_of, rooms), "depth"))
    assert source.warnings == []
    assert source.load(1).cloud.points_xyz[:, 2].max() == pytest.approx(6)


@pytest.mark.parametrize("zoom", [0.7, 1.25, 1.5])
def test_depth_that_is_not_aligned_to_colour_is_withheld(opened, zoom):
    frame = opened([shot.with_narrower_colour(zoom) for shot in ray_cast_shots(Walk(1))]).load(1)
    assert frame.cloud is None
    assert "the depth is not aligned to colour" in frame.no_cloud_reason
    assert "mount" not in frame.no_cloud_reason


def test_a_camera_high_above_the_floor_needs_a_stated_unit(tmp_path):
    def scaled(shot):
        return replace(shot, depth_m=6 * shot.depth_m, pose=planted.scaled(6)(shot.pose))

    def frame(name, shots, **options):
        folder = planted.write_tum(tmp_path / name, shots, 1000)
        (folder / "rgb.txt").rename(folder / "colour.txt")  # a plain folder, in millimetres
        return open_source(folder, RecordingOptions(**options)).load(1)

    unposed = with_poses(map(scaled, ray_cast_shots(Walk(1))), lambda _: None)
    assert "m above the floor" in frame("bare", unposed).no_cloud_reason
    assert frame("stated", unposed, depth_scale=0.001).cloud
