"""Small requests that would cost the server much if it read them to the end."""

import io
import json
import struct
import zipfile
import zlib

import pytest

from tests.support.challenge import COUNT_MUGS, count_output, truth_row
from tests.support.eval_datasets import frame_jpeg

PREDICTION = json.dumps({"question": COUNT_MUGS, "prediction": count_output(2)})


def line_of_objects(count):
    return '{"tick_id": 1, "evidence": [' + ",".join(["{}"] * count) + "]}\n"


def zipped_ticks(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("q_001_a/ticks.jsonl", text)
    return {"content": content.getvalue()}


def spec_text(text):
    return {"json": {"text": text}}


def scored(truth=None, prediction=PREDICTION):
    return {"files": {"gt": truth or json.dumps(truth_row(COUNT_MUGS, 2)), "pred": prediction}}


def crowded_truth(objects):
    lines = [f'{number} 0 0 0 1 1 1 0 "mug"' for number in range(objects)]
    return json.dumps(truth_row(COUNT_MUGS, 2) | {"object_list": lines})


def blank_png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(bytes(side * (1 + -(-side // 8))), 9)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, rows, b"IEND")))


def jpeg_claiming(side, comment=b""):
    jpeg = bytearray(frame_jpeg(0))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    return bytes(jpeg[:2] + b"\xff\xfe" + struct.pack(">H", len(comment) + 2) + comment + jpeg[2:])


def bmp_claiming(side):
    return b"BM" + struct.pack("<IIIIiiHHI20x", 0, 0, 1078, 40, side, side, 1, 8, 1) + bytes(1026)


def objects(count):
    return '{"format_version":2,"questions":[' + "{}," * count + "{}]}"


def zipped_dataset(files):
    """One point case, with these files added or in the place of its own."""
    case = {"id": "a", "image": "assets/a.jpg", "question": "Point.", "answer_type": "point"}
    own = {
        "cases.jsonl": json.dumps(case),
        "labels.jsonl": json.dumps({"id": "a", "answer": [1, 1], "mask": "masks/a.png"}),
        "assets/a.jpg": frame_jpeg(0),
        "masks/a.png": blank_png(24),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in (own | files).items():
            archive.writestr(path, data)
    return {"content": content.getvalue()}


def dataset_with(path, make, words, copies=1):
    def request():
        content = make()
        return zipped_dataset({path.format(number): content for number in range(copies)})

    return "/datasets/upload?name=costly", request, words


TRUTH = "audit/frame-{:06d}/ground_truth.json"
PIXELS = "50,000,000 pixels"

# Each is the path, a function that makes the request, and words of its refusal.
COSTLY = {
    "long ticks": (
        "/tick-logs",
        lambda: zipped_ticks(line_of_objects(4_600_000) * 3),
        "200,000 values",
    ),
    "many ticks": (
        "/tick-logs",
        lambda: zipped_ticks(line_of_objects(90_000) * 150),
        "20,000,000 values",
    ),
    "long truth": (
        "/challenge/scores",
        lambda: scored(line_of_objects(4_600_000)),
        "200,000 values",
    ),
    "long prediction": (
        "/challenge/scores",
        lambda: scored(prediction=line_of_objects(4_600_000)),
        "200,000 values",
    ),
    "crowded scene": ("/challenge/scores", lambda: scored(crowded_truth(10_001)), "at most 10000"),
    "deep YAML": ("/previews/spec", lambda: spec_text("a: " + "[" * 63_000), "too deeply"),
    "nested YAML": (
        "/previews/spec",
        lambda: spec_text("a: [" + ("[" * 300 + "]" * 300 + ",") * 104 + "]"),
        "too deeply",
    ),
    "wide YAML": (
        "/previews/spec",
        lambda: spec_text("a: [" + ("[" * 18 + "]" * 18 + ",") * 1700 + "]"),
        "4,000 values",
    ),
    "bad tag": ("/previews/spec", lambda: spec_text("a: !!bool maybe"), "does not fit"),
    "empty tag": ("/previews/spec", lambda: spec_text("a: !!int ''"), "does not fit"),
    "large spec": ("/runs", lambda: {"json": dict.fromkeys(range(20_000), 0)}, "65,536 bytes"),
    "unknown keys": ("/runs", lambda: {"json": dict.fromkeys(range(5_000), 0)}, "more"),
    "huge run.json": dataset_with("audit/run.json", lambda: objects(20_000_000), "32 MB"),
    "dense run.json": dataset_with("audit/run.json", lambda: objects(9_000_000), "0 values"),
    "dense merge.json": dataset_with("audit/merge.json", lambda: objects(10**6), "200,000 values"),
    "dense frame": dataset_with(TRUTH, lambda: objects(4_000_000), "500,000 values"),
    "dense frames": dataset_with(TRUTH, lambda: objects(240_000), "for each byte", copies=60),
    "dense observation": dataset_with(
        "audit/observations/frame-000000.jsonl", lambda: objects(4_000_000), "500,000 values"
    ),
    "dense case": dataset_with("cases.jsonl", lambda: objects(20_000_000), "has a line over"),
    "long label": dataset_with("labels.jsonl", lambda: "a" * 60_000_000, "has a line over"),
    "many details": dataset_with("details.jsonl", lambda: "{}\n" * 20_000_000, "for each byte"),
    "blank reviews": dataset_with("reviews/reviews.jsonl", lambda: "\n" * 60_000_000, "each byte"),
    "long split": dataset_with("splits/a.txt", lambda: "a\n" * 30_000_000, "for each byte"),
    "many splits": dataset_with("splits/{}.txt", lambda: "a", "1,000 files", copies=1001),
    "padded files": dataset_with("assets/{}.png", lambda: bytes(50 << 20), "times its", copies=2),
    "huge image": dataset_with("assets/a.jpg", lambda: blank_png(20_000), "20,000 by 20,000"),
    "huge mask": dataset_with("masks/a.png", lambda: blank_png(20_000), PIXELS),
    "huge review mask": dataset_with("reviews/masks/a.png", lambda: blank_png(8000), PIXELS),
    "huge BMP": dataset_with("assets/a.jpg", lambda: bmp_claiming(20_000), PIXELS),
    "JPEG like a PNG": dataset_with(
        "assets/a.jpg", lambda: jpeg_claiming(20_000, blank_png(8)), PIXELS
    ),
    "late JPEG size": dataset_with(
        "assets/a.jpg", lambda: jpeg_claiming(9000, bytes(9000)), PIXELS
    ),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_input_is_refused_in_few_words(ada, name):
    path, request, words = COSTLY[name]
    response = ada.post(path, **request())
    assert response.status_code in (413, 422)
    assert words in response.json()["detail"]
    assert len(response.content) < 4000


def test_a_scene_may_be_as_large_as_its_limit(ada):
    assert ada.post("/challenge/scores", **scored(crowded_truth(10_000))).json()["points"] == 1


def test_a_record_within_its_limit_gives_one_fault_and_no_half_export(ada):
    families = ",".join(f'"{number}":{{}}' for number in range(2000))
    record = '{"format_version":2,"summary":{"families":{' + families + "}}}"
    dataset = ada.post("/datasets/upload?name=odd", **zipped_dataset({"audit/run.json": record}))
    export = ada.get(f"/datasets/{dataset.json()['id']}/export", params={"format": "hf"})
    assert export.status_code == 422
    assert "run.json is damaged (groundqa_version" in export.json()["detail"]
