"""Seeded walks round a furnished room with noisy poses, in which things move, and their truth."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from groundqa.mapping.building import build_map
from groundqa.mapping.objects import RecordingMap
from groundqa.mapping.settling import settled
from groundqa.observation.observe import observe
from groundqa.questions.answering import answer_questions
from groundqa.questions.authors.vocabulary import vocabulary_questions
from groundqa.questions.family import Context
from groundqa.questions.registry import choose_families, families
from groundqa.questions.scene import Scene
from groundqa.questions.views.schedule import Schedule
from groundqa.sources.frame import CalibratedFrame
from tests.support.rooms import CAMERA, SHAPES, Block
from tests.support.view_truth import WalkTruth
from tests.support.walks import GATES, Seen

FURNITURE = (
    "sofa",
    "table",
    "cabinet",
    "shelf",
    "crate",
    "barrel",
    "chair a",
    "chair b",
    "chair c",
)
NAMES = sorted({"person", "cart", *(name.split()[0] for name in FURNITURE)})
PERIOD_S = 0.5
ROUTES = ("middle", "around")
SHARED_SEED = 7012
JITTER_M, JITTER_DEG, DRIFT_M = 0.01, 0.25, 0.003  # standard deviations; drift is for each frame
_PLAIN_PX, _SHOWN_PX = 300, 10
_HALF_FIELD_DEG = 45  # with room for the camera's pitch


@dataclass
class Shaken(Seen):
    turn_error_deg: tuple = (0, 0, 0)

    @property
    def recorded_pose(self):
        pose = super().recorded_pose
        turn = Rotation.from_rotvec(self.turn_error_deg, degrees=True)
        pose[:3, :3] = turn.as_matrix() @ pose[:3, :3]
        return pose


class RoomWalk(WalkTruth):
    """The camera looks about from the room's middle, or goes around furniture that stands there.

    Odd seeds have real shapes.
    """

    def __init__(self, seed, frame_count=24, sensor="depth", route="middle"):
        self._random, self._sensor = np.random.default_rng([34, seed]), sensor
        self._goes_around = route == "around"
        draw = self._random.uniform
        self.boxes = {one.name: one for one in self._furniture()}
        self.parts = {
            name: box.as_furniture(self._random.choice(SHAPES)) if seed % 2 else [box]
            for name, box in self.boxes.items()
        }
        # Each goes along a wall, or stands there.
        self._movers = {
            "person": (Block("person", (draw(-3, 0), 5.2), (0.5, 0.35, 1.7)), draw(0.3, 1)),
            "cart": (Block("cart", (draw(-3, 0), -5.2), (0.9, 0.6, 1)), draw(0.3, 1)),
        }
        still = self._random.choice(list(self._movers))
        self._movers[still] = self._movers[still][0], 0
        self.rooms = list(self._rooms(frame_count))

    def _furniture(self):
        draw, placed = self._random.uniform, []
        while len(placed) < len(FURNITURE):
            name = FURNITURE[len(placed)]
            size_m = draw(0.4, 0.7 if "chair" in name else 1.8), draw(0.4, 0.8), draw(0.45, 1.4)
            box = Block(name, (draw(-3.7, 3.7), draw(-4.1, 4.1)), size_m, draw(0, 360))
            is_free = all(box.footprint.distance(other.footprint) > 0.3 for other in placed)
            if is_free and self._furnished_floor.contains(box.footprint):
                placed.append(box)
        return placed

    @cached_property
    def _furnished_floor(self):
        if self._goes_around:
            return shapely.Point(0, 0).buffer(3.1)
        return shapely.box(-4.45, -4.6, 4.45, 4.6) - shapely.Point(0, 0).buffer(2.2, 256)

    def _rooms(self, frame_count):
        draw, normal = self._random.uniform, self._random.normal
        height_m, pitch_deg, yaw_deg = draw(0.9, 1.6), draw(8, 16), draw(0, 360)
        phase, way_round, drift_m = draw(0, 7), self._random.choice([-1, 1]), np.zeros(3)
        for index in range(frame_count):
            way_round *= -1 if draw() < 0.08 else 1
            yaw_deg += way_round * draw(5, 35)
            drift_m = drift_m + normal(0, DRIFT_M, 3) * (1, 1, 0)
            radius_m, step_rad = (4.1, 0.2) if self._goes_around else (1.3, 0.35)
            bearing = phase + step_rad * index
            position_xy = radius_m * np.cos(bearing), radius_m * np.sin(bearing)
            if self._goes_around:
                yaw_deg = np.degrees(bearing) + 90 + draw(-30, 30)
            parts = [part for each in self.parts.values() for part in each]
            parts += [self._box(name, index) for name in self._movers]
            yield Shaken(
                [part for part in parts if _may_show(part, position_xy, yaw_deg)],
                camera_height_m=height_m,
                pitch_deg=pitch_deg,
                yaw_deg=yaw_deg,
                position_xy=position_xy,
                pose_error_m=drift_m + normal(0, JITTER_M, 3),
                turn_error_deg=normal(0, JITTER_DEG, 3),
            )

    def _box(self, name, frame_index):
        if name in self.boxes:
            return self.boxes[name]
        box, speed_m_s = self._movers[name]
        x, y = box.centre_xy
        there_and_back_m = abs((x + 3.5 + speed_m_s * PERIOD_S * frame_index + 7) % 14 - 7)
        return replace(box, centre_xy=(there_and_back_m - 3.5, y))

    @cached_property
    def observations(self):
        frames = (
            room.posed_frame(at, PERIOD_S, self._sensor) for at, room in enumerate(self.rooms)
        )
        return [
            observe(frame, b"", room, GATES, NAMES, absence_seed="", for_map=True)
            for frame, room in zip(frames, self.rooms, strict=True)
        ]

    @cached_property
    def map(self):
        return build_map(lambda: enumerate(self.observations), RecordingMap())

    def records(self, order=None, family_names=("views",)):
        """Every question over several views, with its frames, as asking these frames gives them."""
        schedule = Schedule(self.map, self.observations.__getitem__)
        asked = [families()[name] for name in choose_families(list(family_names))]
        for index in order or range(len(self.rooms)):
            context = self.context(index, schedule)
            for record in answer_questions(vocabulary_questions(asked, context), context):
                yield record, [*record.earlier, index]

    def context(self, index, schedule):
        image = np.zeros((CAMERA.height, CAMERA.width, 3), np.uint8)
        observation = settled(self.observations[index], self.map.views_in(index))
        scene = Scene(CalibratedFrame(index, 0, image, CAMERA, None), observation, GATES)
        return Context(scene, [1, 2, 4], NAMES, schedule=schedule)

    @cached_property
    def _areas_px(self):
        names = (*self.boxes, *self._movers)
        return [{name: int(room.mask(name).sum()) for name in names} for room in self.rooms]

    def in_view(self, frame_index, name):
        areas_px = self._areas_px[frame_index].items()
        named = {one: area for one, area in areas_px if one.split()[0] == name}
        return {one: area >= _PLAIN_PX for one, area in named.items() if area >= _SHOWN_PX}

    def pose(self, frame_index):
        return self.rooms[frame_index].world_from_camera

    def centre(self, one, frame_index):
        box = self._box(one, frame_index)
        return np.array([*box.centre_xy, box.top_m / 2])

    def gap_m(self, one, other):
        return min(a.gap_m(b) for a, b in product(self._parts(one), self._parts(other)))

    def longest_side_m(self, one):
        parts = self._parts(one)
        is_barrel = len({part.yaw_deg for part in parts}) > 1
        width_m, depth_m, height_m = self._box(one, 0).size_m
        return max(min(width_m, depth_m) if is_barrel else max(width_m, depth_m), height_m)

    def _parts(self, one):
        return self.parts.get(one) or [self._box(one, 0)]


def _may_show(block, position_xy, yaw_deg):
    """Casting rays is the slow part, so what is far out of view is left out."""
    turns = np.radians(90 + yaw_deg + np.array([-_HALF_FIELD_DEG, _HALF_FIELD_DEG]))
    far_xy = position_xy + 30 * np.column_stack([np.cos(turns), np.sin(turns)])
    return block.footprint.intersects(shapely.Polygon([position_xy, *far_xy]))


@cache
def shared_walk():
    """One walk that gives every family labels, and its questions with their frames."""
    walk = RoomWalk(SHARED_SEED)
    return walk, list(walk.records())
