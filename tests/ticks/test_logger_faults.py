"""Nothing that goes wrong may reach the robot's loop, or cost more of the log than it must."""

import json
import resource
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.ticks import VLMLogger, storage
from groundqa.ticks.masking import Masker
from groundqa.ticks.reader import read_questions
from tests.support.tick_logs import QUESTION, count, frame, log, records_in, snapshot, solid


def noisy(tick_id):
    rng = np.random.default_rng(tick_id)
    image = rng.integers(0, 255, (64, 64, 3), np.uint8)
    return snapshot(tick_id, image=image, registered_scan=rng.random((300, 4)))


@contextmanager
def files_limited_to(size_bytes):
    """The kernel cuts writes short and then refuses them, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


class Broken:
    def __getattr__(self, name):
        raise RuntimeError("broken")

    def __repr__(self):
        raise RuntimeError("broken")


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (frame(solid((1, 2, 3)), "h264"), "'h264' is not supported"),
        (SimpleNamespace(width=9, height=9, step=27, data=b"short"), "5 bytes"),
        (np.zeros((4, 4, 3)), "float64"),
        (np.zeros((0, 0, 3), np.uint8), "error"),
    ],
)
def test_an_odd_image_is_warned_of_once_and_the_rest_is_kept(logger, folder, caplog, image, cause):
    for tick_id in range(3):
        log(logger, snapshot(tick_id, image=image, terrain_ext=np.ones((2, 4))))
    assert (logger.failures, len(caplog.records)) == ({"image": 3}, 1)
    for row in records_in(folder):
        assert (row["image_path"], row["output"]) == (None, count(4))
        assert list(row["pointclouds"]) == ["terrain_ext"]
        assert cause in row["problems"]["image"]


def test_only_the_unserialisable_part_of_a_value_is_replaced(logger, folder):
    output = count(np.int64(3)) | {"score": float("nan"), "handle": Broken(), 5: {b"x"}}
    output["itself"] = output
    log(logger, output=output)
    replaced = {"score": None, "handle": "<Broken>", "5": ["b'x'"], "itself": "..."}
    assert records_in(folder)[0]["output"] == count(3) | replaced
    assert logger.failures == {"output": 1}


ANYTHING = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(st.characters()) | st.builds(Broken),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@given(st.lists(ANYTHING, min_size=12, max_size=12))
def test_whatever_is_given_a_record_is_written_and_read_back(tmp_path_factory, values):
    root = tmp_path_factory.mktemp("any")
    logger = VLMLogger(root, config=values[0], responder_name=values[1], tick_hz=values[2])
    logger.new_question(values[3])
    fields = dict(zip(["tick_id", "pose", "image", "sensor_scan"], values[4:8], strict=True))
    logger.log_tick(SimpleNamespace(**fields), *values[6:], error=values[0])
    logger.log_tick(values[0], *values[6:])
    logger.write_prediction(values[3], values[4])
    (question,) = read_questions(root)
    assert len(records_in(question.folder)) == len(question.ticks) == 2
    assert len(records_in(logger.session_dir, "predictions.jsonl")) == 1


def test_a_full_disk_leaves_no_torn_file_and_logging_resumes(logger, folder, caplog):
    with files_limited_to(1500):
        for tick_id in range(6):
            log(logger, noisy(tick_id))
    kept = len(records_in(folder))
    assert 0 < kept < 6
    assert logger.failures == {"image": 6, "registered": 6, "record": 6 - kept}
    assert len(caplog.records) == 3
    assert [path.name for path in folder.rglob("*") if path.is_file()] == ["ticks.jsonl"]

    log(logger, noisy(6))
    last = records_in(folder)[-1]
    assert (last["lost_ticks"], last["image_path"]) == (6 - kept, "images/tick_000006.jpg")
    (question,) = read_questions(folder)
    assert "tick 6: the logger could not write the records just before" in question.notes


def test_a_log_folder_that_cannot_be_made_is_tried_again(tmp_path):
    (tmp_path / "logs").touch()
    logger = VLMLogger(tmp_path / "logs", config={}, responder_name="r", tick_hz=2)
    logger.new_question(QUESTION)
    log(logger, noisy(0))
    logger.write_prediction(QUESTION, count(1))
    assert logger.failures.keys() >= {"session", "record", "prediction"}

    (tmp_path / "logs").unlink()
    log(logger, noisy(1))
    (question,) = read_questions(logger.session_dir)
    assert ([tick.id for tick in question.ticks], question.session.notes) == ([1], [])


def test_logging_goes_on_after_the_folder_is_cleared(logger, folder):
    shutil.rmtree(logger.session_dir)
    log(logger, noisy(0))
    log(logger, noisy(1))
    assert [(row["tick_id"], row["lost_ticks"]) for row in records_in(folder)] == [(1, 1)]


def test_the_cap_stops_clouds_then_images_then_records_and_deletes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MIN_RECORD_BYTES", 0)
    logger = VLMLogger(tmp_path, config={}, responder_name="r", tick_hz=2, max_bytes=200_000)
    for tick_id in range(120):
        log(logger, noisy(tick_id))
    folder = logger.session_dir / "exploration"
    rows = records_in(folder)
    clouds = [row["pointclouds"]["registered"] for row in rows if row["pointclouds"]]
    images = [row["image_path"] for row in rows if row["image_path"]]
    assert 0 < len(clouds) < len(images) < len(rows) < 120
    assert all((folder / path).is_file() for path in clouds + images)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) <= 200_000

    logger.write_prediction(QUESTION, count(1, "x" * 2000))
    assert len(records_in(logger.session_dir, "predictions.jsonl")) == 1


@pytest.mark.parametrize(
    "config",
    [
        {"api_key": "hunter2hunter2"},
        {"openaiApiKey": "hunter2hunter2"},
        {"env": {"HF_TOKEN": "hunter2hunter2"}},
        {"headers": {"X-Api-Key": "hunter2hunter2", "Authorization": "Basic hunter2"}},
        {"credentials": {"user": ["hunter2"]}},
        {"vllm_base_url": "http://robot:hunter2@vllm:8000/v1"},
        {"url": "http://vllm/v1?alt=json&key=hunter2"},
        {"argv": ["serve", "--api-key", "hunter2"]},
        {"command": "vllm serve --api-key hunter2 --port 1"},
        {"env": ["DB_PASSWORD=hunter2"]},
        {"note": "use sk-hunter2hunter2hunter2"},
        {"client": type("Client", (), {"__repr__": lambda _: "Client(api_key='hunter2')"})()},
    ],
)
def test_secrets_are_masked(tmp_path, config):
    logger = VLMLogger(tmp_path, config=config, responder_name="r", tick_hz=2)
    written = (logger.session_dir / "session.json").read_text()
    assert "hunter2" not in written
    assert json.loads(written)["config"].keys() == config.keys()


def test_ordinary_settings_are_not_masked():
    config = {
        "max_output_tokens": 512,
        "tokenizer": "Qwen/Qwen3-VL",
        "eos_token": "<|im_end|>",
        "keyframe_gap": 3,
        "author": "lab",
        "api_key": None,
        "vllm_base_url": "http://vllm:8000/v1?seed=3",
        "labels": ["key", "mug"],
    }
    assert Masker().mask(config) == config


def test_an_error_that_quotes_a_secret_is_masked_and_the_config_is_untouched(tmp_path):
    config = {"api_key": "hunter2hunter2"}
    logger = VLMLogger(tmp_path, config=config, responder_name="r", tick_hz=2)
    log(logger, error="401: hunter2hunter2 is not valid")
    assert records_in(logger.session_dir / "exploration")[0]["error"] == "401: *** is not valid"
    assert config == {"api_key": "hunter2hunter2"}
