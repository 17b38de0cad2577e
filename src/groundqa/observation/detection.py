"""From a detector's raw boxes to one candidate for each object, sure or doubtful."""

from collections.abc import Iterable
from copy import deepcopy

import numpy as np

from groundqa.geometry.boxes import Box
from groundqa.observation.candidates import Candidate
from groundqa.observation.doubts import Doubt, DoubtKind
from groundqa.observation.gates import SAME_BOX_IOU, Gates
from groundqa.observation.tiling import is_cut, tiles_of
from groundqa.perception.protocol import Detection, Perception
from groundqa.sources.frame import CalibratedFrame

_SAME_OBJECT_IOU = 0.5
_OWN_BOX_IOU = 0.65
_NESTED_SHARE = 0.8
_SCORE_KEPT_WHEN_CUT = 0.5
_STRONG = 1.5  # times the score from which a box is believed


class Detections:
    """The detector's boxes in a frame and its tiles. Only `search` calls the model."""

    def __init__(
        self, frame: CalibratedFrame, jpeg: bytes, perception: Perception, gates: Gates
    ) -> None:
        self._jpeg, self._perception, self._gates = jpeg, perception, gates
        self._ignored, self._traits = frame.ignored, perception.detector_traits()
        width, height = frame.camera.width, frame.camera.height
        self.image = Box(0, 0, width, height)
        self.tiles = tiles_of(width, height, self._traits.input_px) if gates.use_tiles else []
        self._boxes: dict[str, list[Candidate]] = {}

    def search(self, names: Iterable[str]) -> None:
        """Look for all of these names in the image and its tiles, in one request."""
        queries = sorted(set(names) - self._boxes.keys())
        if not queries:
            return
        found: dict[str, list[Candidate]] = {query: [] for query in queries}
        views = [None, *self.tiles]
        by_view = self._perception.detect_in_regions(self._jpeg, queries, views)
        for tile, answers in zip(views, by_view, strict=True):
            for query, detections in zip(queries, answers, strict=True):
                found[query] += [
                    self._candidate(query, d, tile) for d in detections if self._is_above_noise(d)
                ]
        self._boxes.update(found)

    def candidates(self, name: str) -> list[Candidate]:
        """One box for each object, the surest first, and then those on the ignore mask."""
        boxes = deepcopy(self._boxes[name])
        masked = [box for box in boxes if box.ruled_out]
        return self._distinct([box for box in boxes if not box.ruled_out]) + self._distinct(masked)

    def score_of(self, name: str, box: Box) -> float:
        """The detector's best score for the name on this box, or 0."""
        claims = (i for i in self._boxes[name] if i.box_xyxy.iou(box) >= _SAME_OBJECT_IOU)
        return max((claim.confidence or 0.0 for claim in claims), default=0.0)

    def neighbour(self, name: str, box: Box) -> Box | None:
        """The likeliest object of this name near the box, if it has a different box of its own."""
        around = (other for other in self._boxes[name] if box.nesting(other.box_xyxy) >= 0.5)
        best = max(around, key=lambda i: (i.confidence or 0, i.box_xyxy.iou(box)), default=None)
        if best and best.is_sure and best.box_xyxy.iou(box) < _OWN_BOX_IOU:
            return best.box_xyxy
        return None

    def is_weak(self, candidate: Candidate) -> bool:
        confidence = candidate.confidence
        return confidence is not None and confidence < self._traits.sure_confidence

    def is_strong(self, candidate: Candidate) -> bool:
        return (candidate.confidence or 0) >= _STRONG * self._traits.sure_confidence

    def is_faint(self, candidate: Candidate) -> bool:
        """Whether its score is that of noise, so that it counts only for being at the edge."""
        confidence = candidate.confidence
        return confidence is not None and confidence < self._traits.doubtful_confidence

    def is_at_edge(self, box: Box) -> bool:
        return box.is_at_edge_of(self.image)

    def _is_above_noise(self, detection: Detection) -> bool:
        box, confidence, traits = detection.box_xyxy, detection.confidence, self._traits
        if not (box.area > 0 and box.intersection(self.image) == box):
            return False
        if confidence is None or not self._gates.keep_weak_boxes:
            return confidence is None or confidence >= traits.sure_confidence
        # Only a part shows of an object that the image's edge cuts, so it scores less.
        share = _SCORE_KEPT_WHEN_CUT if self.is_at_edge(box) else 1
        return confidence >= share * traits.doubtful_confidence

    def _candidate(self, name: str, detection: Detection, tile: Box | None) -> Candidate:
        box = detection.box_xyxy
        candidate = Candidate(name, box, detection.confidence)
        if self.is_masked(box):
            candidate.doubt, candidate.ruled_out = Doubt(DoubtKind.ON_IGNORE_MASK), True
        elif self._gates.doubt_vetoes and _is_like_a_bonnet(box, self.image):
            candidate.doubt = Doubt(DoubtKind.LIKE_OWN_BODY)
        elif tile and is_cut(box, tile, self.image):
            candidate.doubt = Doubt(DoubtKind.CUT_BY_TILE)
        elif self.is_weak(candidate):
            candidate.doubt = Doubt(DoubtKind.LOW_CONFIDENCE)
        return candidate

    def is_masked(self, box: Box) -> bool:
        """Whether most of the box is the robot's own body, by the user's mask."""
        if self._ignored is None:
            return False
        x_min, y_min, x_max, y_max = map(round, box)
        inside = self._ignored[y_min:y_max, x_min:x_max]
        return np.count_nonzero(inside) > inside.size / 2

    def _distinct(self, boxes: list[Candidate]) -> list[Candidate]:
        """One box per object, the surest. Scored boxes always overlap, so they are thinned hard."""
        kept: list[Candidate] = []
        for box in sorted(boxes, key=lambda i: (not i.is_sure, -(i.confidence or 0))):
            is_raw = box.confidence is not None or bool(self.tiles)
            same_iou = _SAME_OBJECT_IOU if is_raw else SAME_BOX_IOU
            if any(box.box_xyxy.iou(other.box_xyxy) >= same_iou for other in kept):
                continue
            if nests := [other for other in kept if _nested(box.box_xyxy, other.box_xyxy)]:
                is_in_row = box.doubt == Doubt(DoubtKind.LOW_CONFIDENCE) and any(
                    _is_one_of_a_row(box, other) for other in nests
                )
                if self._gates.doubt_vetoes and (box.is_sure or is_in_row):
                    box.doubt = Doubt(DoubtKind.NESTED)
                elif is_raw:
                    continue
            kept.append(box)
        return kept


def _is_like_a_bonnet(box: Box, image: Box) -> bool:
    """Whether the box is a low, wide strip along the image's bottom edge."""
    is_low = box.y_max >= 0.97 * image.height and box.height <= 0.35 * image.height
    return is_low and box.width >= max(3 * box.height, 0.35 * image.width)


def _is_one_of_a_row(part: Candidate, whole: Candidate) -> bool:
    """Whether a weak box shows that a sure one may span two objects that stand side by side."""
    inner, outer = part.box_xyxy, whole.box_xyxy
    is_half = inner.height >= 0.9 * outer.height and inner.width <= 0.6 * outer.width
    return is_half and whole.is_sure and 2 * (part.confidence or 0) >= (whole.confidence or 1)


def _nested(first: Box, second: Box) -> bool:
    return first.nesting(second) >= _NESTED_SHARE
