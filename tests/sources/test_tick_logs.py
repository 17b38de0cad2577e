"""A tick log as a recording."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from groundqa.errors import FrameError, InputError
from groundqa.geometry.transforms import invert
from groundqa.mapping.building import build_map
from groundqa.mapping.objects import RecordingMap
from groundqa.observation.observe import observe
from groundqa.sources.formats.tick_log.joining import joined
from groundqa.sources.locate import list_recordings, locate_recording
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.summary import summarise
from tests.support.logged_walks import log_frames, moved
from tests.support.planted import CAMERA_FROM_LIDAR
from tests.support.rooms import Block, Room
from tests.support.tick_logs import count, records_in, write_lines, zipped
from tests.support.walks import GATES, NAMES, Mapped, furniture, walk

UNCHECKED = RecordingOptions(check_placement=False)
FIRST, SECOND = "q_001_how_many_chairs", "q_002_how_many_sofas"
ANSWERS = ("How many chairs?", count(2)), ("How many sofas?", count(1))


@pytest.fixture(scope="module")
def rooms():
    return walk(6)


@pytest.fixture(scope="module")
def mapped(rooms):
    return Mapped(rooms)


@pytest.fixture
def session(mapped, tmp_path):
    return log_frames(tmp_path / "logs", mapped.frames, ANSWERS)


def rewrite(folder, position, **changes):
    records = records_in(folder)
    records[position] |= changes
    write_lines(folder / "ticks.jsonl", records)


def in_world(frame):
    return moved(frame.cloud.points_xyz, frame.world_from_camera @ frame.cloud.camera_from_cloud)


def test_a_session_gives_the_map_of_the_walk_that_it_logged(session, rooms, mapped):
    source = open_source(session)
    observations = [
        observe(source.load(index), b"", room, GATES, NAMES, absence_seed="", for_map=True)
        for index, room in enumerate(rooms)
    ]
    objects = build_map(lambda: enumerate(observations), RecordingMap()).objects
    assert source.warnings == []
    assert [one.state for one in objects] == ["sure"] * 3
    for one, true in zip(objects, mapped.map.objects, strict=True):
        assert one.centre_m == pytest.approx(true.centre_m, abs=0.01)


def test_one_question_is_a_recording_with_its_sessions_calibration(session, mapped):
    source = open_source(locate_recording(str(session / SECOND / "ticks.jsonl"), []), UNCHECKED)
    assert source.frame_count == 3
    assert source.pose(0) == pytest.approx(mapped.frames[3].world_from_camera)
    assert list_recordings([session.parent]) == [session]
    with pytest.raises(InputError, match="has no lens"):
        open_source(session / SECOND, UNCHECKED, confined=True)


def test_exploration_is_placed_by_time_and_a_growing_log_is_read_again(session):
    (session / FIRST).rename(session / "exploration")
    rewrite(session / "exploration", 2, tick_time=9)
    source = open_source(session, UNCHECKED)
    assert [source.load(at).image_ts for at in range(6)] == [0, 0.5, 1.5, 2, 2.5, 9]
    with (session / SECOND / "ticks.jsonl").open("a") as file:
        file.write('{"tick_id":6,"tick_ti')
    assert "cut off" in open_source(session, UNCHECKED).warnings[0]


@pytest.mark.parametrize("zipped_part", ["logs", "session", "question"])
def test_a_zip_keeps_the_calibration_that_lies_beside_the_log(session, tmp_path, zipped_part):
    if zipped_part == "logs":
        (session / "calibration.yaml").rename(session.parent / "calibration.yaml")
    if zipped_part == "question":
        shutil.rmtree(session / SECOND)
        (session / "session.json").unlink()
    (tmp_path / "run.zip").write_bytes(zipped(session.parent if zipped_part == "logs" else session))
    assert open_source(tmp_path / "run.zip", UNCHECKED).load(0).cloud


def test_sessions_do_not_share_a_world_so_one_must_be_named(session):
    shutil.copytree(session, session.with_name("session_2"))
    with pytest.raises(InputError, match="name a recording in it, such as session_2"):
        open_source(session.parent)


def test_what_is_missing_is_named_with_its_fix(session):
    (session / "calibration.yaml").write_text("camera_matrix: [230,0,160, 0,230,120, 0,0,1]")
    frame = open_source(session, UNCHECKED).load(0)
    assert "give camera_from_lidar" in frame.no_cloud_reason
    assert frame.world_from_camera is None
    (session / "calibration.yaml").unlink()
    for images in session.glob("*/images"):
        shutil.rmtree(images)
    no_images, no_lens = summarise(session, UNCHECKED).problems
    assert "are missing, such as" in no_images
    assert "--calibration" in no_lens


@pytest.mark.parametrize(
    ("changes", "reason", "has_pose"),
    [
        ({"stamps": {"image": 0.4}}, "the image of tick 4 is stale, at 1.6 s", False),
        ({"stamps": {"pose": 0.4}}, "the pose of tick 4 is stale", False),
        ({"stamps": {"registered": 0.4}}, "the registered_scan of tick 4 is stale", True),
        ({"stamps": {"registered": 1.5}}, "--sync-tolerance", True),
        ({"pose": {"position": {"x": 0, "y": 0, "z": 0}}}, "has no pose", False),
        ({"pointclouds": {}}, "has no registered_scan", True),
        ({"pointclouds": {"registered": "gone.npy"}}, "gone.npy is missing", True),
    ],
)
def test_a_stale_or_absent_sensor_costs_only_its_own_ticks_cloud(
    session, changes, reason, has_pose
):
    rewrite(session / SECOND, 1, **changes)
    source = open_source(session, UNCHECKED)
    assert reason in source.load(4).no_cloud_reason
    assert (source.pose(4) is not None) == has_pose
    assert source.load(3).cloud


@pytest.mark.parametrize("sensor", ["image_rgb", "cloud"])
def test_with_no_stamps_a_sensor_that_froze_as_the_robot_moved_is_stale(mapped, tmp_path, sensor):
    session = log_frames(tmp_path, mapped.frames)
    files = sorted(session.glob("*/images/*" if sensor == "image_rgb" else "*/pointclouds/*"))
    for file in files[2:]:
        shutil.copy(files[1], file)
    source = open_source(session, UNCHECKED)
    assert [bool(source.load(at).cloud) for at in range(6)] == [True] * 2 + [False] * 4
    assert "stale, at 2.0 s old" in source.load(5).no_cloud_reason


def test_a_simulated_robot_that_stands_still_repeats_itself_and_is_not_stale(mapped, tmp_path):
    frames = [replace(mapped.frames[0], image_ts=at) for at in range(4)]
    assert open_source(log_frames(tmp_path, frames), UNCHECKED).load(3).cloud


def test_the_pose_is_that_of_the_images_own_time(session, mapped):
    rewrite(session / SECOND, 1, stamps={"image": 1.8, "pose": 2, "registered": 1.9})
    frame = open_source(session, UNCHECKED).load(4)
    before, after = (mapped.frames[at].world_from_camera[:3, 3] for at in (3, 4))
    assert frame.world_from_camera[:3, 3] == pytest.approx(0.4 * before + 0.6 * after, abs=1e-3)
    assert in_world(frame) == pytest.approx(in_world(mapped.frames[4]), abs=1e-5)


def test_a_damaged_cloud_fails_its_frame(session):
    np.save(session / FIRST / "pointclouds/tick_000001_registered.npy", np.array([{}]))
    with pytest.raises(FrameError, match=r"not a cloud of \(N, 4\) floats"):
        open_source(session, UNCHECKED).load(1)


def sparse_frame(room, index):
    """A few thousand rays that fall elsewhere in every scan, as a Livox's do."""
    frame = room.posed_frame(index)
    kept = np.random.default_rng(index).random(len(frame.cloud.points_xyz)) < 0.08
    return replace(frame, cloud=replace(frame.cloud, points_xyz=frame.cloud.points_xyz[kept]))


def test_a_sparse_scan_is_joined_by_its_neighbours_and_a_walker_leaves_no_trail(tmp_path):
    def person(index):
        return Block("person", (0.5 * index - 1, 2.6), (0.4, 0.3, 1.7))

    rooms = walk(5, lambda index: [*furniture(), person(index)])
    frames = [sparse_frame(room, index) for index, room in enumerate(rooms)]
    points_xyz = in_world(open_source(log_frames(tmp_path, frames), UNCHECKED).load(2))
    assert len(points_xyz) > 3 * len(frames[2].cloud.points_xyz)
    x, y, z = points_xyz.T
    on_the_walkers_line = (np.abs(y - 2.6) < 0.25) & (z > 0.1)
    assert np.quantile(np.abs(x[on_the_walkers_line]), 0.98) < 0.3


def test_a_thing_between_the_scans_rays_is_kept_only_if_it_stayed():
    wall_xyz = Room([]).frame().cloud.points_xyz[::13] - (0, 0, 0.5)
    cup, ball = np.array([[0.3, 2, 0.2]]), np.array([[-0.5, 2, 0.2]])
    cloud = joined(wall_xyz, np.vstack([cup, ball]), cup + 0.01)
    assert cloud[len(wall_xyz) :] == pytest.approx(np.vstack([cup, cup + 0.01]))


def test_a_point_that_a_nearer_surface_may_hide_is_not_joined():
    x, z = np.mgrid[-10:10, -10:10].reshape(2, -1) / 50 + 0.01
    scan_xyz = np.column_stack([x, np.ones_like(x), z]) * np.where(x < 0, 2, 6)[:, None]
    behind_the_edge, in_the_open = [-0.03, 6, 0], [0.6, 6, 0]
    others_xyz = np.array([behind_the_edge, in_the_open])
    assert joined(scan_xyz, others_xyz, others_xyz)[len(x) :].tolist() == [in_the_open] * 2


def test_an_inverted_mount_withholds_the_ranges(session):
    text = (session / "calibration.yaml").read_text()
    wrong = text.replace(str(CAMERA_FROM_LIDAR.tolist()), str(invert(CAMERA_FROM_LIDAR).tolist()))
    (session / "calibration.yaml").write_text(wrong)
    assert open_source(session).load(0).cloud is None


def test_an_early_log_with_no_session_file_and_no_question_folders_is_read(session, tmp_path):
    flat = (session / FIRST).rename(tmp_path / "early")
    (session / "calibration.yaml").rename(flat / "camera.yaml")
    assert "stamps" not in records_in(flat)[0]
    assert open_source(flat).load(2).cloud
