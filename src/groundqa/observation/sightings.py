"""One thing in a frame, with what is known of it so far."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from groundqa.geometry.boxes import Box
from groundqa.geometry.masks import outline_path
from groundqa.geometry.projection import Projection
from groundqa.perception.protocol import Mask

_RECORDED_POINTS = 150
_SAME_SPOT_SHARE = 0.6
_OTHER_OUTLINE_SCORE, _NOISE_SCORE = 1 / 2, 1 / 3  # of a sure box's score


class Span(NamedTuple):
    """The values that a quantity may have. A gate passes when all of them give one answer."""

    low: float
    high: float


@dataclass(frozen=True)
class Measurement:
    support: Projection
    range_m: float
    range_span_m: Span
    camera_x_m: float
    camera_x_span_m: Span
    column_px: float


class InstanceRecord(BaseModel):
    """One thing that the detector saw, and what was measured of it."""

    id: str
    name: str
    box_xyxy: tuple[float, float, float, float]
    confidence: float | None
    doubt: str | None = None  # why it may not be what it is called
    mask_path: str | None = None  # SVG path data in image pixels, to be filled even-odd
    point_count: int | None = None
    support_uvr: list[tuple[int, int, float]] = []  # a sample: column, row and range in metres
    range_m: float | None = None
    range_bounds_m: tuple[float, float] | None = None
    camera_x_m: float | None = None
    at_least_m: float | None = None  # for an object that the cloud does not reach


@dataclass(eq=False)
class Instance:
    name: str
    box_xyxy: Box
    confidence: float | None
    doubt: str | None = None  # why it may not be what it is called
    ruled_out: bool = False  # it is something else, and is kept for the audit only
    suits_namer: bool = False  # the namer saw its crop, and clearly preferred no other name
    neighbours: list[Box] = field(default_factory=list)  # other things that share its box
    id: str = ""
    mask: Mask | None = None
    measurement: Measurement | None = None
    at_least_m: float | None = None  # with no measurement: how far it must be

    @property
    def is_sure(self) -> bool:
        return self.doubt is None

    def casts_doubt_on(self, sure: "Instance") -> bool:
        """Whether this doubtful box may be a second object, beside the only sure one.

        The sure box shows what the name scores in this picture. Far below that, a box on the same
        spot is another outline of the same object, and one elsewhere must suit the namer.
        """
        if self.confidence is None or sure.confidence is None:
            return True
        own, other = self.box_xyxy, sure.box_xyxy
        if max(own.share_inside(other), other.share_inside(own)) >= _SAME_SPOT_SHARE:
            return self.confidence >= _OTHER_OUTLINE_SCORE * sure.confidence
        return self.suits_namer or self.confidence >= _NOISE_SCORE * sure.confidence

    @property
    def range_span_m(self) -> Span:
        if self.measurement:
            return self.measurement.range_span_m
        return Span(self.at_least_m or 0.0, math.inf)

    def record(self) -> InstanceRecord:
        x_min, y_min, x_max, y_max = (round(edge, 1) for edge in self.box_xyxy)
        record = InstanceRecord(
            id=self.id,
            name=self.name,
            box_xyxy=(x_min, y_min, x_max, y_max),
            confidence=self.confidence and round(self.confidence, 3),
            doubt=self.doubt,
            mask_path=None if self.mask is None else outline_path(self.mask),
            at_least_m=self.at_least_m and round(self.at_least_m, 3),
        )
        if measured := self.measurement:
            count = len(measured.support)
            sample = measured.support.select(np.arange(0, count, count // _RECORDED_POINTS + 1))
            ranges_m = np.linalg.norm(sample.camera_xyz, axis=1).round(2).tolist()
            pixels = sample.pixel_uv.tolist()
            record.support_uvr = [(u, v, r) for (u, v), r in zip(pixels, ranges_m, strict=True)]
            record.point_count = count
            record.range_m = round(measured.range_m, 3)
            low_m, high_m = measured.range_span_m
            record.range_bounds_m = (round(low_m, 3), round(high_m, 3))
            record.camera_x_m = round(measured.camera_x_m, 3)
        return record
