"""The letters by which a model is asked to pick a choice."""

from collections.abc import Sequence
from string import ascii_uppercase


def letters_of(choices: Sequence[str]) -> str:
    """The choices' letters; none if they could be mistaken for a choice."""
    if any(len(choice) == 1 and choice.upper() in ascii_uppercase for choice in choices):
        return ""
    return ascii_uppercase[: len(choices)]
