"""What a family of questions tests. Scores have a row for each ability."""

from typing import Literal, get_args

Ability = Literal[
    "recognition",
    "direction",
    "distance",
    "size",
    "pointing",
    "navigation",
    "motion",
    "memory",
    "other",  # of a case from no known family
]
ABILITIES: tuple[Ability, ...] = get_args(Ability)


def is_spatial(ability: str) -> bool:
    """Whether cases of this ability count towards spatial skill."""
    return ability != "recognition"
