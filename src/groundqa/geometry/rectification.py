"""Turning a real camera's images into those of an ideal pinhole camera."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from groundqa.errors import FrameError
from groundqa.files.images import Image
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.panorama import Panorama
from groundqa.geometry.transforms import Matrix, is_rotation

_FISHEYE_MODELS = {"equidistant", "fisheye", "kannalabrandt", "kannalabrandt4"}
_RADIAL_MODELS = {"", "none", "plumbbob", "rationalpolynomial", "radtan", "radialtangential"}
# RealSense's names. Its own ROS driver publishes all three as plumb_bob.
_RADIAL_MODELS |= {"brownconrady", "modifiedbrownconrady", "inversebrownconrady"}
_MAX_RADIAL_COEFFICIENTS = 14
EQUIRECTANGULAR = "equirectangular"
_PANORAMIC_MODELS = {EQUIRECTANGULAR, "equirect", "spherical"}


@dataclass(frozen=True)
class Lens:
    """A camera calibration in the terms of ROS's CameraInfo. Matrices are row-major.

    An equirectangular lens needs no K or P. Its D is the degrees that it spans across and down,
    where zeros mean all the way round and square pixels.
    """

    width: int
    height: int
    k: tuple[float, ...]
    model: str = ""
    d: tuple[float, ...] = ()
    r: tuple[float, ...] = (0.0,) * 9
    p: tuple[float, ...] = (0.0,) * 12

    def resized(self, width: int, height: int) -> "Lens | None":
        """The lens of the whole view at another size, or None if the sides scale differently."""
        if (width, height) == (self.width, self.height):
            return self
        if min(self.width, self.height) < 1 or abs(width * self.height / self.width - height) >= 1:
            return None
        return self.reframed(np.diag([width / self.width, height / self.height, 1]), width, height)

    def reframed(self, new_from_old: Matrix, width: int, height: int) -> "Lens":
        """The lens after a 3x3 matrix has moved every pixel."""
        k, p = (
            tuple((new_from_old @ np.reshape(matrix, (3, -1))).ravel().tolist())
            for matrix in (self.k, self.p)
        )
        return replace(self, width=width, height=height, k=k, p=p)

    def turned(self, rotation: Matrix) -> "Lens":
        """The lens whose rectified view is turned further, by a 3x3 matrix."""
        r = rotation @ np.reshape(self.r, (3, 3)) if any(self.r) else rotation
        return replace(self, r=tuple(r.ravel().tolist()))


class Readout(NamedTuple):
    """The part of a calibrated sensor that is sent, and how many of its pixels make one."""

    x: int
    y: int
    width: int
    height: int
    binning_x: int
    binning_y: int

    @property
    def image_size(self) -> tuple[int, int]:
        return self.width // self.binning_x, self.height // self.binning_y

    def applied_to(self, lens: Lens) -> Lens:
        sent_from_sensor = np.array([[1, 0, -self.x], [0, 1, -self.y], [0, 0, 1]])
        sent_from_sensor = sent_from_sensor / [[self.binning_x], [self.binning_y], [1]]
        return lens.reframed(sent_from_sensor, *self.image_size)


class Rectifier:
    """One lens's pinhole camera, and the remapping that leads to it.

    A panorama's is the view along the lens's R, and so by default the one straight ahead.
    """

    def __init__(self, lens: Lens) -> None:
        if not all(abs(number) < 1e9 for number in (*lens.k, *lens.d, *lens.r, *lens.p)):
            raise FrameError("the calibration holds numbers that are not finite")
        self.lens, self.panorama = lens, None
        if is_panoramic(lens.model):
            # A lens that states no size is given the images' before it meets one.
            self.panorama = Panorama.of(lens.width or 720, lens.height or 240, *lens.d[:2])
            lens = _as_pinhole(self.panorama.view_camera, lens.r)
        self._k = np.reshape(lens.k, (3, 3))
        if min(self._k[0, 0], self._k[1, 1]) < 1:
            raise FrameError("the camera is not calibrated: its matrix K has no focal length")
        self._r = np.reshape(lens.r, (3, 3)) if any(lens.r) else np.eye(3)
        if not is_rotation(self._r):
            raise FrameError("the calibration's rectification matrix R is not a rotation")
        p = np.reshape(lens.p, (3, 4))
        if min(p[0, 0], p[1, 1]) < 1:
            p = np.column_stack([self._k, np.zeros(3)])
        self._is_fisheye, self._d = _distortion(lens)
        fx, fy, cx, cy = (float(p[cell]) for cell in ((0, 0), (1, 1), (0, 2), (1, 2)))
        self.camera = Pinhole(fx, fy, cx, cy, lens.width, lens.height)
        self._rectified_k = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        # P is K [I | t], where t is the first camera of a stereo rig as this camera sees it.
        self.baseline_xyz = np.linalg.solve(self._rectified_k, p[:, 3])
        self._changes_nothing = not (
            self._is_fisheye
            or self._d.any()
            or np.abs(self._r - np.eye(3)).max() > 1e-9
            or np.abs(self._k - self._rectified_k).max() > 1e-9
        )

    def rectified_from_optical(self, *, with_baseline: bool) -> Matrix:
        transform = np.eye(4)
        transform[:3, :3] = self._r
        if with_baseline:
            transform[:3, 3] = self.baseline_xyz
        return transform

    def rectify(self, image: Image) -> Image:
        if self._changes_nothing and not self.panorama:
            return image
        border = cv2.BORDER_WRAP if self.panorama else cv2.BORDER_CONSTANT
        remapped = cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=border)
        return np.asarray(remapped, np.uint8)

    def undistort(self, pixel_uv: Matrix) -> Matrix:
        """Where the rays through (N, 2) pixels of the raw image are at a z of 1."""
        pixels = pixel_uv.reshape(-1, 1, 2)
        if self._is_fisheye:
            xy = cv2.fisheye.undistortPoints(pixels, self._k, self._d)
        else:  # OpenCV's default of 5 steps leaves a wide lens's corners pixels out
            until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.01
            # The only call that takes a number of steps in both OpenCV 4 and 5. It gives pixels.
            ideal_uv = cv2.undistortImagePoints(pixels, self._k, self._d, None, until)
            xy = (ideal_uv.reshape(-1, 2) - self._k[:2, 2]) @ np.linalg.inv(self._k[:2, :2]).T
        return np.asarray(xy, np.float64).reshape(-1, 2)

    @cached_property
    def _maps(self) -> tuple[cv2.typing.MatLike, cv2.typing.MatLike]:
        if self.panorama:
            columns, rows = cv2.split(self.panorama.view_map(self._r))
            return cv2.convertMaps(columns, rows, cv2.CV_16SC2)
        size = self.camera.width, self.camera.height
        arguments = self._k, self._d, self._r, self._rectified_k, size, cv2.CV_16SC2
        if self._is_fisheye:
            return cv2.fisheye.initUndistortRectifyMap(*arguments)
        return cv2.initUndistortRectifyMap(*arguments)


def is_fisheye(model: str) -> bool:
    return _plain(model) in _FISHEYE_MODELS


def is_panoramic(model: str) -> bool:
    return _plain(model) in _PANORAMIC_MODELS


def _as_pinhole(camera: Pinhole, r: tuple[float, ...]) -> Lens:
    k = camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1
    return Lens(camera.width, camera.height, k, r=r)


def _plain(model: str) -> str:
    return re.sub(r"[\s_-]", "", model.lower())


def _distortion(lens: Lens) -> tuple[bool, Matrix]:
    """Whether the lens is a fisheye, and its coefficients in the number that OpenCV takes."""
    if _plain(lens.model) not in _FISHEYE_MODELS | _RADIAL_MODELS:
        raise FrameError(
            f"the distortion model {lens.model[:40]!r} is not one of plumb_bob, "
            "rational_polynomial, equidistant and equirectangular"
        )
    count = 4 if is_fisheye(lens.model) else _MAX_RADIAL_COEFFICIENTS
    if any(lens.d[count:]):
        raise FrameError(f"{lens.model} takes {count} distortion coefficients, not {len(lens.d)}")
    return is_fisheye(lens.model), np.array((*lens.d, *[0.0] * count)[:count])


@lru_cache(maxsize=16)  # the maps take 6 bytes a pixel, and a panorama has 8 views
def rectifier_for(lens: Lens) -> Rectifier:
    return Rectifier(lens)
