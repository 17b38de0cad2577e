"""The `cpu` profile with its real weights, on the Middlebury motorcycle photo."""

import os
import subprocess
import sys
from itertools import combinations

import numpy as np
import PIL.Image
import pytest
import skimage.data
import torch
import transformers

from groundqa.errors import InputError, Outage
from groundqa.files.images import decode_image, encode_jpeg
from groundqa.geometry.boxes import Box
from groundqa.perception.triton import TritonPerception
from groundqa.settings import Settings
from groundqa_perception.connect import open_engine, open_perception
from groundqa_perception.hardware import cpu_has
from groundqa_perception.weights import local_copy
from tests.support.requirements import unavailable

pytestmark = pytest.mark.models

PHOTO = encode_jpeg(skimage.data.stereo_motorcycle()[0])
MOTORCYCLE = Box(110, 80, 685, 452)
REAR_WHEEL = Box(120, 235, 286, 402)
QUESTIONS = ["Is there a motorcycle in the image?", "Is there a dog in the image?"]


@pytest.fixture(scope="module")
def engine():
    engine = open_engine(Settings(profile="cpu"))
    try:
        engine.load_all()
    except Outage as outage:
        unavailable(str(outage))
    return engine


def tolerance(engine):
    """Against a reference in fp32."""
    return 0.002 if engine.identity().precision == "fp32" else 0.05


def test_the_detector_scores_as_the_stock_pipeline_does(engine):
    folder = local_copy(engine.models().detector)
    model = transformers.OwlViTForObjectDetection.from_pretrained(folder)
    inputs = transformers.OwlViTProcessor.from_pretrained(folder)(
        text=["a photo of a motorcycle"], images=decode_image(PHOTO), return_tensors="pt"
    )
    with torch.inference_mode():
        expected = model(**inputs).logits.sigmoid().max().item()
    best = engine.detect(PHOTO, ["motorcycle"])[0][0]
    assert best.confidence == pytest.approx(expected, abs=tolerance(engine))
    assert best.box_xyxy.iou(MOTORCYCLE) > 0.8


def test_detections_are_ranked_distinct_and_include_weak_ones(engine):
    [found] = engine.detect(PHOTO, ["box"])
    scores = [each.confidence for each in found]
    assert scores == sorted(scores, reverse=True)
    assert 0.03 <= scores[-1] < 0.2
    assert len(found) <= 50
    assert all(a.box_xyxy.iou(b.box_xyxy) < 0.51 for a, b in combinations(found, 2))
    believed = [each.box_xyxy.centre for each in found if each.confidence >= 0.2]
    np.testing.assert_allclose(engine.point(PHOTO, "box"), believed, atol=0.11)


def test_a_region_gives_pixels_of_the_whole_image(engine):
    best = engine.detect(PHOTO, ["wheel"], Box(80, 150, 400, 480))[0][0]
    assert best.box_xyxy.iou(REAR_WHEEL) > 0.7


def test_odd_names_and_questions_are_only_text(engine):
    odd = ["", "very " * 300 + "long", "椅子 🪑", "{name}", "<|endoftext|>", "<image>", "a\0b\n"]
    assert len(engine.detect(PHOTO, odd)) == len(odd)
    assert all(0 <= yes <= 1 for yes in engine.verify(PHOTO, [odd[0], *odd[2:]]))


def test_a_box_and_a_point_give_the_same_object(engine):
    [by_box] = engine.segment_boxes(PHOTO, [MOTORCYCLE])
    [by_point] = engine.segment_points(PHOTO, [(300, 250)])
    assert by_box.shape == (500, 741)
    assert 0.3 < by_box.sum() / MOTORCYCLE.area < 0.7
    assert by_box[75:460, 105:690].sum() > 0.99 * by_box.sum()
    assert by_point[250, 300]
    assert (by_box & by_point).sum() > 0.8 * by_point.sum()


def test_the_verifier_reads_as_the_stock_pipeline_does(monkeypatch):
    """Our own prompt, pixels and prefix cache against the model's template and a whole pass."""
    monkeypatch.setenv("GROUNDQA_PRECISION", "fp32")
    engine = open_engine(Settings(profile="cpu"))
    folder = local_copy(engine.models().verifier)
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    question = "Is there a bicycle in the image?"  # doubtful, so that a slip would show
    content = [{"type": "image"}, {"type": "text", "text": f"Answer yes or no.\n{question}"}]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    square = PIL.Image.fromarray(decode_image(PHOTO)).resize((512, 512), PIL.Image.LANCZOS)
    inputs = processor(
        text=prompt, images=[square], do_image_splitting=False, do_resize=False, return_tensors="pt"
    )
    with torch.inference_mode():
        likelihoods = model(**inputs).logits[0, -1].softmax(0)
    yes, no = (
        sum(likelihoods[processor.tokenizer.encode(form)].item() for form in forms)
        for forms in ((" Yes", " yes"), (" No", " no"))
    )
    assert yes + no > 0.9
    [ours] = engine.verify(PHOTO, [question])
    assert ours == pytest.approx(yes / (yes + no), abs=tolerance(engine))


def test_the_verifier_tells_present_from_absent(engine):
    present, absent = engine.verify(PHOTO, QUESTIONS)
    assert present > 0.9
    assert absent < 0.1
    assert engine.verify(PHOTO, QUESTIONS[:1], Box(0, 0, 200, 100))[0] < 0.1


def test_the_namer_tells_a_whole_from_its_part(engine):
    logits = engine.score_names(PHOTO, [MOTORCYCLE, REAR_WHEEL], ["dog", "motorcycle", "wheel"])
    assert logits.argmax(axis=1).tolist() == [1, 2]
    assert (logits.max(axis=1) > logits[:, 0] + 5).all()


@pytest.mark.parametrize("precision", ["int8" if cpu_has("amx_bf16") else "fp32"])
def test_another_precision_gives_nearly_the_same_answers(engine, precision, monkeypatch):
    """`int8` is the default on most processors, so it is tested also where it is not."""
    monkeypatch.setenv("GROUNDQA_PRECISION", precision)
    both = engine, open_engine(Settings(profile="cpu"))
    first, second = (one.detect(PHOTO, ["motorcycle"])[0][0].box_xyxy for one in both)
    assert first.iou(second) > 0.9
    names = (one.score_names(PHOTO, [MOTORCYCLE], ["motorcycle", "wheel"]) for one in both)
    np.testing.assert_allclose(*names, atol=1.5)
    np.testing.assert_allclose(*(one.verify(PHOTO, QUESTIONS) for one in both), atol=0.05)


@pytest.mark.services
def test_triton_gives_exactly_what_the_engine_does(engine, start_server, monkeypatch):
    """Items go to Triton together and to the engine one by one, so company changes nothing."""
    monkeypatch.setenv("GROUNDQA_PROFILE", "cpu")
    served = TritonPerception(start_server(scripted=False).url)
    assert served.identity() == engine.identity()
    for method, items in (
        ("detect", ["wheel", "motorcycle", "shelf"]),
        ("verify", QUESTIONS),
        ("segment_boxes", [REAR_WHEEL, MOTORCYCLE]),
        ("segment_points", [(10, 10), (300, 250)]),
    ):
        alone = [getattr(engine, method)(PHOTO, [item])[0] for item in items]
        np.testing.assert_equal(getattr(served, method)(PHOTO, items), alone)


def test_a_rerun_does_not_even_import_torch(engine, home, monkeypatch):
    monkeypatch.setenv("GROUNDQA_PROFILE", "cpu")
    monkeypatch.setattr("groundqa_perception.connect.open_engine", lambda settings: engine)
    expected = open_perception(Settings()).detect(PHOTO, ["wheel"])
    script = """
import sys
from groundqa.settings import Settings
from groundqa_perception.connect import open_perception
print(open_perception(Settings()).detect(sys.stdin.buffer.read(), ["wheel"]))
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    result = subprocess.run([sys.executable, "-c", script], input=PHOTO, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.decode().strip() == str(expected)


def test_a_verifier_of_another_kind_is_refused(engine, tmp_path):
    for verifier, cause in (
        (engine.models().detector, "choose other weights"),
        (f"{tmp_path}@empty", "choose other weights"),
        (f"{tmp_path}/gone@1", "do not exist"),
    ):
        with pytest.raises(InputError, match=cause):
            open_engine(Settings(verifier=verifier)).verify(PHOTO, QUESTIONS)


def test_a_model_that_cannot_be_downloaded_is_an_outage(tmp_path):
    script = """
from groundqa_perception.weights import local_copy
local_copy("lab/model@" + "0" * 40)
"""
    env = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    result = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | env, capture_output=True, text=True
    )
    assert "Outage: the model lab/model@" in result.stderr.splitlines()[-1]
