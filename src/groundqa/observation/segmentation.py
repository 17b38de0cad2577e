"""Giving candidates their masks, and checking that each mask is of its own object."""

import math
from collections.abc import Sequence

import numpy as np

from groundqa.geometry.boxes import Box
from groundqa.geometry.masks import bounding_box, core_box
from groundqa.observation.candidates import Candidate
from groundqa.observation.gates import Gates
from groundqa.observation.vocabulary import differ
from groundqa.perception.protocol import Mask, Perception, Point
from groundqa.sources.frame import CalibratedFrame

# A mask's fit to a box is the box's IoU with the mask's core: 0.4 to 0.8 where all is well.
_MIN_MASK_FIT = 0.33
_BETTER_MASK_FIT = 0.15
_MAX_OVERLAP = 0.2  # of a mask


class Outliner:
    """Outlines a frame's boxes in one request. Points stand in where a box is missing or fails."""

    def __init__(
        self, frame: CalibratedFrame, jpeg: bytes, perception: Perception, gates: Gates
    ) -> None:
        self._frame, self._jpeg, self._perception, self._gates = frame, jpeg, perception, gates
        self.pointed_at: dict[str, list[Point]] = {}

    def found_by_pointing(self, names: Sequence[str]) -> list[Candidate]:
        """A candidate for each thing that the detector points at."""
        self._point_at(names)
        points = [(name, point) for name in names for point in self.pointed_at[name]]
        masks = self._segment_points([point for _, point in points])
        return [
            Candidate(name, bounding_box(mask), None, is_pointed=True, mask=mask)
            for (name, _), mask in zip(points, masks, strict=True)
            if self._is_large_enough(mask)
        ]

    def outline(self, candidates: Sequence[Candidate], others: Sequence[Candidate]) -> None:
        """Give each candidate its mask, and note which of `others` overlaps it.

        The map may come to be sure of a doubtful one, so it is checked against the masks at hand.
        """
        within = {one: _within(one, others) for one in candidates}
        boxes = [one.box_xyxy for one in candidates]
        boxes += [box for one in candidates for box in one.neighbours]
        boxes += [other.box_xyxy for one in candidates if one.is_sure for other in within[one]]
        masks = self._segment_boxes(list(dict.fromkeys(boxes)))
        for one in candidates:
            one.mask = masks.get(one.box_xyxy)
        self._outline_by_point([one for one in candidates if one.mask is None])
        for one in candidates:
            if one.mask is not None:
                one.mask = self._own_pixels(one.mask, [masks.get(box) for box in one.neighbours])
            if one.mask is not None:
                one.overlapping_name = _overlapping_name(one.mask, within[one], masks)

    def _segment_boxes(self, boxes: list[Box]) -> dict[Box, Mask]:
        masks = self._perception.segment_boxes(self._jpeg, boxes) if boxes else []
        by_box = zip(boxes, masks, strict=True)
        return {box: mask for box, mask in by_box if self._is_large_enough(mask)}

    def _outline_by_point(self, candidates: list[Candidate]) -> None:
        self._point_at([one.name for one in candidates])
        most_central: dict[Candidate, Point] = {}
        for one in candidates:
            box = one.box_xyxy
            if inside := [point for point in self.pointed_at[one.name] if box.holds(*point)]:
                most_central[one] = min(inside, key=lambda point: math.dist(point, box.centre))
        masks = self._segment_points(list(most_central.values()))
        for one, mask in zip(most_central, masks, strict=True):
            one.mask = mask if self._is_large_enough(mask) else None

    def _own_pixels(self, mask: Mask, neighbours: Sequence[Mask | None]) -> Mask | None:
        """The mask without the robot's body, or the bench that stands at the foot of a bed."""
        for other in (self._frame.ignored, *neighbours):
            mask = mask if other is None else mask & ~other
        return mask if self._is_large_enough(mask) else None

    def _point_at(self, names: Sequence[str]) -> None:
        if new := sorted(set(names) - self.pointed_at.keys()):
            points = self._perception.point_at_each(self._jpeg, new)
            self.pointed_at.update(zip(new, points, strict=True))

    def _segment_points(self, points: list[Point]) -> list[Mask]:
        return self._perception.segment_points(self._jpeg, points) if points else []

    def _is_large_enough(self, mask: Mask) -> bool:
        camera = self._frame.camera
        fits = mask.shape == (camera.height, camera.width)
        return fits and np.count_nonzero(mask) >= self._gates.grounding.min_mask_area_px


def has_wrong_mask(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    """Whether the mask is of a part, or of another object, such as the chair before a desk."""
    if candidate.mask is None:
        return False
    core = core_box(candidate.mask)
    fit = core.iou(candidate.box_xyxy)
    other_fits = (core.iou(one.box_xyxy) for one in others if differ(one.name, candidate.name))
    return fit < _MIN_MASK_FIT or max(other_fits, default=0) > fit + _BETTER_MASK_FIT


def _within(candidate: Candidate, others: Sequence[Candidate]) -> list[Candidate]:
    box = candidate.box_xyxy
    return [
        other
        for other in others
        if differ(other.name, candidate.name)
        and other.box_xyxy.share_inside(box) >= 0.5 > other.box_xyxy.iou(box)
    ]


def _overlapping_name(mask: Mask, others: list[Candidate], masks: dict[Box, Mask]) -> str | None:
    """Return the name of an object that covers over 20% of this mask, or None."""
    for other in others:
        if other.box_xyxy in masks and masks[other.box_xyxy][mask].mean() > _MAX_OVERLAP:
            return other.name
    return None
