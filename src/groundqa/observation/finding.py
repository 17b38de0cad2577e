"""Finding which of the vocabulary's things a recording shows, from a sample of its views."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from groundqa import steps
from groundqa.errors import FrameError
from groundqa.files.images import Image, encode_jpeg
from groundqa.observation import vocabulary
from groundqa.observation.candidates import Candidate
from groundqa.observation.crops import NamedCrops, crop_around
from groundqa.observation.detection import Detections
from groundqa.observation.gates import Gates
from groundqa.observation.name_check import NameChecker
from groundqa.perception.protocol import Perception
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.source import FrameSource
from groundqa.spec import MAX_OBJECTS, Grounding

SAMPLED_VIEWS = 20
CROPS_PER_VIEW = 5
CROP_SIDE_PX = 160
_SAME_OBJECT_IOU = 0.85
# No tiles: they multiply the cost, and what only a tile shows is too small for the namer.
_GATES = replace(Gates.named("careful", Grounding()), use_tiles=False)


@dataclass(frozen=True)
class FoundName:
    name: str
    frame_index: int  # of the view that the crop is from
    crop_rgb: Image


class _SureView(NamedTuple):
    found: FoundName
    confidence: float
    is_strong: bool


def find_names(source: FrameSource, perception: Perception) -> list[FoundName]:
    """The things that the detector and the namer agree on, from A to Z.

    The views are spread over the whole recording, so every run of it finds the same names.
    """
    views: defaultdict[str, list[_SureView]] = defaultdict(list)
    errors: list[FrameError] = []
    indices = source.sample_indices(SAMPLED_VIEWS)
    needed = min(len(indices), 2)
    for index in steps.counted("Finding the names", indices):
        wanted = [name for name in vocabulary.findable() if not _is_settled(views[name], needed)]
        try:
            for view in _sure_views(source.load_without_pose(index), perception, wanted):
                views[view.found.name].append(view)
        except FrameError as error:
            errors.append(error)
    if errors and len(errors) == len(indices):
        raise FrameError(f"no sampled frame could be searched, the first because {errors[0]}")
    best = (
        max(seen, key=lambda view: view.confidence)
        for seen in views.values()
        if _is_settled(seen, needed)
    )
    surest = sorted(best, key=lambda view: -view.confidence)[:MAX_OBJECTS]
    return sorted((view.found for view in surest), key=lambda found: found.name)


def _is_settled(views: Sequence[_SureView], needed: int) -> bool:
    """Among so many names, one middling box is too often a mistake."""
    return len(views) >= needed or any(view.is_strong for view in views)


def _sure_views(
    frame: CalibratedFrame, perception: Perception, names: Sequence[str]
) -> list[_SureView]:
    """Each of the names whose best box in this frame the namer confirms."""
    jpeg = encode_jpeg(frame.image_rgb)
    detections = Detections(frame, jpeg, perception, _GATES)
    detections.search(names)
    claims = _worth_naming(detections, names)
    boxes = [one.box_xyxy for one in claims]
    crops = NamedCrops.score(jpeg, perception, detections.image, boxes, ())
    checker = NameChecker(detections, crops, ())
    detections.search(rival for one in claims for rival in checker.rivals_to_search(one))
    views = []
    for one in claims:
        checker.check([one])
        # The checker lets the detector alone decide a small box.
        leads = crops.rival_leads(one.name, one.box_xyxy)
        is_named = one.suits_namer or max(leads.values()) < 0
        if one.is_sure and is_named and not one.unless_verified:
            found = FoundName(one.name, frame.index, _crop(frame, one, detections))
            views.append(_SureView(found, one.confidence or 0, detections.is_strong(one)))
    return views


def _worth_naming(detections: Detections, names: Sequence[str]) -> list[Candidate]:
    """Each name's best box, on the few objects that score highest. Names may share an object."""
    best = (one for name in names for one in detections.candidates(name)[:1] if one.is_sure)
    claims, objects = [], list[Candidate]()
    for one in sorted(best, key=lambda one: (-(one.confidence or 0), -one.box_xyxy.area)):
        if any(one.box_xyxy.iou(other.box_xyxy) >= _SAME_OBJECT_IOU for other in objects):
            claims.append(one)
        elif len(objects) < CROPS_PER_VIEW:
            objects.append(one)
    return objects + claims


def _crop(frame: CalibratedFrame, candidate: Candidate, detections: Detections) -> Image:
    left, top, right, bottom = map(int, crop_around(candidate.box_xyxy, detections.image))
    crop = frame.image_rgb[top : bottom + 1, left : right + 1]
    scale = CROP_SIDE_PX / max(crop.shape[:2])
    size = [max(round(side * scale), 1) for side in crop.shape[1::-1]]
    return np.asarray(cv2.resize(crop, size, interpolation=cv2.INTER_AREA), np.uint8)
