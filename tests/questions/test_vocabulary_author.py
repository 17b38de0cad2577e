import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.questions.answering import answer_questions
from groundqa.questions.authors.vocabulary import vocabulary_questions
from groundqa.questions.families.within_distance import round_distances_m
from groundqa.questions.family import Context
from groundqa.questions.registry import families
from groundqa.spec import DEFAULT_FAMILIES
from tests.support.staging import CENTRE, LEFT, RIGHT, Stage, Thing

NAMES = ["chair", "table", "lamp", "dog", "door"]
THINGS = [Thing("chair", LEFT), Thing("chair", RIGHT), Thing("table", CENTRE)]


def intents(things=THINGS, seed="seed", names=NAMES, gates="careful"):
    context = Context(Stage(things).evidence(gates, names, seed), [1, 2, 4], names, seed)
    return vocabulary_questions([families()[name] for name in DEFAULT_FAMILIES], context)


def kinds_about(name, chosen):
    return {intent.name for intent in chosen if intent.object_query == name}


def test_families_suit_the_arrangement():
    common = {"presence", "visible_count", "camera_range", "within_distance"}
    assert kinds_about("chair", intents()) == common | {"compare_nearest_by_side"}
    assert kinds_about("table", intents()) == common | {"horizontal_direction"}


def test_as_many_absent_names_as_present_ones_are_drawn_from_the_list():
    drawn = [{i.object_query for i in intents(seed=str(n))} - {"chair", "table"} for n in range(20)]
    assert {len(names) for names in drawn} == {2}
    assert set().union(*drawn) == {"lamp", "dog", "door"}
    assert {i.object_query for i in intents(gates="literal")} == {"chair", "table"}


def test_every_frame_asks_of_the_same_pairs_in_the_same_order_whatever_their_positions():
    def pairs(boxes, seed):
        things = list(map(Thing, NAMES, boxes))
        return tuple(tuple(one.objects) for one in intents(things, seed) if len(one.objects) > 1)

    layouts = [LEFT, CENTRE, RIGHT, LEFT], [RIGHT, LEFT, CENTRE, RIGHT]
    [asked] = {pairs(boxes, str(seed)) for boxes in layouts for seed in range(5)}
    assert len(asked) == 3


def test_neither_ranges_nor_the_order_of_the_list_change_the_questions():
    measured = [Thing(thing.name, thing.box, range_m=1.5) for thing in THINGS]
    assert intents(measured, names=NAMES[::-1]) == intents()


@given(st.lists(st.floats(0.001, 10_000), min_size=1, max_size=9, unique=True).map(sorted))
def test_thresholds_rise_and_avoid_the_edges(edges_m):
    distances_m = round_distances_m(edges_m)
    assert distances_m == sorted(set(distances_m) - set(edges_m))
    assert 0.001 <= distances_m[0] <= distances_m[-1] <= 10_000


def test_thresholds_are_round_and_fall_in_every_bucket():
    assert round_distances_m([1, 2, 4]) == [0.6, 0.7, 0.8, 1.2, 1.5, 1.8, 2.5, 3, 3.5, 4.5, 5, 6]
    assert round_distances_m([10, 20, 40]) == [6, 7, 8, 12, 15, 18, 25, 30, 35, 45, 50, 60]


@pytest.mark.parametrize(
    ("range_m", "expected"),
    [
        (1.35, {"range": "1 to under 2 m", "within-1.2m": "no", "within-1.5m": "yes"}),
        (3.75, {"range": "2 to under 4 m", "within-3.5m": "no"}),
        (9, {"range": "4 m or more", "within-6m": "no"}),
        (2.01, {"range": "range_crosses_edge", "within-1.8m": "no", "within-2.5m": "yes"}),
        (None, {"range": "no_grounded_object", "within-0.6m": "no_grounded_object"}),
    ],
)
def test_nothing_is_asked_that_another_answer_settles(range_m, expected):
    context = Context(Stage([Thing("chair", LEFT, range_m)]).evidence(), [1, 2, 4], ["chair"])
    ranging = [families()["camera_range"], families()["within_distance"]]
    records = answer_questions(vocabulary_questions(ranging, context), context)
    assert {r.id.partition("chair-")[2]: r.answer or r.reason for r in records} == expected
