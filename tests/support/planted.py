"""Recordings of a moving camera, ray-cast or real, written again with a fault planted in them."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from groundqa.geometry.camera import Pinhole
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Pose, invert
from groundqa.sources.checks.sample import Recording
from groundqa.sources.checks.verdict import check_recording
from groundqa.sources.options import SourceOptions
from groundqa.sources.registry import RecordingOptions, open_source
from tests.support import bags
from tests.support.bags import Event
from tests.support.folders import write_image
from tests.support.requirements import public_data
from tests.support.rooms import CAMERA, Block, Room
from tests.support.scenes import START_TS

PERIOD_S = 0.5
CAMERA_FROM_LIDAR = invert(Pose(0.05, 0, -0.1, -0.5, 0.5, -0.5, 0.5).matrix())

_FLIP_Y = np.diag([1.0, -1, 1, 1])


def pose_of(matrix):
    return Pose(*matrix[:3, 3], *Rotation.from_matrix(matrix[:3, :3]).as_quat())


def turned(axes, *degrees):
    return Pose(
        0, 0, 0, *Rotation.from_euler(axes, degrees, degrees=True).as_quat().ravel()
    ).matrix()


def scaled(factor):
    return lambda pose: Pose(*factor * pose[:3, 3], *pose_of(pose)[3:]).matrix()


def _scalar_first(matrix):
    *position, x, y, z, w = pose_of(matrix)
    return Pose(*position, w, x, y, z).matrix()


# What a tool of each convention writes for a true `world_from_camera`.
WRITTEN_AS = {
    "opencv-inverted": invert,
    "opengl": lambda pose: pose @ np.diag([1, -1, -1, 1]),
    "opengl-inverted": lambda pose: invert(pose @ np.diag([1, -1, -1, 1])),
    "ros": lambda pose: pose @ Pose(0, 0, 0, 0.5, -0.5, 0.5, 0.5).matrix(),
    "ned": lambda pose: pose @ Pose(0, 0, 0, -0.5, -0.5, -0.5, 0.5).matrix(),
    "unity": lambda pose: _FLIP_Y @ pose @ _FLIP_Y,
    "opencv-wxyz": _scalar_first,
    "opencv-inverted-wxyz": lambda pose: _scalar_first(invert(pose)),
    "opencv-mm": scaled(1000),
}


@dataclass(frozen=True)
class Shot:
    camera: Pinhole
    image_rgb: np.ndarray
    pose: np.ndarray | None
    depth_m: np.ndarray | None = None
    scan_xyz: np.ndarray | None = None  # in the frame of CAMERA_FROM_LIDAR

    @property
    def lens(self):
        c = self.camera
        return Lens(c.width, c.height, (c.fx, 0, c.cx, 0, c.fy, c.cy, 0, 0, 1))

    def along_rays(self):
        rays = self.camera.unproject(np.dstack(np.indices(self.depth_m.shape)[::-1]), 1.0)
        return replace(self, depth_m=self.depth_m * np.linalg.norm(rays, axis=2))

    def clipped(self, far_m):
        return replace(self, depth_m=np.minimum(self.depth_m, far_m))

    def with_narrower_colour(self, zoom):
        """As when depth was saved from a wider camera, without aligning it."""
        c = self.camera
        warp = np.array([[zoom, 0, c.cx * (1 - zoom)], [0, zoom, c.cy * (1 - zoom)]])
        image_rgb = cv2.warpAffine(self.image_rgb, warp, (c.width, c.height))
        return replace(self, image_rgb=image_rgb, camera=replace(c, fx=zoom * c.fx, fy=zoom * c.fy))


@dataclass(frozen=True)
class Walk:
    """A seeded way through a room of pillars, with a turn, a nod and a change of speed."""

    seed: int
    turn_deg_s: float = 14

    def room_at(self, time_s):
        draw = np.random.default_rng(self.seed).uniform
        blocks = [
            Block(
                "pillar",
                (x + draw(-0.3, 0.3), draw(3.2, 5.5)),
                (0.4, 0.4, draw(0.5, 2)),
                draw(0, 90),
            )
            for x in np.linspace(-3.5, 3.5, 7)
        ]
        ahead_m = 0.45 * time_s + 0.25 * np.sin(1.5 * time_s)
        yaw_deg = self.turn_deg_s * 2 * np.sin(time_s / 2) - 15
        pitch_deg = draw(5, 15) + 5 * np.sin(2 * time_s)
        return Room(blocks, draw(0.5, 1.1), pitch_deg, 7, yaw_deg, (0.2 * time_s - 0.5, ahead_m))

    def pose_at(self, time_s):
        return self.room_at(time_s).world_from_camera

    def scan_at(self, time_s, sweep_s=0.0):
        """A scanner's points, and when in its sweep from left to right it took each."""
        parts = []
        for share, columns in zip(
            np.linspace(0, 1, 12), np.split(np.arange(-48, 48, 0.5), 12), strict=True
        ):
            room = self.room_at(time_s + share * sweep_s)
            up, right = (
                np.radians(a.ravel()) for a in np.meshgrid(np.arange(-25, 25, 1.2), columns)
            )
            rays = (
                np.column_stack([np.cos(right), -np.sin(right), np.tan(up)]) * np.cos(up)[:, None]
            )
            world_from_lidar = room.world_from_camera @ CAMERA_FROM_LIDAR
            range_m, _ = room._cast(world_from_lidar[:3, 3], rays @ world_from_lidar[:3, :3].T)
            parts.append(
                np.column_stack([rays * range_m[:, None], np.full(len(rays), share * sweep_s)])
            )
        return np.vstack(parts)[:, :3], np.vstack(parts)[:, 3]


def shot_of(room):
    greys = np.array([128, 20, 230, 60, 200, 30, 250, 70], np.uint8)
    return Shot(CAMERA, greys[room._ids, None].repeat(3, 2), room.world_from_camera, room.depth_m())


@cache
def ray_cast_shots(walk, count=6):
    shots, noise = [], np.random.default_rng(walk.seed).normal
    for time_s in np.arange(count) * PERIOD_S:
        shot = shot_of(walk.room_at(time_s))
        depth_m = shot.depth_m * noise(1, 0.001, shot.depth_m.shape)
        shots.append(replace(shot, depth_m=depth_m, scan_xyz=walk.scan_at(time_s)[0]))
    return shots


def public_shots(name, indices):
    """Frames of a public recording: with depth if it is a TUM folder, and else with scans."""
    source, shots = open_source(public_data(name), RecordingOptions(check_placement=False)), []
    for index in indices:
        frame = source.load(index)
        shot, cloud = Shot(frame.camera, frame.image_rgb, frame.world_from_camera), frame.cloud
        if cloud.depth_unit_m:
            depth = source._depth(source._depth_file(index)[0])
            shots.append(replace(shot, depth_m=depth * cloud.depth_unit_m))
        else:
            moved = invert(CAMERA_FROM_LIDAR) @ cloud.camera_from_cloud
            shots.append(replace(shot, scan_xyz=cloud.points_xyz @ moved[:3, :3].T + moved[:3, 3]))
    return shots


def with_poses(shots, change):
    return [replace(shot, pose=change(shot.pose)) for shot in shots]


def write_tum(folder, shots, units_per_m=5000):
    times = START_TS + np.arange(len(shots)) * PERIOD_S
    for index, shot in enumerate(shots):
        write_image(folder / f"rgb/{index}.jpg", shot.image_rgb)
        depth = np.minimum(shot.depth_m * units_per_m, 65_535).round().astype(np.uint16)
        write_image(folder / f"depth/{index}.png", depth)
    for name, suffix in (("rgb", "jpg"), ("depth", "png")):
        lines = [f"{ts} {name}/{index}.{suffix}\n" for index, ts in enumerate(times)]
        (folder / f"{name}.txt").write_text("".join(lines))
    rows = [
        (ts, *pose_of(s.pose)) for ts, s in zip(times, shots, strict=True) if s.pose is not None
    ]
    if rows:
        np.savetxt(folder / "groundtruth.txt", rows, "%.6f")
    (folder / "camera.yaml").write_text(f"camera_matrix: {list(shots[0].lens.k)}\n")
    return folder


def bag_events(shots, sensor, mount=CAMERA_FROM_LIDAR):
    """With /points if the sensor is "lidar", and else with aligned depth in metres."""
    yield Event("/tf_static", START_TS, *bags.tf((START_TS, "camera", "lidar", pose_of(mount))))
    for index, shot in enumerate(shots):
        ts, jpeg = START_TS + index * PERIOD_S, cv2.imencode(".jpg", shot.image_rgb)[1]
        yield Event("/camera/camera_info", ts, *bags.camera_info(ts, shot.lens))
        yield Event("/camera/image", ts, *bags.compressed_image(ts, jpeg))
        if sensor == "lidar":
            yield Event("/points", ts, *bags.cloud(ts, shot.scan_xyz))
        else:
            depth = bags.raw_image(ts, shot.depth_m.astype("<f4"), "32FC1")
            yield Event("/camera/aligned_depth", ts, *depth)
        if shot.pose is not None:
            yield Event("/tf", ts, *bags.tf((ts, "odom", "camera", pose_of(shot.pose))))


def verdict_of(frames):
    """Of frames that are in memory, and have no poses."""
    reading = (lambda index, _: frames[index]), (lambda *_: None), None
    return check_recording(Recording(len(frames), SourceOptions(), *reading))
