"""A scanner whose clock is not the camera's, and one that moves during its sweep."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.sources.streams.sweep import seconds_after_stamp
from tests.support import bags, planted
from tests.support.bags import XYZ_FIELDS, Event
from tests.support.planted import PERIOD_S, Walk, ray_cast_shots
from tests.support.scenes import START_TS

pytestmark = pytest.mark.slow

WALK = Walk(2)


def drive(*, clouds=(0, 0), images=(0, 0), recorder_lag_s=0.0, has_tf=True):
    """Each sensor has its clock's lead and its latency."""
    events = []
    for event in planted.bag_events(ray_cast_shots(WALK), "lidar"):
        lead_s, latency_s = {"/points": clouds, "/camera/image": images}.get(event.topic, (0, 0))
        if lead_s:
            header = bags._header(event.log_ts + lead_s, event.fields["header"]["frame_id"])
            event.fields["header"] = header
        if has_tf or event.topic != "/tf":
            events.append(event._replace(log_ts=event.log_ts + latency_s - recorder_lag_s))
    return sorted(events, key=lambda event: event.log_ts)


def assert_each_image_has_its_own_scan(source):
    for index, shot in enumerate(ray_cast_shots(WALK)):
        cloud = source.load(index).cloud
        assert np.allclose(cloud.points_xyz, shot.scan_xyz, atol=1e-4)
        assert np.allclose(cloud.camera_from_cloud, planted.CAMERA_FROM_LIDAR, atol=1e-3)


@pytest.mark.parametrize("lead_s", [0.5, 1.5, -0.5, -1.5])
@pytest.mark.parametrize("has_tf", [True, False])
def test_a_scanner_on_another_clock_is_matched_by_arrival(open_bag, lead_s, has_tf):
    source = open_bag(drive(clouds=(lead_s, 0), has_tf=has_tf))
    [warning] = source.warnings
    assert warning.startswith("the clocks differ")
    assert warning.endswith(f"--cloud-time-offset {lead_s}")
    assert_each_image_has_its_own_scan(source)


def test_a_camera_whose_clock_is_ahead_gets_its_own_scans_and_poses(open_bag):
    source = open_bag(drive(images=(0.5, 0)))
    assert "/camera/image is stamped 0.5 s later than it arrives" in source.warnings[0]
    assert_each_image_has_its_own_scan(source)
    assert np.allclose(source.pose(2), WALK.pose_at(2 * PERIOD_S), atol=1e-4)


@pytest.mark.parametrize(
    "timing",
    [{"clouds": (0, 0.5)}, {"clouds": (0, 1.5)}, {"images": (0, 0.5), "recorder_lag_s": 2}],
)
def test_latency_and_a_slow_recorder_are_not_taken_for_another_clock(open_bag, timing):
    source = open_bag(drive(**timing))
    assert source.warnings == []
    assert_each_image_has_its_own_scan(source)


@pytest.mark.parametrize("lead_s", [0.5, 37.0])
def test_a_stated_offset_is_used_in_silence(open_bag, lead_s):
    source = open_bag(drive(clouds=(lead_s, 0.3)), cloud_time_offset_s=lead_s)
    assert source.warnings == []
    assert_each_image_has_its_own_scan(source)


def test_an_offset_that_the_arrivals_hide_costs_the_ranges(open_bag):
    frame = open_bag(drive(clouds=(0.5, 0.5))).load(2)
    assert frame.cloud is None
    assert "give --cloud-time-offset 0.5" in frame.no_cloud_reason


@given(
    st.floats(0.01, 0.5),
    st.sampled_from([1, 1e3, 1e6, 1e9]),
    st.sampled_from([0, -1]),
    st.booleans(),
)
def test_points_times_are_read_in_any_unit(sweep_s, per_s, start, is_absolute):
    offsets_s = (np.linspace(0, 1, 9) + start) * sweep_s
    times = (offsets_s + is_absolute * START_TS) * per_s
    assert seconds_after_stamp(times, START_TS) == pytest.approx(offsets_s, abs=1e-5)


@pytest.mark.parametrize("times", [[], [0, 0], [0, np.nan], [0, 1e30]])
def test_times_that_describe_no_sweep_are_left_alone(times):
    assert seconds_after_stamp(np.array(times, float), START_TS) is None


SWING = Walk(2, turn_deg_s=70)


def swing(message, topic="/points", odometry=False):
    events = [
        e for e in planted.bag_events(ray_cast_shots(SWING, 1), "depth") if "depth" not in e.topic
    ]
    for time_s in np.arange(-2, 8) / 50:
        motion = START_TS + time_s, "odom", "camera", planted.pose_of(SWING.pose_at(time_s))
        carrier = ("/odom", bags.odometry(*motion)) if odometry else ("/tf", bags.tf(motion))
        events.append(Event(carrier[0], START_TS + time_s, *carrier[1]))
    events = [event for event in events if not (odometry and event.topic == "/tf")]
    return sorted([*events, Event(topic, START_TS + 0.1, *message)], key=lambda e: e.log_ts)


def timed_cloud(name="time", dtype="<f4", datatype=7, written=lambda offsets_s: offsets_s):
    points_xyz, offsets_s = SWING.scan_at(0, sweep_s=0.1)
    points = np.zeros(len(points_xyz), [("xyz", "<f4", 3), ("time", dtype)])
    points["xyz"], points["time"] = points_xyz, written(offsets_s)
    return bags.cloud(START_TS, points, layout=(*XYZ_FIELDS, (name, 12, datatype)))


def livox_cloud():
    points_xyz, offsets_s = SWING.scan_at(0, sweep_s=0.1)
    message = bags.livox(START_TS, points_xyz)
    for point, offset_s in zip(message[1]["points"], offsets_s, strict=True):
        point["offset_time"] = round(offset_s * 1e9)
    return message


def off_true_m(source):
    """How far the farthest-off point is from where it lies in the room."""
    frame, (points_xyz, offsets_s) = source.load(0), SWING.scan_at(0, sweep_s=0.1)
    poses = {each: SWING.pose_at(each) @ planted.CAMERA_FROM_LIDAR for each in set(offsets_s)}
    true = np.array(
        [poses[at][:3] @ (*xyz, 1) for xyz, at in zip(points_xyz, offsets_s, strict=True)]
    )
    world_from_cloud = SWING.pose_at(0) @ frame.cloud.camera_from_cloud
    placed = frame.cloud.points_xyz @ world_from_cloud[:3, :3].T + world_from_cloud[:3, 3]
    return np.linalg.norm(placed - true, axis=1).max()


@pytest.mark.parametrize(
    "message",
    [
        pytest.param(timed_cloud, id="Velodyne"),
        pytest.param(lambda: timed_cloud("t", "<u4", 6, lambda s: s * 1e9), id="Ouster"),
        pytest.param(
            lambda: timed_cloud("timestamp", "<f8", 8, lambda s: s + START_TS), id="Hesai"
        ),
        pytest.param(livox_cloud, id="Livox"),
    ],
)
def test_motion_during_a_sweep_is_undone(open_bag, message):
    assert off_true_m(open_bag(swing(message()))) < 0.01


def test_odometry_serves_where_tf_has_no_motion(open_bag):
    assert off_true_m(open_bag(swing(timed_cloud(), odometry=True))) < 0.01


@pytest.mark.parametrize(("topic", "deskew"), [("/points", False), ("/points_deskewed", None)])
def test_a_sweep_that_is_deskewed_already_is_left_as_it_is(open_bag, topic, deskew):
    source = open_bag(swing(timed_cloud(), topic), deskew=deskew, check_placement=False)
    assert off_true_m(source) > 0.5
