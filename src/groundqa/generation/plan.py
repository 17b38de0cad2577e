"""Turning a request into a plan that any worker can carry out in exactly the same way."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from groundqa.chat.catalog import Endpoint, default_author, resolve_model
from groundqa.dataset import blocks
from groundqa.dataset.finalise import finalise
from groundqa.dataset.identity import RunIdentity
from groundqa.dataset.store import DatasetStore
from groundqa.dataset.summary import RunSummary
from groundqa.errors import InputError, PlanOutdated, blaming
from groundqa.generation.answerable import check_answerable
from groundqa.generation.range_edges import default_range_edges_m
from groundqa.observation.finding import SAMPLED_VIEWS, find_names
from groundqa.perception.protocol import ModelSet, Perception
from groundqa.questions.registry import (
    choose_families,
    families,
    name_objects,
    only_the_map_names_objects,
)
from groundqa.settings import Settings
from groundqa.sources.distinct import distinct_frames
from groundqa.sources.registry import FILE_KEYS, open_source
from groundqa.sources.source import FrameSource
from groundqa.sources.stepping import frames_between
from groundqa.spec import RunSpec

MAX_COMPARED_ON_SERVER = 10_000  # each is decoded while the run is planned

# Raise one when a change could alter a question or a label, so that old frames are not resumed.
VERSIONS = {"question_author_version": 2, "question_parser_version": 1, "rules_version": 3}


def versions_for(family_names: Sequence[str]) -> dict[str, int]:
    """The versions of the rules here. A family's revision concerns only the runs that ask it."""
    revisions = sum(one.revision for one in families().values() if one.name in family_names)
    return VERSIONS | {"rules_version": VERSIONS["rules_version"] + revisions}


class RunPlan(BaseModel):
    model_config = ConfigDict(frozen=True)

    spec: RunSpec  # with absolute paths, an end, range edges, and its author chosen
    identity: RunIdentity
    on_server: bool
    warnings: list[str]  # about the recording
    picture_hosts: dict[str, str] = {}  # by language model
    views_per_image: int = 1  # more for panoramas
    distinct_frames: list[int] | None = None  # those that `distinct_views` keeps
    awaits_names: bool = False  # no frame can be made until `with_names` has found them

    @property
    def requested_indices(self) -> Sequence[int]:
        start, stop, stride = self.spec.start_index, self.spec.stop_index or 0, self.spec.stride
        return frames_between(start, stop, stride, self.views_per_image)

    @property
    def frame_indices(self) -> Sequence[int]:
        return self.distinct_frames or self.requested_indices

    @property
    def may_carry(self) -> bool:
        """Whether frames may be spared the models, where the recording has poses and points."""
        has_names = self.spec.objects or self.awaits_names
        return bool(self.identity.map and has_names and not self.spec.observe_all)

    @property
    def output(self) -> Path:
        return Path(str(self.spec.output))

    def open_unchanged(self) -> FrameSource:
        """Open the recording, provided that it and the rules are those that were planned with."""
        versions = versions_for(self.identity.families)
        if any(getattr(self.identity, key) < version for key, version in versions.items()):
            raise PlanOutdated(
                "the run was planned under an earlier release's rules; submit its spec again, "
                "with another output if it has made frames"
            )
        recording = Path(self.spec.recording)
        source = open_source(recording, self.spec.recording_options, confined=self.on_server)
        if source.fingerprint != self.identity.recording_fingerprint:
            raise InputError(
                f"{recording.name} has changed since the run was planned; restore it and retry, "
                "or submit the spec again with another output"
            )
        return source

    def with_names(self, perception: Perception) -> "RunPlan":
        """The plan with the names that the models find in the recording, if it awaits them."""
        if not self.awaits_names:
            return self
        DatasetStore(self.output).check_resumable(self.identity)  # before any model time is spent
        source = self.open_unchanged()
        names = [found.name for found in find_names(source, perception)]
        warnings = list(self.warnings)
        if not names:
            warnings.append(
                f"the models are sure of no everyday object in the "
                f"{min(source.frame_count, SAMPLED_VIEWS)} sampled views of "
                f"{Path(self.spec.recording).name}; say what to ask about with `objects`"
            )
            if all(name_objects([family]) for family in self.identity.families):
                raise InputError(warnings[-1], field="objects")
        named = {"objects": names or None}
        return self.model_copy(
            update={
                "spec": self.spec.model_copy(update=named),
                "identity": self.identity.model_copy(update=named),
                "warnings": warnings,
                "awaits_names": False,
            }
        )

    def cache_finished_block(self, position: int) -> None:
        """Save the block of frames that a run has left well behind on reaching this position."""
        if (at := position - blocks.UNSAVED_FRAMES) > 0:
            last, following = map(blocks.block_indices, self.frame_indices[at - 1 : at + 1])
            if last != following:
                blocks.save_block(self.output, Path(self.spec.recording).name, last)

    def finalise(self, failures: Mapping[int, str]) -> RunSummary:
        """Gather the complete frames into the dataset's public files."""
        return finalise(self.output, self.spec, self.identity, self.warnings, failures)


def default_dataset_name(recording: Path) -> str:
    """A folder has no suffix to lose, though its name may have dots, as a bag's date does."""
    return f"{recording.name if recording.is_dir() else recording.stem}-frames"


def plan_run(
    spec: RunSpec,
    settings: Settings,
    models: ModelSet,
    *,
    recording: Path,
    output: Path,
    on_server: bool = False,
    compare_views: bool = True,
) -> RunPlan:
    """Check the request against its recording and settle all that needs no model.

    A dataset that is extended keeps its names and range edges, unless the spec gives others.
    The spec names its other files by their paths. On a server, only the operator's listed
    language models may be named. Without `compare_views`, `distinct_views` is only checked.
    """
    spec = spec.model_copy(update={"recording": str(recording), "output": str(output)})
    source = open_source(recording, spec.recording_options, confined=on_server)
    frame_count = source.frame_count
    if spec.start_index >= frame_count:
        raise InputError(
            f"`start_index` {spec.start_index} is past the end of {recording.name}, "
            f"which has {frame_count} frames; give an index below {frame_count}",
            field="start_index",
        )
    stop_index = min(spec.stop_index or frame_count, frame_count)
    spec = with_author(spec, settings).model_copy(update={"stop_index": stop_index})
    endpoints = {}
    for key in ("author_model", "oracle_model"):
        if name := getattr(spec, key):
            with blaming(key):
                endpoints[name] = endpoint_of(name, settings, on_server=on_server)
    family_names = choose_families(spec.families)
    stored = DatasetStore(output).identity()
    unanswerable = check_answerable(spec, family_names, source, is_extension=bool(stored))
    edges_m = spec.range_edges_m or (
        stored.range_edges_m if stored else default_range_edges_m(source)
    )
    spec = spec.model_copy(update={"range_edges_m": edges_m})
    awaits_names = not (spec.objects or spec.author_model)
    if awaits_names and stored and stored.author == "vocabulary":
        spec, awaits_names = spec.model_copy(update={"objects": stored.objects}), False

    identity = RunIdentity(
        recording_fingerprint=source.fingerprint,
        question_mode=spec.question_mode,
        author="image" if spec.author_model else "vocabulary",
        objects=spec.objects and sorted(spec.objects),
        families=family_names,
        robot=spec.robot,
        map=spec.map and spec.gates == "careful",
        author_model=spec.author_model,
        oracle_model=spec.oracle_model,
        served_as={name: endpoint.model for name, endpoint in endpoints.items()},
        gates=spec.gates,
        grounding=spec.grounding,
        range_edges_m=edges_m,
        # Files count by their content, which is in the fingerprint.
        reading=spec.recording_options.model_dump(exclude=FILE_KEYS),
        models=models,
        **versions_for(family_names),
    )
    plan = RunPlan(
        spec=spec,
        identity=identity,
        on_server=on_server,
        warnings=[*source.warnings, *unanswerable],
        views_per_image=source.views_per_image,
        picture_hosts={name: endpoint.host for name, endpoint in endpoints.items()},
        awaits_names=awaits_names and name_objects(family_names),
    )
    if not spec.distinct_views:
        return plan
    if on_server and (count := len(plan.requested_indices)) > MAX_COMPARED_ON_SERVER:
        raise InputError(
            f"`distinct_views` compares at most {MAX_COMPARED_ON_SERVER:,} frames on a server, not "
            f"{count:,}; raise `stride` or lower `stop_index`",
            field="distinct_views",
        )
    kept = distinct_frames(source, plan.requested_indices) if compare_views else None
    return plan.model_copy(update={"distinct_frames": kept})


def endpoint_of(name: str, settings: Settings, *, on_server: bool) -> Endpoint:
    return resolve_model(name, settings, listed_only=on_server)


def with_author(spec: RunSpec, settings: Settings) -> RunSpec:
    """The spec with the author and the oracle that it leaves to the defaults."""
    if spec.objects:
        return spec
    author = spec.author_model or default_author(settings)
    if spec.question_mode == "constrained":
        if only_the_map_names_objects(choose_families(spec.families)):
            return spec
        return spec.model_copy(update={"author_model": author})
    if author is None:
        raise InputError(
            "agentic mode needs a language model; give `author_model`, or name a default_author "
            "in $GROUNDQA_HOME/models.toml",
            field="author_model",
        )
    return spec.model_copy(
        update={"author_model": author, "oracle_model": spec.oracle_model or author}
    )
