"""A picture of the cloud on the image, which shows at a glance whether the calibration is right."""

import cv2
import numpy as np

from groundqa.files.images import Image
from groundqa.geometry.projection import project
from groundqa.sources.frame import CalibratedFrame

_SHADES = np.arange(256, dtype=np.uint8).reshape(256, 1)
_TURBO_RGB = cv2.applyColorMap(_SHADES, cv2.COLORMAP_TURBO)[:, 0, ::-1]
_RED, _BLUE = 235, 20  # short of the colour map's dark ends
_MAX_COVERED_SHARE = 0.25
_OPACITY = 0.8
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)


def draw_overlay(frame: CalibratedFrame) -> Image:
    """The rectified image with a dot for each point, from red for near to blue for far."""
    picture = frame.image_rgb.copy()
    if frame.cloud is None:
        return _captioned(picture, "no point cloud")
    seen = project(frame.cloud.points_xyz, frame.cloud.camera_from_cloud, frame.camera)
    if not len(seen):
        return _captioned(picture, "no point falls in the image")
    range_m = np.linalg.norm(seen.camera_xyz, axis=1)
    near_m, far_m = np.percentile(range_m, [1, 99])
    shades = np.interp(np.log(range_m), np.log([near_m, far_m * 1.001]), [_RED, _BLUE])
    shade_image = np.zeros(picture.shape[:2], np.uint8)
    shade_image[seen.pixel_uv[:, 1], seen.pixel_uv[:, 0]] = shades
    # Dots are as large as still lets the image show. Where they meet, the nearer one wins.
    room_px = np.sqrt(_MAX_COVERED_SHARE * shade_image.size / len(seen))
    dot_px = int(np.clip(room_px, 2, max(picture.shape) // 400 + 2))
    dots = np.asarray(cv2.dilate(shade_image, np.ones((dot_px, dot_px), np.uint8)), np.uint8)
    covered = dots > 0
    opacity = _OPACITY if room_px >= 1.5 else _OPACITY / 2  # a depth camera's dots leave no gaps
    picture[covered] = opacity * _TURBO_RGB[dots[covered]] + (1 - opacity) * picture[covered]
    return _captioned(picture, f"{len(seen):,} points: red {near_m:.1f} m, blue {far_m:.1f} m")


def _captioned(picture: Image, caption: str) -> Image:
    scale = max(picture.shape[1] / 2400, 0.4)
    (width, height), below = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    picture[: height + below + 8, : width + 8] = _BLACK
    origin = 4, height + 4
    cv2.putText(picture, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, _WHITE, 1, cv2.LINE_AA)
    return picture
