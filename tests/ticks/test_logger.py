import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from pydantic import BaseModel

from groundqa import ticks
from groundqa.ticks import VLMLogger
from groundqa.ticks.layout import slugify
from tests.support.tick_logs import (
    QUESTION,
    count,
    frame,
    log,
    pose,
    record,
    records_in,
    scan,
    snapshot,
    solid,
)

ORANGE_BGR = (20, 120, 240)
POINTS = np.arange(12, dtype=np.float32).reshape(3, 4)


class Numerical(BaseModel):
    kind: str = "numerical"
    value: int
    rationale: str | None = None


def test_a_record_starts_with_the_original_keys_byte_for_byte(logger, folder):
    taken = snapshot(image=frame(solid(ORANGE_BGR)), pose=pose(0.4, -1.1), sensor_scan=scan(POINTS))
    logger.log_tick(taken, "système", "user", Numerical(value=4), 231.0712, ["seen"])

    assert (folder / "ticks.jsonl").read_text() == (
        f'{{"tick_id":12,"tick_time":106.5,"question_text":"{QUESTION}",'
        '"question_type":"numerical","pose":{"position":{"x":0.4,"y":-1.1,"z":0.75},'
        '"orientation":{"x":0.0,"y":0.0,"z":0.0,"w":1.0}},"system_prompt":"syst\\u00e8me",'
        '"user_text":"user","output":{"kind":"numerical","value":4,"rationale":null},'
        '"inference_ms":231.07,"evidence":["seen"],"image_path":"images/tick_000012.jpg",'
        '"pointclouds":{"sensor":"pointclouds/tick_000012_sensor.npy"},'
        '"stamps":{"image":106.4,"sensor":106.3}}\n'
    )
    assert logger.failures == {}


def test_a_bare_tick_has_the_twelve_keys_and_no_others(logger, folder):
    logger.log_tick(snapshot(question=None), "s", "u", None, 1, None)
    (written,) = records_in(folder)
    assert list(written) == list(record(0))
    assert [written[key] for key in ("question_text", "question_type", "output")] == [None] * 3
    assert (written["evidence"], written["pointclouds"], logger.failures) == ([], {}, {})


def test_the_session_and_question_folders(logger, folder):
    assert re.fullmatch(r"session_\d{8}_\d{6}", logger.session_dir.name)
    session = json.loads((logger.session_dir / "session.json").read_text())
    assert session.pop("start_time").endswith("+00:00")
    assert session == {
        "responder": "qwen",
        "tick_hz": 2.0,
        "config": {"model": "m"},
        "format_version": 1,
    }
    assert {path.name for path in folder.iterdir()} == {"images", "pointclouds", "ticks.jsonl"}
    logger.new_question(QUESTION)
    assert (logger.session_dir / folder.name.replace("001", "002")).is_dir()


@pytest.mark.parametrize(
    ("text", "slug"),
    [
        ("Count the  chairs!", "count_the_chairs"),
        ("a" * 39 + " b", "a" * 39),
        ("../../etc", "etc"),
        ("椅子は何脚?", "untitled"),
    ],
)
def test_slugs(text, slug):
    assert slugify(text) == slug


def test_loggers_that_start_together_get_their_own_folders(tmp_path):
    def start(number):
        return VLMLogger(tmp_path, config={"n": number}, responder_name="r", tick_hz=2).session_dir

    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(start, range(8)))
    configs = [json.loads((folder / "session.json").read_text())["config"] for folder in folders]
    assert configs == [{"n": number} for number in range(8)]


def bayer_rggb():
    return np.tile(np.array([[240, 120], [120, 20]], np.uint8), (16, 24))


@pytest.mark.parametrize(
    ("image", "bgr"),
    [
        (frame(solid(ORANGE_BGR)), ORANGE_BGR),
        (frame(solid(ORANGE_BGR), padding=7), ORANGE_BGR),
        (frame(solid(ORANGE_BGR[::-1]), "rgb8", padding=4), ORANGE_BGR),
        (frame(solid((*ORANGE_BGR, 255)), "bgra8"), ORANGE_BGR),
        (frame(solid((*ORANGE_BGR[::-1], 255)), "rgba8"), ORANGE_BGR),
        (frame(solid((90,)), "mono8", padding=3), (90, 90, 90)),
        (frame(np.full((32, 48), 4000, np.uint16), "16UC1"), (255, 255, 255)),
        (frame(solid((128, 235)), "yuv422"), (255, 255, 255)),
        (frame(bayer_rggb(), "bayer_rggb8"), ORANGE_BGR),
        (solid(ORANGE_BGR), ORANGE_BGR),
        (Image.new("RGB", (48, 32), ORANGE_BGR[::-1]), ORANGE_BGR),
    ],
)
def test_images_keep_their_size_and_colour(logger, folder, image, bgr):
    log(logger, snapshot(image=image))
    saved = cv2.imread(str(folder / records_in(folder)[0]["image_path"]))
    assert saved.shape == (32, 48, 3)
    assert np.abs(saved.astype(int) - bgr).max() <= 3


def test_clouds_are_saved_as_n_by_4_float32(logger, folder):
    clouds = {
        "registered_scan": scan(np.asfortranarray(POINTS, float)),
        "sensor_scan": POINTS[:, :3],
        "terrain_local": scan(POINTS.tolist()),
        "terrain_ext": scan([]),
    }
    log(logger, snapshot(**clouds))
    saved = {name: np.load(folder / p) for name, p in records_in(folder)[0]["pointclouds"].items()}
    assert {points.dtype.name for points in saved.values()} == {"float32"}
    assert saved["registered"].tolist() == saved["terrain_local"].tolist() == POINTS.tolist()
    assert saved["sensor"].tolist() == (POINTS * (1, 1, 1, 0)).tolist()
    assert saved["terrain_ext"].shape == (0, 4)


def test_unchanged_data_is_stored_once_and_a_reused_buffer_is_not_mistaken_for_it(logger, folder):
    points = POINTS.copy()
    for tick_id in range(3):
        points += tick_id == 2
        log(logger, snapshot(tick_id, image=solid(ORANGE_BGR), terrain_ext=points))
    assert (folder / "images/tick_000000.jpg").samefile(folder / "images/tick_000002.jpg")
    clouds = sorted((folder / "pointclouds").iterdir())
    assert clouds[0].samefile(clouds[1])
    assert [np.load(path)[0, 0] for path in clouds] == [0, 0, 1]


def test_a_repeated_tick_id_overwrites_nothing(logger, folder):
    for level in (0, 100, 200):
        log(logger, snapshot(7, image=solid((level,) * 3)))
    images = [cv2.imread(str(folder / row["image_path"])) for row in records_in(folder)]
    assert [image[0, 0, 0] for image in images] == [0, 100, 200]


def test_our_own_messages_give_the_same_records(logger, folder):
    taken = ticks.VLMInput(
        tick_id=3,
        tick_time=9.5,
        question=ticks.Question("The cup near the sink"),
        pose=ticks.Pose(ticks.Vector3(1, 2)),
        registered_scan=POINTS,
        stamps={"registered_scan": 9.25},
    )
    one = ticks.Vector3(1, 1, 1)
    log(logger, taken, ticks.NumericalResponse(2))
    log(logger, taken, ticks.ObjectReferenceResponse("cup", 5, one, one))
    log(logger, taken, ticks.WaypointPathResponse([ticks.Waypoint(1, 2)], "go"))
    first, second, third = records_in(folder)
    assert (first["question_type"], first["stamps"]) == ("object_reference", {"registered": 9.25})
    assert first["output"] == count(2)
    assert " ".join(second["output"]) == "kind label object_id center size heading rationale"
    assert third["output"]["waypoints"] == [{"x": 1, "y": 2, "heading": 0.0}]


def test_a_failed_inference_records_its_error(logger, folder):
    logger.log_tick(snapshot(), "s", "u", None, 1, [], error=TimeoutError("no reply"))
    try:
        raise ValueError("not JSON")
    except ValueError:
        logger.log_tick(snapshot(), "s", "u", None, 1, [])
        log(logger)
    errors = [row.get("error") for row in records_in(folder)]
    assert errors == ["TimeoutError: no reply", "ValueError: not JSON", None]


def test_ticks_with_no_question_open_go_to_exploration(logger, folder):
    with logger:
        log(logger, snapshot(1))
    logger.close()
    log(logger, snapshot(2, question=None))
    assert [row["tick_id"] for row in records_in(folder)] == [1]
    assert [row["tick_id"] for row in records_in(logger.session_dir / "exploration")] == [2]


def test_the_scene_is_read_afresh_on_each_tick_unless_one_is_given(logger, folder):
    objects = []
    logger.attach_scene(SimpleNamespace(to_dict=lambda: {"objects": objects}))
    log(logger)
    objects.append("bed")
    log(logger)
    log(logger, scene={"given": True})
    scenes = [row["scene"] for row in records_in(folder)]
    assert scenes == [{"objects": []}, {"objects": ["bed"]}, {"given": True}]


def test_predictions_gain_keys_only_where_they_would_be_ambiguous(logger):
    logger.close()
    logger.write_prediction("Où?", Numerical(value=4))
    logger.new_question(QUESTION)
    logger.write_prediction(QUESTION, count(2))
    first, second = (logger.session_dir / "predictions.jsonl").read_text("utf-8").splitlines()
    assert first == (
        '{"question": "Où?", "prediction": {"kind": "numerical", "value": 4, "rationale": null}}'
    )
    assert json.loads(second)["question_dir"] == "q_002_how_many_pillows_are_on_the_bed"


def test_config_may_be_a_dataclass(tmp_path):
    @dataclass
    class Config:
        weights: object = tmp_path
        temperature: object = np.float32(0.5)

    logger = VLMLogger(str(tmp_path), config=Config(), responder_name="r", tick_hz=2)
    config = json.loads((logger.session_dir / "session.json").read_text())["config"]
    assert config == {"weights": str(tmp_path), "temperature": 0.5}


def test_threads_may_share_a_logger(logger, folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: log(logger, snapshot(n, terrain_ext=POINTS + n)), range(80)))
    rows = records_in(folder)
    assert sorted(row["tick_id"] for row in rows) == list(range(80))
    for row in rows:
        assert np.load(folder / row["pointclouds"]["terrain_ext"])[0, 0] == row["tick_id"]


@pytest.mark.parametrize(
    ("ours", "theirs", "chosen"),
    [(None, None, None), ("", " ", None), ("a", "b", "a"), ("", "b", "b"), (None, "b", "b")],
)
def test_from_env_chooses_the_folder(tmp_path, monkeypatch, ours, theirs, chosen):
    monkeypatch.chdir(tmp_path)
    for name, value in (("GROUNDQA_VLM_LOG_DIR", ours), ("XIAO_HEI_VLM_LOG_DIR", theirs)):
        if value is not None:
            monkeypatch.setenv(name, value)
    logger = VLMLogger.from_env()
    assert (logger and logger.session_dir.parent.name) == chosen
    assert [path.name for path in tmp_path.iterdir()] == [chosen] * bool(chosen)


def test_from_env_reads_the_scene_rate_and_cap(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("GROUNDQA_VLM_LOG_DIR", str(tmp_path))
    monkeypatch.setenv("GROUNDQA_VLM_SCENE", "loft")
    monkeypatch.setenv("GROUNDQA_VLM_LOG_MAX_MB", "0.0001")
    monkeypatch.setenv("XIAO_HEI_VLM_TICK_HZ", "fast")
    logger = VLMLogger.from_env()
    log(logger, snapshot(image=solid(ORANGE_BGR)))
    logger.write_prediction(QUESTION, count(1))
    session = json.loads((logger.session_dir / "session.json").read_text())
    assert (session["scene"], session["tick_hz"], logger.failures) == ("loft", 2.0, {"image": 1})
    assert records_in(logger.session_dir, "predictions.jsonl")[0]["scene"] == "loft"
    assert "XIAO_HEI_VLM_TICK_HZ must be a positive number" in caplog.text


def test_importing_loads_only_numpy_opencv_and_the_standard_library():
    program = (
        "import sys, numpy, cv2; before = set(sys.modules); import groundqa.ticks;"
        "loaded = {name.split('.')[0] for name in set(sys.modules) - before};"
        "print(loaded - sys.stdlib_module_names - {'numpy', 'cv2'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'groundqa'}\n"
