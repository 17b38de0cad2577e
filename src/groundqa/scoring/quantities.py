"""A reply that gives a count or a distance has named the one choice that holds it."""

import math
import re
from collections.abc import Callable, Sequence

from inflection import pluralize

_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_ANY_NUMBER = re.compile(rf"\d+(?:\.\d+)?|\b(?:{'|'.join(_WORDS)})\b")
_SPAN = re.compile(
    rf"(?:(?:about|approximately|between) )?(?P<least>{_NUMBER})(?:-| or | and )"
    rf"(?P<most>{_NUMBER})(?P<metres> m)?(?: away)?"
)
_INEXACT = re.compile(
    r"\b(?:least|most|more|over|under|above|below|within|beyond|up to|or|and|plus|another|others?"
    r"|half|hundred|thousand|dozen|each|option|choice|one of)\b|[-+<>/%]"
)


def bucket_of(words: str, choices: Sequence[str], question: str) -> str | None:
    """`words` is in lower case, with metres spelled "m". It must hold one exact number,
    or be a span such as "2-4 m" that lies within one choice.
    """
    if span := _SPAN.fullmatch(words):
        least, most = float(span["least"]), float(span["most"])
        if span["metres"]:  # a range's upper end belongs to the next choice
            return _holder(choices, _holds_distance, least, math.nextafter(most, 0))
        return _holder(choices, _holds_count, least, most)
    numbers = list(_ANY_NUMBER.finditer(words))
    if len(numbers) != 1 or _INEXACT.search(words):
        return None
    number = numbers[0]
    value = float(_WORDS.index(number[0]) if number[0] in _WORDS else number[0])
    following = words[number.end() :]
    if re.match(r" (?:m|meters?|metres?)\b", following):
        return _holder(choices, _holds_distance, value)
    if _counts_what_was_asked(following, question):
        return _holder(choices, _holds_count, value)
    return None


def _holder(
    choices: Sequence[str], holds: Callable[[str, float], bool], *values: float
) -> str | None:
    holders = [choice for choice in choices if all(holds(choice, value) for value in values)]
    return holders[0] if len(holders) == 1 else None


def _counts_what_was_asked(following: str, question: str) -> bool:
    """True of "two." and "two red chairs", but not of "one moment"."""
    if not re.match(r" ?\w", following):
        return True
    asked = set(re.findall(r"\w+", question.casefold())) - {"the", "in", "on", "of", "a"}
    nouns = re.findall(r"\w+", following[:60])[:2]
    return any({noun, pluralize(noun)} & asked for noun in nouns)


def _holds_count(choice: str, count: float, /) -> bool:
    if not (bucket := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9})|(\+))?", choice)):
        return False
    most = math.inf if bucket[3] else int(bucket[2] or bucket[1])
    return count.is_integer() and int(bucket[1]) <= count <= most


def _holds_distance(choice: str, range_m: float, /) -> bool:
    if bucket := re.fullmatch(rf"(?:({_NUMBER}) to )?under ({_NUMBER}) m", choice):
        return float(bucket[1] or 0) <= range_m < float(bucket[2])
    bucket = re.fullmatch(rf"({_NUMBER}) m or more", choice)
    return bucket is not None and range_m >= float(bucket[1])
