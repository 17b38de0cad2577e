"""Small images, and an engine whose scripted model keeps count."""

import cv2
import numpy as np

from groundqa.geometry.boxes import Box
from groundqa_perception.engine import Engine
from tests.support.scripted_perception import SCRIPTED_IDENTITY, ScriptedModel, ScriptedNamer

RED = Box(16, 16, 48, 40)
BLUE = Box(96, 48, 144, 80)
IDENTITY = SCRIPTED_IDENTITY


def picture(shade=0):
    """A red and a blue box on grey, as a PNG so that edges are exact. Each shade is a new image."""
    image_bgr = np.full((96, 160, 3), 100 + shade, np.uint8)
    for box, colour in ((RED, (0, 0, 255)), (BLUE, (255, 0, 0))):
        image_bgr[box.y_min : box.y_max, box.x_min : box.x_max] = colour
    return cv2.imencode(".png", image_bgr)[1].tobytes()


def everything(perception, image):
    """One call of each kind, in a form that compares exactly."""
    masks = perception.segment_boxes(image, [RED, BLUE])
    masks += perception.segment_points(image, [RED.centre, (0.5, 0.5)])
    return (
        perception.detect(image, ["red box", "chair", "blue box"]),
        perception.detect(image, ["blue box"], Box(100.25, 0, 160, 70.5)),
        perception.detect_in_regions(image, ["red box", "blue box"], [None, BLUE]),
        perception.point(image, "red box"),
        perception.verify(image, ["Is there a red box?", "Is there a green box?"]),
        perception.verify(image, ["Is there a red box?"], BLUE),
        [(mask.dtype, mask.shape, mask.tobytes()) for mask in masks],
        perception.score_names(image, [RED, BLUE], ["blue box", "chair", "red box"]).tolist(),
    )


class CountingModel(ScriptedModel):
    def __init__(self):
        self.batches = []
        self.queries = []

    def encode(self, images):
        self.batches.append(len(images))
        return super().encode(images)

    def detect(self, colours, query):
        self.queries.append(query)
        return super().detect(colours, query)


class CountingNamer(CountingModel, ScriptedNamer):
    def embed_name(self, name):
        self.queries.append(name)
        return super().embed_name(name)


def engine_of(model, identity=IDENTITY):
    namer = model if isinstance(model, ScriptedNamer) else ScriptedNamer()
    return Engine(identity, load=lambda role: namer if role == "namer" else model)
