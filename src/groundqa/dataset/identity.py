"""Everything that decides a frame's labels. Frames of different identities never mix."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from groundqa.perception.protocol import ModelSet
from groundqa.spec import DEFAULT_FAMILIES, Grounding, Robot


class RunIdentity(BaseModel):
    model_config = ConfigDict(frozen=True)

    recording_fingerprint: str
    question_mode: Literal["constrained", "agentic"]
    author: Literal["vocabulary", "image"]
    objects: list[str] | None
    families: list[str] = list(DEFAULT_FAMILIES)
    robot: Robot = Robot()
    author_model: str | None
    oracle_model: str | None
    served_as: dict[str, str]  # what the endpoints call those two, since a listed name is an alias
    gates: Literal["careful", "literal"]
    map: bool = False  # after `gates`, which can turn it off, so that a refusal names the cause
    grounding: Grounding
    range_edges_m: list[float]
    reading: dict[str, Any]  # the chosen topics and the sync tolerance
    models: ModelSet
    question_author_version: int
    question_parser_version: int
    rules_version: int

    def has_older_rules_than(self, other: "RunIdentity") -> bool:
        """Families' revisions count towards `rules_version`, so only like can be compared."""
        return self.families == other.families and self.rules_version < other.rules_version


def first_difference(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """Name the first key on which two dumped identities disagree, with both values."""
    for key in {**wanted, **stored}:
        old, new = stored.get(key), wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            if difference := first_difference(old, new):
                return f"{key}.{difference}"
        elif old != new:
            if key == "recording_fingerprint":
                return "the recording or its calibration differs"
            return f"{key} was {_shown(old)} and is now {_shown(new)}"
    return None


def _shown(value: object) -> str:
    return "not set" if value is None else repr(value)
