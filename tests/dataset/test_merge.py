"""Merging datasets, and finding the pictures that leak from test into train."""

import json
from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import groundqa as library
from groundqa.dataset import leaks, reviews
from groundqa.dataset.cases import load_cases, split_names
from groundqa.dataset.merge import merge_datasets
from groundqa.dataset.validation import validate
from groundqa.errors import InputError
from groundqa.files.images import encode_jpeg
from groundqa.reports.dataset import write_report
from groundqa.sources.registry import open_source
from groundqa.spec import load_spec
from tests.support.cli import groundqa
from tests.support.datasets import generate_scripted
from tests.support.eval_datasets import (
    add_measured_cases,
    read_rows,
    review,
    write_dataset,
    write_rows,
    write_split,
)
from tests.support.requirements import public_data

RANGE = "frame-000001-red-box-range"


def photograph(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return cv2.resize(coarse, (320, 240), interpolation=cv2.INTER_CUBIC)


def with_pictures(root, pictures):
    write_dataset(root, len(pictures))
    for frame, picture in enumerate(pictures):
        (root / f"assets/frame-{frame:06d}.jpg").write_bytes(encode_jpeg(picture, 70))
    return root


def test_a_merge_keeps_cases_evidence_reviews_and_recordings(dataset, tmp_path):
    other = add_measured_cases(write_dataset(tmp_path / "theirs" / dataset.name))
    review(dataset, RANGE, "wrong", "under 1 m")
    write_split(other, "hard", ["pair", "point"])
    inner = tmp_path / "inner"
    merge_datasets([dataset, other], inner)
    record = merge_datasets([inner, write_dataset(tmp_path / "third")], merged := tmp_path / "all")

    assert [s.name for s in record.sources] == ["inner/données_1", "inner/données_1_2", "third"]
    cases = {case.id: case for case in library.open_dataset(merged)}
    assert len(cases) == len(load_cases(dataset)) + 15 + 12
    ranged = cases[f"inner-données_1-{RANGE}"]
    assert (ranged.answer.value, ranged.objects) == ("under 1 m", ("red box",))
    assert (ranged.recording, ranged.frame_index) == ("scene.db", 1)
    assert cases["third-go2-3-count"].recording == "third"
    point, pair = library.open_dataset(merged, "hard")
    assert (merged / point.answer.mask).read_bytes() == (other / "masks/point.png").read_bytes()
    assert len(pair.images) == 2
    assert read_rows(merged / "cases.jsonl")[0].keys() == {"id", "image", "question", "choices"}
    checked = validate(merged)
    assert (checked.problems, checked.audited_frame_count) == ([], 2)

    page = write_report(merged)[0].read_text()
    assert "inner/données_1/frame-000001.jpg" in page
    assert "1.50 m" in page  # drawn from the evidence
    assert "Point to the chair." in page

    labels = read_rows(merged / "labels.jsonl")
    labels[0]["answer"] = {"yes": "no", "no": "yes"}[labels[0]["answer"]]
    write_rows(merged / "labels.jsonl", labels)
    assert "differs from its audit record" in validate(merged).problems[0]
    with pytest.raises(InputError, match="a merged dataset"):
        generate_scripted(tmp_path / "scene.db", merged)


def test_train_loses_the_pictures_that_are_like_one_in_test(tmp_path):
    held = with_pictures(tmp_path / "held", [photograph(seed) for seed in range(4)])
    alike = [
        photograph(0),
        cv2.resize(photograph(1), (200, 150)),
        cv2.convertScaleAbs(photograph(2), alpha=0.8, beta=20),
        photograph(3)[3:, 4:],
    ]
    rest = with_pictures(tmp_path / "rest", [*alike, photograph(0)[:, ::-1], photograph(9)])
    merged = tmp_path / "merged"
    result = groundqa("merge", rest, held, "--test", held, "--output", merged)
    assert "Left out of train: 5 pictures (15 cases)" in result.stdout
    assert {case.frame_index for case in load_cases(merged, "train")} == {5}
    assert len(load_cases(merged, "test")) == 12
    assert validate(merged).problems == []

    write_split(merged, "train", ["rest-go2-1-count", "rest-go2-5-count"])
    result = groundqa("validate", merged, "--json")
    assert result.returncode == 2
    assert json.loads(result.stdout)["leaks"] == {"test": ["assets/rest/frame-000001.jpg"]}


SPLITS = ("train", "validation", "test")
# A source is its frames, each with a picture and the splits that list it.
FRAMES = st.tuples(st.integers(0, 5), st.sets(st.sampled_from(SPLITS), max_size=2))
SOURCES = st.lists(st.lists(FRAMES, min_size=1, max_size=3), min_size=4, max_size=4)


def ids_by_split(root):
    return {
        name: {case.id for case in load_cases(root, name)} if name in split_names(root) else set()
        for name in SPLITS
    }


@pytest.mark.slow
@settings(max_examples=25, phases=[Phase.generate])  # shrinking would take minutes
@given(SOURCES, st.tuples(*[st.booleans()] * 3))
def test_merges_and_merges_of_merges_are_valid_and_never_train_on_held_out_cases(
    tmp_path_factory, sources, with_test
):
    folder = tmp_path_factory.mktemp("merges")
    for name, frames in zip("abcd", sources, strict=True):
        root = with_pictures(folder / name, [photograph(picture) for picture, _ in frames])
        for split in {split for _, splits in frames for split in splits}:
            listed = [f"go2-{n}-count" for n, (_, splits) in enumerate(frames) if split in splits]
            write_split(root, split, listed)
    for names, holds_out in zip(("abx", "cdy", "xyz"), with_test, strict=True):
        first, second, merged = (folder / name for name in names)
        merge_datasets([first, second], merged, [second] * holds_out)
        assert validate(merged).problems == []
        after = ids_by_split(merged)
        assert all(one.isdisjoint(other) for one, other in combinations(after.values(), 2))
        for source in (first, second):
            before = ids_by_split(source)
            assert {f"{source.name}-{id}" for id in before["test"]} <= after["test"]
            held_out = after["validation"] | after["test"]
            assert {f"{source.name}-{id}" for id in before["validation"]} <= held_out
        if holds_out:
            assert {f"{second.name}-{case.id}" for case in load_cases(second)} <= after["test"]


def test_a_source_that_is_not_valid_is_named(tmp_path):
    broken = write_dataset(tmp_path / "broken")
    (broken / "assets/frame-000002.jpg").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"broken/assets/frame-000002\.jpg: .* cannot be decoded"):
        merge_datasets([write_dataset(tmp_path / "sound"), broken], tmp_path / "merged")
    assert not (tmp_path / "merged").exists()


def test_blank_pictures_are_told_by_their_colour(tmp_path):
    colours = [(200, 30, 30), (201, 31, 30), (30, 30, 200)]
    root = with_pictures(tmp_path, [np.full((40, 40, 3), one, np.uint8) for one in colours])
    red, *others = sorted(root.glob("assets/*"))
    assert leaks.alike_in(others, [red]) == {others[0]}


def test_sources_weigh_in_the_sample_by_their_size(tmp_path):
    question = {"seen": ("Is there a chair in the image?", ["yes", "no"])}
    roots = [write_dataset(tmp_path / str(frames), frames, question) for frames in (4, 16)]
    for root, verdict in zip(roots, ("wrong", "right"), strict=True):
        for frame in range(4):
            review(root, f"go2-{frame}-seen", verdict, drawn_from=int(root.name))
    merge_datasets(roots, merged := tmp_path / "merged")
    drawn = [one.verdict for one in reviews.read_reviews(merged) if one.drawn_from == 20]
    assert sorted(drawn) == ["right"] * 4 + ["wrong"]


@pytest.mark.parametrize(
    ("names", "test", "output", "message"),
    [
        ("aa", "", "out", "given twice"),
        ("ab", "ab", "out", "at least one other"),
        ("ac", "", "out", "has no cases.jsonl"),
        ("ab", "", "a", "already exists"),
        ("ab", "", "a/audit/out", "lies inside"),
        ("ab", "", "out", "frame-000003.jpg' is missing"),
    ],
)
def test_a_refused_merge_leaves_nothing(tmp_path, names, test, output, message):
    write_dataset(tmp_path / "a")
    (write_dataset(tmp_path / "b") / "assets/frame-000003.jpg").unlink()
    with pytest.raises(InputError, match=message):
        merge_datasets(
            [tmp_path / n for n in names], tmp_path / output, [tmp_path / n for n in test]
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_a_run_record_is_a_spec_for_the_same_dataset(dataset, tmp_path):
    spec = load_spec(dataset / "audit/run.json").model_dump(exclude={"output"})
    generate_scripted(output=tmp_path / "again", **spec)
    assert load_cases(tmp_path / "again") == load_cases(dataset)


def test_a_point_must_lie_in_its_mask(tmp_path):
    path = add_measured_cases(write_dataset(tmp_path)) / "labels.jsonl"
    path.write_text(path.read_text().replace("[12, 8]", "[8, 12]"))
    assert "outside its mask" in validate(tmp_path).problems[0]


def test_street_and_drive_share_four_pictures(tmp_path):
    roots = []
    for name in ("street", "drive"):
        source = open_source(public_data(f"labelled/{name}.db"))
        pictures = [source.load(index).image_rgb for index in range(source.frame_count)]
        roots.append(with_pictures(tmp_path / name, pictures))
    assert merge_datasets(roots[:1], tmp_path / "merged", roots[1:]).leaked_images == 4
    kept = {case.frame_index for case in load_cases(tmp_path / "merged", "train")}
    assert set(range(27)) - kept == {6, 17, 25, 26}
