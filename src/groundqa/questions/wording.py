"""The words that families share: choices and how they are compared, plurals and numbers."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import inflection

MAX_CHOICES = 26  # exports and prompts letter them from A to Z
YES_NO = ("yes", "no")
LEFT_RIGHT = ("left", "right")
SIDES = ("left", "center", "right")
COUNTS = ("0", "1-2", "3-4", "5-7", "8+")
COUNT_EDGES = (1, 3, 5, 8)

# The first dimos words its questions around a "detected instance" of the object.
DIMOS = r"(?=.{0,300}\b(detected|instances?)\b)"

# inflection takes these for irregular nouns, as if they were "man", "knife" or "medium".
_TAKES_AN_S = re.compile(
    r"(?:ottoman|talisman|[ao]fe|ffe|(?:dr|alb|vacu|podi|aquari|stadi|terrari|atri)um)$", re.I
)


def normalise_choice(text: str) -> str:
    """The form in which answers are compared: case, spacing and closing punctuation aside."""
    return " ".join(text.split()).rstrip(".,;: ").casefold()


def find_choice(answer: str, choices: tuple[str, ...] | list[str]) -> str | None:
    wanted = normalise_choice(answer)
    return next((choice for choice in choices if normalise_choice(choice) == wanted), None)


def other_side(word: str) -> str:
    """What a mirror makes of "left" or "right". It leaves any other word as it is."""
    return {"left": "right", "right": "left"}.get(word, word)


def listed(phrases: Iterable[str]) -> str:
    """Join one or more phrases as "a, b and c"."""
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def either_of(names: Sequence[str]) -> str:
    """As in "the sofa, the lamp or the table"."""
    *first, last = (f"the {name}" for name in names)
    return f"{', '.join(first)} or {last}"


def number_text(number: float) -> str:
    return f"{number:.6f}".rstrip("0").rstrip(".")


def meters_text(metres: float) -> str:
    return f"{number_text(metres)} {'meter' if metres == 1 else 'meters'}"


@lru_cache(maxsize=1024)
def plural(name: str) -> str:
    head, of, tail = name.partition(" of ")  # "chests of drawers"
    if _TAKES_AN_S.search(head):
        return f"{head}s{of}{tail}"
    if re.search(r"(?:\bloa|lea)f$", head):
        return f"{head[:-1]}ves{of}{tail}"
    return str(inflection.pluralize(head)) + of + tail


def range_choices(edges: Sequence[float], unit: str = " m") -> tuple[str, ...]:
    """One bucket below each edge, and one beyond the last."""
    texts = [number_text(edge) for edge in edges]
    between = (f"{low} to under {high}{unit}" for low, high in pairwise(texts))
    return (f"under {texts[0]}{unit}", *between, f"{texts[-1]}{unit} or more")
