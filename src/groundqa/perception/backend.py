"""The `Perception` protocol, for anything that can answer a request."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from groundqa.errors import FrameError, describe_invalid
from groundqa.geometry.boxes import Box
from groundqa.perception.messages import (
    MAX_IMAGE_BYTES,
    MAX_ITEMS,
    MAX_SEARCHES,
    REQUEST,
    EngineIdentity,
    Output,
    Request,
    unpack_mask,
    unpack_vector,
)
from groundqa.perception.protocol import Check, Detection, DetectorTraits, Mask, ModelSet, Point

NAMES_KEPT = 8192  # 3 kB each


class Backend(ABC):
    """The engine, the Triton client and the disk cache share this code, and so their results."""

    _name_vectors: Mapping[str, NDArray[np.float32]] = {}

    @abstractmethod
    def identity(self) -> EngineIdentity: ...

    @abstractmethod
    def answer(self, jpeg: bytes, request: Request) -> list[Output]:
        """One answer for each item, which does not depend on the other items."""

    def models(self) -> ModelSet:
        return self.identity().models

    def detector_traits(self) -> DetectorTraits:
        return self.identity().detector_traits

    def detect(
        self, jpeg: bytes, queries: Sequence[str], region: Box | None = None
    ) -> list[list[Detection]]:
        return list(map(_detections, self._ask(jpeg, "detect", queries, region)))

    def detect_in_regions(
        self, jpeg: bytes, queries: Sequence[str], regions: Sequence[Box | None]
    ) -> list[list[list[Detection]]]:
        searches = [(query, region) for region in regions for query in queries]
        answers = map(_detections, self._ask(jpeg, "detect_in_regions", searches))
        return [list(islice(answers, len(queries))) for _ in regions]

    def point(self, jpeg: bytes, query: str) -> list[Point]:
        return self.point_at_each(jpeg, [query])[0]

    def point_at_each(self, jpeg: bytes, queries: Sequence[str]) -> list[list[Point]]:
        return [[(x, y) for x, y in points] for points in self._ask(jpeg, "point", queries)]

    def segment_boxes(self, jpeg: bytes, boxes: Sequence[Box]) -> list[Mask]:
        return [unpack_mask(mask) for mask in self._ask(jpeg, "segment_boxes", boxes)]

    def segment_points(self, jpeg: bytes, points: Sequence[Point]) -> list[Mask]:
        return [unpack_mask(mask) for mask in self._ask(jpeg, "segment_points", points)]

    def verify(
        self, jpeg: bytes, questions: Sequence[str], region: Box | None = None
    ) -> list[float]:
        return self._ask(jpeg, "verify", questions, region)

    def verify_in_regions(self, jpeg: bytes, checks: Sequence[Check]) -> list[list[float]]:
        return self._ask(jpeg, "verify_in_regions", checks)

    def score_names(
        self, jpeg: bytes, regions: Sequence[Box], names: Sequence[str]
    ) -> NDArray[np.float64]:
        """Regions and names are embedded apart, so that each is cached whatever it meets."""
        if not (len(regions) and len(names)):
            return np.zeros((len(regions), len(names)))
        crops = list(map(unpack_vector, self._ask(jpeg, "embed_regions", regions)))
        return (np.array(crops, np.float64) @ np.array(self._embed_names(names)).T).round(3)

    def _embed_names(self, names: Sequence[str]) -> list[NDArray[np.float32]]:
        known = self._name_vectors  # replaced and never changed, since threads share it
        if new := sorted(set(names) - known.keys()):
            vectors = map(unpack_vector, self._ask(b"", "embed_names", new))
            known = {**known, **dict(zip(new, vectors, strict=True))}
            self._name_vectors = known if len(known) <= NAMES_KEPT else {}
        return [known[name] for name in names]

    def _ask(
        self, jpeg: bytes, operation: str, items: Sequence[object], region: Box | None = None
    ) -> list[Output]:
        if len(jpeg) > MAX_IMAGE_BYTES:
            raise FrameError(f"the image is over {MAX_IMAGE_BYTES >> 20} MB; scale it down")
        answers = []
        limit = MAX_SEARCHES if operation == "detect_in_regions" else MAX_ITEMS
        for start in range(0, len(items), limit):
            part = items[start : start + limit]
            try:
                request = REQUEST.validate_python(
                    {"operation": operation, "items": part, "region": region}
                )
            except ValidationError as error:
                raise FrameError(f"bad perception request: {describe_invalid(error)}") from None
            answers += self.answer(jpeg, request)
        return answers


def _detections(rows: Output) -> list[Detection]:
    return [Detection(Box(*box_xyxy), confidence) for *box_xyxy, confidence in rows]
