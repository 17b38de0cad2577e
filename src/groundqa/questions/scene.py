"""A frame together with its observation, as the families read it. It calls no model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from groundqa.errors import InputError
from groundqa.geometry.masks import mask_iou
from groundqa.geometry.projection import Projection
from groundqa.observation.doubts import Doubt
from groundqa.observation.gates import SAME_MASK_IOU, SAME_RANGE_M, Gates
from groundqa.observation.ranging import RangeFinder
from groundqa.observation.sightings import Observation, Sighting
from groundqa.observation.vocabulary import is_listed
from groundqa.sources.frame import CalibratedFrame

IN_FRAMES_AROUND = " in the frames around this one"


class Scene:
    def __init__(
        self,
        frame: CalibratedFrame,
        observation: Observation,
        gates: Gates,
        recognised_names: frozenset[str] = frozenset(),
    ) -> None:
        """`recognised_names` are the casefolded names that were sure somewhere in the dataset."""
        observation.check_masks_fit(frame.camera)
        self.frame, self.observation, self.gates = frame, observation, gates
        self._recognised_names = recognised_names

    @cached_property
    def points(self) -> Projection | None:
        """The cloud's points that the camera sees, if the frame has a cloud."""
        cloud = self.frame.cloud
        return RangeFinder(cloud, self.frame.camera, self.gates).points if cloud else None

    def seen(self, name: str) -> list[Sighting]:
        """The name's boxes, sure and doubtful."""
        return [one for one in self.sightings([name]) if not (one.ruled_out or one.is_pointed)]

    def grounded(self, name: str) -> list[Sighting]:
        """One sighting for each object, boxed or pointed at, with its mask and measurement."""
        kept: list[Sighting] = []
        for sighting in sorted(self.sightings([name]), key=lambda one: not one.is_sure):
            if not (sighting.ruled_out or any(is_same_object(sighting, one) for one in kept)):
                kept.append(sighting)
        return kept

    def sightings(self, names: Sequence[str]) -> list[Sighting]:
        """All sightings of these names, with those that were ruled out."""
        for name in names:
            if name not in self.observation.names:
                self._on_unobserved(name)
        return [one for one in self.observation.sightings if one.name in names]

    def doubts_about(self, only: Sighting) -> list[Doubt]:
        """Why the only sure box of its name may not be the one such object in view."""
        return [one.doubt for one in self.seen(only.name) if one.doubt and one.casts_doubt_on(only)]

    @property
    def where_detected(self) -> str:
        """What a sentence about the detector must add, if that did not see this frame."""
        return IN_FRAMES_AROUND if self.observation.is_carried else ""

    def is_recognisable(self, name: str) -> bool:
        """Whether there is evidence that the models can see such a thing at all."""
        return name.casefold() in self._recognised_names or is_listed(name)

    def steps(self, name: str) -> list[dict[str, Any]]:
        """What each model said about this name, for the audit."""
        sightings, observation = self.sightings([name]), self.observation
        source = "carry from the frames around" if observation.is_carried else "detect"
        steps: list[tuple[str, dict[str, Any]]] = [
            (source, {"boxes": sum(not one.is_pointed for one in sightings)})
        ]
        if name in observation.pointed_at:
            steps.append(("point", {"points": observation.pointed_at[name]}))
        for one in sightings:
            if one.packed_mask:
                count = one.measurement.point_count if one.measurement else 0
                steps.append(("ground", {"instance": one.id, "points": count}))
        if absence := observation.absences.get(name):
            steps += [
                ("verify", {"yes_probability": round(yes, 3)}) for yes in absence.yes_probabilities
            ]
        return [{"tool": tool, "query": name, **result} for tool, result in steps]

    def _on_unobserved(self, name: str) -> None:
        raise InputError(
            f"a family asks about {name!r}, which the models did not look for; add it to `objects`"
        )


def is_same_object(first: Sighting, second: Sighting) -> bool:
    """Near-identical masks at one range are one object, whatever they are called."""
    if not (first.measurement and second.measurement) or first.mask is None or second.mask is None:
        return False
    return (
        abs(first.measurement.range_m - second.measurement.range_m) <= SAME_RANGE_M
        and first.box_xyxy.iou(second.box_xyxy) > 0
        and mask_iou(first.mask, second.mask) >= SAME_MASK_IOU
    )
