"""A deterministic `Perception` that finds "red box", "green box" and "blue box" by colour."""

import re
import time
from functools import lru_cache

import cv2
import numpy as np

from groundqa.geometry.boxes import Box
from groundqa.images import decode_image
from groundqa.perception.protocol import Detection, ModelSet

SCRIPTED_MODELS = ModelSet(
    profile="cpu",
    detector="scripted/detector@1",
    segmenter="scripted/segmenter@1",
    verifier="scripted/verifier@1",
)
NAMES = ("red box", "green box", "blue box")  # in the order of the channels
_MIN_PIXELS = 12


class ScriptedPerception:
    """Each call takes `delay_s`, and is listed in `calls` by its method's name."""

    def __init__(self, delay_s=0):
        self.delay_s = delay_s
        self.calls = []

    def models(self):
        return SCRIPTED_MODELS

    def detect(self, jpeg, queries, region=None):
        self._called("detect")
        return [[Detection(box, 0.9) for box in _boxes(jpeg, query, region)] for query in queries]

    def point(self, jpeg, query):
        self._called("point")
        return [box.centre for box in _boxes(jpeg, query)]

    def segment_boxes(self, jpeg, boxes):
        """The pixels of the colour that fills most of each box."""
        self._called("segment_boxes")
        colours = _colours(jpeg)
        inside = [colours & _filled(colours.shape[1:], box) for box in boxes]
        return [masks[masks.sum(axis=(1, 2)).argmax()] for masks in inside]

    def segment_points(self, jpeg, points):
        self._called("segment_points")
        _, patches = cv2.connectedComponents(_colours(jpeg).any(axis=0).astype(np.uint8))
        height, width = patches.shape
        hit = [patches[min(int(y), height - 1), min(int(x), width - 1)] for x, y in points]
        return [(patches == patch) & (patch > 0) for patch in hit]

    def verify(self, jpeg, questions, region=None):
        """Yes if the question names a box that is in view."""
        self._called("verify")
        seen = [name for name in NAMES if _boxes(jpeg, name, region)]
        return [
            0.98 if any(re.search(rf"\b{name}", question.lower()) for name in seen) else 0.02
            for question in questions
        ]

    def _called(self, method):
        self.calls.append(method)
        del self.calls[:-1000]  # memory benchmarks make millions of calls
        if self.delay_s:
            time.sleep(self.delay_s)


@lru_cache(maxsize=8)
def _colours(jpeg):
    """(3, H, W): where each channel stands well above the other two."""
    channels = decode_image(jpeg).astype(np.int16).transpose(2, 0, 1)
    others = np.maximum(np.roll(channels, 1, axis=0), np.roll(channels, 2, axis=0))
    return channels - others > 90


def _filled(shape, box):
    x_min, y_min, x_max, y_max = (max(round(edge), 0) for edge in box)
    mask = np.zeros(shape, bool)
    mask[y_min:y_max, x_min:x_max] = True
    return mask


def _boxes(jpeg, query, region=None):
    colours = _colours(jpeg)
    if query.lower() not in NAMES:
        return []
    mask = colours[NAMES.index(query.lower())]
    if region is not None:
        mask = mask & _filled(mask.shape, region)
    stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].tolist()
    return sorted(
        Box(float(x), float(y), float(x + width), float(y + height))
        for x, y, width, height, pixels in stats
        if pixels >= _MIN_PIXELS
    )
