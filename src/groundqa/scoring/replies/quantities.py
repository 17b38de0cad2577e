"""Reading a length, a count or a share from a reply, as a number or as the choice that holds it."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice, pairwise
from typing import NamedTuple

from groundqa.scoring.replies.exactness import is_inexact
from groundqa.scoring.replies.markup import CORRECTION, MAX_PROSE_CHARS, find_answer, own_words
from groundqa.scoring.replies.notation import (
    NUMBER,
    UNIT,
    plain,
    unit_given_apart,
    unit_of,
    value_of,
)
from groundqa.scoring.replies.topic import (
    CLAUSE_END,
    CONCLUSION,
    is_adjective,
    is_denied,
    is_label_on_topic,
    is_on_topic,
    stem,
)

MAX_QUANTITIES = 50  # prose with more has not settled on one
RESTATEMENT_TOLERANCE = 0.15  # "1.5 m (5 feet)" is one length, roughly converted

_ROUGHLY = r"about|approx\w*\.?|roughly|around"
_TO = r"(?:-|\ (?:to|up\ to|through|or|and)\ |,?\ (?:or\ )?(?:maybe|perhaps|possibly)\ )"
_QUANTITY = re.compile(
    rf"""(?P<least>{NUMBER})(?:\ ?(?P<first_unit>{UNIT})(?={_TO}))?
    (?:{_TO}(?:(?:under|maybe|{_ROUGHLY})\ |~)?(?P<most>{NUMBER}))?
    (?:[\ ~-]?(?P<unit>{UNIT})
       (?:,?\ (?P<rest>{NUMBER})\ ?(?P<rest_unit>cm|centimet(?:er|re)s?|inch(?:es)?|in)\b)?)?""",
    re.X | re.A,
)
# One number or span that a space, a line break or a box cuts in two, so either piece would mislead.
_ENDS_IN_A_BROKEN_NUMBER = re.compile(
    r"(?:(?<!\n)(?<![\d.])\d+(?:\. | \.)|\d\} ?(?:-|to) ?|: ?[\d.]+\n ?- ?|\d ?[a-z]* or so to )"
    r"\d[\d.]* ?[a-z]*\W*\Z"
)
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}(?:,\d{3}(?!\d)|\.\d{3} ?m(?:m|illi))")
_LABEL = re.compile(rf"([^.,;:!?\n{{=]*)[:=][\s\"'\[~]*(?:(?:{_ROUGHLY}) )?\Z")
_HEADING = re.compile(r"[\s#>-]*[a-z]+(?::? [a-z]+){0,2}:?\s*")
_END_OF_A_SPAN = re.compile(r"\bmin[a-z_]*\W{1,4}\d.{0,24}\bmax[a-z_]*\W{1,4}\Z", re.S)
# Without a unit, a number that follows any other word numbers that thing, as in "image 2".
_BEFORE_A_BARE_NUMBER = re.compile(
    r"(?:\A|[^a-z ]|\b(?:is|be|it's|about|approx\w*|roughly|around|maybe|probably|say|estimate"
    r"|guess|of|at|so|therefore)) ?\Z"
)
_MORE_TO_COUNT = re.compile(r"\b(?:and|or|plus|another|others?|each|more|one of)\b")
_ASIDE = re.compile(r"\((?!or |maybe )[^()]{0,200}\)")
_BARE_OPENING = re.compile(rf"{NUMBER} ?{UNIT}?(?=\.?\n\s*[a-z])")


class Quantity(NamedTuple):
    least: float
    most: float  # the same, unless it is a span such as "2-4 m"
    unit: str | None  # "m", "%" or none
    size: float  # of the unit that it was written in
    start: int
    end: int


def read_number(
    reply: str, unit: str, question: str = "", *, truncated: bool = False
) -> float | None:
    """The one number that the reply gives, in `unit`. A span or a bound is no number."""

    def read_last_line(lines: list[str]) -> float | None:
        is_bare = [len(line.split()) <= 3 and re.search(r"\d", line) for line in lines[-2:]]
        heading = lines[-2].casefold()
        if _HEADING.fullmatch(heading) and not is_label_on_topic(heading, question):
            return None
        return read(lines[-1]) if is_bare[1] and not is_bare[0] else None

    words = own_words(reply)[-MAX_PROSE_CHARS:]
    if _ENDS_IN_A_BROKEN_NUMBER.search(words[-200:]):
        return None
    read = partial(_number_in, reply=words, unit=unit.casefold(), question=question)
    return find_answer(reply, question, read, read_last_line, truncated=truncated)


def _number_in(text: str, reply: str, unit: str, question: str) -> float | None:
    """The number in one statement of the reply."""
    text, (kind, size) = plain(text), unit_of(unit)
    parts = [text, CONCLUSION.split(text)[-1]]
    if not CORRECTION.search(text):
        opening = _BARE_OPENING.match(text)
        parts = [text, _ASIDE.sub("", text), parts[1], opening[0] if opening else ""]
    for part in dict.fromkeys(parts):
        found = list(_asserted(part, question))
        fitting = [quantity for quantity, _ in found if quantity.unit and quantity.unit == kind]
        bare = [q for q, after in found if _may_be_bare_answer(q, part, after, unit)]
        quantity = _agreed(fitting or bare, size)
        if not quantity or quantity.least != quantity.most:
            continue
        if fitting:
            return round(quantity.least / size, 9)
        given = unit_given_apart(quantity.least, reply, unit)
        return round(quantity.least * given[1] / size, 9) if given and given[0] == kind else None
    return None


def _may_be_bare_answer(quantity: Quantity, text: str, after: str, unit: str) -> bool:
    """Among words, a whole number with no unit is more likely a count than a length."""
    is_in_a_list = re.match(r", ?\d", text[quantity.end : quantity.end + 3])
    if quantity.unit or is_in_a_list or not _is_alone(after, unit):
        return False
    before = text[max(0, quantity.start - 30) : quantity.start]
    return unit_of(unit)[0] != "m" or bool(
        _BEFORE_A_BARE_NUMBER.search(before)
        and (
            "." in text[quantity.start : quantity.end]
            or _LABEL.search(before)
            or len(re.findall(r"[a-z]+", text)) <= 4
        )
    )


def _is_alone(after: str, unit: str) -> bool:
    return not re.match(r" ?[^\W\d]", after) or bool(re.match(rf" ?{re.escape(unit)}s?\b", after))


def bucket_of(text: str, choices: Sequence[str], question: str) -> str | None:
    """The one choice, such as "1 to under 2 m" or "3-4", that holds the text's quantity."""
    buckets = {choice: bucket for choice in choices if (bucket := bucket_span(choice))}
    if not buckets:
        return None
    text, units = plain(text), {unit for _, _, unit in buckets.values()}
    found = list(_asserted(text, question))
    if None in units:
        rest, numbers = _QUANTITY.subn("one", text)
        is_count = len(found) == numbers == 1 and not _MORE_TO_COUNT.search(rest)
        if not (is_count and _counts_what_was_asked(*found[0], question)):
            return None
    if not (quantity := _agreed([q for q, _ in found if q.unit in units])):
        return None
    # The upper end of a span of lengths or shares belongs to the next choice.
    most = max(quantity.least, math.nextafter(quantity.most, 0)) if quantity.unit else quantity.most
    holders = [
        choice
        for choice, (low, high, unit) in buckets.items()
        if unit == quantity.unit and low <= quantity.least <= most < high
    ]
    return holders[0] if len(holders) == 1 else None


def _counts_what_was_asked(count: Quantity, after: str, question: str) -> bool:
    """True of "two." and "two red chairs", but not of "one moment"."""
    if not count.least.is_integer():
        return False
    asked = set(map(stem, re.findall(r"\w{3,}", question.casefold()))) - {stem("the")}
    nouns = re.findall(r"\w+", after[:60])[:2]
    return not nouns or any(stem(noun) in asked for noun in nouns)


@lru_cache(maxsize=1024)
def bucket_span(choice: str) -> tuple[float, float, str | None] | None:
    """The choice as the values from a first up to a second, and their unit."""
    text = plain(choice)
    if not (found := _QUANTITY.search(text)):
        return None
    least, most, unit, *_ = _quantity(found)
    match text[: found.start()].strip(), text[found.end() :].strip():
        case ("under" | "less than" | "<", ""):
            return 0, most, unit
        case ("", "or more" | "+") | ("at least", ""):
            return least, math.inf, unit
        case ("over" | "more than" | ">", ""):
            return math.nextafter(least, math.inf), math.inf, unit
        case ("", ""):
            return least, most if unit and most > least else math.nextafter(most, math.inf), unit
    return None


def _asserted(text: str, question: str) -> Iterator[tuple[Quantity, str]]:
    """The exact quantities that the text gives for what was asked, each with what follows it."""
    asked, matches = plain(question), list(islice(_QUANTITY.finditer(text), MAX_QUANTITIES + 1))
    if len(matches) > MAX_QUANTITIES:
        return
    breaks = [(0, 0), *(found.span() for found in CLAUSE_END.finditer(text)), (len(text),) * 2]
    for found in matches:
        start = max(end for _, end in breaks if end <= found.start())
        clause = text[start : min(begin for begin, _ in breaks if begin >= found.end())]
        before = text[max(0, found.start() - 100) : found.start()]
        after = clause[found.end() - start :]
        is_quoted = found["unit"] and re.match(r" \w", after) and found[0] + after[:4] in asked
        if is_quoted or is_denied(clause, question) or _THOUSANDS_OR_DECIMALS.match(found[0]):
            continue
        if is_inexact(before.removesuffix(" - "), after):
            continue
        if _END_OF_A_SPAN.search(before):
            continue
        label = _LABEL.search(before)
        if label and not re.search(r"\d", label[1]) and not is_label_on_topic(label[1], question):
            continue
        quantity = _quantity(found)
        if quantity.unit == "m" and is_adjective(after, question):
            continue
        if is_on_topic(clause, found.start() - start, found.end() - start, question):
            yield quantity, after


def _agreed(quantities: list[Quantity], size: float = 1.0) -> Quantity | None:
    """The one that the others only repeat or convert, preferably in a unit of that `size`."""
    for before, quantity in pairwise(quantities):
        is_converted = quantity.size != before.size and quantity.start - before.end < 20
        tolerance = RESTATEMENT_TOLERANCE if is_converted else 0.02
        if not math.isclose(quantity.most, quantities[0].most, rel_tol=tolerance):
            return None
    return min(quantities, key=lambda quantity: quantity.size != size, default=None)


def _quantity(found: re.Match[str]) -> Quantity:
    kind, size = unit_of(found["unit"] or found["first_unit"])
    least = value_of(found["least"]) * (
        unit_of(found["first_unit"])[1] if found["first_unit"] else size
    )
    # Only a whole number has a rest: "0.8 m, 80 cm" says one thing twice.
    if found["rest"] and value_of(found["least"]).is_integer():
        rest = value_of(found["rest"]) * unit_of(found["rest_unit"])[1]
        least += rest if rest < size else 0
    most = value_of(found["most"]) * size if found["most"] else least
    return Quantity(round(least, 9), round(most, 9), kind, size, *found.span())
