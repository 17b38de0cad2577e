import lz4.frame
import numpy as np
import pytest
from mcap.writer import Writer

from groundqa.errors import FrameError
from groundqa.files.images import encode_jpeg
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.memory2.writer import Row
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.summary import summarise
from tests.support import folders, mcaps, scenes
from tests.support.frames import assert_same_frame, assert_shows_scene
from tests.support.mcaps import foxglove, foxglove_transform, write_dimos, write_foxglove

START, SIZE = scenes.START_TS, {"width": scenes.WIDTH, "height": scenes.HEIGHT}
UNCHECKED = RecordingOptions(check_placement=False)


def camera_events(times):
    yield (
        "/cam/calibration",
        START,
        foxglove("CameraCalibration", START, frame_id="camera", K=scenes.LENS.k, **SIZE),
    )
    for ts in times:
        jpeg = encode_jpeg(scenes.scene_image())
        yield (
            "/cam/image",
            ts,
            foxglove("CompressedImage", ts, frame_id="camera", format="jpeg", data=jpeg),
        )


def cloud_event(ts, origin=None):
    """The scene's points and a miss, after a ring number, as seen from `origin`."""
    points_xyz, pose = scenes.scene_points(), None
    if origin:
        points_xyz = (points_xyz - origin[:3]) @ origin.matrix()[:3, :3]
        pose = dict(
            zip(("position", "orientation"), mcaps.vector_and_quaternion(origin), strict=True)
        )
    data = np.pad(points_xyz, ((0, 1), (1, 0))).astype("<f4").tobytes()
    fields = [
        {"name": name, "offset": 4 * i + 4, "type": "FLOAT32"} for i, name in enumerate("xyz")
    ]
    fields.append({"name": "ring", "offset": 0, "type": "UINT16"})
    cloud = foxglove(
        "PointCloud", ts, frame_id="lidar", pose=pose, point_stride=16, fields=fields, data=data
    )
    return "/lidar", ts, cloud


def test_foxgloves_depth_is_registered_to_its_camera(tmp_path):
    data = folders.scene_depth_m().astype("<f4").tobytes()
    depth = foxglove(
        "RawImage",
        START,
        frame_id="camera",
        encoding="32FC1",
        step=4 * scenes.WIDTH,
        data=data,
        **SIZE,
    )
    path = write_foxglove(
        tmp_path / "a.mcap", [*camera_events([START]), ("/cam/depth", START, depth)]
    )
    assert folders.box_ranges_m(open_source(path).load(0)) == pytest.approx(scenes.RANGES_M)


@pytest.mark.parametrize("origin", [None, Pose(1, -2, 0.5, 0, 0.6, 0, 0.8)])
@pytest.mark.parametrize("is_batched", [False, True])
def test_foxgloves_mount_holds_though_it_is_published_once_among_moving_transforms(
    tmp_path, origin, is_batched
):
    times = [START + seconds for seconds in (0, 10, 20)]
    transforms = [(START, "lidar", "camera", scenes.LIDAR_FROM_CAMERA)]
    transforms += [(ts, "map", "lidar", Pose(x=ts - START)) for ts in times[:2]]
    events = [*camera_events(times), *(cloud_event(ts, origin) for ts in times)]
    for transform in transforms:
        message = foxglove_transform(*transform)
        message = foxglove("FrameTransforms", transforms=[message]) if is_batched else message
        events.append(("/tf", transform[0], message))
    source = open_source(write_foxglove(tmp_path / "a.mcap", events), UNCHECKED)
    assert_shows_scene(source.load(2))
    assert len(source.load(2).cloud.points_xyz) == len(scenes.scene_points())
    assert source.pose(1)[0, 3] == pytest.approx(10.25)
    assert source.pose(2) is None  # what moves does not hold


def test_a_damaged_protobuf_message_fails_only_its_frame(tmp_path):
    events = list(camera_events([START, START + 1]))
    events[1] = ("/cam/image", START, events[1][2])
    events[2] = ("/cam/image", START + 1, foxglove("Vector3", x=1, y=2))
    source = open_source(write_foxglove(tmp_path / "a.mcap", events))
    assert source.load(0).camera.fx == scenes.FOCAL_PX
    with pytest.raises(FrameError, match="damaged"):
        source.load(1)


def test_another_encoding_gets_advice_that_needs_no_ros(tmp_path):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        schema = writer.register_schema("foxglove.RawImage", "flatbuffer", b"")
        writer.add_message(writer.register_channel("/cam", "flatbuffer", schema), 1, b"", 1)
        writer.finish()
    problem = summarise(tmp_path / "a.mcap", RecordingOptions()).problems[0]
    assert "foxglove.RawImage as flatbuffer, which is not read; write it as protobuf" in problem


@pytest.mark.parametrize(("profile", "has_wire_names"), [("dimos", False), ("", True)])
def test_dimos_mcap_gives_the_frames_of_the_same_memory2(scene, tmp_path, profile, has_wire_names):
    path = write_dimos(tmp_path / "run.mcap", scenes.scene_rows(5), profile, has_wire_names)
    source = open_source(path)
    assert (source.title, source.frame_count, source.warnings) == ("dimos MCAP", 5, [])
    for index in range(5):
        frame, expected = source.load(index), open_source(scene).load(index)
        assert_same_frame(frame, expected)
        assert frame.cloud.ts == pytest.approx(expected.cloud.ts, abs=1e-6)


def test_dimos_mcap_that_was_never_closed_is_read(tmp_path):
    path = write_dimos(tmp_path / "run.mcap", scenes.scene_rows(5))
    path.write_bytes(path.read_bytes()[:-100])
    assert_shows_scene(open_source(path).load(4))


@pytest.mark.parametrize(
    ("name", "streams"), [("go2_tf", ["tf", "camera_info"]), ("go2_legacy", ["odom"])]
)
def test_a_go2s_payloads_give_the_same_frames_in_an_mcap(tmp_path, go2_copy, name, streams):
    """With no tf or camera_info, by the robot's built-in lens and mount."""
    memory2, rows = go2_copy(name), []
    for stream in ("color_image", "lidar", *streams):
        query = f"SELECT ts, data FROM {stream} JOIN {stream}_blob USING (id)"
        for ts, data in scenes.run_sql(memory2, query):
            is_packed = data.startswith(b"\x04\x22\x4d\x18")
            rows.append(Row(stream, ts, lz4.frame.decompress(data) if is_packed else data))
    source = open_source(write_dimos(tmp_path / "go2.mcap", sorted(rows, key=lambda row: row.ts)))
    frame, expected = source.load(1), open_source(memory2).load(1)
    np.testing.assert_array_equal(frame.image_rgb, expected.image_rgb)
    np.testing.assert_allclose(frame.world_from_camera, expected.world_from_camera, atol=1e-5)
    np.testing.assert_allclose(
        frame.cloud.camera_from_cloud, expected.cloud.camera_from_cloud, atol=1e-5
    )
