"""What holds between a map's boxes however they are off: each lacks unseen sides, and has spill."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from groundqa.challenge.boxes import OrientedBox, center_distance_m, gap_m
from groundqa.challenge.scene import SceneObject
from groundqa.challenge.solver.words import head_of

_CORE_SHARE = 0.6  # of a box's sides, without what its masks spilled onto
_HEIGHT_ERROR_M = 0.05
_SHARED_FOOTPRINT = 0.2
_TOUCHING_M = 0.1


def error_m(box: OrientedBox) -> float:
    """How far a box's centre or its sides may be from the object's."""
    return 0.05 + 0.15 * math.hypot(*box.size[:2])


def relation_span(
    degree_of: Callable[..., float], items: list[SceneObject], reach_m: float
) -> tuple[bool, bool]:
    """Whether the relation holds plainly for every fair box of each item, and at all for any.

    It is known not to hold across a gap of over `reach_m`, as seen from above.
    """
    first, *others = items
    a, b = first.box, others[0].box
    if a.footprint.distance(b.footprint) > reach_m + 1.5 * (error_m(a) + error_m(b)):
        return False, False
    core, *other_cores = (_resized(item)[-1] for item in items)
    shifted = [(one, *others) for one in _shifted(first)]
    shifted += [(one, *other_cores) for one in _shifted(core)]
    degrees = [degree_of(*boxes) for boxes in (*product(*map(_resized, items)), *shifted)]
    return min(degrees) >= 1, max(degrees) > 0


def is_clearly_nearer(near: OrientedBox, far: OrientedBox, anchor: OrientedBox) -> bool:
    """Both between centres and between surfaces, since people measure either."""
    lead_m = error_m(near) + error_m(far) + error_m(anchor)
    return (
        center_distance_m(far, anchor) - center_distance_m(near, anchor) > lead_m
        and gap_m(far, anchor) - gap_m(near, anchor) > lead_m / 2
    )


def may_be_one(a: SceneObject, b: SceneObject) -> bool:
    """Boxes in one place may be of one object, and sofas that touch may be sections of one."""
    if gap_m(a.box, b.box) > _TOUCHING_M:
        return False
    first, second = a.box.footprint, b.box.footprint
    is_shared = first.intersection(second).area >= _SHARED_FOOTPRINT * min(first.area, second.area)
    return bool(is_shared) or head_of(a.label) == "sofa"


def surely_apart(items: Iterable[SceneObject]) -> list[SceneObject]:
    """As many of the items as are plainly different objects."""
    apart: list[SceneObject] = []
    for item in sorted(items, key=lambda one: one.box.footprint.area):
        if not any(may_be_one(item, other) for other in apart):
            apart.append(item)
    return apart


@lru_cache(maxsize=4096)  # a box keeps its footprint, which is slow to make
def _resized(item: SceneObject) -> list[SceneObject]:
    """The item as it is, with its unseen sides, and last its core."""
    length, width, height = item.box.size
    margin_m = 2 * error_m(item.box)
    sizes = (
        (length, width, height),
        (length + margin_m, width + margin_m, height),
        (length * _CORE_SHARE, width * _CORE_SHARE, height),
    )
    return [replace(item, box=replace(item.box, size=size)) for size in sizes]


@lru_cache(maxsize=4096)
def _shifted(item: SceneObject) -> list[SceneObject]:
    steps_m = np.diag([error_m(item.box), error_m(item.box), _HEIGHT_ERROR_M])
    centres = (np.vstack([steps_m, -steps_m]) + item.box.center).tolist()
    return [replace(item, box=replace(item.box, center=tuple(centre))) for centre in centres]
