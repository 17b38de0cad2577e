"""How well the steps in a cloud's depth meet the edges in its image."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.files.images import Image
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.projection import Projection

CELL_DEG = 0.25  # both pictures are resampled to this, so that any two cameras compare
REACH_CELLS = 48

_MIN_STEP = 0.12  # of the depth
_MIN_STEP_CELLS = 60
_MAX_FILL_CELLS = 8
_MAX_SIDE_CELLS = 800

_Plane = NDArray[np.float32]


class ImageEdges:
    """An image's edges, against which any placement of a cloud can be scored."""

    def __init__(self, image_rgb: Image, camera: Pinhole) -> None:
        self._scale = 1 / (camera.fx * math.radians(CELL_DEG))
        self._size = round(camera.width * self._scale), round(camera.height * self._scale)
        self._planes = []
        if REACH_CELLS < min(self._size) <= max(self._size) <= _MAX_SIDE_CELLS:
            grey = cv2.cvtColor(image_rgb, cv2.COLOR_RGB2GRAY)
            grey = cv2.resize(grey, self._size, interpolation=cv2.INTER_AREA)
            for order in ((1, 0), (0, 1)):
                edges = np.sqrt(np.abs(cv2.Sobel(grey, cv2.CV_32F, *order)))
                # Against their surroundings, so that a busy region does not attract every step.
                edges = cv2.GaussianBlur(edges, (0, 0), 1.5) - cv2.blur(edges, (21, 21))
                self._planes.append(np.pad(edges, REACH_CELLS))

    def agreement(self, seen: Projection) -> _Plane | None:
        """A score for each shift of the points by up to REACH_CELLS, with no shift in the middle.

        Scores are in standard deviations of all of them. None if there are too few edges to tell.
        """
        steps = _depth_steps(seen, self._scale, self._size) if self._planes else []
        if sum(np.count_nonzero(each) for each in steps) < _MIN_STEP_CELLS:
            return None
        scores = np.zeros((2 * REACH_CELLS + 1,) * 2, np.float32)
        for edges, at_steps in zip(self._planes, steps, strict=True):
            scores += cv2.matchTemplate(edges, at_steps, cv2.TM_CCORR)
        spread = float(scores.std())
        return (scores - scores.mean()) / spread if spread > 1e-3 else None


def _depth_steps(seen: Projection, scale: float, size: tuple[int, int]) -> list[_Plane]:
    """Where depth jumps from one column to the next, and from one row to the next."""
    columns, rows = np.minimum(seen.pixel_uv * scale, np.subtract(size, 1)).astype(np.intp).T
    nearness = np.zeros(size[::-1], np.float32)
    np.maximum.at(nearness, (rows, columns), (1 / seen.camera_xyz[:, 2]).astype(np.float32))
    if not nearness.any():
        return []
    # Each empty cell takes its nearest point's depth, unless that is far away.
    gaps, owners = cv2.distanceTransformWithLabels(
        (nearness == 0).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    depth = np.log(nearness[nearness > 0])[np.asarray(owners) - 1]
    depth[np.asarray(gaps) > _MAX_FILL_CELLS] = np.nan
    return [
        (np.abs(np.diff(depth, axis=axis, prepend=np.float32("nan"))) > _MIN_STEP).astype(
            np.float32
        )
        for axis in (1, 0)
    ]
