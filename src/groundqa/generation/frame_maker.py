"""The one function that makes one frame, for the Celery task and the local command alike."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from groundqa.chat.client import ChatModel
from groundqa.dataset.identity import first_difference
from groundqa.dataset.records import CloudRecord, FrameResult, GroundTruth
from groundqa.errors import ModelMismatch
from groundqa.files.images import encode_jpeg
from groundqa.generation.plan import RunPlan, endpoint_of, versions_for
from groundqa.observation.gates import Gates
from groundqa.observation.quality import unfit_reason
from groundqa.perception.protocol import Perception
from groundqa.questions.agentic.measures import Measures
from groundqa.questions.agentic.oracle import answer_proposals
from groundqa.questions.agentic.proposals import propose
from groundqa.questions.answering import answer_questions
from groundqa.questions.authors.image import image_questions
from groundqa.questions.authors.vocabulary import vocabulary_questions
from groundqa.questions.family import Context, Family
from groundqa.questions.registry import families
from groundqa.questions.scene import Scene
from groundqa.settings import Settings
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.source import FrameSource

_ContextFor = Callable[[Sequence[str]], Context]  # given the names that the questions will use


class FrameMaker:
    def __init__(self, plan: RunPlan, perception: Perception, settings: Settings) -> None:
        self._plan, self._spec = plan, plan.spec
        self._perception, self._settings = perception, settings
        self._gates = Gates.named(plan.spec.gates, plan.spec.grounding)

    def make(self, index: int) -> FrameResult:
        """Load one frame, write its questions and answer them.

        Weak evidence is recorded as a rejection. An `Outage` is raised, never recorded.
        """
        source = self._open_as_planned()
        frame = source.load(index)
        jpeg = encode_jpeg(frame.image_rgb)
        truth = _frame_facts(frame)
        truth.skip_reason = unfit_reason(frame.image_rgb, self._gates)
        if truth.skip_reason is None:
            context_for = partial(self._context, source, frame, jpeg)
            is_agentic = self._spec.question_mode == "agentic"
            ask = self._ask_freely if is_agentic else self._ask_in_families
            scene = ask(truth, jpeg, context_for).scene
            truth.instances = [instance.record() for instance in scene.all_instances()]
            _note_ranges(truth)
        return FrameResult(jpeg, truth, self._plan.identity)

    def _open_as_planned(self) -> FrameSource:
        """The recording, once this process is known to match what the run was planned with."""
        source = self._plan.open_unchanged()
        # Not the plan's names, so that a family that is missing here is reported as such.
        versions = versions_for([family.name for family in self._families])
        here = {**versions, "models": self._perception.models().model_dump()}
        if difference := first_difference(self._plan.identity.model_dump(include=set(here)), here):
            raise ModelMismatch(f"since the run started, {difference}; restore it or start anew")
        return source

    def _ask_in_families(
        self, truth: GroundTruth, jpeg: bytes, context_for: _ContextFor
    ) -> Context:
        edges_m, names = self._spec.range_edges_m, self._spec.objects or ()
        asked: list[Family] = []
        # A family with no parameters leaves an author nothing to choose.
        if not names and (offered := [one for one in self._families if one.model_fields]):
            asked, truth.author = image_questions(
                self._author, jpeg, offered, edges_m, ask_about_absent=self._gates.verify_absence
            )
        context = context_for([*names, *(name for one in asked for name in one.objects)])
        asked += vocabulary_questions(self._families, context)
        truth.questions = answer_questions(asked, context)
        return context

    def _ask_freely(self, truth: GroundTruth, jpeg: bytes, context_for: _ContextFor) -> Context:
        measures = Measures(self._families)
        proposals, truth.author = propose(self._author, jpeg, measures)
        context = context_for([name for one in proposals for name in one.object_queries])
        truth.questions = answer_proposals(self._oracle, proposals, context, measures)
        return context

    def _context(
        self, source: FrameSource, frame: CalibratedFrame, jpeg: bytes, asked: Sequence[str]
    ) -> Context:
        spec, scene = self._spec, Scene(frame, jpeg, self._perception, self._gates, asked)
        # The pixels stand for the recording: its file format and its cloud play no part.
        seed = f"{hashlib.sha256(jpeg).hexdigest()} {frame.index}"
        return Context(scene, spec.range_edges_m, spec.objects or (), seed, spec.robot, source)

    @cached_property
    def _families(self) -> list[type[Family]]:
        if missing := set(self._plan.identity.families) - families().keys():
            raise ModelMismatch(f"the family {min(missing)} is not installed here; install it")
        return [families()[name] for name in self._plan.identity.families]

    @cached_property
    def _author(self) -> ChatModel:
        return self._chat_model(str(self._spec.author_model))

    @cached_property
    def _oracle(self) -> ChatModel:
        return self._chat_model(str(self._spec.oracle_model))

    def _chat_model(self, name: str) -> ChatModel:
        endpoint = endpoint_of(name, self._settings, on_server=self._plan.on_server)
        if endpoint.model != (planned := self._plan.identity.served_as[name]):
            raise ModelMismatch(f"{name} was {planned} and is now {endpoint.model}; restore it")
        return ChatModel(endpoint)


def _note_ranges(truth: GroundTruth) -> None:
    ranges_m = {one.id: one.range_m for one in truth.instances if one.range_m and not one.doubt}
    for question in truth.questions:
        measured = filter(None, map(ranges_m.get, question.instance_ids))
        question.range_m = min(measured, default=None)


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
