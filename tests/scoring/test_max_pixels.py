"""A model with `max_pixels` sees a shrunken image, and points in that."""

import base64
import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import groundqa
from groundqa.chat.points import shrunk_size
from groundqa.evaluation import Target, evaluate_predictions
from groundqa.files.images import decode_image
from tests.support.chat_server import ChatServer, images_of, text_of
from tests.support.eval_datasets import write_rows

QWEN_LIMIT = 1_003_520
CENTRES = [(1700, 900), (300, 1000), (1500, 200)]


@pytest.fixture
def dataset(tmp_path):
    """Full-HD pictures of one small white square, each of which is its own mask."""
    cases, labels = [], []
    for number, (x, y) in enumerate(CENTRES):
        picture, name = np.zeros((1080, 1920), np.uint8), f"{number}.png"
        picture[y - 6 : y + 6, x - 6 : x + 6] = 255
        cv2.imwrite(str(tmp_path / name), picture)
        cases.append({"id": name, "image": name, "question": "Point.", "answer_type": "point"})
        labels.append({"id": name, "answer": [x, y], "mask": name})
    write_rows(tmp_path / "cases.jsonl", cases)
    write_rows(tmp_path / "labels.jsonl", labels)
    return tmp_path


def pointing(body):
    image = decode_image(base64.b64decode(images_of(body)[0].partition(",")[2]))
    assert image.shape[:2] == (728, 1316)
    y, x = np.argwhere(image[..., 0] > 128).mean(axis=0)
    return json.dumps({"point_2d": [round(x), round(y)]})


def test_the_image_is_shrunk_and_the_point_scaled_back(dataset, home):
    with ChatServer(pointing) as server:
        entry = f'[models.qwen]\nendpoint = "{server.url}"\nmax_pixels = {QWEN_LIMIT}'
        (home / "models.toml").write_text(entry)
        assert groundqa.evaluate(dataset, "qwen").accuracy == 1
    assert "to 1316 at the right" in text_of(server.requests[0])


def test_predictions_in_shrunken_pixels_are_scored_again_in_their_folder(dataset, folder):
    rows = [
        {"id": f"{number}.png", "answer": [x * 1316 // 1920, y * 728 // 1080]}
        for number, (x, y) in enumerate(CENTRES)
    ]
    target, path = Target(dataset, None, False, folder), write_rows(dataset / "rows.jsonl", rows)
    scores = [
        evaluate_predictions(target, path, blind=False, points=None, max_pixels=limit).accuracy
        for limit in (None, QWEN_LIMIT)
    ]
    assert scores == [0, 1]


@settings(derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(200, 8000)] * 2), st.integers(50_000, 20_000_000))
def test_a_shrunken_image_fits_and_is_not_shrunk_again(size_wh, max_pixels):
    shrunk_wh = shrunk_size(size_wh, max_pixels)
    assert np.prod(shrunk_wh) <= max_pixels
    assert np.all(np.less_equal(shrunk_wh, size_wh))
    assert shrunk_size(shrunk_wh, max_pixels) == shrunk_wh
