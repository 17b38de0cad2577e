import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundqa.challenge.solver.parser import parse_question
from groundqa.challenge.solver.query import Unanswerable


def readings(question):
    counting = question.lower().startswith(("how", "count"))
    return [str(tree) for tree in parse_question(question, counting=counting)]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("FIND THE BIG RED MUG", ["the big red mug"]),
        ("Please locate the orange.", ["the orange"]),
        ("Find the mug that's closer to the map", ["the mug [closest to the map]"]),
        ("Find the taller mug", ["the mug [tallest]"]),
        ("Find the Newton's cradle that stands on a desk", ["the newtons cradle [on desk]"]),
        ("How many mugs can be found on a desk?", ["mugs [on desk]"]),
        ("How many plant stands near a desk?", ["plant stands [near desk]"]),
        ("Find the white board", ["the white board"]),
        ("Find the standing lamp by the can of soda", ["the standing lamp [near the can of soda]"]),
        ("How many mugs are there in the room?", ["mugs"]),
        ("Count the mugs sitting on top of a desk.", ["mugs [on desk]"]),
        ("How many mugs on the desk are red?", ["red mugs [on the desk]"]),
        ("How many mugs aren't under a shelf?", ["mugs [not below shelf]"]),
        ("How many desks have no mugs on them?", ["desks [not with mugs on it]"]),
        ("The desk with a map above it", ["the desk [with map above it]"]),
        ("Find the 2nd nearest mug to the globe", ["the mug [no. 2 closest to the globe]"]),
        ("Find the rug between the two desks", ["the rug [between desks]"]),
        (
            "Find the mug between the box on the desk and a map",
            ["the mug [between the box [on the desk] and map]"],
        ),
        (
            "Find the mug on the desk furthest from the map",
            [
                "the mug [on the desk] [farthest from the map]",
                "the mug [on the desk [farthest from the map]]",
            ],
        ),
        # Each of these has one reading: by "and", by number, by the verb, and by being a count.
        ("Find the mug on a desk and near a map", ["the mug [on desk] [near map]"]),
        ("Count the mugs near a desk with a box on it", ["mugs [near desk [with box on it]]"]),
        ("How many mugs on a desk are near a map?", ["mugs [on desk] [near map]"]),
        ("Count the mugs on the desk closest to a map", ["mugs [on the desk [closest to map]]"]),
    ],
)
def test_readings(question, expected):
    assert readings(question) == expected


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("Find the mug behind the desk", 'from "behind the desk"'),
        ("Find the mug in front of the desk", 'from "in front of the desk"'),
        ("Find the mug to the left of the desk", 'from "left of the desk"'),
        ("Find the desk with three mugs on it", 'from "three mugs on it"'),
        ("How many mugs or jugs are there?", 'from "or jugs'),
        ("How many mugs and jugs are there?", 'from "jugs'),
        ("Find the mug closer to the map than the jug", 'from "than the jug"'),
        ("Find the mug on", "ends too soon"),
        ("Find the mug between the desk", "ends too soon"),
        ("Find the closest mug", "nothing to describe"),
        ("Find the mug" + " on a box" * 7, "more than 6 clauses"),
    ],
)
def test_what_is_not_understood_is_never_ignored(question, reason):
    with pytest.raises(Unanswerable, match=reason):
        readings(question)


WORDS = "the a mug desks on near between and with it them that is are not closest to red both of"


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=14).map(" ".join) | st.text())
def test_any_text_is_parsed_or_refused(text):
    with contextlib.suppress(Unanswerable):
        assert readings(f"Find the {text}")
