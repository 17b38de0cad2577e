"""A deterministic `Perception` that finds "red box", "green box" and "blue box" by colour."""

import re
import time
from functools import lru_cache

import cv2
import numpy as np

from groundqa.files.images import decode_image
from groundqa.geometry.boxes import Box
from groundqa.perception.messages import EngineIdentity
from groundqa.perception.protocol import Detection, DetectorTraits, ModelSet, Perception

SCRIPTED_MODELS = ModelSet(
    profile="cpu",
    detector="scripted/detector@1",
    segmenter="scripted/segmenter@1",
    verifier="scripted/verifier@1",
    namer="scripted/namer@1",
)
SCRIPTED_IDENTITY = EngineIdentity(
    models=SCRIPTED_MODELS,
    detector_traits=DetectorTraits(input_px=768),
    precision="fp32",
    recipes=dict.fromkeys(("detector", "segmenter", "verifier", "namer"), "scripted"),
)
NAMES = ("red box", "green box", "blue box")  # in the order of the channels
_MIN_PIXELS = 12


class ScriptedModel:
    """Detector, segmenter and verifier in one, with the interface of the engine's adapters."""

    batch_size = 4
    embeddings_kept = 8

    def encode(self, images):
        return [_colours(image) for image in images]

    def detect(self, colours, query):
        return [Detection(box, 0.9) for box in _boxes(colours, query)]

    def point(self, colours, query):
        return [box.centre for box in _boxes(colours, query)]

    def segment_boxes(self, colours, boxes):
        """The pixels of the colour that fills most of each box."""
        inside = [colours & _filled(colours.shape[1:], box) for box in boxes]
        return [masks[masks.sum(axis=(1, 2)).argmax()] for masks in inside]

    def segment_points(self, colours, points):
        _, patches = cv2.connectedComponents(colours.any(axis=0).astype(np.uint8))
        height, width = patches.shape
        hit = [patches[min(int(y), height - 1), min(int(x), width - 1)] for x, y in points]
        return [(patches == patch) & (patch > 0) for patch in hit]

    def verify(self, colours, question):
        """Yes if the question names a box that is in view."""
        named = [name for name in NAMES if re.search(rf"\b{name}", question.lower())]
        return 0.98 if any(_boxes(colours, name) for name in named) else 0.02


class ScriptedNamer(ScriptedModel):
    """A logit of 5 for the box whose colour fills most of the crop, and -5 for any other name."""

    def encode(self, images):
        return [_commonest_colour(colours) for colours in super().encode(images)]

    def embed_name(self, name):
        return [*(10.0 * (name.lower() == known) for known in NAMES), -5.0]


def load_scripted(role):
    return ScriptedNamer() if role == "namer" else ScriptedModel()


class ScriptedPerception(Perception):
    """Each call takes `delay_s`, and is listed in `calls` by its method's name."""

    def __init__(self, delay_s=0):
        self.delay_s = delay_s
        self.calls = []
        self._model = ScriptedModel()

    def models(self):
        return SCRIPTED_MODELS

    def detector_traits(self):
        return SCRIPTED_IDENTITY.detector_traits

    def detect(self, jpeg, queries, region=None):
        colours = self._look("detect", jpeg, region)
        return [self._model.detect(colours, query) for query in queries]

    def point(self, jpeg, query):
        return self._model.point(self._look("point", jpeg), query)

    def segment_boxes(self, jpeg, boxes):
        return self._model.segment_boxes(self._look("segment_boxes", jpeg), boxes)

    def segment_points(self, jpeg, points):
        return self._model.segment_points(self._look("segment_points", jpeg), points)

    def verify(self, jpeg, questions, region=None):
        colours = self._look("verify", jpeg, region)
        return [self._model.verify(colours, question) for question in questions]

    def score_names(self, jpeg, regions, names):
        colours = self._look("score_names", jpeg)
        crops = [_commonest_colour(colours & _filled(colours.shape[1:], at)) for at in regions]
        texts = [ScriptedNamer().embed_name(name) for name in names]
        return np.reshape(crops, (-1, 4)) @ np.reshape(texts, (-1, 4)).T

    def _look(self, method, jpeg, region=None):
        self.calls.append(method)
        del self.calls[:-1000]  # memory benchmarks make millions of calls
        if self.delay_s:
            time.sleep(self.delay_s)
        colours = _colours_of_jpeg(jpeg)
        return colours if region is None else colours & _filled(colours.shape[1:], region)


@lru_cache(maxsize=8)
def _colours_of_jpeg(jpeg):
    return _colours(decode_image(jpeg))


def _colours(image):
    """(3, H, W): where each channel stands well above the other two."""
    planes = cv2.split(image)
    others = (cv2.max(planes[at - 1], planes[at - 2]) for at in range(3))
    return np.stack([cv2.subtract(*pair) > 90 for pair in zip(planes, others, strict=True)])


def _commonest_colour(colours):
    pixels = colours.sum(axis=(1, 2))
    return [*((pixels == pixels.max()) & (pixels > 0)).astype(float), 1.0]


def _filled(shape, box):
    x_min, y_min, x_max, y_max = (max(round(edge), 0) for edge in box)
    mask = np.zeros(shape, bool)
    mask[y_min:y_max, x_min:x_max] = True
    return mask


def _boxes(colours, query):
    if query.lower() not in NAMES:
        return []
    mask = colours[NAMES.index(query.lower())]
    stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].tolist()
    return sorted(
        Box(float(x), float(y), float(x + width), float(y + height))
        for x, y, width, height, pixels in stats
        if pixels >= _MIN_PIXELS
    )
