from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.dataset.balance import MAX_EXCESS_OVER_CHANCE, AnswerTally, BalancedSampler, Prompt
from groundqa.dataset.summary import Guessability

PROMPTS = [Prompt("family", f"question {n}", tuple("abcde"[:n])) for n in (2, 3, 4, 5)]
CASE = st.sampled_from(PROMPTS).flatmap(lambda p: st.tuples(st.just(p), st.sampled_from(p.choices)))


def tally_of(cases):
    tally = AnswerTally()
    for position, (prompt, answer) in enumerate(cases):
        tally.add(prompt, position * 5 // len(cases), answer)
    return tally


@given(st.lists(CASE, min_size=30, max_size=150))
def test_even_a_guesser_that_knows_the_labels_stays_near_chance(cases):
    tally = tally_of(cases)
    sampler, kept = BalancedSampler(tally), defaultdict(Counter)
    for number, (prompt, answer) in enumerate(cases):
        kept[prompt][answer] += sampler.keeps(prompt, answer, str(number))
    excess = sum(max(c.values()) - c.total() / len(p.choices) for p, c in kept.items())
    assert excess <= MAX_EXCESS_OVER_CHANCE * sum(c.total() for c in kept.values()) + 1e-9
    for prompt, counts in tally.answers().items():
        rarest = min(counts[choice] for choice in prompt.choices)
        assert all(kept[prompt][choice] >= rarest for choice in prompt.choices)


def test_the_guesser_learns_only_from_other_folds():
    always_a = Guessability.of(tally_of([(PROMPTS[0], "a")] * 10))
    assert (always_a.chance, always_a.text_only_score) == (0.5, 1)
    one_answer_a_fold = Guessability.of(tally_of([(PROMPTS[3], a) for a in "aabbccddee"]))
    assert one_answer_a_fold.text_only_score == 0
    nothing_to_learn_from = Guessability.of(tally_of([(PROMPTS[1], "a")]))
    assert nothing_to_learn_from.text_only_score == pytest.approx(1 / 3, abs=1e-4)
