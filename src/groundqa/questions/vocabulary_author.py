"""The author that needs no language model: it asks about listed names, from the image alone."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from groundqa.questions.families.visual import side_of
from groundqa.questions.instances import Instance
from groundqa.questions.intents import Family, Intent
from groundqa.seeding import shuffled

THRESHOLDS_PER_OBJECT = 2
MAX_PAIRS = 3


def vocabulary_intents(
    names: Sequence[str],
    seen: Callable[[str], list[Instance]],
    *,
    image_width: int,
    range_edges_m: Sequence[float],
    ask_about_absent: bool,
    seed: str,
) -> list[Intent]:
    """The families that the boxes make worth asking.

    Every free choice comes from `seed`. If it came from a range, or from other frames, the
    question's text would give its answer away.
    """
    sure = {name: [i for i in seen(name) if i.is_sure] for name in sorted(names)}
    present = [name for name in sure if sure[name]]
    intents: list[Intent] = []
    for name in present:
        sides = [side_of(instance.box_xyxy.centre[0], image_width) for instance in sure[name]]
        thresholds_m = shuffled(round_distances_m(range_edges_m), seed, name)
        intents += _about_present(name, sides, sorted(thresholds_m[:THRESHOLDS_PER_OBJECT]))

    pairs = combinations([name for name in present if len(sure[name]) == 1], 2)
    for pair in sorted(shuffled(pairs, seed)[:MAX_PAIRS]):
        first, second = shuffled(pair, seed, pair)
        intents.append(Intent(kind=Family.LEFT_RIGHT, object_query=first, comparison_query=second))

    if ask_about_absent:
        unseen = shuffled((name for name in sure if not seen(name)), seed)
        for name in sorted(unseen[: max(len(present), 1)]):
            kinds = (Family.PRESENCE, Family.VISIBLE_COUNT)
            intents += [Intent(kind=kind, object_query=name) for kind in kinds]
    return intents


def _about_present(name: str, sides: list[str], thresholds_m: list[float]) -> Iterator[Intent]:
    yield Intent(kind=Family.PRESENCE, object_query=name)
    yield Intent(kind=Family.VISIBLE_COUNT, object_query=name)
    if len(sides) == 1:
        yield Intent(kind=Family.HORIZONTAL_DIRECTION, object_query=name)
    yield Intent(kind=Family.CAMERA_RANGE, object_query=name)
    for threshold_m in thresholds_m:
        yield Intent(kind=Family.WITHIN_DISTANCE, object_query=name, threshold_m=threshold_m)
    if {"left", "right"} <= set(sides):
        yield Intent(kind=Family.NEAREST_BY_SIDE, object_query=name)


def round_distances_m(edges_m: Sequence[float]) -> list[float]:
    """The edges, and up to seven round numbers from the first edge to the last."""
    near_m, far_m = edges_m[0], edges_m[-1]
    if near_m == far_m:
        return [near_m]
    least_step_m = max((far_m - near_m) / 6, 0.001)
    decade = 10 ** math.floor(math.log10(least_step_m))
    step_m = next(n * decade for n in (1, 2, 5, 10) if n * decade >= least_step_m - 1e-9)
    multiples = range(math.ceil(near_m / step_m), math.floor(far_m / step_m) + 1)
    between_m = (float(round(multiple * step_m, 6)) for multiple in multiples)
    return sorted({*edges_m, *(metres for metres in between_m if near_m <= metres <= far_m)})
