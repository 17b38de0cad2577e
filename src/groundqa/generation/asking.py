"""The last stage of a run: an observed frame's questions get their labels or rejections."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from groundqa.dataset.observations import ObservationLost
from groundqa.dataset.records import CloudRecord, FrameResult, GroundTruth, Picture, pictures_of
from groundqa.files.images import encode_jpeg
from groundqa.generation.observing import ObservedFrame
from groundqa.generation.plan import RunPlan
from groundqa.generation.run_setup import RunSetup, frame_seed
from groundqa.mapping.carrying import Stored, completed
from groundqa.mapping.coverage import Views
from groundqa.mapping.objects import RecordingMap
from groundqa.mapping.settling import digest
from groundqa.observation.observe import observe
from groundqa.observation.sightings import Observation
from groundqa.perception.protocol import Perception
from groundqa.questions.agentic.measures import Measures
from groundqa.questions.agentic.oracle import answer_proposals
from groundqa.questions.agentic.scene import OracleScene
from groundqa.questions.answering import answer_questions
from groundqa.questions.authors.vocabulary import vocabulary_questions
from groundqa.questions.family import Context
from groundqa.questions.measuring.seen_space import SeenSpace, scan_loader
from groundqa.questions.records import QuestionRecord
from groundqa.questions.scene import Scene
from groundqa.questions.views.schedule import Schedule
from groundqa.questions.wording import COUNT_EDGES
from groundqa.settings import Settings
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.stepping import same_views

_KEPT_PICTURES = 64  # neighbouring frames show the same earlier ones


class FrameAsker:
    def __init__(
        self, plan: RunPlan, settings: Settings, perception: Callable[[], Perception]
    ) -> None:
        """`perception` is called only when the agentic oracle looks for a name of its own."""
        self._plan, self._spec, self._perception = plan, plan.spec, perception
        self._setup = RunSetup(plan, settings)
        self._views = Views(self._setup.open_recording, self._setup.gates)
        self._load_scan = scan_loader(self._setup.open_recording)
        self._jpeg_of = lru_cache(_KEPT_PICTURES)(self._load_jpeg)
        self._last_schedule: Schedule | None = None

    def ask(
        self, observed: ObservedFrame, recording_map: RecordingMap, stored: Stored = lambda _: None
    ) -> FrameResult:
        """Load the frame again and answer its questions. Weak evidence gives a rejection.

        Raises `ObservationLost` for a carried frame if one that it borrows from is missing.
        """
        spec, source = self._spec, self._setup.open_recording()
        frame = source.load(observed.frame_index)
        jpeg = encode_jpeg(frame.image_rgb)
        truth = _frame_facts(frame)
        truth.skip_reason, truth.author = observed.skip_reason, observed.author
        if observation := observed.observation:
            observation = completed(frame.index, observation, recording_map, stored, self._views)
            if not observation:
                raise ObservationLost(f"frame {frame.index} borrows from one that is not observed")
            if observation.is_carried:
                truth.carried_from = recording_map.stand_ins(frame.index)
            scene = self._scene(frame, jpeg, observation, frozenset(recording_map.recognised_names))
            names, seed = observation.names if spec.objects else (), frame_seed(jpeg, frame.index)
            edges_m = self._plan.identity.range_edges_m
            neighbours = same_views(
                recording_map.neighbours(frame.index), frame.index, source.views_per_image
            )
            space = (
                SeenSpace(frame, neighbours, source.pose, self._load_scan) if neighbours else None
            )
            context = Context(
                scene,
                edges_m,
                names,
                seed,
                spec.robot,
                source,
                space,
                _numerous_names(recording_map),
                self._schedule(recording_map, stored),
            )
            truth.questions = self._answer(observed, context)
            truth.instances = [one.record() for one in scene.observation.sightings]
            _note_objects(truth)
        map_digest = self.map_digest(recording_map, frame.index, stored)
        shown = {one for question in truth.answered for one in pictures_of(question, frame.index)}
        others = {
            one: _jpeg(frame, one) if one.frame_index == frame.index else self._jpeg_of(one)
            for one in sorted(shown - {Picture(frame.index)})
        }
        return FrameResult(jpeg, truth, self._plan.identity, map_digest, others, spec.twins)

    def map_digest(self, recording_map: RecordingMap, index: int, stored: Stored) -> str | None:
        """Changes whenever the map would change what this run says of the frame."""
        with_space = any(family.uses_seen_space for family in self._setup.families)
        own = digest(recording_map, index, _numerous_names(recording_map), with_space=with_space)
        schedule = self._schedule(recording_map, stored)
        over_views = schedule.digest(self._setup.families, index) if schedule else ""
        return (own or "") + over_views or None

    def _schedule(self, recording_map: RecordingMap, stored: Stored) -> Schedule | None:
        """Worked out once for each state of the map, and only by a run that uses it."""
        is_used = self._spec.oracle_model or any(one.needs == "map" for one in self._setup.families)
        if is_used and not (self._last_schedule and self._last_schedule.walk.map is recording_map):
            self._last_schedule = Schedule(recording_map, stored)
        return self._last_schedule

    def _load_jpeg(self, picture: Picture) -> bytes:
        return _jpeg(self._setup.open_recording().load_without_pose(picture.frame_index), picture)

    def _scene(
        self,
        frame: CalibratedFrame,
        jpeg: bytes,
        observation: Observation,
        recognised_names: frozenset[str],
    ) -> Scene:
        gates = self._setup.gates
        if self._spec.question_mode != "agentic":
            return Scene(frame, observation, gates, recognised_names)

        def observe_more(names: Sequence[str]) -> Observation:
            self._setup.check_models(perception := self._perception())
            return observe(frame, jpeg, perception, gates, names)

        return OracleScene(frame, observation, gates, recognised_names, observe_more)

    def _answer(self, observed: ObservedFrame, context: Context) -> list[QuestionRecord]:
        setup = self._setup
        if self._spec.question_mode == "agentic":
            measures = Measures(setup.families)
            return answer_proposals(setup.oracle, observed.proposals, context, measures)
        questions = [authored.question() for authored in observed.questions]
        questions += vocabulary_questions(setup.families, context)
        return answer_questions(questions, context, with_twins=self._spec.twins)


def _jpeg(frame: CalibratedFrame, picture: Picture) -> bytes:
    """A mirrored picture is compressed once, as its original is, so that it looks no worse."""
    return encode_jpeg(frame.image_rgb[:, ::-1] if picture.is_mirrored else frame.image_rgb)


def _numerous_names(recording_map: RecordingMap) -> frozenset[str] | None:
    """Those whose count says more than presence in some frame. Every frame depends on these."""
    if (most := recording_map.most_in_one_frame) is None:
        return None
    return frozenset(name for name, count in most.items() if count >= COUNT_EDGES[1])


def _note_objects(truth: GroundTruth) -> None:
    """Give each question the range of its nearest object, and each of its names' map object."""
    sure = sorted(
        (one for one in truth.instances if not one.doubt), key=lambda one: one.range_m or math.inf
    )
    nearest = {one.name: one.object_id for one in reversed(sure)}
    ranges_m = {one.id: one.range_m for one in truth.instances if one.range_m and not one.doubt}
    for question in truth.questions:
        if question.object_ids:  # its images together decided, and it has no one range
            continue
        measured = filter(None, map(ranges_m.get, question.instance_ids))
        question.range_m = min(measured, default=None)
        if any(object_ids := [nearest.get(name) for name in question.objects]):
            question.object_ids = object_ids


def _frame_facts(frame: CalibratedFrame) -> GroundTruth:
    truth = GroundTruth(
        frame_index=frame.index,
        image_ts=frame.image_ts,
        width=frame.camera.width,
        height=frame.camera.height,
        no_cloud_reason=frame.no_cloud_reason,
    )
    if cloud := frame.cloud:
        truth.cloud = CloudRecord(
            ts=cloud.ts,
            sync_offset_s=round(cloud.ts - frame.image_ts, 6),
            point_count=len(cloud.points_xyz),
            camera_from_cloud=cloud.camera_from_cloud.tolist(),
            transform_source=cloud.transform_source,
        )
    return truth
