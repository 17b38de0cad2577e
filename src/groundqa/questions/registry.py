"""Every family that is installed: the files in `families/`, and other packages' entry points."""

import importlib
import pkgutil
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.metadata import entry_points

from groundqa.errors import InputError
from groundqa.questions import checks
from groundqa.questions import families as built_in
from groundqa.questions.abilities import Ability
from groundqa.questions.agentic.conclusion import ORACLE_REASONS
from groundqa.questions.family import Family, FrameFamily
from groundqa.spec import DEFAULT_FAMILIES

ENTRY_POINT_GROUP = "groundqa.families"
OTHER_FAMILY = "other"


@cache
def families() -> Mapping[str, type[Family]]:
    """By name, in the order that a frame asks them: the default ones, then the rest from A to Z."""
    found: dict[str, type[Family]] = {}
    for family in (*_built_in(), *_from_other_packages()):
        if (taken := found.setdefault(family.name, family)) is not family:
            raise InputError(
                f"{taken.__module__} and {family.__module__} both define the family "
                f"{family.name}; rename one or uninstall it"
            )
    return {name: found[name] for name in (*DEFAULT_FAMILIES, *sorted(found))}


def family_groups() -> dict[str, list[str]]:
    """The words that stand for several families in a spec."""
    return {
        "all": list(families()),
        "default": list(DEFAULT_FAMILIES),
        "views": list(filter(over_views, families())),
    }


def choose_families(names: list[str] | None) -> list[str]:
    """The names that a spec's `families` stands for, in the registry's order."""
    groups = family_groups()
    if unknown := [name for name in names or () if name not in (*families(), *groups)]:
        raise InputError(
            f"there is no family {unknown[0]!r}; give the groups {', '.join(groups)}, or some of: "
            f"{', '.join(families())}",
            field="families",
        )
    wanted = {one for name in names or ["default"] for one in groups.get(name, [name])}
    return [name for name in families() if name in wanted]


def over_views(family_name: str) -> bool:
    """Whether a family asks about the map's objects over several images."""
    return families().get(family_name, Family).needs == "map"


def only_the_map_names_objects(family_names: Sequence[str]) -> bool:
    """Whether some families are over several views, and no other gives an author a choice."""
    others = [name for name in family_names if not over_views(name)]
    return len(others) < len(family_names) and not name_objects(others)


def name_objects(family_names: Iterable[str]) -> bool:
    """Whether any of these families asks about an object. One that is not installed may."""
    return not all(issubclass(families().get(name, Family), FrameFamily) for name in family_names)


def ability_of(family_name: str) -> Ability:
    """The ability that a family tests, or "other" if no such family is installed."""
    return families().get(family_name, Family).ability


def rejection_reasons() -> dict[str, str]:
    """What each rejection code means, for reports and the dashboard."""
    own = {code: text for family in families().values() for code, text in family.reasons.items()}
    return {**checks.REASONS, **own, **ORACLE_REASONS}


@lru_cache(maxsize=4096)
def family_of(question: str) -> str:
    """Guess the family of a question that came without one, from its wording."""
    text = " ".join(question.split())
    return next((name for name, pattern in _wordings() if pattern.match(text)), OTHER_FAMILY)


@cache
def _wordings() -> list[tuple[str, re.Pattern[str]]]:
    patterns = [
        (name, re.sub(r"\\\{\w+\\\}", ".{1,200}", re.escape(family.template)) + "$")
        # Where two are worded alike, the one about a single image comes first.
        for name, family in sorted(families().items(), key=lambda item: over_views(item[0]))
    ]
    patterns += [(name, one) for name, f in families().items() for one in f.other_wordings]
    return [(name, re.compile(pattern, re.IGNORECASE)) for name, pattern in patterns]


def _built_in() -> Iterator[type[Family]]:
    for file in pkgutil.iter_modules(built_in.__path__, f"{built_in.__name__}."):
        for member in vars(importlib.import_module(file.name)).values():
            if _is_family(member):
                yield member


def _from_other_packages() -> Iterator[type[Family]]:
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            family = entry.load()
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"the family {entry.value} cannot be loaded ({error}); mend or uninstall it"
            ) from None
        if not _is_family(family):
            raise InputError(f"{entry.value} must be a groundqa.plugins.Family with a name")
        yield family


def _is_family(member: object) -> bool:
    return isinstance(member, type) and issubclass(member, Family) and hasattr(member, "name")
