"""Frames that others cover: which the models are spared, and the labels that they still give."""

import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.dataset import layout
from groundqa.dataset.cases import load_cases
from groundqa.dataset.object_listing import listed_objects
from groundqa.dataset.object_map import read_map
from groundqa.dataset.object_verdicts import VerdictRow
from groundqa.dataset.records import read_ground_truth
from groundqa.errors import Outage
from groundqa.generation.forecast import forecast
from groundqa.generation.relabelling import plan_of, relabel
from groundqa.mapping.coverage import frames_around
from groundqa.settings import Settings
from tests.support.datasets import generate_scripted, public_files
from tests.support.rooms import Block
from tests.support.walks import NAMES, furniture, record_walk, slow_walk

FAMILIES = ["presence", "horizontal_direction", "camera_range", "point_to_object"]
FRAMES, VISITED = 17, 5

pytestmark = pytest.mark.slow


class SlowWalk:
    """A person steps in for one frame, between two that do not show them."""

    def __init__(self, folder):
        rooms = slow_walk(FRAMES)
        person = Block("person", (-0.2, 2.5), (0.4, 0.3, 1.6), 0)
        rooms[VISITED] = replace(rooms[VISITED], blocks=[*furniture(), person])
        self.recording, self.dataset = folder / "walk", folder / "dataset"
        self.perception = record_walk(self.recording, rooms)
        self.generate(self.dataset)

    def generate(self, output, **fields):
        fields = {"objects": list(NAMES), "families": FAMILIES, "twins": False, **fields}
        return generate_scripted(self.recording, output, self.perception, **fields)


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    return SlowWalk(tmp_path_factory.mktemp("walked"))


def observed(root):
    return [one.frame_index for one in read_map(root).path if one.is_observed]


def choices(root):
    return {case.id: case.answer.value for case in load_cases(root) if case.choices}


@given(st.lists(st.integers(0, 500), min_size=1, max_size=80, unique=True).map(sorted))
def test_borrowing_always_ends_at_frames_that_borrow_nothing(indices):
    def depth(index):
        return max((1 + depth(other) for other in frames_around(indices, index)), default=0)

    for index in indices:
        assert depth(index) <= 4
        if around := frames_around(indices, index):
            assert around[0] < index < around[1]


def test_covered_frames_need_no_model_and_give_the_same_answers(walked, tmp_path):
    walked.generate(whole := tmp_path / "whole", observe_all=True)
    assert observed(whole) == list(range(FRAMES))
    assert len(observed(walked.dataset)) <= FRAMES / 3
    carried, seen = choices(walked.dataset), choices(whole)
    assert {key: seen[key] for key in carried.keys() & seen.keys()}.items() <= carried.items()
    assert len(carried.keys() & seen.keys()) >= 0.85 * len(seen)
    pointed = [case for case in load_cases(walked.dataset) if case.family == "point_to_object"]
    assert len(pointed) >= FRAMES


def test_a_frame_in_which_something_changed_is_observed_and_denies_nothing(walked):
    assert VISITED in observed(walked.dataset)
    answers = choices(walked.dataset)
    assert answers.get(f"frame-{VISITED:06d}-person-presence") != "no"
    assert "no" in {answer for key, answer in answers.items() if key.endswith("presence")}


def test_a_verdict_reaches_the_carried_frames(walked, tmp_path):
    output = shutil.copytree(walked.dataset, tmp_path / "judged")
    [sofa] = [one for one in read_map(output).objects if one.name == "sofa"]
    relabel(plan_of(output), [VerdictRow(id=sofa.id, name="table")], Settings())
    named = [case.objects[0] for case in load_cases(output) if case.family == "point_to_object"]
    assert (named.count("sofa"), named.count("table")) == (0, FRAMES)


def test_a_stopped_run_labels_no_frame_from_half_its_neighbours(walked, tmp_path, monkeypatch):
    output, room_of, first = tmp_path / "stopped", walked.perception._room, []

    def only_the_first(jpeg):
        first.append(jpeg)
        if jpeg != first[0]:
            raise Outage("the models are down")
        return room_of(jpeg)

    with monkeypatch.context() as patch:
        patch.setattr(walked.perception, "_room", only_the_first)
        with pytest.raises(Outage):
            walked.generate(output)
    assert {case.frame_index for case in load_cases(output)} == {0}
    assert layout.complete_frames(output) == [0]
    walked.generate(output)
    assert public_files(output) == public_files(walked.dataset)


def labelled(root):
    return sorted({case.frame_index for case in load_cases(root)})


def test_a_frame_that_the_models_refuse_costs_no_other_its_cases(walked, tmp_path, monkeypatch):
    monkeypatch.setattr(walked.perception, "refuses_the_first", True)
    summary = walked.generate(output := tmp_path / "refused").summary
    assert (list(summary.failed_frames), summary.skipped_frames) == ([0], {})
    assert labelled(output) == list(range(1, FRAMES))


def test_a_lost_observation_costs_no_frame_its_cases(walked, tmp_path):
    output = shutil.copytree(walked.dataset, tmp_path / "damaged")
    file = output / layout.observation_path(FRAMES - 1)
    file.write_bytes(file.read_bytes()[:-100])
    assert not walked.generate(output).summary.failed_frames
    assert labelled(output) == list(range(FRAMES))


def test_observe_all_shows_the_models_the_frames_that_were_carried(walked, tmp_path):
    output = shutil.copytree(walked.dataset, tmp_path / "again")
    walked.generate(output, observe_all=True)
    assert observed(output) == list(range(FRAMES))
    assert not any(read_ground_truth(output, index).carried_from for index in range(FRAMES))


def test_a_forecast_says_when_it_is_an_upper_bound(walked, tmp_path):
    plan, traits = plan_of(walked.dataset), walked.perception.detector_traits()

    def may_need_less(**changes):
        spec = plan.spec.model_copy(update={"output": str(tmp_path), **changes})
        return forecast(plan.model_copy(update={"spec": spec}), traits).may_need_less

    assert may_need_less()
    assert not may_need_less(observe_all=True)
    assert not may_need_less(stride=2)


def test_a_carried_frame_says_so_and_its_labels_count_for_its_objects(walked):
    truth = read_ground_truth(walked.dataset, FRAMES - 2)
    assert truth.carried_from[-1] == FRAMES - 1
    told = [one.explanation for one in truth.answered if "detector" in one.explanation]
    assert {"in the frames around this one" in one for one in told} == {True}
    listed = listed_objects(walked.dataset, read_map(walked.dataset))
    [sofa] = [one for one in listed if one.object.name == "sofa"]
    assert sofa.labels == sum("sofa" in case.objects for case in load_cases(walked.dataset))


def test_a_small_thing_that_moves_is_not_left_out_of_carried_frames(tmp_path):
    def blocks_at(at):
        return [*furniture(), Block("person", (0.07 * at - 0.7, 2.6), (0.07, 0.07, 0.5), 0)]

    rooms = [replace(room, blocks=blocks_at(at)) for at, room in enumerate(slow_walk(FRAMES))]
    perception = record_walk(recording := tmp_path / "walk", rooms)
    fields = {"objects": ["person"], "families": ["presence"], "twins": False}
    generate_scripted(recording, output := tmp_path / "dataset", perception, **fields)
    truths = [read_ground_truth(output, index) for index in range(FRAMES)]
    assert any(truth.carried_from for truth in truths)
    assert [truth.frame_index for truth in truths if not truth.instances] == []
