"""What the oracle gets from the families: numbers, points, and all that takes several views.

The oracle chooses the measurement, and code gives its value. So the label is never a number that
a language model copied or rounded.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from groundqa.questions.agentic.reading import PLAIN_WORDS
from groundqa.questions.authors.asking import InvalidItem
from groundqa.questions.authors.image import parse_question, schema_of
from groundqa.questions.family import Context, Family, Label, Rejection


class Measured(NamedTuple):
    question: Family
    wording: str
    choices: Sequence[str]
    label: Label

    def answers(self, free_question: str) -> bool:
        """Whether a free question has this one's telling words, in its order, and no others."""
        return _telling_words(free_question) == _telling_words(self.wording)


class Measures:
    """The run's families whose answer is a number or a point, or comes from the map."""

    def __init__(self, families: Sequence[type[Family]]) -> None:
        self._offered = {
            one.name: one for one in families if one.answer_type != "choice" or one.needs == "map"
        }

    def __bool__(self) -> bool:
        return bool(self._offered)

    @property
    def answer_types(self) -> list[str]:
        return sorted({family.answer_type for family in self._offered.values()} - {"choice"})

    def described(self) -> str:
        """One line for each, for the author and the oracle."""
        return "\n".join(f"- {n} ({f.answer_type}): {f.template}" for n, f in self._offered.items())

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [schema_of(family) for family in self._offered.values()]}

    def take(self, arguments: str, context: Context) -> Measured:
        """Carry out one call of the tool."""
        try:
            question = parse_question(json.loads(arguments)["quantity"], self._offered)
        except (InvalidItem, ValueError, LookupError, TypeError, RecursionError) as error:
            raise Rejection("invalid_arguments", f"give one quantity ({error})") from None
        label = question.answer(context)
        return Measured(question, question.text(context), question.choices(context), label)


def _telling_words(text: str) -> list[str]:
    words = re.findall(r"\d+(?:\.\d+)?|\w+", text.casefold().replace("metre", "meter"))
    return [word for word in words if word not in PLAIN_WORDS or word == "camera"]
