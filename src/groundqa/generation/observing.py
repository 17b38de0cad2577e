"""The first stage of a run: an author chooses names, and the vision models look for them."""

import json
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, JsonValue

from groundqa.files.images import encode_jpeg
from groundqa.generation.plan import RunPlan
from groundqa.generation.run_setup import RunSetup, frame_seed
from groundqa.mapping.coverage import Views
from groundqa.observation.observe import observe
from groundqa.observation.quality import unfit_reason
from groundqa.observation.sightings import Observation
from groundqa.perception.protocol import Perception
from groundqa.questions.agentic.measures import Measures
from groundqa.questions.agentic.proposals import Proposal, propose
from groundqa.questions.authors.image import image_questions
from groundqa.questions.family import Family
from groundqa.questions.records import AuthorAudit
from groundqa.questions.registry import families, name_objects
from groundqa.settings import Settings

FORMAT_VERSION = 1

_STRETCH = 32  # frames


class AuthoredQuestion(BaseModel):
    """A question that the image author chose, as plain data."""

    model_config = ConfigDict(frozen=True)

    family: str
    fields: dict[str, JsonValue]

    @classmethod
    def of(cls, question: Family) -> Self:
        return cls(family=question.name, fields=question.model_dump(mode="json"))

    def question(self) -> Family:
        # Families are strict, so only as JSON does a list pass for a tuple.
        return families()[self.family].model_validate_json(json.dumps(self.fields))


class ObservedFrame(BaseModel):
    """All that asking needs besides the recording. It survives JSON unchanged."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    frame_index: int
    skip_reason: str | None = None
    observation: Observation | None = None  # None for a frame that is skipped
    questions: tuple[AuthoredQuestion, ...] = ()  # from the image author
    proposals: tuple[Proposal, ...] = ()  # from the agentic author
    author: AuthorAudit = AuthorAudit()

    @property
    def sure_names(self) -> frozenset[str]:
        """The casefolded names that have a sure sighting."""
        return self.observation.sure_names if self.observation else frozenset()


class FrameObserver:
    def __init__(self, plan: RunPlan, perception: Perception, settings: Settings) -> None:
        self._spec, self._perception = plan.spec, perception
        self._has_map, self._range_edges_m = plan.identity.map, plan.identity.range_edges_m
        self._setup = RunSetup(plan, settings)
        self._views = Views(self._setup.open_recording, self._setup.gates)

    def observe(self, index: int, around: Sequence[int] = ()) -> ObservedFrame:
        """Load one frame and observe it. An `Outage` is raised, never recorded.

        The models are spared whatever the frames `around` it show as well.
        """
        setup = self._setup
        source = setup.open_recording()
        setup.check_models(self._perception)
        frame = source.load(index)
        if skip_reason := unfit_reason(frame.image_rgb, setup.gates):
            return ObservedFrame(frame_index=index, skip_reason=skip_reason)
        jpeg = encode_jpeg(frame.image_rgb)
        authored, names = self._choose_names(index, jpeg)
        is_mapped = self._has_map and frame.world_from_camera is not None and bool(frame.cloud)
        coverage = self._views.coverage(index, around if is_mapped and names else ())
        # Frames of one stretch verify the same absent names, so that they can vouch for each other.
        seed = f"stretch {index // _STRETCH}" if is_mapped else frame_seed(jpeg, index)
        observation = observe(
            frame,
            jpeg,
            self._perception,
            setup.gates,
            () if coverage.is_whole else names,
            absence_seed=seed if self._spec.objects else None,
            for_map=self._has_map,
            borrow_absences=bool(coverage.around),
        )
        observation = observation.model_copy(
            update={"around": coverage.around, "is_carried": coverage.is_whole}
        )
        observed = authored.model_copy(update={"observation": observation})
        # Through JSON, so that asking at once and asking from a stored copy cannot differ.
        return ObservedFrame.model_validate_json(observed.model_dump_json())

    def _choose_names(self, index: int, jpeg: bytes) -> tuple[ObservedFrame, list[str]]:
        """What the author wants to ask, and the names that the models must look for."""
        spec, setup = self._spec, self._setup
        if spec.question_mode == "agentic":
            proposals, audit = propose(setup.author, jpeg, Measures(setup.families))
            names = [name for one in proposals for name in one.object_queries]
            return ObservedFrame(frame_index=index, proposals=tuple(proposals), author=audit), names
        if not spec.author_model:
            names_any = name_objects(family.name for family in setup.families)
            return ObservedFrame(frame_index=index), (spec.objects or []) if names_any else []
        # A family with no parameters leaves an author nothing to choose. Nor do the map's.
        if not (offered := [f for f in setup.families if f.model_fields and f.needs != "map"]):
            return ObservedFrame(frame_index=index), []
        questions, audit = image_questions(
            setup.author,
            jpeg,
            offered,
            self._range_edges_m,
            ask_about_absent=setup.gates.verify_absence,
        )
        stored = tuple(map(AuthoredQuestion.of, questions))
        names = [name for one in questions for name in one.objects]
        return ObservedFrame(frame_index=index, questions=stored, author=audit), names
