"""Evidence to draw over a frame: a measured point or segment, a region, the thirds."""

import re

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from groundqa.geometry.boxes import Box
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.masks import outline_path
from groundqa.perception.protocol import Mask


class Mark(BaseModel):
    path: str  # SVG path data, in image pixels
    filled: bool = False
    caption: str | None = None
    at: tuple[float, float] | None = None  # the caption is centred above it, in a mirror too
    frame_index: int | None = None  # of the image that it is on; by default, the case's last

    def on(self, frame_index: int) -> "Mark":
        """The same mark on another of the case's images."""
        return self.model_copy(update={"frame_index": frame_index})


def region(mask: Mask) -> Mark:
    return Mark(path=outline_path(mask), filled=True)


def box(box_xyxy: Box, caption: str | None = None) -> Mark:
    left, top, right, bottom = map(round, box_xyxy)
    path = f"M{left} {top}H{right}V{bottom}H{left}z"
    return Mark(path=path, caption=caption, at=((left + right) / 2, top))


def box_of(mark: Mark) -> Box | None:
    """The box that a mark draws, if `box` made it. It may have been mirrored since."""
    if not (found := re.fullmatch(r"M ?(\S+) (\S+?) ?H ?(\S+?) ?V ?(\S+?) ?H ?\S+? ?z", mark.path)):
        return None
    x1, top, x2, bottom = map(float, found.groups())
    return Box(min(x1, x2), top, max(x1, x2), bottom)


def cross(camera: Pinhole, x: float, y: float, caption: str | None = None) -> Mark:
    arm = camera.width // 60 + 1
    path = f"M{x - arm:.0f} {y:.0f}h{2 * arm}M{x:.0f} {y - arm:.0f}v{2 * arm}"
    return Mark(path=path, caption=caption, at=(round(x + arm), round(y - arm)))


def spot(camera: Pinhole, camera_xyz: NDArray[np.float64], caption: str) -> Mark:
    x, y = camera.pixels(camera_xyz)
    return cross(camera, x, y, caption)


def line(camera: Pinhole, camera_xyz: NDArray[np.float64], caption: str | None = None) -> Mark:
    """A line through points that lie in front of the camera, with its caption at the middle."""
    pixels = camera.pixels(camera_xyz).round().astype(int)
    x, y = np.clip(np.median(pixels, axis=0), 0, (camera.width, camera.height))
    return Mark(path="M" + " ".join(map(str, pixels.ravel())), caption=caption, at=(x, y))


def thirds(camera: Pinhole) -> Mark:
    return Mark(path="".join(f"M{n * camera.width / 3:.0f} 0v{camera.height}" for n in (1, 2)))
