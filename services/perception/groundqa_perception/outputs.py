"""From a model's results to outputs: in pixels of the whole image, clipped, rounded, packed."""

from collections.abc import Sequence
from typing import cast

from groundqa.geometry.boxes import Box
from groundqa.perception.adapters import Detector, Embedding, Encoder, Segmenter, Verifier
from groundqa.perception.messages import (
    BoxRequest,
    Output,
    PointRequest,
    SearchRequest,
    TextRequest,
    pack_mask,
)
from groundqa.perception.protocol import Detection, Point

_PIXEL_DIGITS = 1
_SCORE_DIGITS = 4

_Region = tuple[float, float, float, float] | None


def outputs_for(
    request: TextRequest | BoxRequest | PointRequest | SearchRequest,
    model: Encoder,
    embeddings: Sequence[Embedding],
    bounds: Sequence[Box],
) -> list[Output]:
    """Each item has an embedding, and the bounds of that encoded crop in the whole image."""
    if isinstance(request, SearchRequest):
        return [
            _rows(cast(Detector, model).detect(embedding, query), crop, region)
            for (query, region), embedding, crop in zip(
                request.items, embeddings, bounds, strict=True
            )
        ]
    embedding, crop, region = embeddings[0], bounds[0], request.region
    if isinstance(request, BoxRequest):
        boxes = [Box(*edges) for edges in request.items]
        return list(map(pack_mask, cast(Segmenter, model).segment_boxes(embedding, boxes)))
    if isinstance(request, PointRequest):
        return list(map(pack_mask, cast(Segmenter, model).segment_points(embedding, request.items)))
    if request.operation == "verify":
        verifier = cast(Verifier, model)
        return [rounded_score(verifier.verify(embedding, text)) for text in request.items]
    detector = cast(Detector, model)
    if request.operation == "point":
        return [
            [_placed(point, crop, region) for point in detector.point(embedding, query)]
            for query in request.items
        ]
    return [_rows(detector.detect(embedding, query), crop, region) for query in request.items]


def _rows(detections: list[Detection], crop: Box, region: _Region) -> Output:
    rows = []
    for found in sorted(detections, key=lambda found: -(found.confidence or 0)):
        x_min, y_min, x_max, y_max = found.box_xyxy
        box = Box(*_placed((x_min, y_min), crop, region), *_placed((x_max, y_max), crop, region))
        if box.area > 0:
            score = found.confidence
            rows.append([*box, None if score is None else rounded_score(score)])
    return rows


def rounded_score(value: float) -> float:
    """NaN must never pass: it is not above the threshold for "no", so it would prove absence."""
    if not 0 <= (score := round(float(value), _SCORE_DIGITS)) <= 1:
        raise ValueError(f"it gave the score {score}, which is not from 0 to 1")
    return score


def _placed(point: Point, crop: Box, region: _Region) -> list[float]:
    # The crop has whole pixels, so it may reach a little past the region that was asked for.
    limits = crop.intersection(Box(*region)) if region else crop
    x = round(float(point[0]) + crop.x_min, _PIXEL_DIGITS)
    y = round(float(point[1]) + crop.y_min, _PIXEL_DIGITS)
    return [
        float(min(max(x, limits.x_min), limits.x_max)),
        float(min(max(y, limits.y_min), limits.y_max)),
    ]
