"""The picture that marks the robot's own body in its camera's view."""

import hashlib
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from groundqa.errors import FrameError, InputError
from groundqa.geometry.rectification import Rectifier
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.pixels import StoredImage, image_size

MAX_MASK_BYTES = 64 << 20

_SHAPE_TOLERANCE = 0.03


class IgnoreMask:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            content = file.read(MAX_MASK_BYTES)
        try:
            image_size(StoredImage(path.suffix, memoryview(content), is_compressed=True))
            pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
        except FrameError:
            pixels = None
        if pixels is None:
            raise InputError(f"the ignore mask {path} is not a PNG or JPEG of a camera's size")
        # White in every channel, so that what is transparent is not white.
        channels = np.atleast_3d(pixels)
        is_white = (channels > np.iinfo(channels.dtype.name).max * 0.75).all(axis=2)
        if is_white.all() or not is_white.any():
            raise InputError(
                f"the ignore mask {path} has {'only' if is_white.any() else 'no'} white pixels; "
                "paint the robot's body white and the rest black"
            )
        self._is_white = is_white.astype(np.uint8)
        self.digest = hashlib.sha256(self._is_white.tobytes()).digest()

    def applied_to(self, frame: CalibratedFrame, rectifier: Rectifier) -> CalibratedFrame:
        """The frame with its `ignored` pixels, and without the points that fall on them."""
        (height, width), lens, camera = self._is_white.shape, rectifier.lens, frame.camera
        if abs(width / height * lens.height / lens.width - 1) > _SHAPE_TOLERANCE:
            raise FrameError(
                f"the ignore mask is {width}x{height} but the image is {lens.width}x"
                f"{lens.height}; paint the mask over one of this camera's images"
            )
        size = lens.width, lens.height
        drawn = np.asarray(
            cv2.resize(self._is_white, size, interpolation=cv2.INTER_NEAREST), np.uint8
        )
        ignored = rectifier.rectify(drawn) > 0
        if not rectifier.panorama:  # it may be drawn on either picture
            ignored |= drawn > 0
        if cloud := frame.cloud:
            rotation, shift = cloud.camera_from_cloud[:3, :3], cloud.camera_from_cloud[:3, 3:]
            x, y, z = rotation @ cloud.points_xyz.T + shift
            with np.errstate(all="ignore"):
                u, v = camera.fx * x / z + camera.cx, camera.fy * y / z + camera.cy
            is_hidden = (z > 0) & (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
            is_hidden[is_hidden] = ignored[v[is_hidden].astype(int), u[is_hidden].astype(int)]
            cloud = replace(cloud, points_xyz=cloud.points_xyz[~is_hidden])
        return replace(frame, cloud=cloud, ignored=ignored)
