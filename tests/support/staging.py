"""A frame arranged by the test: flat objects at chosen ranges, and models that obey it."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from groundqa.geometry.boxes import Box
from groundqa.geometry.camera import Pinhole
from groundqa.observation.gates import Gates
from groundqa.observation.observe import observe
from groundqa.perception.protocol import Detection, DetectorTraits, Perception
from groundqa.questions.agentic.scene import OracleScene
from groundqa.questions.answering import answer_questions
from groundqa.questions.family import Context
from groundqa.questions.registry import families
from groundqa.sources.frame import AlignedCloud, CalibratedFrame
from groundqa.spec import Grounding

LEFT, CENTRE, RIGHT = Box(20, 80, 80, 160), Box(120, 80, 180, 160), Box(220, 80, 280, 160)


@dataclass
class Thing:
    name: str
    box: Box
    range_m: float | tuple[float, float] | None = None  # a pair slopes from top to bottom
    confidence: float | None = 0.9
    boxed: bool = True
    box_segments: bool = True
    only_in_tiles: bool = False
    point_step_px: int = 3
    looks: dict[str, float] | None = None  # the namer's logits; by default its own name wins
    outline: Box | None = None  # what the segmenter gives for its box, if not the box itself


@dataclass
class Stage(Perception):
    """It is its own `Perception`. `yes` maps a word of a question to the verifier's reply."""

    things: list[Thing]
    yes: dict[str, float] = field(default_factory=dict)
    width: int = 300
    extra_points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    has_cloud: bool = True
    ignored: np.ndarray | None = None
    calls: list[str] = field(default_factory=list)

    @property
    def camera(self):
        return Pinhole(250, 250, self.width / 2, 100, self.width, 200)

    def evidence(self, gates="careful", asked=(), seed=None, recognised=(), **grounding):
        """Observe these names, as a list if there is a seed. Others are observed when wanted."""
        points = np.vstack([self.extra_points, *map(self._points_on, self.things)])
        cloud = AlignedCloud(points, 0.0, np.eye(4), "staged") if self.has_cloud else None
        frame = CalibratedFrame(
            7,
            0.0,
            np.zeros((200, self.width, 3), np.uint8),
            self.camera,
            cloud,
            ignored=self.ignored,
        )
        gates = Gates.named(gates, Grounding(**grounding))
        look = partial(observe, frame, b"", self, gates, absence_seed=seed)
        return OracleScene(frame, look(asked), gates, frozenset(recognised), look)

    def record(self, kind, name="chair", gates="careful", asked=(), grounding=None, **fields):
        question = families()[kind](object_query=name, **fields)
        scene = self.evidence(gates, [*question.objects, *asked], **(grounding or {}))
        return answer_questions([question], Context(scene, [1, 2, 4]))[0]

    def outcome(self, *arguments, **keywords):
        """The answer, or the reason for the rejection."""
        record = self.record(*arguments, **keywords)
        return record.answer or record.reason

    def detector_traits(self):
        return DetectorTraits(input_px=768)

    def score_names(self, jpeg, regions, names):
        self.calls.append("score_names")
        shown = (max(self.things, key=lambda thing: thing.box.iou(at)) for at in regions)
        looks = [thing.looks or {thing.name: 5.0} for thing in shown]
        return np.array([[logits.get(name, -5.0) for name in names] for logits in looks])

    def detect(self, jpeg, queries, region=None):
        self.calls.append("detect")
        in_view = [
            thing
            for thing in self.things
            if thing.boxed
            and (thing.box.share_inside(region) if region else not thing.only_in_tiles)
        ]
        return [
            [
                Detection(thing.box.intersection(region or thing.box), thing.confidence)
                for thing in in_view
                if thing.name == query
            ]
            for query in queries
        ]

    def point(self, jpeg, query):
        self.calls.append("point")
        return [thing.box.centre for thing in self.things if thing.name == query]

    def segment_boxes(self, jpeg, boxes):
        self.calls.append("segment_boxes")
        failing = [thing.box for thing in self.things if not thing.box_segments]
        outlines = {thing.box: thing.outline for thing in self.things}
        return [self._mask(outlines.get(box) or box) & (box not in failing) for box in boxes]

    def segment_points(self, jpeg, points):
        self.calls.append("segment_points")
        return [self._mask(next(t.box for t in self.things if t.box.holds(*p))) for p in points]

    def verify(self, jpeg, questions, region=None):
        self.calls.append("verify")
        return [next((p for w, p in self.yes.items() if w in q), 0.01) for q in questions]

    def _mask(self, box):
        mask = np.zeros((200, self.width), bool)
        mask[int(box.y_min) : int(box.y_max), int(box.x_min) : int(box.x_max)] = True
        return mask

    def _points_on(self, thing):
        if thing.range_m is None:
            return np.empty((0, 3))
        box, step, camera = thing.box, thing.point_step_px, self.camera
        grid = np.meshgrid(
            np.arange(box.x_min, box.x_max, step), np.arange(box.y_min, box.y_max, step)
        )
        u, v = (axis.ravel() + 0.5 for axis in grid)
        rays = np.stack([u - camera.cx, v - camera.cy, np.full(len(u), camera.fx)], axis=1)
        range_m = np.interp(v, (box.y_min, box.y_max), np.broadcast_to(thing.range_m, 2))
        return rays / np.linalg.norm(rays, axis=1, keepdims=True) * range_m[:, None]


def floor_points(reach_m, height_m=0.9):
    """A voxel map's floor, `height_m` below the camera, and a post that gives the map its top."""
    x, z = np.meshgrid(np.arange(-reach_m, reach_m, 0.05), np.arange(-1, reach_m, 0.05))
    floor = np.stack([x.ravel(), np.full(x.size, height_m), z.ravel()], axis=1)
    return np.vstack([floor, [[0, -1.0, -1]]])
