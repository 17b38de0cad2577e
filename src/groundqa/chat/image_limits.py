"""Telling from an endpoint's error that it takes fewer images than were sent."""

import re

_LIMIT = r"(\d{1,4}|one|a single)"
_STATED = [
    re.compile(pattern, re.I)
    for pattern in (
        # vLLM and NIM: "At most 1 image(s) may be provided"; Groq: "supports up to 5 images";
        # Ollama: "only supports one image"; Copilot: "supports a maximum of 10 images"
        rf"(?:at most|up to|only supports?|supports? only|maximum of|limited to) {_LIMIT} images?"
        r"\b(?! (?:tokens?|pixels?|patch))",
        rf"you set image={_LIMIT}",  # vLLM's engine
        rf"image count \d+ exceeds limit {_LIMIT}",  # SGLang
        rf"number of images exceeds the maximum allowed of {_LIMIT}",  # Mistral
        rf"too many images\b.{{0,40}}?\bmax(?:imum)?(?: allowed)?(?: is|:) {_LIMIT}",  # Azure
    )
]
_UNSTATED = re.compile(r"too many images|multiple images (?:are|is) not supported", re.I)


def image_limit_in(error: str, sent: int) -> int | None:
    """The most images that a request may hold, if the error is that `sent` are too many.

    Where no number is stated it is one fewer than were sent, and a later error may lower it.
    """
    for found in filter(None, (pattern.search(error) for pattern in _STATED)):
        limit = int(found[1]) if found[1].isdecimal() else 1
        return limit if 0 < limit < sent else None
    return sent - 1 if sent > 1 and _UNSTATED.search(error) else None
