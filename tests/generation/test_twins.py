"""Mirrored twins, from a recording to the dataset's files, its reviews and its splits."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from groundqa.dataset import layout, reviews
from groundqa.dataset.cases import load_cases
from groundqa.dataset.evidence import frame_of, read_audit
from groundqa.dataset.label_accuracy import samples_of
from groundqa.dataset.merge import merge_datasets
from groundqa.dataset.partitions import read_partitions
from groundqa.dataset.validation import validate
from groundqa.files.images import decode_image
from tests.support.datasets import generate_scripted, public_files
from tests.support.rooms import Block
from tests.support.walks import Seen, record_walk

FAMILIES = ["presence", "horizontal_direction", "compare_left_right", "camera_turn"]
FAMILIES += ["point_to_object", "point_to_floor"]
SIDE = "frame-000000-chair-direction"
POINT = "frame-000000-chair-point"


class Walk:
    """Two views of a room. With `hand` -1, of the room that a mirror shows."""

    def __init__(self, folder, hand=1):
        blocks = [
            Block("chair", (hand * -1.1, 3.4), (0.5, 0.5, 0.9), hand * 20),
            Block("table", (hand * 0.1, 4.2), (0.6, 0.6, 0.6)),
            Block("sofa", (hand * 1.5, 4.4), (1.0, 0.7, 0.7), hand * 10),
        ]
        rooms = [
            Seen(blocks, camera_height_m=1.1, pitch_deg=10, yaw_deg=hand * yaw) for yaw in (0, 20)
        ]
        self.recording, self.root = folder / "walk", folder / "dataset"
        self.perception = record_walk(self.recording, rooms)
        self.summary = self.generate(self.root).summary

    def generate(self, root, **fields):
        fields |= {"objects": ["chair", "sofa", "table"], "families": FAMILIES}
        return generate_scripted(self.recording, root, self.perception, **fields)


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return Walk(tmp_path_factory.mktemp("twins"))


@pytest.fixture
def root(walk, tmp_path):
    return shutil.copytree(walk.root, tmp_path / "copy")


def by_id(root, *split, **options):
    return {case.id: case for case in load_cases(root, *split, **options)}


def pixels(root, path):
    return decode_image((root / path).read_bytes()).astype(float)


def judge(root, case_id, verdict, **fields):
    subject = by_id(root, generated=True)[case_id].subject
    fields |= dict(zip(("id", "question", "choices", "label"), subject, strict=True))
    when = "2026-01-01T00:00:00Z"
    review = reviews.Review(**fields, verdict=verdict, reviewer="ada", reviewed_at=when)
    reviews.add_reviews(root, [review])


def test_just_the_cases_that_a_mirror_changes_have_twins(walk):
    cases = by_id(walk.root)
    twins = [case for case in cases.values() if case.twin_of]
    assert {twin.family for twin in twins} == set(FAMILIES) - {"presence"}
    assert {twin.twin_of for twin in twins} == {
        case.id
        for case in cases.values()
        if not case.twin_of and case.answer.value not in ("yes", "no", "center")
    }
    assert "center" in {case.answer.value for case in cases.values()}
    assert walk.summary.twin_count == len(twins)
    assert cases[f"{SIDE}-mirrored"].images == ("assets/frame-000000-mirrored.jpg",)
    for twin in twins:
        original = cases[twin.twin_of]
        shared = {key: getattr(twin, key) for key in ("id", "images", "question", "answer")}
        assert replace(original, **shared, twin_of=original.id) == twin
        for own, other in zip(twin.images, original.images, strict=True):
            assert np.abs(pixels(walk.root, own) - pixels(walk.root, other)[:, ::-1]).mean() < 1
    assert not validate(walk.root).problems


def test_twins_have_the_labels_and_evidence_of_the_room_that_a_mirror_shows(walk, tmp_path):
    def evidence(root, *, twins):
        found, cases = {}, load_cases(root)
        for index in (0, 1):
            image = layout.image_path(index)
            own = [case for case in cases if case.frame_image == image]
            truth = frame_of(root, index, image, own, read_audit(root, image)[0])
            for one in (one for one in truth.answered if bool(one.twin_of) == twins):
                boxes = [i.box_xyxy for i in truth.instances if i.id in one.instance_ids]
                found[index, one.question] = one, boxes
        return found

    other = Walk(tmp_path, hand=-1).root
    twins, measured = evidence(walk.root, twins=True), evidence(other, twins=False)
    # A pair is named in either order, so only those questions can differ.
    assert {twins[key][0].family for key in twins.keys() - measured.keys()} <= {
        "compare_left_right"
    }
    for key in twins.keys() & measured.keys():
        (twin, boxes), (real, real_boxes) = twins[key], measured[key]
        assert np.allclose(boxes, real_boxes, atol=2)
        if twin.mask:
            own, its = pixels(walk.root, twin.mask) > 0, pixels(other, real.mask) > 0
            assert (own & its).sum() > 0.8 * (own | its).sum()
            assert its[twin.answer[1], twin.answer[0]].all()
        else:
            assert twin.answer == real.answer
            sides = [
                [w for w in one.explanation.split() if w in one.choices] for one in (twin, real)
            ]
            assert sides[0] == sides[1]


def test_twins_are_switched_off_and_on_with_no_model_and_keep_reviews_and_splits(walk, root):
    whole, calls = public_files(root), walk.perception.calls
    judge(root, SIDE, "wrong", correction="right")
    layout.split_path(root, "mine").write_text(f"{SIDE}\n{SIDE}-mirrored\n")
    assert walk.generate(root, twins=False).summary.twin_count == 0
    assert not list(root.glob("*/*mirrored*"))
    assert not validate(root).problems
    assert list(by_id(root, "mine")) == [SIDE]
    merge_datasets([root], root.with_name("merged"))

    walk.generate(root)
    assert [case.answer.value for case in load_cases(root, "mine")] == ["right", "left"]
    assert public_files(root).items() >= whole.items()
    assert walk.perception.calls == calls


def test_a_lost_or_swapped_mirrored_picture_is_noticed_and_made_again(walk, root):
    whole, picture = public_files(root), root / "assets/frame-000000-mirrored.jpg"
    shutil.copyfile(root / layout.image_path(0), picture)
    assert "mirrored.jpg is not the image that was measured" in validate(root).problems[0]
    picture.unlink()
    walk.generate(root)
    assert public_files(root) == whole


@pytest.mark.parametrize("judged", [SIDE, f"{SIDE}-mirrored"])
def test_a_verdict_on_either_is_one_on_both(root, judged):
    def answers(*split):
        return [case.answer.value for case in load_cases(root, *split) if SIDE in case.id]

    judge(root, judged, "right")
    assert answers("reviewed") == ["left", "right"]
    judge(root, judged, "wrong", correction="right" if judged == SIDE else "left")
    assert answers() == answers("reviewed") == ["right", "left"]
    judge(root, judged, "wrong", correction="center")
    assert answers() == ["center", "center"]
    judge(root, judged, "wrong")
    assert answers() == []
    judge(root, judged, "withdrawn")
    assert (answers(), answers("reviewed")) == (["left", "right"], [])


def test_a_twin_is_left_out_if_its_corrected_point_has_no_mirrored_mask(root):
    (root / reviews.MASKS).mkdir(parents=True)
    shutil.copyfile(root / layout.mask_path(POINT), root / (mask := f"{reviews.MASKS}/a.png"))
    judge(root, POINT, "wrong", correction=(5.0, 6.0), radius_px=3, mask=mask)
    assert [id for id in by_id(root) if POINT in id] == [POINT]


def test_the_accuracy_estimate_counts_originals_alone(root):
    cases = load_cases(root)
    sides = [c.id for c in cases if c.family == "horizontal_direction" and not c.twin_of]
    for case_id in sides:
        judge(root, case_id, "right")
    samples = samples_of(cases, reviews.standings(reviews.read_reviews(root)))
    size, sample = samples["horizontal_direction"]
    assert size == len(sample) == len(sides)


def test_a_split_that_lists_either_holds_both(root):
    pair = [SIDE, f"{SIDE}-mirrored"]
    layout.split_path(root, "train").write_text(f"{pair[0]}\n{POINT}\n")
    layout.split_path(root, "test").write_text(f"{pair[1]}\n")
    assert list(by_id(root, "test")) == list(by_id(root, "train,test")) == pair
    assert read_partitions(root) == dict.fromkeys(pair, "test") | {
        POINT: "train",
        f"{POINT}-mirrored": "train",
    }
    listed = layout.split_path(root, "balanced").read_text().split()
    assert pair[1] in listed
    assert sorted(by_id(root, "balanced")) == sorted(listed)


def test_a_merge_keeps_twins_with_their_originals(root, tmp_path):
    judge(root, SIDE, "wrong", correction="right")
    record = merge_datasets([root], merged := tmp_path / "merged")
    twin = by_id(merged)[f"copy-{SIDE}-mirrored"]
    assert (twin.twin_of, twin.answer.value) == (f"copy-{SIDE}", "left")
    assert (record.frame_count, record.sources[0].edited) == (2, False)


def test_a_mirrored_copy_of_a_held_out_picture_leaks(root, tmp_path):
    for name, image in (
        ("held", layout.image_path(0)),
        ("own", "assets/frame-000000-mirrored.jpg"),
    ):
        (folder := tmp_path / name).mkdir()
        shutil.copyfile(root / image, folder / "a.jpg")
        row = {"id": "a", "image": "a.jpg", "question": "Is it?", "choices": ["yes", "no"]}
        (folder / layout.CASES).write_text(json.dumps(row))
        (folder / layout.LABELS).write_text(json.dumps({"id": "a", "answer": "no"}))
    record = merge_datasets([tmp_path / "own"], tmp_path / "merged", [tmp_path / "held"])
    assert record.leaked_cases == 1
