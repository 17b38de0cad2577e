"""Walks through ray-cast rooms, seen by models that a test can make waver."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from groundqa.errors import FrameError
from groundqa.files.images import encode_jpeg
from groundqa.geometry.masks import bounding_box
from groundqa.mapping.building import build_map
from groundqa.mapping.objects import RecordingMap
from groundqa.mapping.settling import settled
from groundqa.observation.gates import Gates
from groundqa.observation.observe import observe
from groundqa.perception.protocol import Detection, Perception
from groundqa.questions.answering import answer_questions
from groundqa.questions.authors.vocabulary import vocabulary_questions
from groundqa.questions.family import Context
from groundqa.questions.registry import families
from groundqa.questions.scene import Scene
from groundqa.sources.registry import open_source
from groundqa.spec import DEFAULT_FAMILIES, Grounding
from tests.support.planted import Shot, write_tum
from tests.support.rooms import CAMERA, Block, Room
from tests.support.scripted_perception import SCRIPTED_MODELS

GATES = Gates.named("careful", Grounding())
SURE, WEAK = 0.9, 0.15
NAMES = ("chair", "sofa", "table", "person")


def furniture():
    """A block's name is its noun, and then what tells it from its namesakes."""
    return [
        Block("chair left", (-1.1, 3.6), (0.5, 0.5, 0.9), 20),
        Block("chair right", (0.1, 4.2), (0.5, 0.5, 0.9), 50),
        Block("sofa", (1.4, 4.6), (1.2, 0.7, 0.7), 10),
    ]


@dataclass
class Seen(Room):
    """`scores` gives blocks their detector's score, 0 for no box. `called` gives a wrong noun."""

    scores: dict = field(default_factory=dict)
    called: dict = field(default_factory=dict)
    pose_error_m: tuple = (0, 0, 0)

    def detect(self, jpeg, queries, region=None):
        boxes = {name: bounding_box(mask) for name, mask in self._masks().items()}
        return [
            [
                Detection(box, self.scores.get(name, SURE))
                for name, box in boxes.items()
                if self.called.get(name, name.split()[0]) == query and self.scores.get(name, SURE)
            ]
            for query in queries
        ]

    def score_names(self, jpeg, regions, names):
        blocks = map(self._nearest_name, regions)
        nouns = [self.called.get(name, name.split()[0]) for name in blocks]
        return np.array([[5.0 if name == noun else -5.0 for name in names] for noun in nouns])

    def verify(self, jpeg, questions, region=None):
        return [0.01] * len(questions)  # so only the map can stop a false "no"

    def _masks(self):
        return self._masks_once

    @cached_property
    def _masks_once(self):
        return super()._masks()

    @property
    def recorded_pose(self):
        pose = self.world_from_camera.copy()
        pose[:3, 3] += self.pose_error_m
        return pose

    def posed_frame(self, index, period_s=0.5, sensor="depth"):
        frame = self.frame(sensor, index)
        return replace(frame, image_ts=index * period_s, world_from_camera=self.recorded_pose)


def walk(count=6, blocks=None, **changes):
    """Rooms along a sideways walk. Each change maps a frame's index to a field of `Seen`."""
    return [
        Seen(
            blocks(index) if blocks else furniture(),
            camera_height_m=1.1,
            pitch_deg=10,
            yaw_deg=2.0 * index - 6,
            position_xy=(0.15 * index - 0.4, 0.1 * index),
            **{key: change(index) for key, change in changes.items()},
        )
        for index in range(count)
    ]


def slow_walk(count):
    """One whose frames cover each other."""
    return [
        replace(room, yaw_deg=0.8 * at - 6, position_xy=(0.04 * at - 0.4, 0.03 * at))
        for at, room in enumerate(walk(count))
    ]


class Mapped:
    """A walk's observations and their map, with no files."""

    def __init__(self, rooms, earlier=None, **framing):
        self.frames = [room.posed_frame(index, **framing) for index, room in enumerate(rooms)]
        self.observations = [
            observe(frame, b"", room, GATES, NAMES, absence_seed="", for_map=True)
            for frame, room in zip(self.frames, rooms, strict=True)
        ]
        self.map = build_map(lambda: enumerate(self.observations), earlier or RecordingMap())

    def states(self):
        return sorted((one.name, one.state) for one in self.map.objects)

    def settled(self, index):
        return settled(self.observations[index], self.map.views_in(index))

    def labels(self, index, with_map=True, family_names=DEFAULT_FAMILIES):
        """The frame's answers, by family and first name."""
        observation = self.settled(index) if with_map else settled(self.observations[index], [])
        scene = Scene(self.frames[index], observation, GATES)
        context = Context(scene, [1, 2, 4], NAMES)
        asked = vocabulary_questions([families()[name] for name in family_names], context)
        records = answer_questions(asked, context)
        return {(one.family, *one.objects[:1]): one.answer for one in records if one.answer}


class WalkPerception(Perception):
    """Answers for each frame of a recorded walk as its room does."""

    refuses_the_first = False

    def __init__(self, recording, rooms):
        source = open_source(recording)
        jpegs = (encode_jpeg(source.load(index).image_rgb) for index in range(len(rooms)))
        self._rooms, self.calls = dict(zip(jpegs, rooms, strict=True)), 0

    def models(self):
        return SCRIPTED_MODELS

    def detector_traits(self):
        return Room([]).detector_traits()

    def _room(self, jpeg):
        self.calls += 1
        if self.refuses_the_first and jpeg == next(iter(self._rooms)):
            raise FrameError("the picture was refused")
        return self._rooms[jpeg]

    def detect(self, jpeg, queries, region=None):
        return self._room(jpeg).detect(jpeg, queries, region)

    def point(self, jpeg, query):
        return []

    def segment_boxes(self, jpeg, boxes):
        return self._room(jpeg).segment_boxes(jpeg, boxes)

    def score_names(self, jpeg, regions, names):
        return self._room(jpeg).score_names(jpeg, regions, names)

    def verify(self, jpeg, questions, region=None):
        return self._room(jpeg).verify(jpeg, questions, region)


def record_walk(folder, rooms):
    """Write the walk as an RGB-D folder, and return the models that see it."""
    shots = [
        Shot(CAMERA, room.frame().image_rgb, room.recorded_pose, room.depth_m()) for room in rooms
    ]
    return WalkPerception(write_tum(folder, shots), rooms)
