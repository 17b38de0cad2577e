"""A sighting while its frame is still being observed."""

from dataclasses import dataclass, field
from typing import NamedTuple

from groundqa.geometry.boxes import Box
from groundqa.observation.doubts import Doubt
from groundqa.observation.sightings import Measurement, Sighting
from groundqa.perception.messages import pack_mask
from groundqa.perception.protocol import Mask


class Objection(NamedTuple):
    doubt: Doubt
    rules_out: bool = False


@dataclass(eq=False)
class Candidate:
    """Each round adds to it. `Sighting` explains the fields that the two share."""

    name: str
    box_xyxy: Box
    confidence: float | None
    doubt: Doubt | None = None
    ruled_out: bool = False
    is_pointed: bool = False
    logits: dict[str, float] = field(default_factory=dict)
    suits_namer: bool = False
    unless_verified: Objection | None = None  # holds if the verifier does not confirm the name
    neighbours: list[Box] = field(default_factory=list)  # other things that share its box
    mask: Mask | None = None
    overlapping_name: str | None = None
    measurement: Measurement | None = None
    at_least_m: float | None = None

    @property
    def is_sure(self) -> bool:
        return self.doubt is None

    def uphold(self, objection: Objection) -> None:
        self.doubt, self.ruled_out = objection

    def as_sighting(self, number: int) -> Sighting:
        shared = {key: value for key, value in vars(self).items() if key in Sighting.model_fields}
        packed = None if self.mask is None else pack_mask(self.mask)
        return Sighting(id=f"instance-{number}", packed_mask=packed, **shared)
