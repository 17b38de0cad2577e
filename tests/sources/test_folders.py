import shutil

import numpy as np
import pytest

from groundqa.errors import FrameError, InputError
from groundqa.geometry.transforms import invert
from groundqa.sources.registry import OPTIONS, RecordingOptions, open_source
from tests.support import folders, scenes
from tests.support.folders import box_ranges_m, write_image, write_rgbd_folder
from tests.support.frames import assert_shows_scene

TRUE_RANGES = pytest.approx(scenes.RANGES_M, abs=0.002)


@pytest.fixture
def rgbd(tmp_path):
    return write_rgbd_folder(tmp_path / "home")


def test_an_rgbd_folder_gives_true_ranges_in_natural_order(tmp_path):
    folder = write_rgbd_folder(tmp_path, names=["f2", "f10", "f100"])
    (folder / "rgb/._f2.png").write_bytes(b"left by macOS")
    source = open_source(folder)
    assert source.frame_count == 3
    for index in range(3):
        frame = source.load(index)
        assert np.array_equal(frame.image_rgb, scenes.scene_image(index))
        assert box_ranges_m(frame) == TRUE_RANGES


def test_depth_may_have_other_units_and_another_size(rgbd):
    write_image(rgbd / "depth/0.png", (folders.scene_depth_m()[::2, ::2] * 4000).astype(np.uint16))
    frame = open_source(rgbd, RecordingOptions(depth_scale=0.00025)).load(0)
    assert box_ranges_m(frame) == pytest.approx(scenes.RANGES_M, abs=0.01)


def test_holes_and_flying_pixels_give_no_points(rgbd):
    depth = np.full((scenes.HEIGHT, scenes.WIDTH), 4000, np.uint16)
    depth[:, :50], depth[:, 50:53] = 1000, (1750, 2500, 3250)
    depth[:10], depth[-10:] = 0, 65_535
    write_image(rgbd / "depth/0.png", depth)
    depths_m = open_source(rgbd).load(0).cloud.points_xyz[:, 2]
    assert set(depths_m.round(3)) == {1, 4}
    assert len(depths_m) == (scenes.HEIGHT - 20) * (scenes.WIDTH - 3)


def test_a_bad_depth_file_affects_only_its_frame(rgbd):
    (rgbd / "depth/0.png").unlink()
    write_image(rgbd / "depth/1.png", scenes.scene_image())
    source = open_source(rgbd)
    assert "no depth/0.png" in source.load(0).no_cloud_reason
    assert "not a 16-bit grey PNG" in source.load(1).no_cloud_reason
    assert box_ranges_m(source.load(2)) == TRUE_RANGES


@pytest.mark.parametrize(
    "line", ["depth_scale: 4000", "DepthMapFactor: 4e3", "depth_units: .00025"]
)
def test_the_camera_file_may_state_the_depth_unit_either_way_round(tmp_path, line):
    write_rgbd_folder(tmp_path, units_per_m=4000)
    (tmp_path / "camera.yaml").write_text(folders.CAMERA_YAML + line)
    assert box_ranges_m(open_source(tmp_path).load(0)) == TRUE_RANGES


def test_a_doubtful_depth_unit_in_the_camera_file_is_not_passed_over_in_silence(rgbd):
    (rgbd / "camera.yaml").write_text(folders.CAMERA_YAML + "depth_scale: 1.0")
    assert "depth_scale in camera.yaml is not read" in open_source(rgbd).warnings[0]
    assert open_source(rgbd, RecordingOptions(depth_scale=0.001)).warnings == []


@pytest.mark.parametrize(
    ("name", "text", "units_per_m"),
    [
        ("camera.yaml", folders.CAMERA_YAML + "# depth_scale: 5000\ndepth_scale: 1000", 1000),
        ("camera.yaml", folders.CAMERA_YAML + "depth_unit: cm", 100),
        ("depth_scale.txt", "0.0005\n", 2000),
        ("meta.json", '{"fps": 30, "depth_scale": 0.0005}', 2000),
        ("meta.json", '{"scale": 500}', 1000),
    ],
)
def test_the_depth_unit_is_read_wherever_the_folder_states_it(tmp_path, name, text, units_per_m):
    write_rgbd_folder(tmp_path, units_per_m=units_per_m)
    (tmp_path / name).write_text(text)
    assert box_ranges_m(open_source(tmp_path).load(0)) == TRUE_RANGES


def test_a_doubtful_depth_unit_other_than_one_withholds_the_ranges(tmp_path):
    write_rgbd_folder(tmp_path, units_per_m=2000)
    (tmp_path / "camera.yaml").write_text(folders.CAMERA_YAML + "depth_scale: 0.5")
    assert "--depth-scale" in open_source(tmp_path).load(0).no_cloud_reason
    stated = open_source(tmp_path, RecordingOptions(depth_scale=0.0005))
    assert box_ranges_m(stated.load(0)) == TRUE_RANGES


def test_the_fingerprint_follows_content_and_lens_but_not_place(rgbd, tmp_path):
    copy = shutil.copytree(rgbd, tmp_path / "copy")
    assert open_source(copy).fingerprint == open_source(rgbd).fingerprint
    (copy / "camera.yaml").write_text(folders.CAMERA_YAML.replace("160.0", "161.0"))
    assert open_source(copy).fingerprint != open_source(rgbd).fingerprint


def test_an_option_of_another_format_is_refused(rgbd):
    assert "RGB-D folder" not in OPTIONS["image_topic"].formats
    with pytest.raises(InputError, match=r"--image-topic .* does not apply to home"):
        open_source(rgbd, RecordingOptions(image_topic="/camera"))


def test_a_server_follows_no_link_out_of_a_folder(rgbd, tmp_path):
    (rgbd / "rgb/0.png").rename(tmp_path / "private.png")
    (rgbd / "rgb/0.png").symlink_to(tmp_path / "private.png")
    assert open_source(rgbd).load(0).cloud
    with pytest.raises(FrameError, match="links to files outside"):
        open_source(rgbd, confined=True).load(0)


@pytest.mark.parametrize(
    "files",
    [["calib/000000.txt"], ["calib.txt"], ["calib_cam_to_cam.txt", "calib_velo_to_cam.txt"]],
)
def test_each_kitti_layout_places_the_colour_camera(tmp_path, files):
    frame = open_source(folders.write_kitti_folder(tmp_path, files)).load(0)
    assert_shows_scene(frame)
    np.testing.assert_allclose(
        frame.cloud.camera_from_cloud, invert(scenes.LIDAR_FROM_CAMERA.matrix())
    )
    assert frame.up.tolist() == [0, -1, 0]


def test_a_kitti_sequence_has_times_and_the_colour_cameras_poses(tmp_path):
    folders.write_kitti_folder(tmp_path, ["calib.txt"])
    (tmp_path / "times.txt").write_text("1.036e-01\n")
    (tmp_path / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 7\n")
    frame = open_source(tmp_path).load(0)
    assert (frame.image_ts, *frame.world_from_camera[:3, 3]) == pytest.approx((0.1036, -0.05, 0, 7))


def test_an_ignore_mask_marks_pixels_drops_their_points_and_changes_the_fingerprint(rgbd, tmp_path):
    drawn = np.zeros((scenes.HEIGHT * 2, scenes.WIDTH * 2), np.uint8)
    drawn[-40:] = 255
    write_image(path := tmp_path / "bonnet.png", drawn)
    source = open_source(rgbd, RecordingOptions(ignore_mask=str(path)))
    frame = source.load(0)
    assert np.flatnonzero(frame.ignored.any(axis=1)).tolist() == list(range(108, 128))
    assert len(frame.cloud.points_xyz) == 108 * scenes.WIDTH
    assert source.fingerprint != open_source(rgbd).fingerprint
    write_image(path, drawn[-100:])
    with pytest.raises(FrameError, match="mask is 384x100 but the image is 192x128"):
        open_source(rgbd, RecordingOptions(ignore_mask=str(path))).load(0)
    write_image(path, drawn // 255)
    with pytest.raises(InputError, match="has no white pixels"):
        open_source(rgbd, RecordingOptions(ignore_mask=str(path)))
