import json
import shutil
from pathlib import Path

import pytest

import groundqa
from groundqa.dataset import layout
from groundqa.errors import InputError
from groundqa.files.images import decode_image
from groundqa.scoring import sheet_making, store
from groundqa.scoring.summary import score_evaluation
from groundqa.scoring.verdicts import judge_summaries
from tests.support import cli
from tests.support.datasets import generate_scripted
from tests.support.eval_datasets import review, write_split, write_targets
from tests.support.places import room_picture, write_rooms
from tests.support.requirements import public_data
from tests.support.scenes import write_scene_recording
from tests.support.simulated_models import evaluate_answers


def knowing(*abilities):
    return lambda case: case.answer.value if case.ability in abilities else case.choices[0]


MODELS = {
    "perfect": knowing("recognition", "direction", "distance"),
    "recogniser": knowing("recognition"),
    "no-sides": knowing("recognition", "distance"),
    "no-names": knowing("direction", "distance"),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    root = tmp_path_factory.mktemp("rooms")
    write_rooms(root / "data", map(room_picture, range(30)))
    return {name: evaluate_answers(root / "data", root / name, one) for name, one in MODELS.items()}


@pytest.fixture
def rooms(tmp_path):
    write_rooms(tmp_path / "data", map(room_picture, range(30)))
    return tmp_path / "data"


def test_perfect_recognition_with_no_sense_of_space_has_no_spatial_skill(scored):
    scores = scored["recogniser"]
    skills = {name: score.skill for name, score in scores.by_ability.items()}
    assert (scores.spatial_skill, skills) == (0, {"recognition": 1, "direction": 0, "distance": 0})
    assert (scores.clusters, scores.places, scores.holds_for) == (30, 30, "places")


@pytest.mark.parametrize(
    ("by", "better"), [(None, "b"), ("Recognition", "a"), ("direction", "b"), ("spatial", "b")]
)
def test_a_verdict_goes_by_spatial_skill_unless_told_otherwise(scored, by, better):
    pair = scored["recogniser"], scored["no-names"]
    comparison = groundqa.compare(*pair, by=by)
    assert (comparison.better, comparison.spatial_difference) == (better, -1)
    from_summaries = judge_summaries(*pair, by=by).model_dump()
    assert comparison.model_dump(include=set(from_summaries)) == from_summaries


@pytest.mark.parametrize(("by", "advice"), [("colour", "give one of"), ("motion", "compare by")])
def test_a_measure_that_is_not_there_is_refused(scored, by, advice):
    with pytest.raises(InputError, match=f"{advice}: spatial, skill"):
        groundqa.compare(scored["perfect"], scored["no-sides"], by=by)


def test_a_fall_in_any_ability_is_a_regression_and_a_rise_is_not(scored):
    def regressions(a, b):
        return groundqa.compare(scored[a], scored[b]).regressions

    assert regressions("perfect", "no-sides") == ["spatial", "direction"]
    by_names = groundqa.compare(scored["perfect"], scored["no-sides"], by="recognition")
    assert by_names.regressions == ["spatial", "direction"]
    assert regressions("recogniser", "no-names") == ["recognition"]
    assert regressions("no-sides", "perfect") == regressions("perfect", "perfect") == []
    assert min(groundqa.compare(scored["no-sides"], scored["no-sides"]).could_miss.values()) > 0.1


@pytest.mark.slow
def test_the_check_for_ci_fails_on_a_regression_and_on_a_broken_run(scored, tmp_path):
    def check(b):
        return cli.groundqa("compare", Path(scored["no-sides"]), Path(b), "--fail-on-regression")

    passed, fallen = check(scored["perfect"]), check(scored["no-names"])
    assert (passed.returncode, fallen.returncode) == (0, 3)
    assert "The fall that could be missed: spatial 0." in passed.stdout
    assert "clearly worse in recognition skill" in fallen.stdout
    (tmp_path / "none.jsonl").write_text('{"id": "0-presence", "prediction": "yes"}')
    dataset = scored["perfect"].dataset.path
    cli.groundqa(
        "eval",
        "--dataset",
        dataset,
        "--predictions",
        tmp_path / "none.jsonl",
        "--output",
        tmp_path / "e",
    )
    assert check(tmp_path / "e").returncode == 2


def test_a_corrected_label_is_compared_only_once_both_sides_have_it(rooms, tmp_path):
    def evaluated(name):
        return evaluate_answers(rooms, tmp_path / name, lambda case: labels[case.id])

    labels = {case.id: case.answer.value for case in groundqa.open_dataset(rooms)}
    a, b = evaluated("a"), evaluated("b")
    review(rooms, "0-presence", "wrong", {"yes": "no", "no": "yes"}[labels["0-presence"]])
    assert groundqa.compare(a, b).outdated
    evaluated("b")
    assert (groundqa.compare(a, b).total, groundqa.compare(a, b).left_out) == (89, 2)
    evaluated("a")
    assert (groundqa.compare(a, b).total, groundqa.compare(a, b).accuracy_a) == (90, 89 / 90)
    assert not groundqa.compare(a, b).outdated


def test_points_are_compared_on_shared_cases_without_scoring_again(tmp_path, monkeypatch):
    root = tmp_path / "data"
    write_targets(root, 30, 0.15, (64, 48))
    write_split(root, "some", map(str, range(0, 30, 2)))

    def answer(case):
        return case.answer.value if int(case.id) % 3 else (32, 24)

    whole = evaluate_answers(root, tmp_path / "whole", answer)
    part = evaluate_answers(root, tmp_path / "part", answer, split="some")
    monkeypatch.setattr(sheet_making, "score_cases", None)
    comparison = groundqa.compare(whole, part)
    assert comparison.skill_a == comparison.skill_b == part.skill != whole.skill


def test_an_evaluation_keeps_its_places_without_its_dataset_and_needs_no_sheet(rooms, tmp_path):
    a, b = (
        evaluate_answers(rooms, tmp_path / name, MODELS[name]) for name in ("perfect", "no-sides")
    )
    expected = groundqa.compare(a, b)
    shutil.rmtree(rooms)
    assert score_evaluation(a.evaluation).skills == a.skills
    (b.evaluation / store.SHEET).write_bytes(b"damaged")
    assert groundqa.compare(a, b) == expected


def test_cases_that_a_model_helped_to_choose_are_left_out(tmp_path):
    root, recording = tmp_path / "data", write_scene_recording(tmp_path / "scene.db", frames=1)
    generate_scripted(recording, root)
    write_rooms(root, map(room_picture, range(30)))
    run = json.loads((root / layout.RUN_RECORD).read_text())
    run["identity"]["models"]["verifier"] = "Lab/Checker-500M@753c"
    run["identity"] |= {"author_model": "alias", "served_as": {"alias": "lab/writer"}}
    (root / layout.RUN_RECORD).write_text(json.dumps(run))
    other, verifier, author = (
        groundqa.evaluate(root, lambda *_: "A", name=name, output=tmp_path / str(number))
        for number, name in enumerate(["other", "hf:Lab/checker-500m", "writer"])
    )
    absent = [c for c in groundqa.open_dataset(root) if not c.is_spatial and c.answer.value == "no"]
    comparison = groundqa.compare(other, verifier)
    assert (comparison.own_cases, comparison.total) == (len(absent), 90 - len(absent))
    assert judge_summaries(other, verifier, by="recognition").undecided == "own_cases"
    assert groundqa.compare(author, other).undecided == "own_cases"
    assert groundqa.compare(author, other, keep_own_cases=True).undecided == "too_close"


def test_real_rooms_are_told_apart_and_recognition_alone_earns_nothing(tmp_path):
    pictures = sorted(public_data("homes/rgb").iterdir())
    write_rooms(tmp_path / "data", (decode_image(path.read_bytes()) for path in pictures * 2))
    scores = evaluate_answers(tmp_path / "data", tmp_path / "e", MODELS["recogniser"])
    assert (scores.clusters, scores.spatial_skill) == (len(pictures), 0)
