import math
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from groundqa.errors import FrameError, Outage
from groundqa.geometry.boxes import Box
from groundqa.perception.messages import MAX_ITEMS, TextRequest, pack_mask, unpack_mask
from groundqa.perception.protocol import Detection
from groundqa_perception.engine import Call, Engine
from tests.perception.fixtures import (
    BLUE,
    IDENTITY,
    RED,
    CountingModel,
    CountingNamer,
    engine_of,
    everything,
    picture,
)
from tests.support.scripted_perception import ScriptedModel

FIND_RED = TextRequest(operation="detect", items=["red box"])


def png_that_claims(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + picture()[24:29]
    return picture()[:12] + header + struct.pack(">I", zlib.crc32(header)) + picture()[33:]


def test_answers_are_in_pixels_of_the_whole_image():
    whole, in_region, _, points, presence, presence_in_region, masks, logits = everything(
        engine_of(ScriptedModel()), picture()
    )
    assert whole == [[Detection(RED, 0.9)], [], [Detection(BLUE, 0.9)]]
    assert in_region == [[Detection(Box(100.25, 48, 144, 70.5), 0.9)]]
    assert points == [RED.centre]
    assert (presence, presence_in_region) == ([0.98, 0.02], [0.02])
    assert [(dtype, shape, sum(pixels)) for dtype, shape, pixels in masks] == [
        (np.bool_, (96, 160), area) for area in (RED.area, BLUE.area, RED.area, 0)
    ]
    assert logits == [[-5, -5, 5], [5, -5, -5]]


def test_each_crop_and_each_name_is_encoded_once():
    namer = CountingNamer()
    engine = engine_of(namer)
    names = [f"thing {number}" for number in range(3 * MAX_ITEMS)]
    assert engine.score_names(picture(), [RED, BLUE], names).shape == (2, len(names))
    assert engine.score_names(picture(), [BLUE], ["blue box", *names]).argmax() == 0
    assert engine.score_names(picture(1), [RED], [*names, "blue box"]).max() == -5
    assert engine.score_names(picture(2), [], names).shape == (0, len(names))
    assert namer.batches == [2, 1]
    assert sorted(namer.queries) == sorted([*names, "blue box"])


def test_a_second_client_does_not_have_the_names_encoded_again():
    namer = CountingNamer()
    engine, request = engine_of(namer), TextRequest(operation="embed_names", items=["blue box"])
    assert engine.answer(b"", request) == engine.answer(b"", request)
    assert namer.queries == ["blue box"]


def test_a_model_loads_when_first_needed_and_only_once():
    loaded = []
    engine = Engine(IDENTITY, load=lambda role: loaded.append(role) or ScriptedModel())
    engine.models()
    assert engine.segment_boxes(picture(), []) == []
    engine.detect(picture(), ["red box"])
    engine.point(picture(), "red box")
    assert loaded == ["detector"]


def test_an_image_is_encoded_once_for_each_region():
    model = CountingModel()
    engine = engine_of(model)
    for region in (None, Box(0, 0, 160, 96), Box(-5, -5, 900, 900), BLUE, BLUE, None):
        engine.detect(picture(), ["red box", "blue box"], region)
    assert model.batches == [1, 1]


def test_regions_that_are_searched_together_are_one_batch_with_the_same_boxes():
    model, queries = CountingModel(), ["red box", "blue box", *map(str, range(MAX_ITEMS // 2))]
    regions = [None, Box(100.25, 0, 160, 70.5), BLUE]
    found = engine_of(model).detect_in_regions(picture(), queries, regions)
    assert model.batches == [3]
    alone = engine_of(ScriptedModel())
    assert found == [alone.detect(picture(), queries, region) for region in regions]
    assert [len(red) for red, *_ in found] == [1, 0, 0]


def test_the_embedding_used_longest_ago_is_dropped():
    model = CountingModel()
    model.embeddings_kept = 2
    engine = engine_of(model)
    encoded = []
    for shade in (0, 1, 0, 2, 0, 1):
        engine.point(picture(shade), "red box")
        encoded.append(len(model.batches))
    assert encoded == [1, 2, 2, 3, 3, 4]


def test_frames_of_a_batch_are_encoded_together():
    model = CountingModel()
    engine = engine_of(model)
    engine.load_all()
    outcomes = engine.answer_batch([Call(picture(n), FIND_RED) for n in (0, 1, 2, 0, 3, 4)])
    assert model.batches == [4, 1]
    assert outcomes == [[[[*RED, 0.9]]]] * 6


@pytest.mark.parametrize("damaged", [b"", b"not an image", picture()[:60]], ids=len)
def test_a_damaged_image_fails_alone(damaged):
    engine = engine_of(ScriptedModel())
    engine.load_all()
    calls = [Call(image, FIND_RED) for image in (picture(), damaged, picture(1))]
    before, refused, after = engine.answer_batch(calls)
    assert before == after == [[[*RED, 0.9]]]
    assert isinstance(refused, FrameError)
    assert "damaged" in str(refused)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda p: p.detect(picture(), ["x"], Box(200, 0, 300, 50)), "holds no pixel"),
        (lambda p: p.verify(picture(), ["x"], Box(50, 50, 10, 10)), "holds no pixel"),
        (lambda p: p.detect(picture(), ["x"], Box(0, 0, math.inf, 5)), "finite"),
        (lambda p: p.segment_points(picture(), [(math.nan, 1)]), "finite"),
        (lambda p: p.verify(picture(), ["x" * 2001]), "at most 2000"),
        (lambda p: p.detect(picture(), ["\ud800"]), "valid string"),
        (lambda p: p.point(png_that_claims(8000, 8000), "x"), "scale it down"),
        (lambda p: p.point(png_that_claims(60000, 60000), "x"), "scale it down"),
        (lambda p: p.point(bytes(65 << 20), "x"), "over 64 MB"),
    ],
)
def test_a_bad_request_names_its_cause(ask, cause):
    with pytest.raises(FrameError, match=cause):
        ask(engine_of(ScriptedModel()))


def test_numpy_coordinates_are_accepted():
    box = Box(*np.array(RED, np.float32))
    engine = engine_of(ScriptedModel())
    assert engine.segment_boxes(picture(), [box])[0].sum() == RED.area
    assert engine.segment_points(picture(), np.array([[20, 20]]))[0].sum() == RED.area


def test_a_long_call_is_sent_in_parts_and_keeps_its_order():
    queries = ["chair"] * (2 * MAX_ITEMS) + ["red box"]
    found = engine_of(ScriptedModel()).detect(picture(), queries)
    assert found == [[]] * (2 * MAX_ITEMS) + [[Detection(RED, 0.9)]]


def test_a_failing_model_is_an_outage_and_the_engine_goes_on():
    class FailingOnce(ScriptedModel):
        def encode(self, images):
            self.encode = super().encode
            raise RuntimeError("CUDA error:\nunspecified launch failure")

    engine = engine_of(FailingOnce())
    with pytest.raises(Outage, match=r"detector failed .* CUDA error: unspecified"):
        engine.point(picture(), "red box")
    assert engine.point(picture(), "red box") == [RED.centre]


@pytest.mark.parametrize("score", [math.nan, 87.0, -1.0])
def test_a_score_that_is_no_probability_is_never_passed_on(score):
    model = ScriptedModel()
    model.verify = lambda *_: score
    model.detect = lambda *_: [Detection(RED, score)]
    for ask in (engine_of(model).verify, engine_of(model).detect):
        with pytest.raises(Outage, match="not from 0 to 1"):
            ask(picture(), ["red box"])


coordinates = st.floats(-300, 300)


@given(
    box=st.builds(Box, *[coordinates] * 4),
    region=st.builds(Box, *[st.floats(-20, 40)] * 2, *[st.floats(41, 200)] * 2),
)
def test_whatever_a_detector_returns_is_clipped_to_the_region(box, region):
    model = ScriptedModel()
    model.detect = lambda *_: [Detection(box, None)]
    model.point = lambda *_: [box.centre]
    engine, image = engine_of(model), Box(0, 0, 160, 96)
    for found in engine.detect(picture(), ["x"], region)[0]:
        assert found.confidence is None
        assert found.box_xyxy.area > 0
        assert found.box_xyxy.intersection(region).intersection(image) == found.box_xyxy
    assert image.holds(*engine.point(picture(), "x")[0])


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=19)))
def test_a_mask_survives_packing(mask):
    assert np.array_equal(unpack_mask(pack_mask(mask)), mask)


def test_a_mask_travels_small():
    rows, columns = np.indices((720, 1280))
    disc = np.hypot(rows - 300, columns - 500) < 250
    assert len(pack_mask(disc)["bits"]) < disc.size / 100
