from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.dataset.cases import answer_of
from groundqa.scoring import skill as skill_module
from groundqa.scoring.comparison import judge
from groundqa.scoring.questions import Question
from groundqa.scoring.scorers import scorers_for
from groundqa.scoring.skill import SkillTally
from groundqa.scoring.store import Setup

SCORERS = scorers_for(Path(), Setup(model="m"))
VALUES = {"choice": ["a", "b", "c"], "number": [0.5, 1.0, 1.2, 4.0]}


def case_of(question, label):
    return Question("", (), question, answer_of(label, (), None, None), image_sha256s=())


def skill_of(rows):
    """Each row is a question, a label, an answer and a cluster."""
    tally = SkillTally(SCORERS)
    for question, label, answer, cluster in rows:
        tally.add(case_of(question, label), answer, cluster)
    return tally.skill()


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
    st.sampled_from(["choice 1", "choice 2", "number 1"]).flatmap(
        lambda question: st.tuples(
            st.just(question),
            st.sampled_from(VALUES[question[:6]]),
            st.sampled_from([None, *VALUES[question[:6]]]),
            st.integers(0, 3),
        )
    ),
    max_size=20,
)


@given(ROWS)
def test_the_sums_follow_the_definition_whole_and_without_a_cluster(rows):
    skill = skill_of(rows)
    assert (skill.gain, skill.possible) == pytest.approx(by_definition(rows), abs=1e-9)
    varied = [row for row in rows if any(r[0] == row[0] and r[1] != row[1] for r in rows)]
    assert skill.informative == len(varied)
    for cluster, (gain, possible) in zip(sorted({r[3] for r in varied}), skill.shares, strict=True):
        rest = by_definition([row for row in rows if row[3] != cluster])
        assert (skill.gain - gain, skill.possible - possible) == pytest.approx(rest, abs=1e-6)


@given(ROWS)
def test_any_rule_that_ignores_the_image_has_no_skill_and_the_labels_have_all(rows):
    rule = {question: answer for question, _, answer, _ in rows}
    blind = skill_of((question, label, rule[question], at) for question, label, _, at in rows)
    perfect = skill_of((question, label, label, at) for question, label, _, at in rows)
    assert (blind.value, perfect.value) == ((0, 1) if blind.informative else (None, None))


def test_a_large_group_is_sampled_and_stays_exact_at_both_ends(monkeypatch):
    labels = np.random.default_rng(0).uniform(0.5, 9, 300).tolist()

    def skill(answer_to):
        return skill_of(("q", label, answer_to(label), n % 7) for n, label in enumerate(labels))

    whole = skill(lambda label: 1.2 * label).value
    monkeypatch.setattr(skill_module, "MAX_SWAPPED_LABELS", 50)
    assert (skill(lambda _: 3.0).value, skill(float).value) == (0, 1)
    assert skill(lambda label: 1.2 * label).value == pytest.approx(whole, abs=0.03)


def lopsided_rows(random, shares, clusters=30, questions=3, frames=4):
    """Rows for models that look with these chances, and otherwise give the commonest answer.

    One answer has 85% of the labels. Most labels, and most lapses, last a whole cluster.
    """
    size, at = clusters * frames, np.repeat(np.arange(clusters), frames)

    def sticky(per_cluster, share):
        return np.where(random.random(size) < share, per_cluster[at], random.random(size))

    models, moods = [[] for _ in shares], random.random((len(shares), clusters))
    for question in range(questions):
        drawn = np.searchsorted([0.85, 0.94], sticky(random.random(clusters), 0.8))
        labels = np.array(VALUES["choice"])[drawn]
        for rows, share, mood in zip(models, shares, moods, strict=True):
            answers = np.where(sticky(mood, 0.7) < share, labels, "a")
            rows += zip([question] * size, labels.tolist(), answers.tolist(), at, strict=True)
    return models


def test_intervals_cover_the_truth_on_lopsided_correlated_answers():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        strong, weak = map(skill_of, lopsided_rows(random, [0.9, 0.6]))
        truths = ((strong, 0.9), (weak, 0.6), (strong.minus(weak), 0.3))
        covered.append([s.interval[0] <= truth <= s.interval[1] for s, truth in truths])
    assert np.mean(covered, axis=0).min() >= 0.93


def test_random_guesses_have_a_skill_near_zero():
    random = np.random.default_rng(0)
    [rows] = lopsided_rows(random, [1], clusters=400)
    guesses = random.choice(VALUES["choice"], len(rows), p=[0.7, 0.2, 0.1]).tolist()
    skill = skill_of(
        (q, label, guess, at) for (q, label, _, at), guess in zip(rows, guesses, strict=True)
    )
    assert abs(skill.value) < 0.05
    assert skill.interval[0] < 0 < skill.interval[1]


def test_the_frames_that_a_close_verdict_asks_for_do_settle_it():
    a, b = lopsided_rows(np.random.default_rng(1), [0.8, 0.6])
    close = judge(skill_of(a), skill_of(b), frames=120)
    assert (close.better, close.undecided) == (None, "too_close")
    copies = range(1 + -(-close.more_frames // 120))
    grown = (skill_of((*r[:3], r[3] + 30 * n) for n in copies for r in rows) for rows in (a, b))
    assert judge(*grown, frames=0).better == ("a" if close.skill_difference > 0 else "b")


@pytest.mark.parametrize(
    ("cases", "clusters", "undecided"),
    [(18, 9, "too_few_informative"), (40, 1, "no_interval"), (40, 10, None)],
)
def test_a_winner_takes_enough_cases_in_enough_clusters(cases, clusters, undecided):
    rows = [("q", "ab"[n % 2], n * clusters // cases) for n in range(cases)]
    blind = skill_of((question, label, "a", at) for question, label, at in rows)
    perfect = skill_of((question, label, label, at) for question, label, at in rows)
    verdict = judge(blind, perfect, cases)
    assert (verdict.undecided, verdict.better) == (undecided, None if undecided else "b")
