"""The conventions in which models write a point in an image."""

import math
from dataclasses import dataclass
from typing import Literal

PointFormat = Literal["pixels", "unit", "percent", "thousand", "thousand-yx"]
Pair = tuple[float, float]

_PATCH_PX = 28  # Qwen2.5-VL's servers resize any image whose sides are not multiples of this
LEAST_MAX_PIXELS = 4 * _PATCH_PX**2


def shrunk_size(size_wh: tuple[int, int], max_pixels: int | None) -> tuple[int, int]:
    """The size at which a model with this limit sees an image, by Qwen2.5-VL's rule."""
    if max_pixels is None or math.prod(size_wh) <= max_pixels:
        return size_wh
    factor = math.sqrt(math.prod(size_wh) / max_pixels)
    width, height = (max(1, math.floor(side / factor / _PATCH_PX)) * _PATCH_PX for side in size_wh)
    return width, height


@dataclass(frozen=True)
class Convention:
    full_scale: int | None  # the coordinate of the far edge, or None for pixels
    y_first: bool = False

    @property
    def description(self) -> str:
        scale = f"from 0 to {self.full_scale}" if self.full_scale else "in pixels"
        return f"{'y, x' if self.y_first else 'x, y'} {scale}"

    def to_fractions(self, written: Pair, size_wh: tuple[int, int]) -> Pair:
        """The point as x and y in fractions of the image's width and height."""
        x, y = written[::-1] if self.y_first else written
        return x / (self.full_scale or size_wh[0]), y / (self.full_scale or size_wh[1])

    def from_pixels(self, point_xy: Pair, size_wh: tuple[int, int]) -> Pair:
        """A pixel as a model would write it, to a thousandth of the image."""
        x, y = map(int, point_xy)
        if not self.full_scale:
            return x, y
        decimals = len(str(1000 // self.full_scale)) - 1 or None
        written = (
            round((x + 0.5) / size_wh[0] * self.full_scale, decimals),
            round((y + 0.5) / size_wh[1] * self.full_scale, decimals),
        )
        return written[::-1] if self.y_first else written

    def instruction(self, size_wh: tuple[int, int]) -> str:
        width, height = (self.full_scale or side for side in size_wh)
        return (
            f"Answer with one point as {'[y, x]' if self.y_first else '[x, y]'}"
            f"{'' if self.full_scale else ' in pixels'}, where x runs from 0 at the left edge to "
            f"{width} at the right, and y from 0 at the top to {height} at the bottom."
        )


CONVENTIONS: dict[PointFormat, Convention] = {
    "pixels": Convention(None),
    "unit": Convention(1),
    "percent": Convention(100),
    "thousand": Convention(1000),
    "thousand-yx": Convention(1000, y_first=True),
}
