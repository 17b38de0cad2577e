"""Each round of observing is one request, however many names, tiles and boxes there are."""

import numpy as np
import pytest

from groundqa.errors import InputError
from groundqa.files.images import encode_jpeg
from groundqa.geometry.camera import Pinhole
from groundqa.observation.gates import Gates
from groundqa.observation.observe import observe
from groundqa.observation.vocabulary import findable
from groundqa.perception.protocol import Check
from groundqa.questions.scene import Scene
from groundqa.sources.frame import CalibratedFrame
from groundqa.spec import Grounding
from groundqa_perception.engine import Engine
from tests.support.scripted_perception import SCRIPTED_IDENTITY, ScriptedModel, ScriptedNamer

GATES = Gates.named("careful", Grounding())
WIDTH, HEIGHT = 1280, 320  # wide enough for four tiles


class BoxNamer(ScriptedNamer):
    """It knows a box for a box, so nothing else could pass for one."""

    def embed_name(self, name):
        return [0, 0, 0, 4] if name == "box" else super().embed_name(name)


class Counting(Engine):
    def __init__(self):
        super().__init__(
            SCRIPTED_IDENTITY, lambda role: BoxNamer() if role == "namer" else ScriptedModel()
        )
        self.operations = []

    def answer(self, jpeg, request):
        if request.operation != "embed_names":  # once for a whole run
            self.operations.append(request.operation)
        return super().answer(jpeg, request)


def street_of_boxes():
    """Two red boxes on the left and two green ones on the right."""
    image = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    for left, channel in ((32, 0), (160, 0), (1056, 1), (1184, 1)):
        image[96:192, left : left + 64] = 255 * np.eye(3)[channel]
    camera = Pinhole(700, 700, WIDTH / 2, HEIGHT / 2, WIDTH, HEIGHT)
    return CalibratedFrame(0, 0.0, image, camera, None), encode_jpeg(image)


def test_a_frame_takes_five_requests():
    engine, names = Counting(), ["red box", "green box", *findable()[:13]]
    observation = observe(*street_of_boxes(), engine, GATES, names, absence_seed="seed")
    assert engine.operations == [
        "detect_in_regions",
        "embed_regions",
        "detect_in_regions",
        "segment_boxes",
        "verify_in_regions",
    ]
    assert [one.is_sure and one.mask.sum() for one in observation.sightings] == [96 * 64] * 4
    assert all(max(one.logits, key=one.logits.get) == one.name for one in observation.sightings)
    assert [len(one.yes_probabilities) for one in observation.absences.values()] == [4, 4]


def test_the_verifier_looks_at_no_tile_after_a_yes():
    engine, (_, jpeg) = Counting(), street_of_boxes()
    thirds = [(left, 0, left + 400, HEIGHT) for left in (0, 400, 800)]
    assert engine.verify_in_regions(jpeg, [Check("A red box?", thirds, 0.2)]) == [[0.98]]
    assert engine.crops_encoded() == {"verifier": 1}
    checks = [Check("A green box?", thirds, 0.2), Check("A red box?", thirds)]
    assert engine.verify_in_regions(jpeg, checks) == [[0.02, 0.02, 0.98], [0.98, 0.02, 0.02]]


def test_a_name_that_was_not_looked_for_is_not_taken_for_absent():
    frame, jpeg = street_of_boxes()
    scene = Scene(frame, observe(frame, jpeg, Counting(), GATES, ["red box"]), GATES)
    with pytest.raises(InputError, match="'green box', which the models did not look for"):
        scene.seen("green box")
