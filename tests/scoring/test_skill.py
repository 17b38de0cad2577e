import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.scoring import sheet_making
from groundqa.scoring.sheet import CHOICE, NUMBER
from tests.support.eval_datasets import write_dataset, write_rows
from tests.support.simulated_models import evaluate_answers, sheet_of, spatial_skills

QUESTIONS = ["choice 1", "choice 2", "number 1"]
VALUES = {"choice": ["a", "b", "c"], "number": [0.5, 1.0, 1.2, 4.0]}


def skill_of(rows):
    """Each row is a question, a label, an answer and a cluster."""
    questions, labels, answers, clusters = zip(*rows, strict=True)
    codes = {None: np.nan, "a": 0, "b": 1, "c": 2}
    sheet = sheet_of(
        [QUESTIONS.index(question) for question in questions],
        *([codes.get(value, value) for value in values] for values in (labels, answers)),
        unit=clusters,
        kind=[NUMBER if "number" in question else CHOICE for question in questions],
    )
    return spatial_skills([sheet], with_intervals=True)[0]


def by_definition(rows):
    def score(answer, label):
        if answer is None or isinstance(label, str):
            return answer == label
        return np.mean([abs(answer - label) / label <= n / 20 + 1e-9 for n in range(1, 11)])

    def gain(answers):
        total = 0
        for i, (question, label, _, _) in enumerate(rows):
            if others := [row[1] for j, row in enumerate(rows) if j != i and row[0] == question]:
                swapped = np.mean([score(answers[i], other) for other in others])
                total += score(answers[i], label) - swapped
        return total

    return gain([row[2] for row in rows]), gain([row[1] for row in rows])


ROWS = st.lists(
    st.sampled_from(QUESTIONS).flatmap(
        lambda question: st.tuples(
            st.just(question),
            st.sampled_from(VALUES[question[:6]]),
            st.sampled_from([None, *VALUES[question[:6]]]),
            st.integers(0, 3),
        )
    ),
    min_size=1,
    max_size=20,
)


@given(ROWS)
def test_skill_follows_its_definition(rows):
    gain, possible = by_definition(rows)
    assert skill_of(rows).value == (pytest.approx(gain / possible) if possible > 1e-9 else None)


@given(ROWS)
def test_any_rule_that_ignores_the_image_has_no_skill_and_the_labels_have_all(rows):
    rule = {question: answer for question, _, answer, _ in rows}
    blind = skill_of((question, label, rule[question], at) for question, label, _, at in rows)
    perfect = skill_of((question, label, label, at) for question, label, _, at in rows)
    assert (blind.value, perfect.value) in ((0, 1), (None, None))
    for skill in (blind, perfect):
        for jackknife in skill.jackknives.values():
            assert set(jackknife.without_each) == {skill.value}


CHOICES = st.sampled_from(VALUES["choice"])


@given(
    st.lists(
        st.tuples(st.sampled_from(QUESTIONS[:2]), CHOICES, st.none() | CHOICES, st.integers(0, 7)),
        min_size=12,
        max_size=40,
    )
)
def test_a_lower_bound_never_falls_as_answers_improve(rows):
    corrected = [(question, label, label, at) for question, label, _, at in rows]
    steps = [skill_of(corrected[:count] + rows[count:]) for count in (0, 1, 2, 7, len(rows))]
    lows = [skill.interval[0] for skill in steps if skill.interval]
    assert (np.diff(lows) >= -1e-9).all()


def test_a_perfect_score_in_sixty_rooms_has_a_narrow_interval():
    rows = [("choice 1", "ab"[n % 2], "ab"[n % 2], n * 60 // 380) for n in range(380)]
    assert skill_of(rows).interval == pytest.approx((0.94, 1), abs=0.01)


@pytest.mark.parametrize(
    ("question", "labels", "informative"),
    [
        ("choice 1", "a" * 17 + "b", 2),
        ("choice 1", "ab" * 9, 18),
        ("choice 1", "aaaaaabc", 4),
        ("choice 1", "aaa", 0),
        ("number 1", [0.80, 0.81, 0.82, 0.79], 0),
        ("number 1", [0.5, 1.0, 2.0, 4.0], 4),
    ],
)
def test_cases_are_informative_as_far_as_their_answers_differ(question, labels, informative):
    assert skill_of((question, one, one, 0) for one in labels).informative == informative


def test_a_large_group_is_sampled_and_stays_exact_at_both_ends(tmp_path, monkeypatch):
    root, labels = (
        write_dataset(tmp_path / "data", 1),
        np.random.default_rng(0).uniform(0.5, 9, 300),
    )
    case = {"image": "assets/frame-000000.jpg", "question": "How far?", "answer_type": "number"}
    write_rows(root / "cases.jsonl", [{"id": str(n), **case} for n in range(300)])
    write_rows(root / "labels.jsonl", [{"id": str(n), "answer": labels[n]} for n in range(300)])

    def skill(answer_to):
        return evaluate_answers(root, tmp_path / "e", lambda c: answer_to(c.answer.value)).skill

    whole = skill(lambda label: 1.22 * label)
    monkeypatch.setattr(sheet_making, "MAX_SWAPPED", 50)
    assert (skill(lambda _: 3.0), skill(float)) == (0, 1)
    assert 0 < abs(skill(lambda label: 1.22 * label) - whole) < 0.03
