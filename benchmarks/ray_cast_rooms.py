"""How right the measured numbers are in seeded rooms of boxes or furniture, with true masks.

python -m benchmarks.ray_cast_rooms [--first SEED] [--rooms N] [--furnished]
"""

import argparse
from collections import Counter, defaultdict

from tests.support.rooms import SENSORS, Room, is_close

FAMILIES = ("clear_path", "object_height", "object_gap", "object_distance")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=20_000)
    parser.add_argument("--rooms", type=int, default=400)
    parser.add_argument("--furnished", action="store_true", help="chairs and so on, for boxes")
    arguments = parser.parse_args()
    outcomes = defaultdict(Counter)
    for seed in range(arguments.first, arguments.first + arguments.rooms):
        room = Room.furnished(seed) if arguments.furnished else Room.seeded(seed)
        for sensor in SENSORS:
            for record in room.ask(*FAMILIES, sensor=sensor):
                true_m = room.true_value(record)
                outcome = record.reason or ("right" if is_close(record.answer, true_m) else "wrong")
                outcomes[record.family, sensor][outcome] += 1
                if outcome == "wrong":
                    print(
                        f"room {seed}, {sensor}: {record.explanation}, but {true_m:.2f} m is true"
                    )
    print("| Family | Sensor | Asked | Answered | Wrong | Rejected as |\n|---|---|---|---|---|---|")
    for (family, sensor), counts in sorted(outcomes.items()):
        asked, right, wrong = counts.total(), counts.pop("right", 0), counts.pop("wrong", 0)
        reasons = ", ".join(f"{reason} {count}" for reason, count in counts.most_common())
        print(f"| `{family}` | {sensor} | {asked} | {right + wrong} | {wrong} | {reasons} |")


if __name__ == "__main__":
    main()
