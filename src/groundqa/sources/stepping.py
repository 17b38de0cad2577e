"""Which frames a start, a stop and a stride choose.

A stride steps over images, so that a panorama which it takes keeps all its views.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import count, takewhile


def frame_at(position: int, start: int, stride: int, views_per_image: int) -> int:
    """The frame that comes at this position among those chosen."""
    first_image, first_view = divmod(start, views_per_image)
    step, view = divmod(first_view + position, views_per_image)
    return (first_image + step * stride) * views_per_image + view


@lru_cache(4)
def frames_between(start: int, stop: int, stride: int, views_per_image: int) -> Sequence[int]:
    if 1 in (stride, views_per_image):
        return range(start, stop, stride)
    frames = (frame_at(position, start, stride, views_per_image) for position in count())
    return tuple(takewhile(stop.__gt__, frames))


def same_views(neighbours: Sequence[int], index: int, views_per_image: int) -> list[int]:
    """For each other image among the neighbours, the view that looks as this frame does."""
    own_image, view = divmod(index, views_per_image)
    images = dict.fromkeys(one // views_per_image for one in neighbours)
    return [image * views_per_image + view for image in images if image != own_image]
