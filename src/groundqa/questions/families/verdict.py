"""The two ways that a question ends."""

from typing import NamedTuple


class Answer(NamedTuple):
    choice: str
    explanation: str


class Rejection(Exception):
    """The evidence does not settle the question. `reason` is a code that summaries count."""

    def __init__(self, reason: str, explanation: str) -> None:
        super().__init__(explanation)
        self.reason = reason
