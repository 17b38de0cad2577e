"""Planted right and wrong answers, judged on a map: how many are told, and how many the other way.

python -m benchmarks.live_answers rooms [--count 20]
python -m benchmarks.live_answers flat DATASET DATA/flat.truth/objects.json
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from groundqa.challenge.boxes import OrientedBox
from groundqa.challenge.mapped.building import scene_of_dataset
from groundqa.challenge.mapped.scene import MappedScene
from groundqa.challenge.mapped.verdicts import judge_on_map
from tests.support.planted_answers import TrueObject, planted_answers, seeded_tour


def _flat(dataset: Path, truth: Path) -> tuple[MappedScene, list[TrueObject]]:
    rows = json.loads(truth.read_text())["objects"]
    return scene_of_dataset(dataset), [
        TrueObject(
            row["label"], OrientedBox(tuple(row["centre_m"]), tuple(row["size_m"])), row["plain"]
        )
        for row in rows
    ]


def _print_tally(scenes: Iterable[tuple[MappedScene, list[TrueObject]]]) -> None:
    tally: Counter[tuple[str, str, str]] = Counter()
    for scene, truth in scenes:
        for planted in planted_answers(truth, scene.path_m):
            verdict = judge_on_map(scene, planted.question, planted.answer)
            tally[planted.kind, planted.outcome, verdict.outcome] += 1
            if verdict.outcome not in (planted.outcome, "untold"):
                print("Judged the other way:", planted, verdict.reason)
    print("kind, planted as: planted, told, judged the other way")
    for kind, outcome in sorted({key[:2] for key in tally}):
        counts = {judged: n for (*key, judged), n in tally.items() if key == [kind, outcome]}
        total, told = sum(counts.values()), counts.get(outcome, 0)
        print(f"{kind}, {outcome}: {total}, {told}, {total - told - counts.get('untold', 0)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", choices=["rooms", "flat"])
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    if given.scene == "flat":
        _print_tally([_flat(*given.paths)])
    else:
        _print_tally(map(seeded_tour, range(given.first_seed, given.first_seed + given.count)))


if __name__ == "__main__":
    main()
