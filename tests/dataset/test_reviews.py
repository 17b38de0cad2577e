"""What reviews do to the cases that evaluations and exports read."""

import pytest

import groundqa
from groundqa.dataset import reviews
from groundqa.dataset.cases import load_cases
from groundqa.errors import InputError
from tests.support.eval_datasets import add_measured_cases, review, write_dataset, write_split

CASE = "go2-0-direction"  # its label is "left"


@pytest.fixture
def root(tmp_path):
    return add_measured_cases(write_dataset(tmp_path, frames=2))


def label(root, case_id=CASE, split=None, **options):
    return {c.id: c.answer.value for c in load_cases(root, split, **options)}.get(case_id)


@pytest.mark.parametrize(
    ("verdicts", "by_default", "in_reviewed"),
    [
        (["right"], "left", "left"),
        (["unclear"], "left", None),
        (["right", "unclear"], "left", None),
        (["wrong"], None, None),
        (["wrong center"], "center", "center"),
        (["wrong", "wrong center"], "center", "center"),
        (["wrong center", "wrong right"], None, None),
        (["wrong center", "unclear"], None, None),
        (["wrong center", "right"], None, None),
    ],
)
def test_what_verdicts_come_to(root, verdicts, by_default, in_reviewed):
    write_split(root, "mine", [CASE])
    for reviewer, given in enumerate(verdicts):
        review(root, CASE, *given.split(), reviewer=str(reviewer))
    assert (label(root), label(root, split="mine")) == (by_default, by_default)
    assert label(root, split="reviewed") == label(root, split="mine, reviewed") == in_reviewed
    assert label(root, generated=True) == "left"


def test_corrected_numbers_must_agree_within_a_tenth(root):
    review(root, "number", "wrong", 4.0)
    review(root, "number", "wrong", 4.3, reviewer="bo")
    assert label(root, "number") == 4.0
    review(root, "number", "wrong", 5.0, reviewer="bo")
    assert label(root, "number") is None


def test_an_opened_dataset_is_evaluated_on_the_cases_that_it_holds(root):
    write_split(root, "mine", [CASE, "go2-1-direction"])
    review(root, CASE, "wrong")
    for generated_labels, size in [(False, 1), (True, 2)]:
        dataset = groundqa.open_dataset(root, "mine", generated_labels=generated_labels)
        assert groundqa.evaluate(dataset, lambda prompt, images: "A").total == len(dataset) == size


def test_splits_intersect(root):
    write_split(root, "a", ["number", "point", "point"])
    write_split(root, "b", ["point", "pair", "pair"])
    assert [case.id for case in load_cases(root, "a,b")] == ["point"]
    with pytest.raises(InputError, match="no split 'c'"):
        load_cases(root, "a,c")


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content + content[:40],
        lambda content: content.rstrip(),
        lambda content: content.decode().replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_a_torn_or_resaved_file_loses_no_review(root, damage):
    review(root, CASE, "right")
    path = root / reviews.REVIEWS
    path.write_bytes(damage(path.read_bytes()))
    assert label(root, split="reviewed") == "left"
    review(root, "number", "right")
    assert [one.id for one in reviews.read_reviews(root)] == [CASE, "number"]


def test_a_verdict_is_appended_in_place(root):
    review(root, CASE, "right")
    before = (root / reviews.REVIEWS).stat().st_ino
    review(root, CASE, "unclear")
    assert (root / reviews.REVIEWS).stat().st_ino == before
