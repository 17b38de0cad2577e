"""The one interface between the pipeline and its vision models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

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


class Check(NamedTuple):
    """A yes/no question for the verifier, asked of one region after another."""

    question: str
    regions: Sequence[Box | None]  # None is the whole image
    stop_above: float = 1.0  # no more regions are looked at once "yes" is likelier than this


def verify_in_turn(check: Check, verify: Callable[[str, Box | None], float]) -> list[float]:
    """The probability of "yes" in each region, up to the first that is high enough."""
    probabilities = []
    for region in check.regions:
        probabilities.append(verify(check.question, region))
        if probabilities[-1] > check.stop_above:
            break
    return probabilities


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

    def point_at_each(self, jpeg: bytes, queries: Sequence[str]) -> list[list[Point]]:
        """For each query, what `point` gives. A server takes them all in one request."""
        return [self.point(jpeg, query) for query in queries]

    def segment_boxes(self, jpeg: bytes, boxes: Sequence[Box]) -> list[Mask]: ...

    def segment_points(self, jpeg: bytes, points: Sequence[Point]) -> list[Mask]: ...

    def verify(
        self, jpeg: bytes, questions: Sequence[str], region: Box | None = None
    ) -> list[float]:
        """For each yes/no question, the verifier's probability of "yes" against "no"."""

    def verify_in_regions(self, jpeg: bytes, checks: Sequence[Check]) -> list[list[float]]:
        """For each check, what `verify` gives in its regions. A server takes all in one request."""
        return [
            verify_in_turn(check, lambda question, at: self.verify(jpeg, [question], at)[0])
            for check in checks
        ]

    def score_names(
        self, jpeg: bytes, regions: Sequence[Box], names: Sequence[str]
    ) -> NDArray[np.float64]:
        """The namer's logit for each name (column) as the name of each region (row).

        A logit does not depend on the other names, and a softmax over a row weighs them against
        each other. The cost is in the regions: once seen, a name is nearly free in any frame.
        """
