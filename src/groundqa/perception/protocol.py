"""The one interface between the pipeline and its vision models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from groundqa.geometry.boxes import Box

Mask = NDArray[np.bool_]  # (H, W), the size of the whole image
Point = tuple[float, float]  # x and y in pixels


class ModelSet(BaseModel):
    """Which weights answer, each as `name@revision`. A dataset is made by exactly one set."""

    model_config = ConfigDict(frozen=True)

    profile: str
    detector: str
    segmenter: str
    verifier: str
    namer: str | None = None  # None in datasets that were made before there was one
    overrides: str | None = None  # the adapters and settings that differ from the profile's


class DetectorTraits(BaseModel):
    """What a caller must know to use a detector's boxes. Scores mean nothing across detectors."""

    model_config = ConfigDict(frozen=True)

    input_px: int = Field(ge=32)  # every image or region is squeezed into a square of this side
    sure_confidence: float = Field(default=0.2, ge=0, le=1)  # from here up, a box is believed
    doubtful_confidence: float = Field(default=0.1, ge=0, le=1)  # below this, a box is noise

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.doubtful_confidence > self.sure_confidence:
            raise ValueError("doubtful_confidence is above sure_confidence; lower it")
        return self


@dataclass(frozen=True)
class Detection:
    box_xyxy: Box
    confidence: float | None  # None from a detector that gives no score, such as MoonDream


class Perception(Protocol):
    """Every call carries the JPEG, so any replica can serve it; embeddings are cached by hash.

    Coordinates are always pixels of the whole image. With `region`, the model looks at that crop
    only. A model that is down raises `Outage`; an image that it refuses raises `FrameError`.
    """

    def models(self) -> ModelSet: ...

    def detector_traits(self) -> DetectorTraits: ...

    def detect(
        self, jpeg: bytes, queries: Sequence[str], region: Box | None = None
    ) -> list[list[Detection]]:
        """For each query, its boxes clipped to the region, the most confident first.

        Weak candidates are included: deciding what to believe is the caller's job.
        """

    def detect_in_regions(
        self, jpeg: bytes, queries: Sequence[str], regions: Sequence[Box | None]
    ) -> list[list[list[Detection]]]:
        """For each region, what `detect` gives. A server takes them all in one request."""
        return [self.detect(jpeg, queries, region) for region in regions]

    def point(self, jpeg: bytes, query: str) -> list[Point]:
        """One point on each instance that the detector believes in."""

    def segment_boxes(self, jpeg: bytes, boxes: Sequence[Box]) -> list[Mask]: ...

    def segment_points(self, jpeg: bytes, points: Sequence[Point]) -> list[Mask]: ...

    def verify(
        self, jpeg: bytes, questions: Sequence[str], region: Box | None = None
    ) -> list[float]:
        """For each yes/no question, the verifier's probability of "yes" against "no"."""

    def score_names(
        self, jpeg: bytes, regions: Sequence[Box], names: Sequence[str]
    ) -> NDArray[np.float64]:
        """The namer's logit for each name (column) as the name of each region (row).

        A logit does not depend on the other names, and a softmax over a row weighs them against
        each other. The cost is in the regions: once seen, a name is nearly free in any frame.
        """
