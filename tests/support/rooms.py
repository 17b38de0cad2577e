"""Seeded rooms of boxes, ray-cast as a depth camera, a 32-line LiDAR or a voxel map sees them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from groundqa.geometry.camera import Pinhole
from groundqa.geometry.masks import bounding_box
from groundqa.observation.gates import Gates
from groundqa.observation.observe import observe
from groundqa.perception.protocol import Detection, DetectorTraits, Perception
from groundqa.questions.answering import answer_questions
from groundqa.questions.authors.vocabulary import vocabulary_questions
from groundqa.questions.family import Context
from groundqa.questions.registry import families
from groundqa.questions.scene import Scene
from groundqa.sources.frame import AlignedCloud, CalibratedFrame
from groundqa.spec import Grounding

CAMERA = Pinhole(230, 230, 160, 120, 320, 240)
SENSORS = ("depth", "lidar", "voxels")
NAMES = ("chair", "crate", "dresser", "fridge")
SHAPES = ("chair", "table", "sofa", "corner", "barrel")
_VOXEL_M = 0.05


def is_close(value_m, true_m):
    return abs(value_m - true_m) <= max(0.1 * true_m, 0.1)


@dataclass(frozen=True)
class Block:
    """A box in the world, where x is to the right, y is ahead and z is up."""

    name: str
    centre_xy: tuple[float, float]
    size_m: tuple[float, float, float]
    yaw_deg: float = 0
    bottom_m: float = 0

    @property
    def top_m(self):
        return self.bottom_m + self.size_m[2]

    @property
    def footprint(self):
        (x, y), (width, depth, _) = self.centre_xy, self.size_m
        upright = shapely.box(x - width / 2, y - depth / 2, x + width / 2, y + depth / 2)
        return shapely.affinity.rotate(upright, self.yaw_deg)

    def part(self, across=(0, 1), along=(0, 1), up=(0, 1)):
        """The piece of it between these shares of its width, its depth and its height."""
        low_m, high_m = np.transpose([across, along, up]) * self.size_m
        turn = Rotation.from_euler("z", self.yaw_deg, degrees=True)
        centre_xy = turn.apply((low_m + high_m - self.size_m) / 2)[:2] + self.centre_xy
        size_m, bottom_m = tuple(high_m - low_m), self.bottom_m + low_m[2]
        return replace(self, centre_xy=tuple(centre_xy), size_m=size_m, bottom_m=bottom_m)

    def as_furniture(self, shape):
        """The parts of a shape that takes the box's place."""
        ends, back = [(0, 0.12), (0.88, 1)], (0.8, 1)
        legs = [self.part(across, along, (0, 0.45)) for across in ends for along in ends]
        side_m = min(self.size_m[:2])
        staves = (side_m * math.cos(math.pi / 12), side_m * math.sin(math.pi / 12), self.size_m[2])
        return {
            "chair": [*legs, self.part(up=(0.4, 0.5)), self.part(along=back, up=(0.5, 1))],
            "table": [self.part(up=(0.85, 1)), *(self.part(x, y) for x in ends for y in ends)],
            "sofa": [self.part(up=(0, 0.5)), self.part(along=back)],
            "corner": [self.part(across=(0, 0.4)), self.part(along=(0, 0.4))],
            "barrel": [replace(self, size_m=staves, yaw_deg=yaw) for yaw in range(0, 180, 30)],
        }[shape]

    def gap_m(self, other):
        above_m = max(self.bottom_m - other.top_m, other.bottom_m - self.top_m, 0)
        return math.hypot(self.footprint.distance(other.footprint), above_m)

    def crossings(self, origin, rays):
        """How far along each ray it enters the box and leaves it."""
        turn = Rotation.from_euler("z", self.yaw_deg, degrees=True).as_matrix()
        half = np.array(self.size_m) / 2
        start = (origin - (*self.centre_xy, self.bottom_m + half[2])) @ turn
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = np.array([-half - start, half - start])[..., None] / (turn.T @ rays.T)
        return np.minimum(*ends).max(axis=0), np.maximum(*ends).min(axis=0)


@dataclass
class Room(Perception):
    """It is its own `Perception`, with true masks. Blocks of one name are one object."""

    blocks: list[Block]
    camera_height_m: float = 0.5
    pitch_deg: float = 5  # downwards
    far_wall_m: float = 6
    yaw_deg: float = 0  # to the left
    position_xy: tuple[float, float] = (0, 0)

    @classmethod
    def seeded(cls, seed):
        draw = np.random.default_rng(seed).uniform
        room = cls([], draw(0.3, 1.2), draw(0, 18), draw(5, 8))
        while len(room.blocks) < 3:
            ahead_m = draw(2, room.far_wall_m - 0.8)
            size_m = draw(0.3, 1), draw(0.3, 1), draw(0.25, 1.4)
            centre = ahead_m * draw(-0.5, 0.5), ahead_m
            block = Block(NAMES[len(room.blocks)], centre, size_m, draw(0, 90))
            if all(block.footprint.distance(other.footprint) > 0.1 for other in room.blocks):
                room.blocks.append(block)
        return room

    @classmethod
    def furnished(cls, seed):
        """The seeded room, with a piece of furniture in the place of each box."""
        room, draw = cls.seeded(seed), np.random.default_rng([seed, 1])
        turned = [replace(b, yaw_deg=b.yaw_deg + 180 * draw.integers(2)) for b in room.blocks]
        room.blocks = [part for b in turned for part in b.as_furniture(draw.choice(SHAPES))]
        return room

    def parts(self, name):
        return [block for block in self.blocks if block.name == name]

    def true_value(self, record, width_m=0.6, height_m=0.5):
        """What a number question's answer should be, for a camera at the origin."""
        objects = [self.parts(name) for name in record.objects]
        if record.family == "object_height":
            return max(part.top_m for part in objects[0])
        if record.family == "object_distance":
            objects.append([Block("camera", (0, 0), (1e-6,) * 3, bottom_m=self.camera_height_m)])
        if objects:
            return min(first.gap_m(second) for first, second in product(*objects))
        corridor = shapely.box(-width_m / 2, 0, width_m / 2, self.far_wall_m)
        met = [b.footprint & corridor for b in self.blocks if b.bottom_m < height_m]
        return min([self.far_wall_m, *(part.bounds[1] for part in met if not part.is_empty)])

    def ask(self, *family_names, sensor="depth", frame=None, **settings):
        names = list(dict.fromkeys(block.name for block in self.blocks if block.name))
        frame, gates = frame or self.frame(sensor), Gates.named("careful", Grounding())
        scene = Scene(frame, observe(frame, b"", self, gates, names, absence_seed=""), gates)
        context = Context(scene, [1, 2, 4], names, **settings)
        asked = vocabulary_questions([families()[name] for name in family_names], context)
        return answer_questions(asked, context)

    @cached_property
    def world_from_camera(self):
        matrix = np.eye(4)
        angles = -90 - self.pitch_deg, self.yaw_deg
        matrix[:3, :3] = Rotation.from_euler("xz", angles, degrees=True).as_matrix()
        matrix[:3, 3] = *self.position_xy, self.camera_height_m
        return matrix

    def frame(self, sensor="depth", index=0):
        noise = np.random.default_rng(0).normal
        if sensor == "depth":
            rays = self._pixel_rays.reshape(CAMERA.height, -1, 3)[::2, ::2].reshape(-1, 3)
            origin = self.world_from_camera[:3, 3]
        else:
            # A map is built from many scans, so it has no gaps between lines.
            lines = np.linspace(-30.67, 10.67, 32) if sensor == "lidar" else np.arange(-75, 30, 0.4)
            around = np.arange(-45, 45, 0.2 if sensor == "lidar" else 0.4) - self.yaw_deg
            up, right = (np.radians(grid.ravel()) for grid in np.meshgrid(lines, around))
            rays = np.stack([np.sin(right), np.cos(right), np.tan(up)], 1) * np.cos(up)[:, None]
            origin = self.world_from_camera[:3, 3] + (0, 0, 0.1)
        range_m, _ = self._cast(origin, rays)
        range_m += noise(0, 0.002 * range_m if sensor == "depth" else 0.01, len(rays))
        points = origin + rays * range_m[:, None]
        if sensor == "voxels":
            points = np.unique(np.round(points / _VOXEL_M), axis=0) * _VOXEL_M
        cloud = AlignedCloud(points, 0.0, np.linalg.inv(self.world_from_camera), "ray-cast")
        image = np.repeat((60 + 45 * self._ids).astype(np.uint8)[..., None], 3, axis=2)
        return CalibratedFrame(index, float(index), image, CAMERA, cloud)

    def depth_m(self):
        range_m, _ = self._cast(self.world_from_camera[:3, 3], self._pixel_rays)
        depth_m = range_m * (self._pixel_rays @ self.world_from_camera[:3, 2])
        return depth_m.reshape(CAMERA.height, CAMERA.width)

    def mask(self, name):
        return np.array([False, *(block.name == name for block in self.blocks)])[self._ids]

    @cached_property
    def _pixel_rays(self):
        v, u = np.mgrid[: CAMERA.height, : CAMERA.width].reshape(2, -1) + 0.5
        rays = np.stack([u - CAMERA.cx, v - CAMERA.cy, np.full(len(u), CAMERA.fx)], axis=1)
        return rays / np.linalg.norm(rays, axis=1, keepdims=True) @ self.world_from_camera[:3, :3].T

    @cached_property
    def _ids(self):
        _, ids = self._cast(self.world_from_camera[:3, 3], self._pixel_rays)
        return ids.reshape(CAMERA.height, CAMERA.width)

    def _cast(self, origin, rays):
        """Each ray's range, and the number of the block that it meets, or 0 for the room."""
        walls = Block("", (0, 0), (9, 2 * self.far_wall_m, 2.8))
        crossings = (block.crossings(origin, rays) for block in self.blocks)
        hits = [np.where((near > 0) & (near < far), near, np.inf) for near, far in crossings]
        ranges_m = np.array([walls.crossings(origin, rays)[1], *hits])
        return ranges_m.min(axis=0), ranges_m.argmin(axis=0)

    def _masks(self):
        names = dict.fromkeys(block.name for block in self.blocks)
        return {name: mask for name in names if (mask := self.mask(name)).sum() > 20}

    def _nearest_name(self, box):
        masks = self._masks()
        return max(masks, key=lambda name: bounding_box(masks[name]).iou(box))

    def detector_traits(self):
        return DetectorTraits(input_px=768, sure_confidence=0.2, doubtful_confidence=0.1)

    def detect(self, jpeg, queries, region=None):
        masks = self._masks()
        return [[Detection(bounding_box(masks[q]), 0.9)] if q in masks else [] for q in queries]

    def segment_boxes(self, jpeg, boxes):
        return [self.mask(self._nearest_name(box)) for box in boxes]

    def score_names(self, jpeg, regions, names):
        true_names = [self._nearest_name(region) for region in regions]
        return np.array([[5.0 if name == true else -5.0 for name in names] for true in true_names])

    def point(self, jpeg, query):
        return []

    def verify(self, jpeg, questions, region=None):
        in_view = [self._nearest_name(region)] if region else self._masks()
        return [0.99 if any(name in text for name in in_view) else 0.01 for text in questions]
