"""Object names: the everyday things, and which names can mean one object."""

import tomllib
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files

import inflection

_VOCABULARY = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
THINGS: tuple[str, ...] = tuple(_VOCABULARY["things"])
LOOSE_THINGS: tuple[str, ...] = tuple(_VOCABULARY["loose"])
TWO_TOPS: tuple[str, ...] = tuple(_VOCABULARY["two_tops"])
USUAL_SIZES_M: dict[str, float] = _VOCABULARY["usual_sizes_m"]
_MOVERS: list[str] = _VOCABULARY["movers"]
_COLOURS: list[str] = _VOCABULARY["colours"]
_SIMILAR_COLOURS: list[list[str]] = _VOCABULARY["similar_colours"]
_SYNONYMS: dict[str, str] = _VOCABULARY["synonyms"]
_KINDS: dict[str, list[str]] = _VOCABULARY["kinds"]


@lru_cache(maxsize=1)
def findable() -> tuple[str, ...]:
    """The things to look for when a run names none: "chair", but not "armchair" or "floor"."""
    things = [thing for thing in THINGS if thing not in _VOCABULARY["never_found"]]
    return tuple(thing for thing in things if _broader(thing).intersection(things) == {thing})


def with_article(name: str) -> str:
    starts_with_vowel = inflection.transliterate(name[0]).lower() in tuple("aeiou")
    return f"{'an' if starts_with_vowel else 'a'} {name}"


@lru_cache(maxsize=4096)
def everyday_noun(name: str) -> str | None:
    """The vocabulary's word for what the name ends in: "sofa" for "Green couches"."""
    words = _words(name)
    endings = (_spelling("".join(words[start:])) for start in range(len(words)))
    return next(filter(None, map(_nouns_by_spelling().get, endings)), None)


def is_listed(name: str) -> bool:
    """Whether the whole name is one of the vocabulary's, as "Couches" is and "red box" is not."""
    return _spelling("".join(_words(name))) in _nouns_by_spelling()


def is_qualified(name: str) -> bool:
    """Whether it says more than its everyday noun does, as "wooden chair" and "red box" do."""
    return everyday_noun(name) is not None and not is_listed(name)


@lru_cache(maxsize=1024)
def words_for(name: str) -> tuple[str, ...]:
    """The name, and each everyday thing that is a kind of its noun."""
    noun = everyday_noun(name)
    return tuple(dict.fromkeys([name, *(thing for thing in THINGS if noun in _broader(thing))]))


def rivals(name: str, asked: Iterable[str]) -> list[str]:
    """The everyday things, and the asked names with no everyday noun, that the name is not."""
    unusual = (other for other in asked if not everyday_noun(other))
    return [other for other in dict.fromkeys([*THINGS, *unusual]) if not can_be_both(name, other)]


def siblings(name: str) -> list[str]:
    """The other kinds of what the name is a kind of: "bus" and "truck" for "car"."""
    groups = (kinds for kinds in _KINDS.values() if everyday_noun(name) in kinds)
    return [other for kinds in groups for other in kinds if not can_be_both(name, other)]


@lru_cache(maxsize=1 << 16)
def can_be_both(first: str, second: str) -> bool:
    """Whether the nouns are the same, or one takes in the other as "bag" does "backpack"."""
    first_noun, second_noun = everyday_noun(first), everyday_noun(second)
    if first_noun and second_noun:
        return first_noun in _broader(second_noun) or second_noun in _broader(first_noun)
    endings = zip(reversed(_words(first)), reversed(_words(second)), strict=False)
    return all(_spelling(one) == _spelling(other) for one, other in endings)


def differ(first: str, second: str) -> bool:
    """Whether the vocabulary knows both nouns, and knows them for different things."""
    return bool(everyday_noun(first) and everyday_noun(second)) and not can_be_both(first, second)


def can_move(name: str) -> bool:
    """Whether such a thing may as well move as stay in place."""
    return any(can_be_both(name, mover) for mover in _MOVERS)


def in_other_colours(name: str) -> dict[str, bool]:
    """A name that has one colour in it, in each of the others, and whether the two are similar."""
    words = ["grey" if word == "gray" else word for word in _words(name)]
    colours = [word for word in words[:-1] if word in _COLOURS]  # an orange is not a colour
    if len(colours) != 1:
        return {}
    [own] = colours
    similar = {colour for group in _SIMILAR_COLOURS if own in group for colour in group}
    return {
        " ".join(other if word == own else word for word in words): other in similar
        for other in _COLOURS
        if other != own
    }


def qualifier_rivals(name: str) -> list[str]:
    """What a qualified name must beat: itself in other colours, or else its bare noun."""
    if not is_qualified(name):
        return []
    return list(in_other_colours(name)) or [str(everyday_noun(name))]


def _words(name: str) -> list[str]:
    return name.casefold().replace("-", " ").split()


@lru_cache(maxsize=4096)  # inflection tries dozens of patterns on each word
def _spelling(word: str) -> str:
    return str(inflection.singularize(word))


@lru_cache(maxsize=1)
def _nouns_by_spelling() -> dict[str, str]:
    nouns = {noun: noun for noun in (*THINGS, *_KINDS)} | _SYNONYMS
    return {_spelling("".join(_words(word))): noun for word, noun in nouns.items()}


@lru_cache(maxsize=1024)
def _broader(noun: str) -> frozenset[str]:
    """The noun, and every word that takes it in."""
    return frozenset([noun]).union(*(_broader(wide) for wide in _KINDS if noun in _KINDS[wide]))
