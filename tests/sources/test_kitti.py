import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundqa.errors import FrameError
from groundqa.sources.formats.kitti.scans import floats_per_point
from groundqa.sources.registry import RecordingOptions, open_source
from tests.support import folders, scenes
from tests.support.frames import assert_shows_scene

UNCHECKED = RecordingOptions(check_placement=False)
METRE_NORTH_DEG = 1 / 111_210  # at 49 degrees north


def with_columns(points_xyz, width, random):
    """Followed by as many as fit of an intensity, a ring, a time and two more."""
    count = len(points_xyz)
    extras = [random.random(count), np.arange(count) % 32, np.linspace(0, 0.1, count)]
    extras += [random.integers(0, 255, count), np.zeros(count)]
    return np.column_stack([points_xyz, *extras])[:, :width].astype("<f4")


@pytest.fixture
def drive(tmp_path):
    """Three frames of raw data, northwards at 10 m/s. Each packet is 10 ms after its image."""
    folder = tmp_path / "day" / "drive"
    folders.write_kitti_folder(folder, ["calib_cam_to_cam.txt", "calib_velo_to_cam.txt"])
    (folder.parent / "calib_imu_to_velo.txt").write_text("R: 1 0 0 0 1 0 0 0 1\nT: -1 0 -0.5\n")
    (folder / "oxts/data").mkdir(parents=True)
    for index in range(3):
        for file in ("image_02/data/{:06}.png", "velodyne_points/data/{:06}.bin") * bool(index):
            shutil.copy(folder / file.format(0), folder / file.format(index))
        packet = f"{49 + index * METRE_NORTH_DEG:.12f} 8.4 112 0 0 {np.pi / 2}" + " 0" * 24
        (folder / f"oxts/data/{index:06}.txt").write_text(packet)
    for sensor, late in (("image_02", 0), ("velodyne_points", 0), ("oxts", 1)):
        times = (f"2011-09-26 13:04:32.{index}{late}0000000\n" for index in range(3))
        (folder / sensor / "timestamps.txt").write_text("".join(times))
    return folder


def test_oxts_places_the_camera_at_the_images_time_with_z_up(drive):
    source = open_source(drive, UNCHECKED)
    frame = source.load(2)
    assert (frame.image_ts, source.warnings) == (pytest.approx(1317042272.2, abs=1e-5), [])
    # The LiDAR is 1 m ahead of the unit and 0.5 m above it. The camera looks north.
    expected = [[1, 0, 0, 0], [0, 0, 1, 1.9 + 1 + 0.25], [0, -1, 0, 0.5 - 0.125], [0, 0, 0, 1]]
    np.testing.assert_allclose(frame.world_from_camera, expected, atol=1e-3)


def test_frames_that_were_left_out_keep_their_own_times_and_poses(drive):
    whole = open_source(drive, UNCHECKED).load(2)
    (drive / "image_02/data/000001.png").unlink()
    (drive / "oxts/data/000001.txt").write_text("lost")
    source = open_source(shutil.copytree(drive, drive.with_name("cut")), UNCHECKED)
    assert source.load(1).image_ts == whole.image_ts
    np.testing.assert_allclose(source.pose(1), whole.world_from_camera, atol=1e-6)
    assert "1 OXTS files are not used" in source.warnings[0]


def test_oxts_with_no_mount_is_named(drive):
    assert "no calib_imu_to_velo.txt" in open_source(drive, confined=True).warnings[0]


@pytest.mark.parametrize("width", [3, 4, 5, 6])
def test_scans_may_have_more_or_fewer_floats_than_kittis(tmp_path, width):
    points_xyz = scenes.scene_points()
    points_xyz = points_xyz[: len(points_xyz) // 4 * 4]  # so that the size fits 4 floats too
    scan = with_columns(points_xyz, width, np.random.default_rng(0))
    scan.tofile(folders.write_kitti_folder(tmp_path) / "velodyne/000000.bin")
    frame = open_source(tmp_path).load(0)
    np.testing.assert_array_equal(frame.cloud.points_xyz, scan[:, :3])
    assert_shows_scene(frame)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(3, 8), st.integers(300, 30_000), st.booleans(), st.integers(0, 1000))
def test_the_width_of_any_spinning_scan_is_found(width, count, is_shuffled, seed):
    random = np.random.default_rng(seed)
    azimuth = np.linspace(-np.pi, np.pi, count)
    elevation = np.radians(np.linspace(-25, 10, 32))[np.arange(count) % 32]
    range_m = np.minimum(random.uniform(3, 50, count), 1.8 / np.sin(-elevation).clip(1e-6))
    rays = np.column_stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
    scan = with_columns(rays * range_m[:, None], width, random)
    assert floats_per_point((random.permutation(scan) if is_shuffled else scan).tobytes()) == width


def test_a_scan_of_doubles_is_refused(tmp_path):
    scan = np.pad(scenes.scene_points().astype(float) * 1.1, ((0, 0), (0, 1)))
    scan.tofile(folders.write_kitti_folder(tmp_path) / "velodyne/000000.bin")
    with pytest.raises(FrameError, match="float"):
        open_source(tmp_path).load(0)
