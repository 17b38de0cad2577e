"""How many generated labels are right, with `literal` gates beside `careful` ones.

    python -m benchmarks.label_accuracy DATA_FOLDER [--sets street,rooms] [--gates careful]

It runs the real `cpu` profile. The perception cache in GROUNDQA_HOME makes a second run quick.
"""

import argparse
import json
import re
import tempfile
from bisect import bisect_right
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.judge import FrameTruth
from groundqa.dataset import layout
from groundqa.dataset.records import read_ground_truth
from groundqa.generation.local import generate, plan_locally
from groundqa.geometry.boxes import Box
from groundqa.observation.gates import Gates
from groundqa.observation.ranging import RangeFinder
from groundqa.settings import Settings
from groundqa.sources.registry import open_source
from groundqa.spec import Grounding, RunSpec
from groundqa_perception.connect import open_perception
from tests.support.go2 import GO2_FILES, true_mask

OUTDOORS = {"objects": ["car", "person"], "range_edges_m": [10, 20, 40]}
FURNITURE = ["bed", "chair", "desk", "table", "night stand", "dresser", "bookshelf"]
HOMES = {"objects": [*FURNITURE, "sofa", "toilet", "sink", "lamp", "television"], "stride": 2}
# Each set's recording, truth and spec. No threshold may be chosen on `homes-odd` or `drive`.
LABELLED = {
    "homes-odd": ("homes", "homes.truth/truth.json", {**HOMES, "start_index": 1}),
    "homes-even": ("homes", "homes.truth/truth.json", HOMES),
    "rooms": ("labelled/rooms.db", "labelled/rooms.truth.json", {"objects": FURNITURE}),
    "drive": ("labelled/drive.db", "labelled/drive.truth.json", OUTDOORS),
    "street": ("labelled/street.db", "labelled/street.truth.json", OUTDOORS),
}


def answered(root):
    """The labels to judge. A twin is as right as its original, so it is left out."""
    for index in layout.complete_frames(root):
        for question in (q for q in read_ground_truth(root, index).answered if not q.twin_of):
            threshold = re.search(r"within ([\d.]+) meter", question.question)
            yield index, question, threshold and float(threshold[1])


class Benchmark:
    def __init__(self, data, folder):
        self.data, self.folder = data, folder
        self.settings = Settings(profile="cpu")
        self.perception = open_perception(self.settings)
        self.families = defaultdict(set)

    def generate(self, name, recording, gates, **fields):
        output = self.folder / f"{name}-{gates}"
        spec = RunSpec(recording=str(recording), gates=gates, output=str(output), **fields)
        plan = plan_locally(spec, self.settings, self.perception.models, None)
        summary = generate(plan, self.perception, self.settings).summary
        self.families[gates].update(summary.families)
        return plan, summary

    def judged(self, name, gates, **changes):
        """The run's summary, and each label with its frame's truth and its verdict."""
        recording, truth_file, fields = LABELLED[name]
        truth = json.loads((self.data / truth_file).read_text())
        plan, summary = self.generate(name, self.data / recording, gates, **fields | changes)
        labels = []
        for index, question, threshold_m in answered(plan.output):
            frame = FrameTruth(truth["frames"][index], truth["exhaustive"], plan.spec.range_edges_m)
            labels.append((question, frame, frame.judge(question, threshold_m)))
        return summary, labels

    def labelled(self, name, gates):
        summary, labels = self.judged(name, gates, map=False)
        verdicts, presence, about_present = Counter(), Counter(), 0
        for question, frame, verdict in labels:
            verdicts[verdict] += 1
            about_present += frame.is_about_present(question)
            if question.family == "presence":
                presence[question.answer] += 1
            if verdict is False and gates == "careful":
                print(f"wrong in {name}: {question.id}: {question.answer} ({question.explanation})")
        judged = verdicts[True] + verdicts[False]
        rows = {
            f"Judged labels right, `{name}`": f"{verdicts[True]} of {judged} "
            f"({verdicts[True] / max(judged, 1):.1%})",
            f"Questions a frame, `{name}`": f"{verdicts.total() / summary.frame_count:.1f}",
            f"Of those, about objects that are there, `{name}`": (
                f"{about_present / summary.frame_count:.1f}"
            ),
        }
        rows |= self.shares_kept(name, gates)
        if name == "street":
            rows['"No" among presence labels, `street`'] = (
                f"{presence['no'] / presence.total():.0%}"
            )
            for split, score in (("all", summary.full), ("`balanced`", summary.balanced)):
                excess = 100 * ((score.text_only_score or 0) - (score.chance or 0))
                rows[f"Text-only guesser over chance, {split} of `street`"] = (
                    f"{excess:+.1f} points, {score.case_count} cases"
                )
        return rows

    def shares_kept(self, name, gates):
        """Of the plain objects, those with a sure box. Of the questions tried, those answered."""
        _, truth_file, fields = LABELLED[name]
        frames, root = (
            json.loads((self.data / truth_file).read_text())["frames"],
            self.folder / f"{name}-{gates}",
        )
        objects, questions = [], []
        for index in layout.complete_frames(root):
            made, truth = read_ground_truth(root, index), FrameTruth(frames[index], True, ())
            questions += [one.answer is not None for one in made.questions if not one.twin_of]
            sure = [one for one in made.instances if not one.doubt]
            objects += [
                any(
                    one.name == noun and Box(*one.box_xyxy).iou(Box(*true["box_xyxy"])) >= 0.4
                    for one in sure
                )
                for noun in fields["objects"]
                for true in truth.plain(noun)
            ]
        return {
            f"{what} kept, `{name}`": f"{sum(kept)} of {len(kept)} ({np.mean(kept):.0%})"
            for what, kept in (("Plain objects", objects), ("Questions", questions))
        }

    def go2(self, gates):
        errors_m, verdicts = [], Counter()
        for name in GO2_FILES:
            recording = self.data / "go2" / f"{name}.db"
            expected = json.loads(recording.with_suffix(".expected.json").read_text())
            errors_m += range_errors_m(recording, expected, Gates.named(gates, Grounding()))
            objects = ["red box", "green box", "blue box"]
            plan, _ = self.generate(name, recording, gates, objects=objects)
            for index, question, threshold_m in answered(plan.output):
                if question.family in ("camera_range", "within_distance"):
                    box = expected["frames"][index]["objects"][question.objects[0]]
                    true_m = box["true_median_range_m"]
                    bucket = bisect_right(plan.spec.range_edges_m, true_m)
                    position = int(true_m > threshold_m) if threshold_m else bucket
                    verdicts[question.answer == question.choices[position]] += 1
        return {
            "Worst range error on `go2`, true masks": f"{np.abs(errors_m).max():.3f} m",
            "Range and threshold labels right, `go2`": f"{verdicts[True]} of {verdicts.total()}",
        }


def range_errors_m(recording, expected, gates):
    for facts in expected["frames"]:
        frame = open_source(recording).load(facts["index"])
        for name, box in facts.get("objects", {}).items():
            mask = true_mask(expected, facts, name)
            measured = RangeFinder(frame.cloud, frame.camera, gates).measure(mask)
            yield measured.range_m - box["true_median_range_m"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", default=",".join([*LABELLED, "go2"]))
    parser.add_argument("--gates", default="literal,careful")
    parser.add_argument("--keep", type=Path, help="write the datasets here")
    arguments = parser.parse_args()
    table, columns = {}, arguments.gates.split(",")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments.data, arguments.keep or Path(scratch))
        for name in arguments.sets.split(","):
            for gates in columns:
                rows = benchmark.go2(gates) if name == "go2" else benchmark.labelled(name, gates)
                for measure, figure in rows.items():
                    table.setdefault(measure, []).append(figure)
    table["Families with questions"] = [str(len(benchmark.families[gates])) for gates in columns]
    print(f"| Measure | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for measure, figures in table.items():
        print(f"| {measure} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
