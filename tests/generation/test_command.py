import json

import pytest

from tests.support.chat_server import ChatServer
from tests.support.cli import groundqa
from tests.support.triton import TritonServer


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give --recording or --spec"),
        (["--recording", "absent"], "no recording 'absent'"),
        (["--recording", "scene", "--stride", "0"], "stride: give 1 or more"),
        (["--recording", "scene", "--stride", "x"], "--stride"),
        (["--recording", "scene", "--start-index", "4"], "past the end of scene.db"),
        (["--recording", "scene", "--range-edges", "4,two"], "--range-edges takes numbers"),
        (["--recording", "scene", "--question-mode", "agentic"], "needs a language model"),
        (["--recording", "scene", "--objects=a", "--output=scene.db"], "choose another output"),
        (["--spec", "spec.json", "--stride", "1"], "put stride in the spec"),
        (["--spec", "spec.json"], "strde: unknown key"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(recording, home, arguments, message):
    (recording.parent / "spec.json").write_text('{"recording": "scene", "strde": 2}')
    result = groundqa("generate", *arguments, cwd=recording.parent)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr
    assert not (home / "datasets").exists()


def test_a_dry_run_writes_nothing_and_names_the_buckets_out_of_reach(recording, tmp_path):
    flags = ["--stride=2", "--objects=cup", "--range-edges=2,5,10", "--output", tmp_path / "out"]
    result = groundqa("generate", "--recording", recording, *flags, "--dry-run", "--json")
    expected = json.loads(result.stdout)
    assert expected["model_calls"] == {"detector": 2, "segmenter": 2, "namer": 10, "verifier": 2}
    assert (expected["cloud_reach_m"], expected["unreachable_buckets"]) == (8, ["10 m or more"])
    assert not (tmp_path / "out").exists()


def test_an_unreachable_endpoint_is_named(recording):
    with ChatServer([]) as server:
        env = {"OPENAI_BASE_URL": server.url}
    result = groundqa("generate", "--recording", recording, "--author-model", "m", env=env)
    assert result.returncode == 1
    assert f"Pictures are sent to {server.endpoint().host}" in result.stderr
    assert f"cannot reach m at {server.url}" in result.stderr


@pytest.mark.services
def test_a_spec_beside_its_recording_becomes_a_valid_dataset(recording, tmp_path, home):
    spec = recording.with_name("spec.yaml")
    spec.write_text("recording: scene\nobjects: [red box]\n")
    with TritonServer(tmp_path / "triton") as triton:
        result = groundqa("generate", "--spec", spec, env={"GROUNDQA_TRITON_URL": triton.url})
    assert result.returncode == 0
    assert "4 frames" in result.stdout
    assert "camera_range" in result.stdout
    assert ["red", "box", "4"] in map(str.split, result.stdout.splitlines())
    assert "is valid" in groundqa("validate", home / "datasets/scene-frames").stdout
