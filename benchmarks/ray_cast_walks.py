"""How many labels over several views are wrong with true masks, noisy poses and moving things.

    python -m benchmarks.ray_cast_walks [--walks 30] [--first-seed 11000] [--families A,B]

Each seed gives a walk in a room's middle, and one around furniture that stands there.
"""

import argparse
from collections import Counter, defaultdict
from itertools import product

from tests.support.rooms import SENSORS
from tests.support.tours import ROUTES, RoomWalk


def report(walks, family_names=("views",)):
    """`walks` are pairs of a title and a walk."""
    tallies = defaultdict(Counter)
    for title, walk in walks:
        for record, frames in walk.records(family_names=family_names):
            is_right = record.answer is not None and walk.is_right(record, frames)
            tallies[record.family][record.reason or ("right" if is_right else "wrong")] += 1
            if not (is_right or record.reason):
                print(f"wrong: {title}, {record.id} over {frames}: {record.explanation}")
    for family, tally in sorted(tallies.items()):
        right, wrong = tally.pop("right", 0), tally.pop("wrong", 0)
        print(f"{family}: {wrong} wrong of {right + wrong}; rejected: {dict(tally.most_common())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--walks", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=11000)
    parser.add_argument("--sensor", choices=SENSORS, default="depth")
    parser.add_argument("--families", default="views")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.walks)
    walks = (
        (f"seed {seed}, {route}", RoomWalk(seed, sensor=arguments.sensor, route=route))
        for seed, route in product(seeds, ROUTES)
    )
    report(walks, arguments.families.split(","))


if __name__ == "__main__":
    main()
