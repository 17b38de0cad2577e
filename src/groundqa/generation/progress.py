"""The stages of a run, as its progress names them."""

from enum import StrEnum


class Stage(StrEnum):
    observe = "observe"  # each frame, with the vision models
    map = "map"  # once, over every observation
    ask = "ask"  # each frame again, with no vision model
