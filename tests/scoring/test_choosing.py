"""Choosing among evaluations, in Python and by the command."""

import json
from dataclasses import replace

import numpy as np
import pytest

import groundqa
from groundqa.errors import InputError
from groundqa.reports.evaluation import write_report
from groundqa.scoring.choosing import decide
from groundqa.scoring.limits import Limits, limits_of
from groundqa.scoring.ranking import Entrant, rank
from groundqa.scoring.sheet import CHOICE
from groundqa.scoring.sheet_making import read_sheet
from groundqa.scoring.summary import read_summary
from tests.scoring.running import score_predictions
from tests.support import cli
from tests.support.simulated_answers import perceiving, rooms, write_replies, write_rooms
from tests.support.simulated_models import simulate, spatial_skills


def only(families, model):
    """A model that guesses outside these families."""

    def narrow(cases, random):
        for case, said in zip(cases, model(cases, random), strict=True):
            yield said if case.family in families else case.guess(random)

    return narrow


MODELS = {
    "good": perceiving(noise=0.05),
    "alike": perceiving(noise=0.055),
    "far": perceiving(1.3, noise=0.05),
    "recognises": only(["presence"], perceiving()),
    "sides": only(["horizontal_direction"], perceiving()),
    "stopped": lambda cases, _: [case.label for case in cases[:100]],
}


def scored(home, cases, name, model, seed=0):
    replies = model(cases, np.random.default_rng(seed))
    path = write_replies(home / f"{name}.jsonl", replies)
    return score_predictions(home / name, home / "rooms", path)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home, cases = tmp_path_factory.mktemp("choosing"), rooms(np.random.default_rng(0), count=30)
    write_rooms(home / "rooms", cases)
    for name, model in MODELS.items():
        scored(home, cases, name, model)
    return home


def changed(home, name, **fields):
    return read_summary(home / name).model_copy(update=fields)


def test_the_command_names_a_choice_its_ties_and_why_each_other_is_out(home):
    decision = json.loads(cli.groundqa("choose", *MODELS, "./good/", "--json", cwd=home).stdout)
    assert {decision["choice"], *decision["tied_with"]} == {"good", "alike"}
    reasons = {name: reason.split()[0] for name, reason in decision["excluded"].items()}
    assert reasons == dict.fromkeys(["far", "recognises", "sides"], "Clearly") | {
        "stopped": "Incomplete:"
    }
    text = cli.groundqa("choose", "sides", "far", "--require", "Distance = 0.3", cwd=home).stdout
    assert text.startswith("Choose far.")
    assert "sides is out. Its distance skill is" in text
    assert "overestimates distances" in text


def test_a_finding_is_in_the_summary_and_the_report_with_its_plot(home):
    [_, scale] = findings = read_summary(home / "far").findings
    assert (scale.kind, scale.value) == ("distance_scale", pytest.approx(1.3, abs=0.03))
    page = write_report(home / "far").read_text()
    assert page.count('class="finding"') == len(findings)
    assert page.count('class="answer far"') > 10 * page.count('class="answer near"')
    assert read_summary(home / "good").findings == []


@pytest.mark.parametrize(
    ("best", "limits", "reason"),
    [
        ({"p95_latency_s": 2.0}, {"max_latency": 1}, "Too slow: its latency is 2.00 s"),
        ({"p95_latency_s": None}, {"max_latency": 1}, "latency is unknown"),
        ({"cost_per_1000": 3.0}, {"max_cost": 0.5}, "Too costly: its cost is $3.00"),
        ({"cost_per_1000": None}, {"max_cost": 0.5}, "cost is unknown"),
        ({"too_many_images": 9, "max_images": 1}, {}, "Scored on 540 of 549 cases"),
    ],
)
def test_a_model_is_out_unless_it_is_known_to_meet_every_limit(home, best, limits, reason):
    cheap = changed(home, "sides", p95_latency_s=1.0, cost_per_1000=0.5)
    decision = decide({"best": changed(home, "good", **best), "cheap": cheap}, Limits(**limits))
    assert (decision.choice, decision.tied_with) == ("cheap", [])
    assert reason in decision.excluded["best"]


def test_an_ability_that_no_case_tests_leaves_no_choice(home):
    decision = groundqa.choose([home / "good", home / "far"], require={"memory": 0.1})
    assert (decision.choice, len(decision.excluded)) == (None, 2)
    assert "memory skill is unknown" in decision.excluded[str(home / "good")]


def test_a_choice_with_no_sense_of_space_says_so(home):
    assert "not clearly above 0" in groundqa.choose([home / "recognises"]).caveats[0]


def test_evaluations_of_different_cases_are_refused(home, tmp_path):
    cases = rooms(np.random.default_rng(1), count=2)
    write_rooms(tmp_path / "rooms", cases)
    scored(tmp_path, cases, "elsewhere", perceiving())
    with pytest.raises(InputError, match="different cases or labels"):
        groundqa.choose([home / "good", tmp_path / "elsewhere"])
    with pytest.raises(InputError, match="not an evaluation"):
        groundqa.choose([home / "good", home / "rooms"])


def test_too_few_informative_cases_choose_nothing(tmp_path):
    cases = rooms(np.random.default_rng(1), count=2, objects=1)
    write_rooms(tmp_path / "rooms", cases)
    decision = decide(
        {name: scored(tmp_path, cases, name, MODELS[name]) for name in MODELS}, Limits()
    )
    assert (decision.choice, "Too few" in decision.text) == (None, True)


@pytest.mark.parametrize(
    "limits",
    [(-1, None, None), (None, float("nan"), None)]
    + [(None, None, [text]) for text in ("distance", "distance=50", "depth=0.5", "size=0,5", "")],
)
def test_a_limit_that_means_nothing_is_refused(limits):
    with pytest.raises(InputError, match="give"):
        limits_of(*limits)


def test_a_model_that_took_fewer_images_is_on_the_board_without_a_rank(home):
    partial = changed(home, "good", too_many_images=9, max_images=1, total=531, pairing="other")
    [board] = rank(Entrant(one, None) for one in (partial, read_summary(home / "sides")))
    assert [(row.model, row.rank) for row in board.standings] == [("sides", 1), ("good", None)]
    assert (board.total, board.matchups) == (540, [])
    assert "more images than the 1 that it takes" in board.standings[1].unranked


def test_models_that_all_take_fewer_images_are_ranked_on_the_cases_that_they_share(home):
    fewer = {"too_many_images": 9, "max_images": 1}
    blind = read_summary(home / "alike")
    blind.setup = blind.setup.model_copy(update={"blind": True})
    entered = (blind, changed(home, "sides", **fewer), changed(home, "good", **fewer))
    [board] = rank(Entrant(one, None) for one in entered)
    ranks = [(row.model, row.rank) for row in board.standings]
    assert ranks == [("good", 1), ("sides", 2), ("alike", None)]
    assert board.decision.choice == board.standings[0].key
    assert "Scored on 540 of 549 cases" in board.decision.caveats[0]
    assert "9 with too many images left out" in board.standings[0].facts


@pytest.mark.parametrize(("count", "trials"), [(2, 400), (3, 200), (5, 100), (10, 60)])
def test_equal_models_seldom_get_a_sole_winner_however_many_there_are(home, count, trials):
    sheet, template = read_sheet(home / "good"), read_summary(home / "good")
    sheet = replace(sheet, cases=sheet.cases[sheet.cases["type"] == CHOICE])
    rooms_known = sheet.cases["clusters"]["place"]  # a model knows a whole room, or none of it
    models = simulate(sheet, 0.6, count * trials, np.random.default_rng(0), lasting=rooms_known)
    summaries = (
        template.model_copy(
            update={"spatial_skill": skill.value, "skills": {"spatial": skill, "skill": skill}}
        )
        for skill in spatial_skills(models)
    )
    decisions = [
        decide({str(n): next(summaries) for n in range(count)}, Limits()) for _ in range(trials)
    ]
    assert np.mean([not one.tied_with for one in decisions]) <= 0.07
    assert np.mean([bool(one.excluded) for one in decisions]) <= 0.07
