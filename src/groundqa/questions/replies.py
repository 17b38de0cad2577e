"""Finding the JSON in a language model's reply."""

import json
import re
from collections.abc import Iterator
from typing import Any

MAX_REPLY_CHARS = 100_000
MAX_NESTING = 20
_BRACKETS_AND_STRINGS = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]')


def clean_text(text: str) -> str:
    """A model's text, bounded and safe to store: JSON escapes can spell invalid Unicode."""
    return text[:MAX_REPLY_CHARS].encode(errors="replace").decode()


def json_values(reply: str) -> Iterator[Any]:
    """Each outermost JSON array or object, past any prose, fence or reasoning around it.

    A part of a broken or cut-off value is never taken for the whole.
    """
    text = clean_text(reply).rpartition("</think>")[2]
    position = 0
    while opening := re.compile(r"[\[{]").search(text, position):
        depth = deepest = 0
        for token in _BRACKETS_AND_STRINGS.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            deepest, position = max(deepest, depth), token.end()
            if depth == 0:
                break
        if depth == 0 and deepest <= MAX_NESTING:
            try:
                yield json.loads(text[opening.start() : position])
            except ValueError:
                continue
