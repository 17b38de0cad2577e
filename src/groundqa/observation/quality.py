"""Whether an image is fit to ask about."""

import math

import cv2
import numpy as np

from groundqa.files.images import Image
from groundqa.geometry.quantiles import quantile_of_sorted
from groundqa.observation.gates import Gates

_JUDGED_PIXELS = 640 * 360
_RUN = np.ones((1, 15), np.uint8)  # the pixels in which an edge is looked for


def unfit_reason(image_rgb: Image, gates: Gates) -> str | None:
    if not (gates.min_brightness or gates.min_sharpness):
        return None
    grey = cv2.cvtColor(image_rgb, cv2.COLOR_RGB2GRAY)
    # Blur is judged at about the size that models look at, so a large soft image passes.
    scale = min((_JUDGED_PIXELS / grey.size) ** 0.5, 1.0)
    size = (max(round(grey.shape[1] * scale), 1), max(round(grey.shape[0] * scale), 1))
    grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    levels = np.sort(grey[::4, ::4], axis=None, kind="stable")  # a radix sort, for bytes
    if quantile_of_sorted(levels, 0.98) < gates.min_brightness:
        return "too_dark"
    return "too_blurred" if sharpness(np.asarray(grey, np.uint8)) < gates.min_sharpness else None


def sharpness(grey: Image) -> float:
    """How much of its height a strong edge climbs in one pixel, along the worse axis.

    It is 1 for a perfect step and falls as edges widen, whatever the contrast and however plain
    the scene. Taking the worse axis catches the smear of a turning robot.
    """
    scores = []
    for lines in (grey, cv2.transpose(grey)):
        following = cv2.copyMakeBorder(lines, 0, 0, 0, 1, cv2.BORDER_REPLICATE)[:, 1:]
        step = cv2.dilate(cv2.absdiff(lines, following), _RUN).ravel()
        height = cv2.morphologyEx(lines, cv2.MORPH_GRADIENT, _RUN).ravel()
        strong = np.flatnonzero(height >= max(math.ceil(height.max() / 3), 8))[::5]
        if len(strong):
            climbed = np.divide(step[strong], height[strong], dtype=np.float32)
            scores.append(quantile_of_sorted(np.sort(climbed), 0.75))
    return min(scores, default=0.0)
