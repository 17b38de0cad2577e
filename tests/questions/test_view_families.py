"""The families over several views, on a ray-cast walk with noisy poses and a moving object."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from groundqa.chat.client import ChatModel
from groundqa.dataset.balance import AnswerTally, Prompt
from groundqa.mapping.viewpoints import viewpoints
from groundqa.questions.agentic.measures import Measures
from groundqa.questions.agentic.oracle import answer_proposals
from groundqa.questions.agentic.proposals import parse_proposal
from groundqa.questions.registry import choose_families, families, family_of
from groundqa.questions.views.directions import direction_of, turn_deg
from groundqa.questions.views.schedule import Schedule
from tests.support.chat_server import Calls, ChatServer
from tests.support.rooms import Block
from tests.support.tours import shared_walk
from tests.support.walks import Mapped, Seen

VIEWS = choose_families(["views"])
slow = pytest.mark.slow


def labels(family=None):
    return [
        (record, frames)
        for record, frames in shared_walk()[1]
        if record.answer is not None and family in (None, record.family)
    ]


def test_the_group_is_the_eight_and_adds_to_others():
    assert len(VIEWS) == 8
    assert set(choose_families(["default", "views"])) == {*choose_families(None), *VIEWS}


def test_a_wording_that_two_families_share_goes_to_the_one_about_a_single_image():
    gap = "How far apart are the sofa and the lamp at their closest points, in meters?"
    assert family_of(gap) == "object_gap"
    assert family_of("How many different chairs appear in these images?") == "count_in_views"


@pytest.mark.parametrize(
    ("left_deg", "error_deg", "expected"),
    [
        (14, 0, None),
        (16, 0, "left"),
        (16, 20, None),
        (-119, 0, "right"),
        (-121, 0, None),
        (149, 0, None),
        (151, 0, "behind"),
        (-180, 40, "behind"),
    ],
)
def test_a_direction_keeps_clear_of_the_borders(left_deg, error_deg, expected):
    assert direction_of([left_deg], error_deg) == expected


def test_a_turn_is_measured_on_the_floor_however_the_world_is_tilted():
    random = np.random.default_rng(0)
    for tilt in Rotation.random(50, random_state=0):
        left_deg, ahead_z, target_z = random.uniform(-179, 179), *random.normal(size=2)
        target = np.cos(np.radians(left_deg)), np.sin(np.radians(left_deg)), target_z
        vectors = tilt.apply([(1, 0, ahead_z), target, (0, 0, 1)])
        assert turn_deg(*vectors) == pytest.approx(left_deg)


@pytest.mark.parametrize(
    ("second", "overlaps"),
    [
        ({"yaw_deg": 30}, [(), (0,)]),
        ({"yaw_deg": 65}, [(), ()]),
        ({"yaw_deg": 10, "pose_error_m": (0, 0, 1.5)}, [(), ()]),
        ({"yaw_deg": 10, "pose_error_m": (0, 0.5, 0)}, [(), ()]),
        ({"yaw_deg": 10, "pose_error_m": (0, -0.5, 0)}, [(), ()]),
        ({"yaw_deg": 1}, [()]),
    ],
    ids=["turned", "turned away", "a jump up", "a slip ahead", "a slip back", "the same view"],
)
def test_views_are_linked_where_their_surfaces_meet(second, overlaps):
    blocks = [Block("sofa", (0, 3), (1.5, 0.7, 0.7))]
    rooms = [Seen(blocks, 1.1, 20, far_wall_m=9, **change) for change in ({}, second)]
    assert [one.overlaps for one in viewpoints(enumerate(Mapped(rooms).observations))] == overlaps


@slow
@pytest.mark.parametrize("family", VIEWS)
def test_every_family_gives_labels_and_all_are_right(family):
    walk, _ = shared_walk()
    assert labels(family)
    assert [one.id for one, frames in labels(family) if not walk.is_right(one, frames)] == []


@slow
def test_each_image_overlaps_the_next_and_each_name_means_a_boxed_object():
    walk, _ = shared_walk()
    overlaps = {one.frame_index: one.overlaps for one in walk.map.viewpoints}
    names = {one.id: one.name for one in walk.map.objects}
    for record, frames in labels():
        assert 2 <= len(frames) <= 8
        assert all(before in overlaps[after] for before, after in pairwise(frames))
        assert [names[at] for at in record.object_ids] == record.objects
        assert {mark.caption.split()[0] for mark in record.marks} == set(record.objects)
        assert [camera.frame_index for camera in record.plan.cameras] == frames


@slow
def test_the_words_and_the_number_of_images_do_not_give_the_answer():
    tally = AnswerTally()
    for record, frames in labels():
        if record.family in ("closest_to_object", "appearance_order"):
            assert record.choices == sorted(record.choices)
            tally.add(Prompt(record.family, record.question, tuple(record.choices)), record.answer)
        elif record.family in ("direction_out_of_view", "count_in_views"):
            assert len(frames) == families()[record.family].image_count
    lead = sum(right - count * prompt.chance for prompt, count, right in tally.guesses())
    assert lead <= 0.1 * sum(count for _, count, _ in tally.guesses())
    out_of_view = Counter((one.question, one.answer) for one, _ in labels("direction_out_of_view"))
    assert max(Counter(question for question, _ in out_of_view).values()) == 3
    assert {one.answer for one, _ in labels("object_motion")} == {"moved", "stayed"}


@slow
def test_the_questions_are_bounded_by_the_objects():
    walk, records = shared_walk()
    sure = sum(one.state == "sure" for one in walk.map.objects)
    for family, count in Counter(record.family for record, _ in records).items():
        assert count <= families()[family].per_object * sure


@slow
def test_a_job_that_asks_one_frame_finds_the_same_cases():
    walk, records = shared_walk()
    index = records[len(records) // 2][1][-1]
    assert list(walk.records([index])) == [one for one in records if one[1][-1] == index]


@slow
@pytest.mark.parametrize("family", ["count_in_views", "direction_out_of_view"])
def test_the_oracle_recalls_objects_and_measures_over_views(family):
    walk, _ = shared_walk()
    (expected, frames), *_ = labels(family)
    [name], choices = expected.objects, [choice.title() for choice in expected.choices]
    contract = {"kind": "choice", "choices": choices} if choices else {"kind": "number"}
    proposal = parse_proposal({"question": expected.question, "answer_contract": contract}, 1)
    script = [
        Calls(("recall_objects", {"query": name})),
        Calls(("measure", {"quantity": {"kind": family, "object_query": name}})),
        json.dumps({"evidence_ids": ["measure:1"]}),
    ]
    context = walk.context(frames[-1], Schedule(walk.map, walk.observations.__getitem__))
    with ChatServer(script) as server:
        model = ChatModel(server.endpoint(), attempts=1)
        [record] = answer_proposals(model, [proposal], context, Measures(families().values()))
    assert expected.object_ids[0] in [one["map_id"] for one in record.trace[0]["result"]["objects"]]
    assert str(record.answer).lower() == str(expected.answer)
    same = {"family", "unit", "objects", "object_ids", "plan"}
    assert record.model_dump(include=same) == expected.model_dump(include=same)
    assert (record.basis, record.earlier) == ("verified", frames[:-1])


@slow
def test_behind_is_neither_rare_nor_the_commonest_direction_between_objects():
    answers = Counter(one.answer for one, _ in labels("relative_direction"))
    each_side = answers["left"] + answers["right"]  # with their twins
    assert each_side / 3 <= answers["behind"] < each_side
