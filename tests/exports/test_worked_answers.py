"""Worked answers: the boxes, the measurement, then the reply, and only where a model may train."""

import json
import re
import shutil

import pytest

import groundqa
from groundqa.dataset import layout, reviews
from groundqa.dataset.cases import load_cases
from groundqa.dataset.merge import merge_datasets
from groundqa.errors import InputError
from groundqa.questions import marks
from groundqa.questions.mirroring import mirrored_path
from groundqa.scoring.replies.choices import read_choice
from groundqa.scoring.replies.points import read_point
from groundqa.scoring.replies.quantities import read_number
from tests.support.datasets import generate_scripted
from tests.support.eval_datasets import write_dataset
from tests.support.rooms import CAMERA
from tests.support.walks import NAMES, Seen, furniture, record_walk

SIDE = "frame-000000-sofa-direction"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worked")
    rooms = [Seen(furniture(), camera_height_m=1.1, pitch_deg=10, yaw_deg=yaw) for yaw in (0, 20)]
    perception = record_walk(folder / "walk", rooms)
    generate_scripted(folder / "walk", folder / "lab", perception, objects=[*NAMES], families="all")
    return folder / "lab"


@pytest.fixture
def root(generated, tmp_path):
    return shutil.copytree(generated, tmp_path / "lab")


def turns(index):
    rows = json.loads(index.read_text())
    return {row["id"]: [turn["value"] for turn in row["conversations"]] for row in rows}


def worked(root, name="out", **options):
    paths = groundqa.export(root, "llava", root.with_name(name), worked_answers=True, **options)
    return [turns(path) for path in paths]


def first_box(reply):
    return json.loads(re.search(r"\[.*?\]", reply)[0])


def test_every_reply_works_up_to_the_label_and_is_read_as_it(root):
    [replies] = worked(root)
    for case in load_cases(root):
        prompt, reply = replies[case.id]
        assert prompt.endswith('End with "Answer:" and your answer.')
        assert re.fullmatch(r"(.+\.\n)+Answer: .+", reply)
        assert not re.search(r"detector|verifier|sensor|poses|\d points|frame \d|doubt", reply)
        if case.choices:
            assert read_choice(reply, case.choices, case.question) == case.answer.value
        elif case.answer.type == "point":
            point = read_point(reply, case.question).to_fractions(
                None, (CAMERA.width, CAMERA.height)
            )
            assert (point[0] * CAMERA.width, point[1] * CAMERA.height) == pytest.approx(
                case.answer.value, abs=1
            )
        elif case.answer.unit == "m":
            assert read_number(reply, "m", case.question) == case.answer.value
    box, measured, _ = replies["frame-000000-sofa-range"][1].splitlines()
    assert re.fullmatch(r"There is a sofa at \[\d+, \d+, \d+, \d+\]\.", box)
    assert re.fullmatch(r"The nearest is at [\d.]+ m\.", measured)
    assert replies["frame-000001-camera-turn"][1].startswith("The camera turned 20 degrees left.")


def test_a_twin_works_from_its_own_picture_in_any_convention_and_after_a_merge(root):
    merge_datasets([root], merged := root.with_name("merged"))
    [replies], [scaled] = worked(merged), worked(merged, "scaled", points="thousand-yx")
    original, twin = (replies[f"lab-{SIDE}{end}"][1] for end in ("", "-mirrored"))
    x1, y1, x2, y2 = first_box(original)
    assert first_box(twin) == pytest.approx([CAMERA.width - x2, y1, CAMERA.width - x1, y2], abs=1)
    assert ("right of the middle" in original, "left of the middle" in twin) == (True, True)
    prompt, reply = scaled[f"lab-{SIDE}"]
    assert "[y1, x1, y2, x2] from 0 to 1000" in prompt
    expected = [1000 * y1 / CAMERA.height, 1000 * x1 / CAMERA.width]
    assert first_box(reply)[:2] == pytest.approx(expected, abs=4)


def test_a_box_mark_is_read_back_mirrored_or_not():
    mark = marks.box((10, 20, 30, 40))
    mirrored = mark.model_copy(update={"path": mirrored_path(mark.path, 100)})
    assert (marks.box_of(mark), marks.box_of(mirrored)) == ((10, 20, 30, 40), (70, 20, 90, 40))
    assert marks.box_of(marks.cross(CAMERA, 5, 5)) is None


def test_a_corrected_label_has_a_plain_reply_since_the_evidence_says_otherwise(root):
    subject = next(case for case in load_cases(root) if case.id == SIDE).subject
    fields = dict(zip(("id", "question", "choices", "label"), subject, strict=True))
    fields |= {"reviewer": "ada", "reviewed_at": "2026-01-01T00:00:00Z"}
    reviews.add_reviews(root, [reviews.Review(**fields, verdict="wrong", correction="left")])
    [replies] = worked(root)
    assert [replies[id][1] for id in (SIDE, f"{SIDE}-mirrored")] == ["A", "C"]
    assert replies[SIDE][0].endswith("Answer with the letter.")


def test_nothing_that_is_held_out_has_one(root):
    groundqa.export(root, "hf", whole := root.with_name("hf"), worked_answers=True)
    assert [path.parent.name for path in whole.glob("*/metadata.jsonl")] == ["train"]

    ids = [case.id for case in load_cases(root) if not case.twin_of]
    layout.split_path(root, "train").write_text("\n".join(ids[1:]))
    layout.split_path(root, "test").write_text(f"{SIDE}-mirrored")
    with pytest.warns(match="unassigned"):
        train, test, unassigned = worked(root)
    assert all("Answer:" in reply for _, reply in train.values())
    assert test.keys() == {SIDE, f"{SIDE}-mirrored"}
    assert not any("Answer:" in "".join(both) for both in (test | unassigned).values())
    with pytest.raises(InputError, match="a held-out split gets none"):
        worked(root, "refused", split="test,balanced")


def test_an_export_that_could_hold_none_is_refused(root, tmp_path):
    with pytest.raises(InputError, match="inspect is for evaluating"):
        groundqa.export(root, "inspect", tmp_path / "out", worked_answers=True)
    with pytest.raises(InputError, match="none of these cases has evidence"):
        worked(write_dataset(tmp_path / "foreign"))
    with pytest.raises(InputError, match="format must be one of"):
        groundqa.export(root, "csv", tmp_path / "out")
    assert not (tmp_path / "out").exists()
