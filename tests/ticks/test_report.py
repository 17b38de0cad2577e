import base64
import math
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.challenge.truth import load_truth
from groundqa.ticks.report import data as ticks_data
from groundqa.ticks.report.overhead import COST_COLORS
from groundqa.ticks.report.pages import write_reports
from groundqa.ticks.report.text import encode_texts, page_bytes
from tests.support.tick_logs import (
    QUESTION,
    count,
    go_to,
    log,
    page_data,
    pose,
    record,
    reference,
    snapshot,
    solid,
    write_lines,
    write_long_log,
    write_original_log,
)

CUP = "Find the cup"


def picture(url):
    content = np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8)
    return cv2.imdecode(content, cv2.IMREAD_UNCHANGED)


def painted_cells(overhead, layer):
    """The centre in metres and the colour of each cell of the first picture."""
    first = overhead["pictures"][0]
    pixels = picture(first[layer])[::-1]
    cell_m = 2 * overhead["reach_m"] / len(pixels)
    return [
        (np.add(first["corner"], np.add((x, y), 0.5) * cell_m), bytes(pixels[y, x, 2::-1]).hex())
        for y, x in np.argwhere(pixels[..., 3])
    ]


def test_the_birds_eye_view_puts_points_where_they_are_in_the_map(logger):
    ahead = [[2, 0, 0, 0], [math.nan, 0, 0, 0]]
    terrain = [[9, 19, 0, 0], [12, 21, 0, 1]]
    log(logger, snapshot(pose=pose(10, 20, math.pi / 2), sensor_scan=ahead, terrain_local=terrain))
    (report,) = write_reports(logger.session_dir)
    overhead = page_data(report.path)["overhead"]
    ((lidar_xy, _),) = painted_cells(overhead, "lidar")
    (cheap_xy, cheap), (costly_xy, costly) = painted_cells(overhead, "terrain")
    assert np.allclose([lidar_xy, cheap_xy, costly_xy], [(10, 22), (9, 19), (12, 21)], atol=0.05)
    assert (f"#{cheap}", f"#{costly}") == (COST_COLORS[0], COST_COLORS[-1])


def test_damaged_images_and_clouds_are_noted_and_the_rest_is_shown(logger, folder):
    for tick_id in range(5):
        log(
            logger, snapshot(tick_id, image=solid((tick_id * 50,) * 3), terrain_ext=[[tick_id] * 4])
        )
    images, clouds = (sorted((folder / name).iterdir()) for name in ("images", "pointclouds"))
    images[0].unlink()
    images[1].write_bytes(images[1].read_bytes()[:100])
    enormous = struct.pack(">HH", 30_000, 30_000)
    images[2].write_bytes(images[2].read_bytes().replace(struct.pack(">HH", 32, 48), enormous))
    images[3].write_text("<svg/>")
    clouds[0].write_bytes(clouds[0].read_bytes()[:-4])
    np.save(clouds[1], np.array([[{}, {}, {}]]))
    clouds[2].unlink()
    (report,) = write_reports(folder)
    assert report.notes == [
        "tick 0: the image is missing from the log",
        "tick 2: a point cloud is missing from the log",
        "3 ticks (1, 2, 3): the image is damaged or too large",
        "2 ticks (0, 1): a point cloud is damaged",
    ]
    data = page_data(report.path)
    assert data["camera"]["of_tick"] == [None] * 4 + [[0, 4]]
    assert base64.b64encode(images[4].read_bytes()).decode() in data["camera"]["pictures"][0]


def test_pictures_shrink_and_thin_out_to_fit_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(ticks_data, "PAGE_BYTES", 250_000)
    monkeypatch.setattr(ticks_data, "_MIN_PICTURE_BYTES", 0)
    monkeypatch.setattr(ticks_data, "MAX_PICTURES", 6)
    (report,) = write_reports(write_long_log(tmp_path, ticks=12, points=5000))
    data = page_data(report.path)
    assert page_bytes(data) < 250_000
    assert [source for _, source in data["camera"]["of_tick"]][:4] == [0, 0, 2, 2]
    assert min(picture(url).shape[1] for url in data["camera"]["pictures"]) > 400
    assert "one image in 2 is shown, to keep this page small" in report.notes


def test_a_key_in_an_original_log_does_not_reach_the_page(tmp_path):
    (report,) = write_reports(write_original_log(tmp_path, {"q_001_a": [record(0)]}))
    assert "qwen-vl" in report.path.read_text()
    assert "left-in-the-clear" not in report.path.read_text()


@pytest.mark.parametrize(
    ("question", "on_tick", "predicted", "label", "detail"),
    [
        (QUESTION, count(1), count(4), "Correct", "The truth is 4. Points: 1 of 1."),
        (QUESTION, count(4), count(0), "Wrong", "Points: 0 of 1"),
        (QUESTION, count(4), None, "Correct, not submitted", "as unanswered"),
        (QUESTION, go_to(1, 1), None, "Unanswered", "Points: 0 of 1"),
        (CUP, None, reference("cup", 2, 3), "Correct", "cup 7. IoU 1.00. Points: 2 of 2"),
        (CUP, None, reference("cup", 2.5, 3), "Partly correct", "IoU 0.33"),
        (CUP, None, count(1), "Wrong kind of answer", "cup 7"),
        ("How many doors?", None, count(1), "Not judged", "several scenes"),
        ("How many cats?", None, count(1), "Not judged", "does not have"),
    ],
)
def test_verdicts(tmp_path, question, on_tick, predicted, label, detail):
    cup = {"answer": {"object_id": 7}, "object_list": ['7 2 3 0.5 1 1 1 0 "cup"']}
    truth = [
        {"scene": "a", "type": "numerical", "question": QUESTION, "answer": 4},
        {"scene": "a", "type": "object_reference", "question": CUP, **cup},
        {"scene": "a", "type": "numerical", "question": "How many doors?", "answer": 1},
        {"scene": "b", "type": "numerical", "question": "How many doors?", "answer": 2},
    ]
    write_lines(tmp_path / "gt.jsonl", truth)
    questions = {"q_001_a": [record(0, question_text=question, output=on_tick)]}
    write_original_log(tmp_path, questions, [(question, predicted)] if predicted else [])
    (report,) = write_reports(tmp_path, truth=load_truth(tmp_path / "gt.jsonl"))
    assert report.verdict.label == label
    assert detail in report.verdict.detail
    assert label in report.path.read_text()


def decoded(encoded):
    pieces = []
    for edits in encoded:
        runs = [[e] if isinstance(e, str) else pieces[e[0] : e[0] + e[1]] for e in edits]
        pieces = [piece for run in runs for piece in run]
        yield "".join(pieces)


@given(st.lists(st.lists(st.sampled_from(["a", "b", "\n", "c\n", "d; " * 80])).map("".join)))
def test_edits_give_back_every_text(texts):
    encoded, cut = encode_texts(texts, 10**7)
    assert (list(decoded(encoded)), cut) == (texts, [])


@pytest.mark.parametrize("separator", ["\n", "; "])
def test_a_growing_prompt_takes_room_in_proportion_to_its_last_length(separator):
    notes = [f"tick {index}: the bed is still partly hidden by the door" for index in range(300)]
    texts = [separator.join([f"now {n}", *notes[:n]]) for n in range(300)]
    encoded, cut = encode_texts(texts, 3 * len(texts[-1]))
    assert (list(decoded(encoded)), cut) == (texts, [])


def test_texts_past_the_budget_are_cut_and_every_tick_keeps_a_share():
    encoded, cut = encode_texts([f"{index}<" * 2000 for index in range(50)], 100_000)
    assert page_bytes(encoded) < 101_000
    assert cut[-1] == 49
    assert list(decoded(encoded))[-1].startswith("49<" * 20)


KEYS = st.sampled_from([*count(0), *reference("", 0, 0), *"xyzw", "waypoints", "position", "image"])
ANY_JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["waypoint_path", "\ud800", "1e999"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=6,
)
RECORD_KEYS = st.sampled_from([*record(0), "scene", "stamps", "error", "problems", "lost_ticks"])


@given(st.dictionaries(RECORD_KEYS, ANY_JSON))
def test_a_record_with_any_values_gives_a_report(tmp_path, changes):
    folder = write_lines(tmp_path / "q_001_a/ticks.jsonl", [record(0), record(1) | changes])
    (report,) = write_reports(folder)
    assert len(page_data(report.path)["ticks"]) == 2
