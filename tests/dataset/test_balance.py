from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.dataset.balance import (
    MAX_EXCESS_OVER_CHANCE,
    AnswerTally,
    Labelled,
    Prompt,
    balanced_ids,
)
from groundqa.dataset.summary import Guessability

PROMPTS = [Prompt("family", f"question {n}", tuple("abcde"[:n])) for n in (2, 3, 4, 5)]
CASE = st.sampled_from(PROMPTS).flatmap(lambda p: st.tuples(st.just(p), st.sampled_from(p.choices)))


def tally_of(cases):
    tally = AnswerTally()
    for prompt, answer in cases:
        tally.add(prompt, answer)
    return tally


@given(st.lists(CASE, min_size=30, max_size=150), st.integers(0, 150))
def test_even_a_guesser_that_knows_the_labels_stays_near_chance(cases, twinned):
    labelled = [Labelled(str(number), *case) for number, case in enumerate(cases)]
    labelled += [
        Labelled(f"twin {one.id}", one.prompt, "ab"[one.answer == "a"], one.id)
        for one in labelled[:twinned]
        if one.answer in "ab"
    ]
    tally, kept = tally_of(one[1:3] for one in labelled), defaultdict(Counter)
    ids = set(balanced_ids(labelled))
    for one in labelled:
        kept[one.prompt][one.answer] += one.id in ids
        assert (one.id in ids) == ((one.twin_of or one.id) in ids)
    excess = sum(max(c.values()) - c.total() / len(p.choices) for p, c in kept.items())
    assert excess <= MAX_EXCESS_OVER_CHANCE * sum(c.total() for c in kept.values()) + 1e-9
    for prompt, counts in tally.answers.items():
        rarest = min(counts[choice] for choice in prompt.choices)
        assert all(kept[prompt][choice] >= rarest for choice in prompt.choices)


@pytest.mark.parametrize(
    ("cases", "score", "informative"),
    [
        ([(PROMPTS[0], "a")] * 10, 1, 0),
        ([(PROMPTS[0], answer) for answer in "aaab"], 0.75, 2),
        ([(PROMPTS[3], answer) for answer in "aabbccddee"], 0.2, 10),
        ([(PROMPTS[1], "a")], 1 / 3, 0),
        ([(PROMPTS[0]._replace(question=str(n)), "ab"[n % 2]) for n in range(10)], 0.5, 0),
        ([(Prompt("far", "How far?", ()), metres) for metres in (1.0, 2.0, 2.5, 3.2)], 0.75, 2),
        ([(Prompt("point", "Point.", ()), (x, 2.0)) for x in (1.0, 5.0)], 0, 2),
    ],
)
def test_what_text_alone_scores(cases, score, informative):
    guessability = Guessability.of(tally_of(cases))
    assert guessability.text_only_score == pytest.approx(score, abs=1e-4)
    assert guessability.informative == informative
