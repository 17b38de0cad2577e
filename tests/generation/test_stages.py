"""A local run observes every frame, maps, and asks from what it stored."""

import json
import shutil

import numpy as np
import pytest

from groundqa.dataset import layout
from groundqa.dataset.cases import load_cases
from groundqa.dataset.observations import ObservationStore
from groundqa.dataset.records import read_ground_truth
from groundqa.errors import InputError, Outage
from groundqa.generation.local import generate, plan_locally
from groundqa.perception.messages import pack_mask
from groundqa.settings import Settings
from groundqa.spec import RunSpec
from tests.support.datasets import generate_scripted, public_files
from tests.support.scripted_perception import NAMES, ScriptedPerception


class Stopping(ScriptedPerception):
    """Raises an error on seeing its third frame."""

    def __init__(self, error):
        super().__init__()
        self._error, self._seen = error, set()

    def detect(self, jpeg, queries, region=None):
        self._seen.add(jpeg)
        if len(self._seen) == 3:
            raise self._error
        return super().detect(jpeg, queries, region)


class SeesBlueOnlyLast(ScriptedPerception):
    """Of four frames, it finds the blue box in the last alone, or in none."""

    def __init__(self, last=4):
        super().__init__()
        self._last, self._seen = last, set()

    def detect(self, jpeg, queries, region=None):
        self._seen.add(jpeg)
        return super().detect(jpeg, [self._unless_hidden(query) for query in queries], region)

    def point(self, jpeg, query):
        return super().point(jpeg, self._unless_hidden(query))

    def verify(self, jpeg, questions, region=None):
        return super().verify(jpeg, [self._unless_hidden(one) for one in questions], region)

    def _unless_hidden(self, text):
        return text if len(self._seen) == self._last else text.replace("blue box", "nothing")


def test_the_stages_come_in_order_and_models_are_called_in_the_first_alone(recording, output):
    perception, shown = ScriptedPerception(), []
    spec = RunSpec(recording=str(recording), output=str(output), objects=list(NAMES), stop_index=2)
    plan = plan_locally(spec, Settings(), perception.models, None)
    generate(
        plan, perception, Settings(), lambda *step: shown.append((*step, len(perception.calls)))
    )
    assert [step[:3] for step in shown] == [
        *(("observe", done, 2) for done in range(3)),
        ("map", 0, 1),
        *(("ask", done, 2) for done in range(3)),
    ]
    assert {calls for *_, calls in shown[2:]} == {len(perception.calls)} != {0}


def test_asking_again_from_stored_observations_calls_no_model(recording, output):
    generate_scripted(recording, output, families="all")
    first = public_files(output)
    for folder in [*output.glob("audit/frame-*"), output / "assets", output / "masks"]:
        shutil.rmtree(folder)
    outcome = generate_scripted(
        recording, output, perception := ScriptedPerception(), families="all"
    )
    assert (outcome.made, perception.calls, public_files(output)) == (4, [], first)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), Outage("the detector is down")])
def test_whatever_stops_the_models_the_observed_frames_are_published(recording, output, error):
    with pytest.raises(type(error)):
        generate_scripted(recording, output, Stopping(error))
    assert {case.frame_index for case in load_cases(output)} == {0, 1}


@pytest.mark.parametrize("kept_bytes", [0, 40, -40])
def test_a_damaged_observation_is_made_again(recording, output, kept_bytes):
    generate_scripted(recording, output)
    first, observation = public_files(output), output / layout.observation_path(2)
    whole = observation.read_bytes()
    observation.write_bytes(whole[:kept_bytes])
    shutil.rmtree(layout.frame_folder(output, 2))
    assert generate_scripted(recording, output).summary.failed_frames == {}
    assert (observation.read_bytes(), public_files(output)) == (whole, first)


def test_the_map_reads_no_observation_that_has_no_pose(recording, output, monkeypatch):
    read, body = [], ObservationStore.body
    monkeypatch.setattr(ObservationStore, "body", lambda *at: read.append(at[1]) or body(*at))
    assert generate_scripted(recording, output).made == len(read)


def test_observations_of_other_settings_are_not_asked_about(recording, output):
    generate_scripted(recording, output)
    for folder in output.glob("audit/frame-*"):
        shutil.rmtree(folder)
    with pytest.raises(InputError, match="gates was 'careful' and is now 'literal'"):
        generate_scripted(recording, output, gates="literal")


@pytest.mark.parametrize(("seen_in", "outcome"), [(4, "no"), (None, "unrecognised_name")])
def test_a_no_needs_the_name_to_be_sure_in_some_frame_even_a_later_one(
    recording, output, seen_in, outcome
):
    generate_scripted(recording, output, SeesBlueOnlyLast(seen_in), families=["presence"])
    [asked] = [one for one in read_ground_truth(output, 0).questions if "blue box" in one.objects]
    assert (asked.answer or asked.reason) == outcome


@pytest.mark.parametrize(
    ("side_px", "count", "cause"),
    [(2000, 1, "masks are not of its picture"), (None, 1001, "over 1,000 masks")],
)
def test_a_stored_observation_cannot_unpack_to_more_than_a_real_one(
    recording, output, side_px, count, cause
):
    generate_scripted(recording, output, stop_index=1)
    shutil.rmtree(layout.frame_folder(output, 0))
    path = output / layout.observation_path(0)
    header, body = map(json.loads, path.read_text().splitlines())
    sighting = body["observation"]["sightings"][0] | {"name": "unasked", "measurement": None}
    if side_px:
        sighting["packed_mask"] = pack_mask(np.zeros((side_px, side_px), bool))
    body["observation"]["sightings"] = [sighting] * count
    path.write_text(f"{json.dumps(header)}\n{json.dumps(body)}\n")
    assert cause in generate_scripted(recording, output, stop_index=1).summary.failed_frames[0]


def test_a_no_that_was_withheld_is_given_once_an_extension_is_sure_of_the_name(recording, tmp_path):
    perception = SeesBlueOnlyLast()
    for stop_index in (2, 4):
        generate_scripted(recording, tmp_path / "extended", perception, stop_index=stop_index)
    generate_scripted(recording, tmp_path / "whole", SeesBlueOnlyLast())
    assert public_files(tmp_path / "extended") == public_files(tmp_path / "whole")
