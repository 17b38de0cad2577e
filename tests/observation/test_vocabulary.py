"""What the vocabulary makes of the names that users write."""

import tomllib
from importlib.resources import files

import pytest

from groundqa.observation import vocabulary


@pytest.mark.parametrize(
    ("name", "noun", "is_qualified"),
    [
        ("Nightstands", "night stand", False),
        ("bedside-table", "night stand", False),
        ("TV", "television", False),
        ("green couches", "sofa", True),
        ("wheelchair", "wheelchair", False),
        ("toilet paper", "toilet paper", False),
        ("pallet jack", None, False),
        ("椅子", None, False),
        ("-", None, False),
    ],
)
def test_the_everyday_noun(name, noun, is_qualified):
    assert (vocabulary.everyday_noun(name), vocabulary.is_qualified(name)) == (noun, is_qualified)


@pytest.mark.parametrize(
    ("first", "second", "can_be_both"),
    [
        ("couch", "sofa", True),
        ("bag", "backpack", True),
        ("furniture", "armchair", True),
        ("red box", "box", True),
        ("jack", "pallet jack", True),
        ("chair", "wheelchair", False),
        ("handbag", "backpack", False),
        ("lamp", "table", False),
    ],
)
def test_which_names_can_mean_one_object(first, second, can_be_both):
    assert (
        vocabulary.can_be_both(first, second)
        == vocabulary.can_be_both(second, first)
        == can_be_both
    )


def test_a_colour_is_set_against_the_other_colours():
    assert "blue office chair" in vocabulary.in_other_colours("Gray office chair")
    assert "grey office chair" not in vocabulary.in_other_colours("Gray office chair")
    assert (
        vocabulary.in_other_colours("orange")
        == vocabulary.in_other_colours("red and blue box")
        == {}
    )


def test_the_vocabulary_refers_only_to_its_own_words():
    words = tomllib.loads(files("groundqa.observation").joinpath("vocabulary.toml").read_text())
    nouns = {*words["things"], *words["kinds"]}
    assert len(set(words["things"])) == len(words["things"])
    assert nouns >= {kind for kinds in words["kinds"].values() for kind in kinds}
    assert nouns >= set(words["synonyms"].values())
    assert nouns >= set(words["loose"])
    assert nouns.isdisjoint(words["synonyms"])
    assert nouns >= set(words["never_found"])
