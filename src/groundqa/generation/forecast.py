"""What a run would do and cost, worked out with no model."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from groundqa.dataset import layout
from groundqa.dataset.store import DatasetStore
from groundqa.errors import FrameError
from groundqa.generation.plan import RunPlan
from groundqa.mapping.coverage import frames_around
from groundqa.observation.finding import CROPS_PER_VIEW, SAMPLED_VIEWS
from groundqa.observation.gates import Gates
from groundqa.observation.ranging import RangeFinder
from groundqa.observation.tiling import tiles_of
from groundqa.perception.protocol import DetectorTraits
from groundqa.questions.agentic.oracle import MAX_TOOL_CALLS
from groundqa.questions.registry import name_objects
from groundqa.questions.wording import range_choices
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.registry import open_source
from groundqa.sources.source import FrameSource

_SAMPLED_FRAMES = 12
_REACH_QUANTILE = 0.99  # a few stray points cannot measure an object
_NAMED_BOXES = 5  # in a typical frame
_MIN_TIMED_FRAMES, _MAX_TIMED_FRAMES = 3, 50
_SLOWEST_OF_A_RUN = 10  # a gap of more times the median is a pause between two runs

# For one view on one core, from benchmarks/label_cost.py on a processor without VNNI.
_CORE_SECONDS = {"detector": 1.6, "segmenter": 1.6, "namer": 0.5, "verifier": 4.0}
_CORES_EXPONENT, _MAX_CORES = 0.7, 16  # twice the cores are assumed to be 1.6 times as fast
_ASSUMED_GPU_FRAME_S = 0.5
_ASSUMED_CHAT_S = 3.0
_ASSUMED_GEOMETRY_S = 0.3


class Forecast(BaseModel):
    frame_count: int
    frames_left_out: int  # by `distinct_views`
    first_frame: int
    last_frame: int
    stride: int
    already_complete: int
    objects: list[str] | None
    finds_names: bool  # the run would begin by looking for its objects
    range_edges_m: list[float]
    model_calls: dict[str, int]
    seconds: float  # roughly, for the frames that are not observed yet
    seconds_basis: str
    may_need_less: bool  # every frame is counted, though covered ones will need no model
    cloud_reach_m: float | None
    unreachable_buckets: list[str]


def forecast(plan: RunPlan, detector: DetectorTraits) -> Forecast:
    indices, store = plan.frame_indices, DatasetStore(plan.output)
    store.check_resumable(plan.identity)
    complete = list(filter(store.is_complete, indices))
    observed = list(filter(store.observations.has, indices))
    remaining = len(indices) - len({*complete, *observed})
    source = open_source(Path(plan.spec.recording), plan.spec.recording_options)
    gates, frames = Gates.named(plan.spec.gates, plan.spec.grounding), _sample(plan, source)
    reach_m = _reach_m(frames, gates)
    edges_m = plan.identity.range_edges_m
    buckets = zip([0.0, *edges_m], range_choices(edges_m), strict=True)
    calls = _calls_per_frame(plan, frames, gates, detector)
    frame_s, basis = _pace_so_far(plan, observed) or _typical_pace(plan, calls)
    total_calls, seconds = {model: n * remaining for model, n in calls.items()}, frame_s * remaining
    if plan.awaits_names:
        views = len(source.sample_indices(SAMPLED_VIEWS))
        per_view = {"detector": 1, "namer": CROPS_PER_VIEW}
        total_calls |= {one: total_calls.get(one, 0) + n * views for one, n in per_view.items()}
        seconds += _typical_pace(plan, per_view)[0] * views
    return Forecast(
        frame_count=len(indices),
        frames_left_out=len(plan.requested_indices) - len(indices),
        first_frame=indices[0],
        last_frame=indices[-1],
        stride=plan.spec.stride,
        already_complete=len(complete),
        objects=plan.spec.objects,
        finds_names=plan.awaits_names,
        range_edges_m=edges_m,
        model_calls=total_calls,
        seconds=round(seconds, 1),
        seconds_basis=basis,
        may_need_less=bool(calls and remaining) and _may_carry(plan, source, frames),
        cloud_reach_m=reach_m,
        unreachable_buckets=[name for near_m, name in buckets if (reach_m or 0) <= near_m],
    )


def _may_carry(plan: RunPlan, source: FrameSource, frames: list[CalibratedFrame]) -> bool:
    """Estimated poses are taken on trust, since working them out takes time."""
    indices = plan.frame_indices
    is_long_enough = any(frames_around(indices, index) for index in indices[:2])
    placed = (
        one for one in frames if one.world_from_camera is not None or source.poses_are_estimated
    )
    return plan.may_carry and is_long_enough and any(frame.cloud for frame in placed)


def _sample(plan: RunPlan, source: FrameSource) -> list[CalibratedFrame]:
    frames = []
    for index in plan.frame_indices[:: len(plan.frame_indices) // _SAMPLED_FRAMES + 1]:
        with suppress(FrameError):
            frames.append(source.load_without_pose(index))
    return frames


def _reach_m(frames: list[CalibratedFrame], gates: Gates) -> float | None:
    clouds = (RangeFinder(f.cloud, f.camera, gates).ranges_m for f in frames if f.cloud)
    reaches_m = [float(np.quantile(ranges, _REACH_QUANTILE)) for ranges in clouds if len(ranges)]
    return round(max(reaches_m), 2) if reaches_m else None


def _calls_per_frame(
    plan: RunPlan, frames: list[CalibratedFrame], gates: Gates, detector: DetectorTraits
) -> dict[str, int]:
    """For the models that look at images, the views that each must encode: that is the cost."""
    # A family with no parameters names no object, so no model has anything to look for.
    if not (name_objects(plan.identity.families) or plan.spec.oracle_model):
        return {}
    tilings = (tiles_of(f.camera.width, f.camera.height, detector.input_px) for f in frames)
    tiles = max(map(len, tilings), default=0) if gates.use_tiles else 0
    calls = {"detector": 1 + tiles, "segmenter": 1}
    if gates.check_names:
        calls["namer"] = _NAMED_BOXES
    if gates.verify_absence:
        calls["verifier"] = max(tiles, 1)
    if plan.spec.author_model:
        calls["author"] = 1
    if plan.spec.oracle_model:
        calls["oracle"] = MAX_TOOL_CALLS  # about five questions of five turns
    return calls


def _pace_so_far(plan: RunPlan, observed: Sequence[int]) -> tuple[float, str] | None:
    """Seconds a frame, from when the last observations were written. Asking adds little."""
    latest = observed[-_MAX_TIMED_FRAMES:]
    if len(latest) < _MIN_TIMED_FRAMES:
        return None
    files = (plan.output / layout.observation_path(index) for index in latest)
    gaps_s = np.diff(sorted(file.stat().st_mtime for file in files))
    # Frames differ, so the mean is wanted, but not that of a night between two runs.
    frame_s = gaps_s[gaps_s <= _SLOWEST_OF_A_RUN * np.quantile(gaps_s, 0.5, method="lower")].mean()
    return float(frame_s), "at the pace of the frames that are observed"


def _typical_pace(plan: RunPlan, calls: dict[str, int]) -> tuple[float, str]:
    chat_s = _ASSUMED_CHAT_S * (calls.get("author", 0) + calls.get("oracle", 0))
    advice = f"make {_MIN_TIMED_FRAMES} frames first for a measured figure"
    if not calls:
        return _ASSUMED_GEOMETRY_S, f"by the usual cost of a frame with no model; {advice}"
    if plan.identity.models.profile == "gpu":
        return _ASSUMED_GPU_FRAME_S + chat_s, f"by a guess at a GPU's speed; {advice}"
    cores = min(os.cpu_count() or 1, _MAX_CORES)
    core_s = sum(seconds * calls.get(model, 0) for model, seconds in _CORE_SECONDS.items())
    frame_s = core_s / cores**_CORES_EXPONENT + chat_s
    return frame_s, f"by the cpu models' usual cost on {cores} cores; {advice}"
