"""Finding, before a run, which of its families the recording cannot answer."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from groundqa.errors import FrameError, InputError
from groundqa.generation.range_edges import ranges_in_view_m
from groundqa.questions.registry import choose_families, families, only_the_map_names_objects
from groundqa.sources.source import FrameSource
from groundqa.spec import RunSpec

_SAMPLED_FRAMES = 24


def check_answerable(
    spec: RunSpec, family_names: Sequence[str], source: FrameSource, *, is_extension: bool
) -> list[str]:
    """A warning for each reason why some chosen families will give no case. Refuse if all will."""
    if not spec.families:
        return []
    lacks, by_reason = _Lacks(spec, source, is_extension), defaultdict(list)
    for name in family_names:
        if reason := lacks.of(families()[name].needs):
            by_reason[reason].append(name)
    warnings = [f"{', '.join(names)} can give no case: {why}" for why, names in by_reason.items()]
    if sum(map(len, by_reason.values())) == len(family_names) and spec.question_mode != "agentic":
        refusal = f"{'; '.join(warnings)}; or choose other `families`"
        if source.warnings:  # they may say why poses or points that it has are not used
            refusal += f". Of this recording: {'; '.join(source.warnings)}"
        raise InputError(refusal, field="families")
    return warnings


class _Lacks:
    """Each answer is the cause and its fix, or None. Nothing is read until it is needed."""

    def __init__(self, spec: RunSpec, source: FrameSource, is_extension: bool) -> None:
        self._spec, self._source, self._is_extension = spec, source, is_extension
        self._indices = range(spec.start_index, spec.stop_index or 0, spec.stride)
        self._sample = self._indices[:: len(self._indices) // _SAMPLED_FRAMES + 1]

    def of(self, need: str) -> str | None:
        match need:
            case "cloud":
                return self._cloud
            case "poses":
                return self._poses
            case "map":
                return self._map or self._poses or self._cloud
        return None

    @cached_property
    def _map(self) -> str | None:
        if not self._spec.map:
            return "the run makes no map; turn `map` on"
        if self._spec.gates != "careful":
            return "literal gates make no map; set `gates` to careful"
        is_authored = self._spec.author_model and self._spec.question_mode == "constrained"
        if is_authored and only_the_map_names_objects(choose_families(self._spec.families)):
            return "an author names nothing for the map to hold; remove `author_model`"
        if len(self._indices) < 2 and not self._is_extension:
            return "one frame makes no map; ask about more frames"
        return None

    @cached_property
    def _poses(self) -> str | None:
        if self._source.poses_are_estimated:
            return None
        if any(self._source.pose(index) is not None for index in self._sample):
            return None
        return "the recording has no poses; record TF or odometry, or add a trajectory file"

    @cached_property
    def _cloud(self) -> str | None:
        reason = None
        for index in self._sample:
            with suppress(FrameError):
                if len(ranges_in_view_m(frame := self._source.load_without_pose(index))):
                    return None
                reason = reason or frame.no_cloud_reason or "none lies in the camera's view"
        return reason and f"the frames have no points ({reason}); use a recording with depth"
