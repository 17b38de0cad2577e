"""What the model is asked. It is built from the public case alone."""

from collections.abc import Sequence
from string import ascii_uppercase


def letters_of(choices: Sequence[str]) -> str:
    """The choices' letters; none if they could be mistaken for a choice."""
    if any(len(choice) == 1 and choice.upper() in ascii_uppercase for choice in choices):
        return ""
    return ascii_uppercase[: len(choices)]


def rotated(choices: Sequence[str], rotation: int) -> list[str]:
    return [*choices[rotation:], *choices[:rotation]]


def prompt_for(question: str, choices: Sequence[str], *, blind: bool = False) -> str:
    letters = letters_of(choices)
    marks = [f"{letter}." for letter in letters] or ["-"] * len(choices)
    lines = [f"Question: {question}", "Choices:"]
    lines += [f"{mark} {choice}" for mark, choice in zip(marks, choices, strict=True)]
    if blind:
        # Otherwise the blind score would measure how readily a model declines.
        lines.append("No image is given, so make your best guess.")
    lines.append("Answer with the letter." if letters else "Answer with one of the choices.")
    return "\n".join(lines)
