"""Equirectangular recordings, cut into pinhole views."""

import json
import math

import numpy as np
import pytest

from groundqa.dataset.object_map import read_map
from groundqa.errors import InputError
from groundqa.generation.local import generate, plan_locally
from groundqa.geometry.panorama import Panorama
from groundqa.observation.ranging import RangeFinder
from groundqa.settings import Settings
from groundqa.sources.calibration import load_calibration
from groundqa.sources.distinct import distinct_frames
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.stepping import frames_between, same_views
from groundqa.sources.summary import summarise
from groundqa.spec import RunSpec
from tests.support import panoramas
from tests.support.folders import write_image
from tests.support.logged_walks import write_calibration
from tests.support.panoramas import RING, ByColour, Surroundings, at_bearing, mask_of
from tests.support.planted import turned
from tests.support.rooms import Block, Room
from tests.support.walks import GATES

UNCHECKED = {"check_placement": False}


@pytest.fixture(scope="module")
def ring():
    return [Surroundings(Room(RING, 0.8, pitch_deg=0))]


@pytest.mark.parametrize("form", ["tick_log", "rgbd_folder", "kitti_folder", "bag"])
def test_ranges_are_within_3_percent_in_every_direction(ring, tmp_path, form):
    path, options = getattr(panoramas, f"as_{form}")(tmp_path, ring)
    source, measured = open_source(path, RecordingOptions(**options)), set()
    assert (source.frame_count, source.warnings) == (8, [])
    for view in range(8):
        frame = source.load(view)
        looks = frame.world_from_camera[:3, 2]
        assert looks == pytest.approx(
            (math.sin(view * math.pi / 4), math.cos(view * math.pi / 4), 0)
        )
        assert source.pose(view) == pytest.approx(frame.world_from_camera)
        finder = RangeFinder(frame.cloud, frame.camera, GATES)
        for number in ((2 * view + beside) % 16 + 1 for beside in (-1, 0, 1)):
            range_m = finder.measure(mask_of(frame.image_rgb, number)).range_m
            assert range_m == pytest.approx(ring[0].true_range_m(number), rel=0.03)
            measured.add(number)
    assert len(measured) == 16


def test_pixels_and_rays_undo_each_other():
    draw = np.random.default_rng(0)
    for _ in range(20):
        panorama = Panorama.of(1920, 640, draw.uniform(90, 360), draw.uniform(10, 180))
        pixel_uv = draw.uniform(0, (1920, 640), (50, 2))
        assert panorama.pixels(3 * panorama.rays(pixel_uv)) == pytest.approx(pixel_uv)


def test_a_part_of_a_panorama_gives_only_the_views_that_it_fills():
    half = Panorama.of(1000, 250, 200)
    assert half.view_yaws_deg == [0, 45, -45]
    corners = half.view_camera.unproject([(300, 0), (0, 0)], 1)
    assert (half.pixels(corners) >= 0).all()


def walk_round(index):
    blocks = [
        at_bearing("chair on the seam", 180, 2.5),
        at_bearing("chair between views", 45, 2.8),
        at_bearing("chair beside it", 65, 2.8),
        at_bearing("sofa wider than any view's overlap", -70, 2, (2.2, 0.7, 0.7)),
        Block("person", (0.7 * index - 1.4, -4.2), (0.4, 0.3, 1.7)),
    ]
    room = Room(blocks, 1.1, 0, yaw_deg=10 * index, position_xy=(0.15 * index, 0))
    return Surroundings(room)


@pytest.fixture(scope="module")
def walked():
    return [walk_round(index) for index in range(4)]


@pytest.mark.slow
def test_an_object_on_a_seam_is_one_object_and_only_real_turns_are_asked(walked, tmp_path):
    (log, _), blocks = panoramas.as_tick_log(tmp_path, walked), walked[0].room.blocks
    spec = RunSpec(
        recording=str(log),
        output=str(tmp_path / "dataset"),
        objects=["chair", "sofa", "person"],
        families=["camera_turn", "visible_count"],
        twins=False,
    )
    models, settings = ByColour(blocks), Settings.from_env()
    generate(plan_locally(spec, settings, models.models, None), models, settings)

    objects = read_map(tmp_path / "dataset").objects
    assert sorted((one.name, one.state, one.moves) for one in objects) == [
        *[("chair", "sure", False)] * 3,
        ("person", "sure", True),
        ("sofa", "sure", False),
    ]
    for block in blocks[:3]:
        assert min(math.dist(one.centre_m[:2], block.centre_xy) for one in objects) < 0.2
    labels = [json.loads(line) for line in (tmp_path / "dataset/labels.jsonl").open()]
    turns = {one["id"]: one["answer"] for one in labels if "turn" in one["id"]}
    assert list(turns.values()) == ["left"] * 16
    assert min(turns).startswith("frame-000016")  # the first panorama that has turned by 15 degrees


def test_the_checks_find_a_panorama_that_is_mounted_backwards(walked, tmp_path):
    log, _ = panoramas.as_tick_log(tmp_path, walked)
    write_calibration(
        log / "calibration.yaml", mount=turned("y", 180) @ panoramas.CAMERA_FROM_LIDAR
    )
    source = open_source(log)
    assert all(source.load(view).cloud is None for view in (0, 3))


def test_a_view_borrows_the_same_view_of_other_panoramas():
    assert same_views([16, 8, 24, 0], 19, 8) == [11, 27, 3]
    assert same_views([4, 1], 3, 1) == [4, 1]


def test_a_stride_steps_over_whole_panoramas():
    assert list(frames_between(6, 36, 2, 8)) == [6, 7, *range(16, 24), *range(32, 36)]
    assert frames_between(6, 36, 2, 1) == range(6, 36, 2)


@pytest.mark.parametrize("has_poses", [True, False])
def test_distinct_views_keeps_one_panorama_of_a_robot_that_stands(ring, tmp_path, has_poses):
    folder, _ = panoramas.as_rgbd_folder(tmp_path, ring * 3)
    if not has_poses:
        (folder / "poses.txt").unlink()
    source = open_source(folder, RecordingOptions(**UNCHECKED))
    assert distinct_frames(source, range(24)) == list(range(8))


def test_an_ignore_mask_is_painted_on_the_panorama(ring, tmp_path):
    folder, _ = panoramas.as_rgbd_folder(tmp_path / "ring", ring)
    mast = np.zeros((80, 240), np.uint8)
    mast[:, :5] = mast[:, -5:] = 255
    write_image(tmp_path / "mast.png", mast)
    options = RecordingOptions(ignore_mask=str(tmp_path / "mast.png"), **UNCHECKED)
    ahead, behind = (open_source(folder, options).load(view) for view in (0, 4))
    assert not ahead.ignored.any()
    assert behind.ignored[:, behind.camera.width // 2].all()
    assert "gives 8 frames" in " ".join(summarise(folder, options).notes)


@pytest.mark.parametrize(
    "text",
    [
        "camera_model: equirectangular\nimage_width: 1920\nimage_height: 640",
        "distortion_model: Equirectangular\nimage_size: [1920, 640]\nhfov: 360\nvfov: 120",
        "Camera:\n  name: Theta\n  model: equirectangular\n  cols: 1920\n  rows: 640",
        'Camera.model: "equirectangular"\nCamera.cols: 1920\nCamera.rows: 640',
        '{"camera_model": "EQUIRECTANGULAR", "fl_x": 640, "w": 1920, "h": 640, "frames": []}',
        '{"v2 theta": {"projection_type": "spherical", "width": 1920, "height": 640}}',
        '{"camera": {"camera_model": "equirectangular", "intrinsics": [1920, 640]},'
        ' "results": {"T_lidar_camera": [0, 0, 0.1, -0.5, 0.5, -0.5, 0.5]}}',
    ],
)
def test_each_tools_panoramic_lens_is_read(tmp_path, text):
    (tmp_path / "lens.yaml").write_text(text)
    calibration = load_calibration(tmp_path / "lens.yaml")
    lens = calibration.lens
    assert Panorama.of(lens.width, lens.height, *lens.d) == Panorama(1920, 640, 360, 120)
    assert (calibration.camera_from_lidar is not None) == ("results" in text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("vertical_fov_deg: 2.09", "cannot span 360 by 2.09 degrees"),
        ("fov: 200", "unknown key 'fov'"),
        ("camera_from_lidr: [1, 2]", "did you mean camera_from_lidar"),
        ("lidar_to_camera: [1, 2]", "call the transform"),
        ("image_width: 1920\nimage_height: 960", "the image is 960x320 but the calibration"),
    ],
)
def test_a_panoramic_lens_that_cannot_be_right_is_refused(ring, tmp_path, line, message):
    folder, _ = panoramas.as_rgbd_folder(tmp_path, ring)
    (folder / "camera.yaml").write_text(f"camera_model: equirectangular\n{line}")
    with pytest.raises(InputError, match=message):
        open_source(folder)


def test_another_word_for_a_panorama_does_not_pass_for_a_pinhole(tmp_path):
    (tmp_path / "lens.yaml").write_text("camera_model: panoramic\nk: [305,0,960,0,305,320,0,0,1]")
    with pytest.raises(InputError, match="a 360-degree lens is camera_model: equirectangular"):
        load_calibration(tmp_path / "lens.yaml")
