"""Ray-cast rooms as a 360-degree camera sees them, written in each recording format.

The projection is worked out here afresh, as the CMU VLA Challenge's own code has it: the middle
column looks along the robot's x, and longitude grows to the right.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from groundqa.files.images import decode_image
from groundqa.geometry.boxes import Box
from groundqa.geometry.masks import bounding_box
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import invert
from groundqa.perception.protocol import Detection, Perception
from groundqa.sources.frame import AlignedCloud, CalibratedFrame
from tests.support import bags
from tests.support.bags import Event
from tests.support.folders import write_image
from tests.support.logged_walks import log_frames, moved, write_calibration
from tests.support.planted import CAMERA_FROM_LIDAR, PERIOD_S, pose_of
from tests.support.rooms import Block, Room
from tests.support.scenes import START_TS
from tests.support.scripted_perception import SCRIPTED_MODELS

# The room's, then each block's. They are far enough apart to be told after two JPEGs.
COLOURS = np.array([(r, g, b) for r in (128, 20, 235) for g in (128, 20, 235) for b in (128, 235)])


def at_bearing(name, right_deg, range_m, size_m=(0.5, 0.5, 0.9)):
    right = math.radians(right_deg)
    return Block(
        name, (range_m * math.sin(right), range_m * math.cos(right)), size_m, 30 - right_deg
    )


# Every 22.5 degrees is a view's middle, its edge, or between them. At 180 is the image's own seam.
RING = [at_bearing(f"chair {at}", 22.5 * at, 2.4 + 0.3 * (at % 4)) for at in range(16)]


def directions(right_deg, down_deg):
    right, down = (np.radians(grid) for grid in np.meshgrid(right_deg, down_deg))
    return np.stack([np.cos(down) * np.sin(right), np.sin(down), np.cos(down) * np.cos(right)], -1)


@dataclass
class Surroundings:
    """One panorama of a room, over 360 by 120 degrees, with the scan of a LiDAR beside it."""

    room: Room
    width: int = 960
    livox_seed: int | None = None  # for 10,000 noisy rays at random, in place of an even grid

    @cached_property
    def _cast(self):
        step_deg, pose = 360 / self.width, self.room.world_from_camera
        rays = directions(*(np.arange(-end, end, step_deg) + step_deg / 2 for end in (180, 60)))
        results = self.room._cast(pose[:3, 3], rays.reshape(-1, 3) @ pose[:3, :3].T)
        return [each.reshape(rays.shape[:2]) for each in results]

    @property
    def ranges_m(self):
        return self._cast[0]

    @property
    def image_rgb(self):
        return COLOURS[self._cast[1]].astype(np.uint8)

    @cached_property
    def scan_xyz(self):
        """In the LiDAR's frame."""
        pose = self.room.world_from_camera
        rays = directions(np.arange(-180, 180, 0.6), np.arange(-20, 45, 0.8)).reshape(-1, 3)
        error_m = 0
        if self.livox_seed is not None:
            draw = np.random.default_rng(self.livox_seed)
            rays = directions(np.arange(-180, 180, 0.2), np.arange(-30, 30, 0.2)).reshape(-1, 3)
            rays, error_m = draw.choice(rays, 10_000), draw.normal(0, 0.01, (10_000, 1))
        rays, world_from_lidar = rays @ pose[:3, :3].T, pose @ CAMERA_FROM_LIDAR
        ranges_m, _ = self.room._cast(world_from_lidar[:3, 3], rays)
        world_xyz = world_from_lidar[:3, 3] + rays * (ranges_m[:, None] + error_m)
        return moved(world_xyz, invert(world_from_lidar))

    def true_range_m(self, number):
        """The median over the block's pixels."""
        return float(np.median(self.ranges_m[self._cast[1] == number]))


def as_tick_log(folder, shots):
    frames = [
        CalibratedFrame(
            index,
            index * PERIOD_S,
            shot.image_rgb,
            None,
            AlignedCloud(shot.scan_xyz, 0, CAMERA_FROM_LIDAR, ""),
            world_from_camera=shot.room.world_from_camera,
        )
        for index, shot in enumerate(shots)
    ]
    return log_frames(folder, frames), {}


def as_rgbd_folder(folder, shots):
    for index, shot in enumerate(shots):
        write_image(folder / f"rgb/{index}.png", shot.image_rgb)
        write_image(folder / f"depth/{index}.png", (1000 * shot.ranges_m).astype(np.uint16))
    np.savetxt(folder / "poses.txt", [pose_of(shot.room.world_from_camera) for shot in shots])
    (folder / "camera.yaml").write_text("camera_model: equirectangular\n")
    return folder, {}


def as_kitti_folder(folder, shots):
    (folder / "velodyne").mkdir(parents=True)
    for index, shot in enumerate(shots):
        write_image(folder / f"image_2/{index:06d}.png", shot.image_rgb)
        scan = np.pad(shot.scan_xyz, ((0, 0), (0, 1))).astype("<f4")
        scan.tofile(folder / f"velodyne/{index:06d}.bin")
    np.savetxt(folder / "poses.txt", [shot.room.world_from_camera[:3].ravel() for shot in shots])
    return folder, {"calibration": str(write_calibration(folder / "mine.yaml"))}


def as_bag(folder, shots):
    """Its CameraInfo names the model, and has no K."""
    mount = bags.tf((START_TS, "camera", "lidar", pose_of(CAMERA_FROM_LIDAR)))
    events = [Event("/tf_static", START_TS, *mount)]
    for index, shot in enumerate(shots):
        ts, png = START_TS + index * PERIOD_S, cv2.imencode(".png", shot.image_rgb[..., ::-1])[1]
        lens = Lens(shot.width, shot.width // 3, (0,) * 9, "equirectangular")
        pose = pose_of(shot.room.world_from_camera)
        events += [
            Event("/camera/camera_info", ts, *bags.camera_info(ts, lens)),
            Event("/camera/image", ts, *bags.compressed_image(ts, png, "png")),
            Event("/points", ts, *bags.cloud(ts, shot.scan_xyz)),
            Event("/tf", ts, *bags.tf((ts, "odom", "camera", pose))),
        ]
    return bags.write_bag(folder / "bag", events), {}


def mask_of(image_rgb, number):
    low, high = COLOURS[number] - 30.0, COLOURS[number] + 30.0
    mask = cv2.inRange(image_rgb, low, high)
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0


class ByColour(Perception):
    """Models that find each block by its colour, and so know nothing of how views are cut."""

    def __init__(self, blocks):
        self._nouns, self._seen = [block.name.split()[0] for block in blocks], {}

    def _found(self, jpeg):
        if jpeg not in self._seen:
            image_rgb = decode_image(jpeg)
            masks = [(noun, mask_of(image_rgb, at)) for at, noun in enumerate(self._nouns, 1)]
            self._seen[jpeg] = [(n, m, bounding_box(m)) for n, m in masks if m.sum() > 30]
        return self._seen[jpeg]

    def _at(self, jpeg, box: Box):
        return max(self._found(jpeg), key=lambda found: found[2].iou(box))

    def models(self):
        return SCRIPTED_MODELS

    def detector_traits(self):
        return Room([]).detector_traits()

    def detect(self, jpeg, queries, region=None):
        found = self._found(jpeg)
        return [[Detection(box, 0.9) for noun, _, box in found if noun == one] for one in queries]

    def point(self, jpeg, query):
        return []

    def segment_boxes(self, jpeg, boxes):
        return [self._at(jpeg, box)[1] for box in boxes]

    def score_names(self, jpeg, regions, names):
        nouns = [self._at(jpeg, region)[0] for region in regions]
        return np.array([[5.0 if name == noun else -5.0 for name in names] for noun in nouns])

    def verify(self, jpeg, questions, region=None):
        return [0.01] * len(questions)
