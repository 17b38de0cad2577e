import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.chat.client import ChatModel
from groundqa.errors import FrameError
from groundqa.questions.authors.asking import InvalidItem
from groundqa.questions.authors.image import image_questions, parse_question
from groundqa.questions.registry import families
from groundqa.questions.replies import json_values
from tests.support.chat_server import ChatServer, Status, images_of

CHAIR = {"kind": "presence", "object_query": "chair"}
ARRAY = json.dumps([CHAIR])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=8,
)


def ask(*script):
    with ChatServer(list(script)) as server:
        model = ChatModel(server.endpoint())
        return *image_questions(
            model, b"jpeg", list(families().values()), [1, 2, 4], ask_about_absent=True
        ), server.requests


@pytest.mark.parametrize(
    "reply",
    [
        ARRAY,
        f"Here it is [see below]:\n```json\n{ARRAY}\n```\nAs in [1].",
        f'<think>maybe [{{"a": 1}}, {{"b": 2}}]</think>{ARRAY}',
        json.dumps({"items": [CHAIR]}),
        json.dumps([CHAIR, {"kind": "presence", "object_query": " Chair "}]),
    ],
)
def test_the_array_is_found_and_repeats_are_merged(reply):
    intents, audit, requests = ask(reply)
    assert intents == [parse_question(CHAIR, families())]
    assert audit.replies == [reply]
    assert len(requests) == len(images_of(requests[0])) == 1


@pytest.mark.parametrize("bad", ["no JSON", "", ARRAY[:-1], json.dumps(CHAIR), "[" * 50_000])
def test_a_malformed_reply_is_retried_once(bad):
    intents, audit, _ = ask(bad, ARRAY)
    assert (len(intents), audit.replies) == (1, [bad, ARRAY])
    with pytest.raises(FrameError, match="twice gave no JSON array"):
        ask(bad, bad, ARRAY)


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ("chair", "not_an_object"),
        ({**CHAIR, "kind": "colour"}, "unsupported_kind"),
        ({**CHAIR, "kind": ["presence"]}, "unsupported_kind"),
        ({**CHAIR, "answer": "yes"}, "unexpected_fields"),
        ({**CHAIR, "threshold_m": 2}, "unexpected_fields"),
        *(({**CHAIR, "object_query": name}, "missing_object_query") for name in (" ", 3, "\ud800")),
        *(
            ({**CHAIR, "kind": "within_distance", "threshold_m": bad}, "invalid_distance_threshold")
            for bad in (None, 0, -1, True, "3", float("nan"), float("inf"), 10**400)
        ),
        ({**CHAIR, "kind": "compare_left_right"}, "invalid_comparison_query"),
        (
            {**CHAIR, "kind": "compare_left_right", "comparison_query": "CHAIR"},
            "invalid_comparison_query",
        ),
    ],
)
def test_a_bad_item_goes_to_the_audit_and_the_rest_are_kept(item, reason):
    intents, audit, _ = ask(json.dumps([CHAIR, item]))
    assert (len(intents), audit.rejections) == (1, [f"intent-2:{reason}"])


def test_an_empty_array_is_valid_but_one_with_no_valid_item_fails_the_frame():
    assert ask("[]")[0] == []
    with pytest.raises(FrameError, match="intent-1:not_an_object"):
        ask('["chair"]')


def test_a_refused_image_fails_only_its_frame():
    with pytest.raises(FrameError, match="content policy"):
        ask(Status(400, "content policy"))


@given(st.lists(JSON, max_size=4).filter(lambda array: "</think>" not in json.dumps(array)))
def test_any_array_survives_a_fence_and_prose(array):
    assert list(json_values(f'Sure, a 5" one:\n```json\n{json.dumps(array)}\n```')) == [array]


@given(
    st.fixed_dictionaries(
        {"kind": st.just("within_distance"), "object_query": JSON, "threshold_m": JSON}
    )
)
def test_any_item_is_an_intent_or_a_named_rejection(item):
    try:
        outcome = parse_question(item, families()).threshold_m
    except InvalidItem as error:
        outcome = str(error)
    assert outcome in (item["threshold_m"], "missing_object_query", "invalid_distance_threshold")
