"""How often the solver answers VLA-3D's machine-made statements, and agrees with their targets.

    python -m benchmarks.challenge_agreement DIR [--disagreements]

DIR holds a scene's `object_list.txt`, its VLA-3D files and `<scene>_label_data.json`, and is
named after the scene. A statement is about one region, so the solver sees that region alone.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from groundqa.challenge.boxes import center_distance_m
from groundqa.challenge.scene import ChallengeScene, SceneObject, load_scene
from groundqa.challenge.solver.fit import contenders
from groundqa.challenge.solver.solve import Solution, solve
from groundqa.challenge.solver.words import objects_called
from groundqa.challenge.vla3d import with_vla3d
from groundqa.files.text import read_json


@dataclass(frozen=True)
class Trial:
    sentence: str
    records: list[dict[str, Any]]  # a sentence may be listed with several targets
    region: ChallengeScene
    solution: Solution

    @property
    def targets(self) -> set[int]:
        return {int(record["target_index"]) for record in self.records}

    @property
    def agrees(self) -> bool:
        answer = self.solution.answer
        return isinstance(answer, SceneObject) and answer.id in self.targets


def run_trials(folder: Path) -> Iterator[Trial]:
    name = folder.resolve().name
    listed = load_scene(folder, name)
    if listed is None:
        raise SystemExit(f"{folder} has no object_list.txt")
    scene, _ = with_vla3d(listed, name, folder)
    for region_id, statements in read_json(folder / f"{name}_label_data.json")["regions"].items():
        inside = [item for item, room in scene.rooms.items() if room.id == int(region_id)]
        region = replace(
            scene,
            objects=tuple(inside),
            nyu_labels={item: scene.nyu_labels[item] for item in inside},
        )
        for sentence, records in statements.items():
            if sentence != "region":
                yield Trial(sentence, records, region, solve(region, sentence, "object_reference"))


def cause_of_disagreement(trial: Trial) -> str:
    record, answer = trial.records[0], trial.solution.answer
    by_id = {item.id: item for item in trial.region.objects}
    anchors = list(record["anchors"].values())
    if not trial.targets & set(by_id) or any(int(a["index"]) not in by_id for a in anchors):
        return "the statement's objects are now in another region"
    classes = {int(record["target_index"]): record["target_class"]}
    classes |= {int(anchor["index"]): anchor["class"] for anchor in anchors}
    for object_id, noun in classes.items():
        named = set(contenders(objects_called(trial.region, noun)))
        nyu_label = trial.region.nyu_labels[by_id[object_id]]
        if named != {item for item, label in trial.region.nyu_labels.items() if label == nyu_label}:
            return "a noun covers other objects than its NYU class"
    if any(anchor["color_used"] or anchor["size_used"] for anchor in anchors):
        return "a colour or size word picks another anchor"
    if record["relation"] in ("closest", "farthest") and isinstance(answer, SceneObject):
        anchor = by_id[int(anchors[0]["index"])]
        peers = sorted(
            (
                item
                for item in objects_called(trial.region, record["target_class"])
                if item != anchor
            ),
            key=lambda item: center_distance_m(item.box, anchor.box),
            reverse=record["relation"] == "farthest",
        )
        place = 1 if "second" in trial.sentence else 2 if "third" in trial.sentence else 0
        if peers[place] == answer:
            return "the statement's order is not that of centre distances"
    return f'another meaning of "{record["relation"]}"'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--disagreements", action="store_true", help="list each one")
    arguments = parser.parse_args()
    trials = list(run_trials(arguments.folder))
    by_relation = defaultdict(list)
    for trial in trials:
        by_relation[trial.records[0]["relation"]].append(trial)
    print("| Relation | Statements | Answered | Of those, agree |\n|---|---|---|---|")
    for relation, group in [
        *sorted(by_relation.items(), key=lambda p: -len(p[1])),
        ("all", trials),
    ]:
        answered = sum(trial.solution.answer is not None for trial in group)
        agreed = sum(trial.agrees for trial in group)
        print(
            f"| {relation} | {len(group)} | {answered} ({answered / len(group):.0%}) "
            f"| {agreed} ({agreed / max(answered, 1):.1%}) |"
        )
    differing = [t for t in trials if t.solution.answer is not None and not t.agrees]
    print()
    for cause, count in Counter(map(cause_of_disagreement, differing)).most_common():
        print(f"{count:5}  {cause}")
    for trial in differing if arguments.disagreements else []:
        print(f"{trial.sentence}: listed {sorted(trial.targets)}. {trial.solution.explanation}")


if __name__ == "__main__":
    main()
