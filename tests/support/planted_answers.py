"""Answers that are known to be right or wrong, and ray-cast tours of a room to judge them on."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from groundqa.challenge.boxes import OrientedBox, center_distance_m, gap_m
from groundqa.challenge.mapped.building import scene_of_map
from tests.support.rooms import Block
from tests.support.walks import WEAK, Mapped, Seen

SIZES_M = {"chair": (0.5, 0.5, 0.9), "sofa": (1.6, 0.8, 0.8), "table": (1.0, 0.7, 0.7)}
CORNERS_XY = [(-2.5, -1.5), (2.5, -1.5), (2.5, 1.5), (-2.5, 1.5)]


class TrueObject(NamedTuple):
    name: str
    box: OrientedBox
    is_plain: bool = True  # or else it may count, and may not


class Planted(NamedTuple):
    kind: str
    question: str
    answer: int | OrientedBox
    outcome: str


def planted_answers(truth, path_m):
    """An answer is right if some fair reading of the truth gives it, and wrong if none does."""
    names = sorted({one.name for one in truth})
    named = {name: [one for one in truth if one.name == name] for name in names}
    plain = {name: [one for one in named[name] if one.is_plain] for name in names}
    # Where the camera stood there is nothing.
    nowhere = [TrueObject("", OrientedBox(tuple(path_m[at]), (0.5,) * 3)) for at in (0, -1)]
    targets = [one for one in truth if one.is_plain] + nowhere
    for name in names:
        for where in ("there", "in the room"):
            question = f"How many {name}s are {where}?"
            yield from _counts("count", question, len(plain[name]), len(named[name]))
        if len(plain[name]) == 1:
            yield from _references("find", f"Find the {name}.", named[name], targets)
    for name, anchor_name in permutations(names, 2):
        if len(plain[anchor_name]) != 1:
            continue
        anchor = plain[anchor_name][0].box
        least = sum(gap_m(one.box, anchor) <= 0.75 for one in plain[name])
        most = sum(gap_m(one.box, anchor) < 1.25 for one in named[name])
        yield from _counts(
            "count near", f"How many {name}s are near the {anchor_name}?", least, most
        )
        for order, sign in (("closest to", 1), ("farthest from", -1))[: 2 * (len(plain[name]) > 1)]:
            right = [
                one
                for one in named[name]
                for measure in (center_distance_m, gap_m)
                if all(
                    sign * (measure(one.box, anchor) - measure(it.box, anchor)) <= 0.05
                    for it in plain[name]
                )
            ]
            question = f"Find the {name} {order} the {anchor_name}."
            yield from _references("find by distance", question, right, plain[name] + nowhere)


def _counts(kind, question, least, most):
    for answer in {0, least - 2, least - 1, least, most, most + 1, 3 * most} - {-1, -2}:
        yield Planted(kind, question, answer, "right" if least <= answer <= most else "wrong")


def _references(kind, question, right, others):
    boxes = dict.fromkeys(one.box for one in right)
    yield from (Planted(kind, question, box, "right") for box in boxes)
    yield from (Planted(kind, question, one.box, "wrong") for one in others if one.box not in boxes)


def tour(blocks, stands_xy=CORNERS_XY, turns_deg=range(0, 360, 60), **changes):
    """A camera that turns on the spot at each stand, in a room of 9 by 6 m."""
    return [
        Seen(blocks, 1.3, 12, 3, yaw_deg + 20 * number, position_xy, **changes)
        for number, position_xy in enumerate(stands_xy)
        for yaw_deg in turns_deg
    ]


def scene_of_tour(rooms, **framing):
    mapped = Mapped(rooms, **framing)
    return scene_of_map(mapped.map, mapped.observations)


def box_of(block):
    centre = (*block.centre_xy, block.bottom_m + block.size_m[2] / 2)
    return OrientedBox(centre, block.size_m, np.radians(block.yaw_deg))


def seeded_tour(seed):
    """The scene and the truth of a room that may have screens, weak boxes and unvisited corners."""
    rng = np.random.default_rng(seed)
    blocks = [Block("", xy, (0.7, 0.7, 0.01)) for xy in CORNERS_XY]  # kept clear for the camera
    for number, name in enumerate(
        ["sofa", "table", *["chair"] * rng.integers(2, 6), *["screen"] * (seed % 3)]
    ):
        while True:
            size_m = SIZES_M.get(name, (2, 0.1, 1.1 + 0.8 * (number % 2)))
            block = Block(
                f"{name} {number}",
                tuple(rng.uniform(-1, 1, 2) * (3.6, 2.1)),
                size_m,
                rng.uniform(0, 180),
            )
            if all(block.footprint.distance(other.footprint) > 0.15 for other in blocks):
                blocks.append(block)
                break
    blocks = blocks[len(CORNERS_XY) :]
    scores = {"chair 2": WEAK} if seed % 4 == 3 else {}
    turns_deg = range(0, 180 if seed % 5 == 4 else 360, 60)
    rooms = tour(
        blocks, CORNERS_XY[: rng.integers(1, 4) if seed % 2 else 4], turns_deg, scores=scores
    )
    truth = [
        TrueObject(b.name.split()[0], box_of(b)) for b in blocks if b.name.split()[0] in SIZES_M
    ]
    return scene_of_tour(rooms), truth
