"""The commands of the walk-through and of the check for CI, with scripted recordings and models."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.chat_server import ChatServer
from tests.support.requirements import REPOSITORY
from tests.support.scenes import BOXES, write_scene_recording
from tests.support.simulated_answers import (
    FAMILIES,
    answering,
    perceiving,
    rooms,
    swapping,
    write_rooms,
)
from tests.support.triton import TritonServer


def commands_in(page):
    return re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)


def run(steps, folder, endpoint, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | variables | {"PATH": path, "OPENAI_BASE_URL": endpoint.url}
    command = ["bash", "-euc", "".join(steps)]
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)


@pytest.mark.services
def test_the_walkthrough_runs_from_a_recording_to_a_choice(tmp_path):
    settings, *steps = commands_in("walkthrough.md")
    variables = {
        "RECORDING": str(write_scene_recording(tmp_path / "scene.db", frames=2)),
        "OBJECTS": ",".join(BOXES),
        "MODEL_A": "first",
        "MODEL_B": "second",
    }
    assert re.findall(r"^(\w+)=", settings, re.MULTILINE) == list(variables)
    with TritonServer(tmp_path) as triton, ChatServer(lambda _: "yes") as endpoint:
        result = run(steps, tmp_path, endpoint, GROUNDQA_TRITON_URL=triton.url, **variables)
    assert result.returncode == 0, result.stderr
    assert "A: first\nB: second\n" in result.stdout
    assert "skill by ability" in result.stdout  # which `choose` prints
    for written in ("check.jpg", "garage/report.html", "evals/a/report.html"):
        assert (tmp_path / written).stat().st_size


@pytest.mark.slow
def test_the_check_for_ci_passes_the_same_checkpoint_and_fails_one_that_swaps_sides(tmp_path):
    cases = rooms(np.random.default_rng(0), 30, objects=1, families=FAMILIES[1:3])
    variables = {"DATASET": str(write_rooms(tmp_path / "rooms", cases)), "CHECKPOINT": "robot"}
    steps = commands_in("choosing.md")
    with ChatServer(answering(cases, perceiving())) as endpoint:
        first = run(steps[0].splitlines()[:1], tmp_path, endpoint, **variables)
        assert first.returncode == 0, first.stderr
        (tmp_path / "evals/candidate").rename(tmp_path / "evals/baseline")
        assert run(steps, tmp_path, endpoint, **variables).returncode == 0
        endpoint.script = answering(cases, swapping)
        worse = run(steps, tmp_path, endpoint, **variables)
    assert (worse.returncode, "swaps left and right" in worse.stdout) == (3, True)
