"""Mounts that are wrong, in a room of boxes that a camera and an all-round LiDAR both see."""

from functools import cache

import numpy as np
import pytest

from groundqa.geometry.camera import Pinhole
from groundqa.geometry.transforms import Pose, invert
from groundqa.sources.checks.findings import Verdict
from groundqa.sources.conventions import Conventions
from groundqa.sources.frame import AlignedCloud, CalibratedFrame
from groundqa.sources.registry import RecordingOptions
from groundqa.sources.summary import summarise
from tests.support import bags, scenes
from tests.support.planted import turned, verdict_of

CAMERA = Pinhole(160, 160, 96, 64, 192, 128)
CAMERA_FROM_LIDAR = invert(Pose(0.1, 0, -0.1, -0.5, 0.5, -0.5, 0.5).matrix())
ROOM = np.array([[-7, -6, -0.8], [7, 6, 2.2]])


def cast(origin, rays, seed):
    """How far each ray goes, and a grey for what it meets."""
    chance = np.random.default_rng(seed)
    with np.errstate(divide="ignore"):
        reach = ((ROOM[:, None] - origin) / rays).max(axis=0).min(axis=1)
        grey = np.full(len(rays), 128)
        for angle in np.arange(24) * np.pi / 12 + chance.uniform(-0.1, 0.1, 24):
            centre = chance.uniform(2, 4) * np.array([np.cos(angle), np.sin(angle)])
            box = np.array([[*(centre - 0.2), -0.8], [*(centre + 0.2), chance.uniform(-0.4, 0.8)]])
            ends = (box[:, None] - origin) / rays
            enters = ends.min(axis=0).max(axis=1)
            hits = (enters > 0) & (enters < np.minimum(ends.max(axis=0).min(axis=1), reach))
            reach[hits], grey[hits] = enters[hits], chance.choice([20, 60, 200, 240])
    return reach, grey.astype(np.uint8)


@cache
def scan(seed):
    around, up = (a.ravel() for a in np.radians(np.mgrid[0.1:360:0.8, -29.9:30:1.0]))
    rays = np.column_stack([np.cos(around), np.sin(around), np.tan(up)])
    return rays * cast(np.zeros(3), rays, seed)[0][:, None]


def verdict(true, stated=None, knows_up=True, views=4):
    stated, lidar_from_camera = true if stated is None else stated, invert(true)
    v, u = (a.ravel() + 0.5 for a in np.mgrid[:128, :192])
    rays = np.column_stack([u - 96, v - 64, np.full(len(u), 160)]) @ lidar_from_camera[:3, :3].T
    frames = []
    for seed in range(views):
        image = cast(lidar_from_camera[:3, 3], rays, seed)[1].reshape(128, 192, 1).repeat(3, 2)
        cloud, up = AlignedCloud(scan(seed), 0, stated, "tf"), stated[:3, 2] if knows_up else None
        frames.append(CalibratedFrame(seed, 0, image, CAMERA, cloud, up=up))
    return verdict_of(frames)


@pytest.mark.parametrize("angles", [(0, 0, 0), (-40, 0, 0), (25, 70, 0), (15, 180, 25), (80, 0, 0)])
@pytest.mark.parametrize("views", [1, 4])
def test_a_right_mount_raises_no_alarm_however_it_is_tilted(angles, views):
    pitch, yaw, roll = angles
    assert verdict(turned("yxz", yaw, pitch, roll) @ CAMERA_FROM_LIDAR, views=views) == Verdict(
        Conventions()
    )


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        (invert(CAMERA_FROM_LIDAR), "lies on its side, and the inverse would stand it upright"),
        (Pose(-0.1, 0, 0.1).matrix(), "not its optical one"),
        (turned("yx", 6, 0) @ CAMERA_FROM_LIDAR, "degrees left"),
        (turned("yx", 90, 0) @ CAMERA_FROM_LIDAR, "faces a side"),
        (Pose(0, -1.2, 0).matrix() @ CAMERA_FROM_LIDAR, "under the floor"),
    ],
)
@pytest.mark.parametrize("knows_up", [True, False])
def test_a_wrong_mount_is_named(stated, cause, knows_up):
    assert cause in verdict(CAMERA_FROM_LIDAR, stated, knows_up).cloud_fault


def test_a_camera_that_is_truly_upside_down_keeps_its_ranges():
    found = verdict(turned("zx", 180, 0) @ CAMERA_FROM_LIDAR)
    assert (found.cloud_fault, "upside down" in found.roll_note) == (None, True)


def test_a_fault_costs_every_frame_its_ranges_unless_the_check_is_off(open_bag):
    mounts = bags.tf((0, "base_link", "lidar", Pose()), (0, "base_link", "camera", Pose()))
    events = [bags.Event("/tf_static", scenes.START_TS, *mounts), *list(bags.scene_events(2))[1:]]
    source = open_bag(events)
    frame = source.load(1)
    assert (frame.cloud, frame.up, [frame.no_cloud_reason]) == (None, None, source.warnings)
    assert summarise(source.path, RecordingOptions()).problems == source.warnings
    assert open_bag(events, check_placement=False).load(1).cloud


@pytest.mark.slow
@pytest.mark.parametrize("turn", [("yx", 25, 0), ("yx", -40, 0), ("yx", 0, 25), ("zx", 25, 0)])
@pytest.mark.parametrize("views", [3, 8])
def test_a_mount_that_is_far_off_costs_the_ranges(turn, views):
    assert verdict(CAMERA_FROM_LIDAR, turned(*turn) @ CAMERA_FROM_LIDAR, views=views).cloud_fault
