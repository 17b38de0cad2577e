"""Cutting an image into tiles, since a detector that shrinks it to a square loses small objects."""

import math

from groundqa.geometry.boxes import Box

_MAX_SHRINK = 1.25  # a tile's side over the detector's
_WIDE_ASPECT = 2.0
_TILE_ASPECT = 1.3
_STEP = 0.75  # of a tile's side, so that an object cut by one tile is whole in the next
_MAX_TILES = 12
_EDGE = 0.02


def tiles_of(width: int, height: int, input_px: int) -> list[Box]:
    """Overlapping tiles, row by row, or none if the detector sees the whole image well enough.

    An image is cut where it has more pixels than the detector takes in, or is far from square.
    """
    columns, rows = _count(width, height, input_px), _count(height, width, input_px)
    while columns * rows > _MAX_TILES:
        columns, rows = (
            (columns - 1, rows) if width / columns < height / rows else (columns, rows - 1)
        )
    if columns * rows == 1:
        return []
    return [
        Box(left, top, right, bottom)
        for top, bottom in _stretches(height, rows)
        for left, right in _stretches(width, columns)
    ]


def is_cut(box: Box, tile: Box, image: Box) -> bool:
    """Whether the box runs into a side of the tile that is not a side of the image."""
    margins = (_EDGE * tile.width, _EDGE * tile.height) * 2
    return any(
        tile_edge != image_edge and abs(edge - tile_edge) < margin
        for edge, tile_edge, image_edge, margin in zip(box, tile, image, margins, strict=True)
    )


def _count(length: int, across: int, input_px: int) -> int:
    for_detail = 1 + math.ceil((length / (_MAX_SHRINK * input_px) - 1) / _STEP)
    for_shape = math.ceil(length / across / _TILE_ASPECT) if length > _WIDE_ASPECT * across else 1
    return min(max(for_detail, for_shape), _MAX_TILES)


def _stretches(length: int, count: int) -> list[tuple[int, int]]:
    side = length / (1 + (count - 1) * _STEP)
    starts = (position * _STEP * side for position in range(count))
    return [(round(start), round(start + side)) for start in starts]
