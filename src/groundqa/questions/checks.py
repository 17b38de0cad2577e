"""The checks that several families share. Each gives evidence, or raises a `Rejection`."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from groundqa.geometry.boxes import Box
from groundqa.geometry.masks import raggedness
from groundqa.observation.sightings import Measurement, Sighting, Span
from groundqa.observation.vocabulary import with_article
from groundqa.perception.protocol import Mask
from groundqa.questions import marks
from groundqa.questions.family import Context, Label, Rejection
from groundqa.questions.measuring.floor_view import FloorView
from groundqa.questions.measuring.motion import Motion, earlier_view
from groundqa.questions.measuring.solids import Extreme, Solid
from groundqa.questions.scene import IN_FRAMES_AROUND, Scene
from groundqa.questions.wording import SIDES
from groundqa.sources.frame import CalibratedFrame

MAX_SPREAD = 0.1  # of a number's value, either way
_AREA_ERROR, _RIM_ERROR_PX = 0.1, 3
_MAX_RAGGEDNESS = 1.2  # a segmenter that is unsure where an object ends leaves specks and holes

REASONS = {
    "no_visual_detection": "The detector found no box.",
    "doubtful_detection": "Every box is weak, or fits another name better.",
    "unverified_absence": "No box was found, but absence could not be confirmed.",
    "unrecognised_name": "The models may be blind to this thing: it was sure in no frame.",
    "ambiguous_visual_object": 'Several instances could be "the" object.',
    "doubtful_instance": "A doubtful instance would give another answer.",
    "duplicate_object_id": "Two names are of the same object.",
    "no_mask": "The segmenter gave no usable mask.",
    "ragged_mask": "The segmenter was unsure where the object ends.",
    "mixed_mask": "The mask takes in another object.",
    "no_cloud": "The frame has no point cloud that can be aligned with it.",
    "no_grounded_object": "No sure instance has a mask with enough points on it.",
    "range_crosses_edge": "The range's spread crosses an edge or the threshold.",
    "doubtful_nearest": "A doubtful or unmeasured instance could be nearer.",
    "no_floor": "The cloud shows no surface that is surely the floor.",
    "no_clean_surface": "Too few points lie well inside the mask, or they are not of one body.",
    "cut_off_or_hidden": "The part that decides the answer may be out of view.",
    "spread_too_wide": "The measurement is uncertain by more than a tenth.",
    "no_pose": "The recording gives no pose for the camera.",
    "no_earlier_view": "No earlier frame is far enough from this one and shares its view.",
}


def sure_instances(scene: Scene, name: str) -> list[Sighting]:
    seen = scene.seen(name)
    if sure := [instance for instance in seen if instance.is_sure]:
        return sure
    if seen:
        raise Rejection("doubtful_detection", f"the likeliest {name} box: {seen[0].doubt}")
    raise Rejection("no_visual_detection", f"the detector found no {name}{scene.where_detected}")


def only_sure(scene: Scene, name: str) -> Sighting:
    only, *others = sure_instances(scene, name)
    if others:
        raise Rejection("ambiguous_visual_object", f"{len(others) + 1} could be the {name}")
    return only


def the_only(scene: Scene, name: str) -> tuple[Sighting, Mask]:
    """What "the chair" means, with its mask: exactly one sure instance, and no doubtful one."""
    only = only_sure(scene, name)
    if doubts := scene.doubts_about(only):
        raise Rejection("doubtful_instance", f"one {name} box is in doubt: {doubts[0]}")
    if only.mask is None:
        raise Rejection("no_mask", f"the segmenter gave no usable mask of the {name}")
    if raggedness(only.mask) > _MAX_RAGGEDNESS:
        raise Rejection("ragged_mask", f"the {name}'s mask may take in other things, or miss parts")
    if other := only.overlapping_name:
        raise Rejection("mixed_mask", f"the {name}'s mask may take in {with_article(other)}")
    return only, only.mask


def verified_absence(scene: Scene, name: str) -> str:
    """The evidence that a name with no box is not in the image. Every "no" and "0" rests on it."""
    if not scene.gates.verify_absence:
        raise Rejection(
            "no_visual_detection", "the detector found none, which does not show absence"
        )
    if not scene.is_recognisable(name):
        raise Rejection(
            "unrecognised_name",
            f"no {name} was sure in any frame, so the models may miss one that is there",
        )
    if not (absence := scene.observation.absences.get(name)):
        raise Rejection("unverified_absence", "the verifier was not asked about it in this frame")
    if absence.lookalike:
        raise Rejection("unverified_absence", f"the {absence.lookalike} in view might pass for one")
    yes = max(absence.yes_probabilities)
    if not absence.is_verified:
        raise Rejection(
            "unverified_absence", f"the detector found none, but the verifier gives {yes:.0%}"
        )
    found_none = f"the detector found none{scene.where_detected}"
    where = (" there" if scene.where_detected else IN_FRAMES_AROUND) * absence.is_borrowed
    return f"{found_none}, and the verifier gives only {yes:.0%}{where}"


def side_of(column_px: float, width: int) -> str:
    return SIDES[bisect_right((width / 3, 2 * width / 3), column_px)]


def possible_sides(scene: Scene, box: Box, column_px: float | None = None) -> set[str]:
    """One side, or two where the box's centre, or the given column of it, sits on a border."""
    width, gates = scene.frame.camera.width, scene.gates
    column_px = box.centre[0] if column_px is None else column_px
    margin_px = max(gates.side_margin * width, gates.box_centre_margin * box.width)
    return {side_of(column_px - margin_px, width), side_of(column_px + margin_px, width)}


def image_share(mask: Mask) -> Span:
    """The share of the image that an object covers, allowing for a mask that is a little off."""
    share = float(mask.mean())
    rim = float(cv2.dilate(mask.astype(np.uint8), np.ones((3, 3), np.uint8)).mean()) - share
    error = max(_AREA_ERROR * share, _RIM_ERROR_PX * rim)  # a thin object is mostly rim
    return Span(share - error, share + error)


def column_px(instance: Sighting) -> float:
    return instance.measurement.column_px if instance.measurement else instance.box_xyxy.centre[0]


def candidates(scene: Scene, name: str) -> list[Sighting]:
    """The instances that have a say in a geometric answer."""
    need_cloud(scene)
    return [i for i in scene.grounded(name) if i.measurement or scene.gates.doubt_vetoes]


def measurements(instances: Sequence[Sighting]) -> list[Measurement]:
    return [i.measurement for i in instances if i.is_sure and i.measurement]


def nearest_measured(instances: Sequence[Sighting], name: str) -> Measurement:
    if not (measured := measurements(instances)):
        raise Rejection("no_grounded_object", f"no sure {name} has a mask with enough points on it")
    return min(measured, key=lambda measurement: measurement.range_m)


def nearest_span_m(possible: Sequence[Sighting], certain: Sequence[Sighting]) -> Span:
    """The nearest is no nearer than anything that may count, nor farther than one that does."""
    return Span(
        min(instance.range_span_m.low for instance in possible),
        min((i.range_span_m.high for i in certain if i.is_sure), default=math.inf),
    )


def describe(measured: Measurement) -> str:
    low_m, high_m = measured.range_span_m
    spread = f" ({low_m:.2f} to {high_m:.2f})" if low_m < high_m else ""
    return f"{measured.range_m:.2f} m{spread} by {measured.point_count} points"


def by_nearest_range(
    scene: Scene, name: str, edges_m: Sequence[float], choices: Sequence[str]
) -> Label:
    """The choice for the nearest instance's range, if every range that it may have agrees."""
    instances = candidates(scene, name)
    nearest = nearest_measured(instances, name)
    explanation = f"the nearest is at {describe(nearest)}"
    low, high = (bisect_right(edges_m, range_m) for range_m in nearest.range_span_m)
    if low != high:
        raise Rejection("range_crosses_edge", explanation)
    if bisect_right(edges_m, nearest_span_m(instances, instances).low) != low:
        raise Rejection("doubtful_nearest", f"{explanation}, but another may be nearer")
    stated_m = Span(*(0, *edges_m, math.inf)[low : low + 2])
    return Label(choices[low], explanation, stated_range_m=stated_m)


def the_floor_view(context: Context) -> FloorView:
    need_cloud(context.scene)
    if not (view := context.floor_view or context.borrowed_floor_view):
        raise Rejection("no_floor", "no large level surface lies below everything else")
    return view


def the_solid(context: Context, name: str) -> Solid:
    need_cloud(context.scene)
    instance, mask = the_only(context.scene, name)
    if not instance.measurement or not (solid := context.solid(instance, mask)):
        raise Rejection("no_clean_surface", f"the {name} has too few points that lie together")
    return solid


def whole(extreme: Extreme, what: str) -> Extreme:
    if extreme.is_open:
        raise Rejection("cut_off_or_hidden", f"{what} may be cut off or hidden")
    return extreme


def number_within(span: Span, what: str) -> tuple[float, str]:
    """The middle of a span of metres and its explanation, if the span is narrow enough."""
    middle_m = round((span.low + span.high) / 2, 2)
    ends = dict.fromkeys(f"{end_m:.2f}" for end_m in span)
    explanation = f"{what} {' to '.join(ends)} m"
    if middle_m - span.low > MAX_SPREAD * span.low or middle_m < 0.05:
        raise Rejection("spread_too_wide", explanation)
    return middle_m, explanation


def point_in(context: Context, target: Mask, explanation: str) -> Label:
    """A label for which any pixel of the target is right. Its answer is the deepest one."""
    depth_px = cv2.distanceTransform(np.pad(target, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    y, x = divmod(int(depth_px.argmax()), target.shape[1])
    drawn = [marks.region(target), marks.cross(context.scene.frame.camera, x, y)]
    return Label((x, y), explanation, drawn, mask=target)


def an_earlier_view(
    context: Context, suits: Callable[[Motion], bool], wanted: str
) -> tuple[Motion, CalibratedFrame]:
    if context.source is None or context.scene.frame.world_from_camera is None:
        raise Rejection("no_pose", "no TF, odometry or trajectory places this frame")
    if not (found := earlier_view(context.scene, context.source, suits, context.seed)):
        raise Rejection("no_earlier_view", f"no earlier frame is {wanted} and shares this view")
    return found


def whose_poses(context: Context) -> str:
    """How an explanation names the camera's poses."""
    is_estimate = context.source is not None and context.source.poses_are_estimated
    return "its poses, as estimated from the LiDAR," if is_estimate else "its poses"


def need_cloud(scene: Scene) -> None:
    if scene.frame.cloud is None:
        raise Rejection("no_cloud", scene.frame.no_cloud_reason or "the frame has no cloud")
