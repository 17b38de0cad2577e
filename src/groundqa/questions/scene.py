"""Everything that perception and geometry can say about one frame, each worked out once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from groundqa.geometry.masks import bounding_box, core_box, mask_iou
from groundqa.geometry.projection import Projection
from groundqa.observation.detection import BoxFinder
from groundqa.observation.gates import SAME_MASK_IOU, SAME_RANGE_M, VERIFIER_SAYS_NO, Gates
from groundqa.observation.name_check import NameChecker
from groundqa.observation.ranging import RangeFinder
from groundqa.observation.sightings import Instance
from groundqa.observation.vocabulary import LOOSE_THINGS, differ, with_article
from groundqa.perception.protocol import Mask, Perception, Point
from groundqa.sources.frame import CalibratedFrame

# A mask's fit to a box is the box's IoU with the mask's core: 0.4 to 0.8 where all is well.
_MIN_MASK_FIT = 0.33
_BETTER_MASK_FIT = 0.15
_BEHIND_MASK = 0.75
_MAX_FOREIGN = 0.2  # of a mask


@dataclass(frozen=True)
class Absence:
    """What became of the claim that a name is not in the image."""

    is_verified: bool
    explanation: str


class Scene:
    def __init__(
        self,
        frame: CalibratedFrame,
        jpeg: bytes,
        perception: Perception,
        gates: Gates,
        asked: Sequence[str],
    ) -> None:
        """`asked` holds the names that this frame's questions will use: they go in one call."""
        self.frame, self.gates = frame, gates
        self._jpeg, self._perception = jpeg, perception
        self._asked, self._finder = asked, BoxFinder(frame, jpeg, perception, gates)
        self._checker = NameChecker(jpeg, perception, self._finder, asked)
        self._ranger = frame.cloud and RangeFinder(frame.cloud, frame.camera, gates)
        self._instances: dict[str, list[Instance]] = {}
        self._pointed: dict[str, list[Instance]] = {}
        self._points: dict[str, list[Point]] = {}
        self._segmented: set[Instance] = set()
        self._within: dict[Instance, dict[Instance, Mask]] = {}
        self._absences: dict[str, Absence] = {}
        self._steps: dict[str, list[dict[str, Any]]] = {}

    @property
    def points(self) -> Projection | None:
        """The cloud's points that the camera sees, if the frame has a cloud."""
        return self._ranger.points if self._ranger else None

    def seen(self, name: str) -> list[Instance]:
        """The name's boxes, sure and doubtful. This looks at the image alone."""
        if name not in self._instances:
            self._finder.detect([name, *self._asked])
            found = self._finder.instances(name)
            checked = self._checker.checked(found) if self.gates.check_names else found
            self._instances[name] = self._numbered(checked)
            self._note(name, "detect", boxes=len(self._instances[name]))
        return [instance for instance in self._instances[name] if not instance.ruled_out]

    def doubts_about(self, only: Instance) -> list[str]:
        """Why the only sure box of its name may not be the one such object in view."""
        return [
            other.doubt
            for other in self.seen(only.name)
            if other.doubt and (other is only or other.casts_doubt_on(only))
        ]

    def taken_in(self, instance: Instance, mask: Mask) -> Instance | None:
        """Another object that fills much of the mask, as chairs or a printer may a table's."""
        if instance not in self._within:  # every question about the instance comes here
            box = instance.box_xyxy
            within = [
                other
                for other in self._others_than(instance) + self._loose_things_beside(instance)
                if not self._finder.is_weak(other)
                and other.box_xyxy.share_inside(box) >= 0.5 > other.box_xyxy.iou(box)
            ]
            masks = self._perception.segment_boxes(self._jpeg, [one.box_xyxy for one in within])
            self._within[instance] = dict(zip(within, masks, strict=True))
        others = self._within[instance].items()
        return next((other for other, own in others if own[mask].mean() > _MAX_FOREIGN), None)

    def grounded(self, name: str) -> list[Instance]:
        """The name's instances, each with a mask and a measurement where it can have one."""
        self.ground(self.seen(name))
        if self._instances[name]:
            return _without_repeats(self.seen(name))
        if name not in self._pointed:
            self._pointed[name] = self._numbered(self._found_by_pointing(name))
            self._measure(self._pointed[name])
        return _without_repeats([i for i in self._pointed[name] if not i.ruled_out])

    def ground(self, instances: Sequence[Instance]) -> None:
        """Segment these boxes in one call, and measure the masks."""
        fresh = [instance for instance in instances if instance not in self._segmented]
        if not fresh:
            return
        masks = self._perception.segment_boxes(self._jpeg, [i.box_xyxy for i in fresh])
        for instance, mask in zip(fresh, masks, strict=True):
            usable = mask if self._is_large_enough(mask) else self._mask_by_point(instance)
            instance.mask = None if usable is None else self._own_pixels(instance, usable)
        self._segmented.update(fresh)
        self._measure(fresh)
        for instance in fresh if self.gates.check_masks else ():
            self._check_mask(instance)

    def absence(self, name: str) -> Absence:
        """An empty detection shows only that the detector missed it, so a second model is asked."""
        if name not in self._absences:
            self._absences[name] = self._check_absence(name)
        return self._absences[name]

    def all_instances(self, names: Sequence[str] | None = None) -> list[Instance]:
        """Whatever has been found so far, with what was ruled out."""
        groups = (*self._instances.items(), *self._pointed.items())
        return [i for name, group in groups if names is None or name in names for i in group]

    def steps(self, name: str) -> list[dict[str, Any]]:
        """The model calls made so far about this name, with their results."""
        return list(self._steps.get(name, ()))

    def _check_absence(self, name: str) -> Absence:
        self.seen(name)
        if not self.gates.verify_absence:
            return Absence(False, "the detector found none, which does not show absence")
        if self.seen(name):
            return Absence(False, "the detector found one that it is not sure of")
        if self._checker.passing_for(name, [i for one in self._asked for i in self.seen(one)]):
            return Absence(False, "an object in view might pass for one")
        question = f"Is there {with_article(name)} in the image?"
        highest = 0.0
        for tile in self._finder.tiles or (None,):
            [yes] = self._perception.verify(self._jpeg, [question], tile)
            self._note(name, "verify", region=tile, yes_probability=round(yes, 3))
            if yes > VERIFIER_SAYS_NO:
                return Absence(False, f"the detector found none, but the verifier gives {yes:.0%}")
            highest = max(highest, yes)
        return Absence(True, f"the detector found none, and the verifier gives only {highest:.0%}")

    def _found_by_pointing(self, name: str) -> list[Instance]:
        points = self._points_on(name)
        if not points or self.absence(name).is_verified:
            return []
        masks = filter(self._is_large_enough, self._segment_points(points))
        instances = [Instance(name, bounding_box(mask), None, mask=mask) for mask in masks]
        instances = [i for i in instances if not self._finder.is_masked(i.box_xyxy)]
        for instance in instances if self.gates.check_names else ():
            self._checker.check_pointed(instance)
        return instances

    def _measure(self, instances: Sequence[Instance]) -> None:
        if not self._ranger:
            return
        for instance in instances:
            if instance.mask is not None:
                instance.measurement = self._ranger.measure(instance.mask)
            if instance.measurement is None and self.gates.doubt_vetoes:
                instance.at_least_m = self._ranger.lower_bound_m(instance.box_xyxy, instance.mask)
            points = len(instance.measurement.support) if instance.measurement else 0
            has_mask = instance.mask is not None
            self._note(instance.name, "ground", instance=instance.id, mask=has_mask, points=points)

    def _own_pixels(self, instance: Instance, mask: Mask) -> Mask | None:
        """The mask without the robot's body, or the bench that stands at the foot of a bed."""
        others = [] if self.frame.ignored is None else [self.frame.ignored]
        if instance.neighbours:
            masks = self._perception.segment_boxes(self._jpeg, instance.neighbours)
            others += filter(self._is_large_enough, masks)
        for other in others:
            mask = mask & ~other
        return mask if self._is_large_enough(mask) else None

    def _check_mask(self, instance: Instance) -> None:
        """Given a desk's box, a segmenter may outline the chair in front of it."""
        if instance.mask is None or instance.ruled_out:
            return
        core = core_box(instance.mask)
        fit = core.iou(instance.box_xyxy)
        other_fits = (core.iou(other.box_xyxy) for other in self._others_than(instance))
        if fit < _MIN_MASK_FIT or max(other_fits, default=0) > fit + _BETTER_MASK_FIT:
            instance.doubt = instance.doubt or "its mask is of something else, or of a part"
            # Whatever was outlined is the object or hides it, so the object is not much nearer.
            if instance.measurement:
                instance.at_least_m = _BEHIND_MASK * instance.measurement.range_span_m.low
            instance.measurement = None

    def _others_than(self, instance: Instance) -> list[Instance]:
        return [i for name in self._asked if differ(name, instance.name) for i in self.seen(name)]

    def _loose_things_beside(self, instance: Instance) -> list[Instance]:
        if instance.confidence is None:  # a detector without scores boxes whatever it is asked for
            return []
        loose = [name for name in LOOSE_THINGS if differ(name, instance.name)]
        unasked = [name for name in loose if name not in self._asked]
        self._finder.detect(unasked)
        return [i for name in unasked for i in self._finder.instances(name) if not i.ruled_out]

    def _mask_by_point(self, instance: Instance) -> Mask | None:
        box = instance.box_xyxy
        inside = [point for point in self._points_on(instance.name) if box.holds(*point)]
        most_central = sorted(inside, key=lambda point: math.dist(point, box.centre))[:1]
        return next(filter(self._is_large_enough, self._segment_points(most_central)), None)

    def _points_on(self, name: str) -> list[Point]:
        if name not in self._points:
            self._points[name] = self._perception.point(self._jpeg, name)
            self._note(name, "point", points=self._points[name])
        return self._points[name]

    def _segment_points(self, points: list[Point]) -> list[Mask]:
        return self._perception.segment_points(self._jpeg, points) if points else []

    def _is_large_enough(self, mask: Mask) -> bool:
        camera = self.frame.camera
        fits = mask.shape == (camera.height, camera.width)
        return fits and np.count_nonzero(mask) >= self.gates.grounding.min_mask_area_px

    def _numbered(self, instances: list[Instance]) -> list[Instance]:
        for number, instance in enumerate(instances, len(self.all_instances()) + 1):
            instance.id = f"instance-{number}"
        return instances

    def _note(self, name: str, tool: str, **result: object) -> None:
        self._steps.setdefault(name, []).append({"tool": tool, "query": name, **result})


def is_same_object(first: Instance, second: Instance) -> bool:
    """Near-identical masks at one range are one object, whatever they are called."""
    if not (first.measurement and second.measurement) or first.mask is None or second.mask is None:
        return False
    return (
        abs(first.measurement.range_m - second.measurement.range_m) <= SAME_RANGE_M
        and first.box_xyxy.iou(second.box_xyxy) > 0
        and mask_iou(first.mask, second.mask) >= SAME_MASK_IOU
    )


def _without_repeats(instances: list[Instance]) -> list[Instance]:
    kept: list[Instance] = []
    for instance in sorted(instances, key=lambda instance: not instance.is_sure):
        if not any(is_same_object(instance, other) for other in kept):
            kept.append(instance)
    return kept
