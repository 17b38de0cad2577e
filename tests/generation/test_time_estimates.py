import os
import re

import pytest

from groundqa import steps
from groundqa.dataset import layout
from groundqa.generation.forecast import forecast
from groundqa.generation.local import generate, plan_locally
from groundqa.settings import Settings
from groundqa.spec import RunSpec
from groundqa_cli import progress
from tests.support.scenes import write_scene_recording
from tests.support.scripted_perception import ScriptedPerception
from tests.support.waiting import wait_for

PERCEPTION = ScriptedPerception()


@pytest.fixture
def plan_of(tmp_path):
    recording = write_scene_recording(tmp_path / "scene.db", frames=8)

    def plan(**keys):
        spec = RunSpec(recording=str(recording), objects=["red box"], **keys)
        return plan_locally(spec, Settings(), PERCEPTION.models, None)

    return plan


def seconds_of(plan):
    return forecast(plan, PERCEPTION.detector_traits()).seconds


def test_a_new_run_is_estimated_from_its_model_calls(plan_of):
    assert seconds_of(plan_of()) == pytest.approx(2 * seconds_of(plan_of(stride=2)), abs=0.2)
    assert 0 < seconds_of(plan_of(gates="literal")) < seconds_of(plan_of())


def test_families_that_name_no_object_expect_no_model_call(plan_of):
    plan = plan_of(families=["clear_path", "camera_turn"])
    assert forecast(plan, PERCEPTION.detector_traits()).model_calls == {}


def test_a_begun_run_is_estimated_from_its_own_pace_without_its_pauses(plan_of):
    generate(begun := plan_of(stop_index=4), PERCEPTION, Settings())
    for index, written in enumerate([1000, 1010, 90_000, 90_030]):
        os.utime(begun.output / layout.observation_path(index), (written, written))
    assert seconds_of(plan_of()) == 4 * 20
    assert seconds_of(begun) == 0


def test_redirected_progress_is_printed_even_while_no_frame_ends(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_EVERY_S", 0.01)
    with progress.showing_stages() as show:
        show("observe", 0, 3)
        wait_for(lambda: re.search(r"Observing: 0 of 3 in \d+ s\n", capsys.readouterr().err))
        show("observe", 1, 3)
        wait_for(lambda: re.search(r"1 of 3 in .*, about .* left\n", capsys.readouterr().err))


def test_any_counted_step_is_printed_when_redirected(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_EVERY_S", 0.01)
    with progress.showing_steps():
        steps.begin("Reading [bold]lab", 2, 5)
        wait_for(lambda: "Reading [bold]lab: 2 of 5 in" in capsys.readouterr().err)
        steps.begin("Balancing")
        wait_for(lambda: "Balancing: in" in capsys.readouterr().err)
