"""Undoing a verdict, and the estimate of accuracy, over any order of events."""

import io
import itertools
import re
import zipfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from groundqa.dataset.cases import load_cases
from tests.api.test_reviews import PRESENCE, RANGE, judge, sample
from tests.support.cluster import scene_spec
from tests.support.eval_datasets import read_rows, review, write_dataset, write_rows

SIBLING = "frame-000001-red-box-range"
QUESTIONS = {name: (f"Is the chair {name}?", ["yes", "no"]) for name in ("near", "red")}
_numbers = itertools.count()


def everything(user, dataset):
    """All that the API says of the reviews."""
    questions = user.get(f"{dataset}/questions", params={"limit": 100}).json()["items"]
    return {one["id"]: one["review"] for one in questions}, user.get(f"{dataset}/reviews").json()


def verdicts(user, dataset):
    return {id: one["verdict"] for id, one in everything(user, dataset)[0].items() if one}


@pytest.mark.parametrize("undone_on", [PRESENCE, SIBLING])
@pytest.mark.parametrize("fields", [{}, {"misnamed": "red box"}])
def test_undoing_n_brings_back_the_earlier_verdicts(ada, run, undone_on, fields):
    judge(ada, run, PRESENCE, "wrong", correction="no")
    judge(ada, run, SIBLING, "right")
    judge(ada, run, RANGE, "unclear")
    folder = Path(ada.get(run).json()["output"])
    before = everything(ada, run), load_cases(folder)
    judge(ada, run, PRESENCE, "wrong", misnamed="red box")
    assert verdicts(ada, run)[SIBLING] == "wrong"
    judge(ada, run, undone_on, "withdrawn", **fields)
    assert (everything(ada, run), load_cases(folder)) == before


@pytest.mark.parametrize("verdict", ["right", "wrong", "unclear"])
def test_another_verdict_in_place_of_n_frees_the_other_cases(ada, run, verdict):
    judge(ada, run, SIBLING, "right")
    judge(ada, run, PRESENCE, "wrong", misnamed="red box")
    judge(ada, run, PRESENCE, verdict)
    assert verdicts(ada, run) == {SIBLING: "right", PRESENCE: verdict}


def test_a_later_verdict_on_another_case_leaves_n_and_outlasts_its_undoing(ada, run):
    judge(ada, run, PRESENCE, "wrong", misnamed="red box")
    marked = verdicts(ada, run)
    judge(ada, run, SIBLING, "right")
    assert verdicts(ada, run) == marked | {SIBLING: "right"}
    judge(ada, run, PRESENCE, "withdrawn")
    assert verdicts(ada, run) == {SIBLING: "right"}


def test_two_wrongly_named_objects_and_two_reviewers_are_undone_apart(ada, bo, run):
    ada.put(f"{run}/share")
    pair = next(c for c in load_cases(Path(ada.get(run).json()["output"])) if len(c.objects) == 2)
    first, second = pair.objects
    judge(ada, run, pair.id, "wrong", misnamed=second)
    about_second = verdicts(ada, run)
    judge(bo, run, pair.id, "wrong", misnamed=second)
    judge(bo, run, pair.id, "wrong", misnamed=first)
    judge(bo, run, pair.id, "withdrawn", misnamed=second)
    assert verdicts(ada, run).keys() > about_second.keys()
    judge(bo, run, pair.id, "withdrawn")
    assert verdicts(ada, run) == about_second


def counts(summary):
    return {
        name: [family[key] for key in ("right", "wrong", "unclear")]
        for name, family in summary["families"].items()
    }


def card_figures(user, dataset):
    export = user.get(f"{dataset}/export", params={"format": "hf", "generated_labels": True})
    archive = zipfile.ZipFile(io.BytesIO(export.content))
    card = archive.read(next(name for name in archive.namelist() if name.endswith("README.md")))
    return re.findall(r"[\d.]+%", card.decode().partition("## Reviewed")[2].replace("95% int", ""))


def grow(root, frames):
    write_dataset(root, frames, QUESTIONS)
    details = [
        {"id": row["id"], "family": row["id"].split("-")[-1], "objects": ["chair"]}
        for row in read_rows(root / "cases.jsonl")
    ]
    write_rows(root / "details.jsonl", details)


_PLACES = st.integers(0, 5)  # in the reviewer's queue, so that most are next or nearly next
EVENTS = st.one_of(
    st.tuples(st.sampled_from(["right", "wrong", "unclear", "N", "N undone"]), _PLACES),
    st.tuples(st.sampled_from(["change", "withdraw"]), st.integers(0, 30)),
    st.tuples(st.just("extend"), st.integers(1, 4)),
    st.tuples(st.just("seed"), st.integers(0, 2)),
)


@settings(max_examples=10)
@given(st.lists(EVENTS, min_size=4, max_size=14))
@example([("wrong", 2), ("wrong", 2), ("right", 0), ("right", 0), ("extend", 4), ("change", 0)])
@example([("right", 2), ("right", 2), ("N undone", 0), ("N", 0), ("extend", 4), ("withdraw", 0)])
def test_a_verdict_that_counted_goes_on_counting(ada, home, events):
    name, frames, seed = f"grown{next(_numbers)}", 4, 0
    grow(root := home / "users/ada/datasets" / name, frames)
    [listed] = ada.get("/datasets", params={"output": name}).json()["items"]
    dataset, drawn, latest = f"/datasets/{listed['id']}", set(), ""
    queue, summary = sample(ada, dataset, per_family=100), ada.get(f"{dataset}/reviews").json()
    for event, number in events:
        is_about_judged = event in ("change", "withdraw")
        cases = [case for case in queue if bool(case["verdict"]) == is_about_judged] or queue
        case_id = cases[number % len(cases)]["id"]
        if event == "seed":
            seed = number
        elif event == "extend":
            grow(root, frames := frames + number)
        elif event.startswith("N"):
            before = everything(ada, dataset)
            judge(ada, dataset, case_id, "wrong", misnamed="chair", seed=seed).raise_for_status()
            if event == "N undone" and not (before[0][case_id] or {}).get("misnamings"):
                judge(ada, dataset, case_id, "withdrawn", seed=seed).raise_for_status()
                is_alone = not any(one and one["misnamings"] for one in before[0].values())
                assert everything(ada, dataset) == before or not is_alone
        else:
            verdict = {"change": "wrong", "withdraw": "withdrawn"}.get(event, event)
            judge(ada, dataset, case_id, verdict, seed=seed).raise_for_status()
        earlier, summary = summary, ada.get(f"{dataset}/reviews").json()
        queue = sample(ada, dataset, per_family=100, seed=seed)
        if event in ("seed", "extend"):
            assert counts(summary) == counts(earlier)
            assert (summary["accuracy"] or {}).get("estimate") == pytest.approx(
                (earlier["accuracy"] or {}).get("estimate")
            )
        # The cases that count are those of the unbroken start of some order, now or earlier.
        standings = everything(ada, dataset)[0]
        counted = {id for id, standing in standings.items() if standing and standing["drawn_from"]}
        if not (event == "withdraw" and latest.startswith("N")):  # which is undone whole
            assert counted >= {id for id in drawn if standings[id]}
        for family, seen in counts(summary).items():
            order = [case for case in queue if case["family"] == family]
            unbroken = {case["id"] for case in itertools.takewhile(lambda c: c["verdict"], order)}
            assert counted >= unbroken or event not in ("right", "wrong", "unclear", "N")
            said = [standings[case["id"]]["verdict"] for case in order if case["id"] in counted]
            assert seen == [said.count(verdict) for verdict in ("right", "wrong", "unclear")]
        drawn, latest = counted, latest if event == "seed" else event
    accuracy = summary["accuracy"]
    figures = [accuracy["estimate"], *accuracy["interval"]] if accuracy else []
    assert card_figures(ada, dataset) == [f"{figure:.1%}" for figure in figures]


def extend(api, user, frames):
    user.post("/runs", json=scene_spec("scene", frames)).raise_for_status()
    api.work()


def test_skipped_and_changed_verdicts_outlast_a_run_that_extends(api, ada, run):
    skipped, *later = sample(ada, run, family="presence")
    for case in later:
        judge(ada, run, case["id"], "wrong")
    judge(ada, run, skipped["id"], "right")
    extend(api, ada, 6)
    judge(ada, run, skipped["id"], "unclear")
    assert counts(ada.get(f"{run}/reviews").json())["presence"] == [0, len(later), 1]


def test_a_sample_that_an_earlier_release_left_unmarked_outlasts_a_run(api, ada, run):
    cases = sample(ada, run, family="presence")
    for case in cases:
        review(Path(ada.get(run).json()["output"]), case["id"], "wrong")
    extend(api, ada, 6)
    assert counts(ada.get(f"{run}/reviews").json())["presence"] == [0, len(cases), 0]
