"""Whether an image is fit to ask about."""

import cv2
import numpy as np

from groundqa.images import Image
from groundqa.questions.gates import Gates

_JUDGED_PIXELS = 640 * 360


def unfit_reason(image_rgb: Image, gates: Gates) -> str | None:
    if not (gates.min_brightness or gates.min_sharpness):
        return None
    grey = cv2.cvtColor(image_rgb, cv2.COLOR_RGB2GRAY)
    # Blur is judged at about the size that models look at, so a large soft image passes.
    scale = min((_JUDGED_PIXELS / grey.size) ** 0.5, 1.0)
    size = (max(round(grey.shape[1] * scale), 1), max(round(grey.shape[0] * scale), 1))
    grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    if np.quantile(grey[::4, ::4], 0.98) < gates.min_brightness:
        return "too_dark"
    return "too_blurred" if sharpness(np.asarray(grey, np.uint8)) < gates.min_sharpness else None


def sharpness(grey: Image) -> float:
    """How much of its height a strong edge climbs in one pixel, along the worse axis.

    It is 1 for a perfect step and falls as edges widen, whatever the contrast and however plain
    the scene. Taking the worse axis catches the smear of a turning robot.
    """
    pixels = grey.astype(np.float32)
    scores = []
    for lines in (pixels, np.ascontiguousarray(pixels.T)):
        run = np.ones((1, 15), np.uint8)
        step = cv2.dilate(np.abs(np.diff(lines, axis=1, append=lines[:, -1:])), run)
        height = cv2.morphologyEx(lines, cv2.MORPH_GRADIENT, run)
        strong = height >= max(float(height.max()) / 3, 8)
        if strong.any():
            scores.append(float(np.quantile((step[strong] / height[strong])[::5], 0.75)))
    return min(scores, default=0.0)
