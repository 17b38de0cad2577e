"""How right the map's objects are, and what it does for the labels, against `--no-map`.

    python -m benchmarks.object_map DATA_FOLDER [--sets flat,ride] [--keep FOLDER]

It runs the real `cpu` profile. The map's settings were chosen on `flat`, and most of them on its
first half, so the second half is reported apart. So are the frames that no model saw.
"""

import argparse
import json
import math
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from benchmarks import measured_labels
from benchmarks.judge import FrameTruth
from benchmarks.label_accuracy import LABELLED, OUTDOORS, Benchmark, answered
from groundqa.dataset.object_map import read_map
from groundqa.dataset.object_verdicts import VerdictRow
from groundqa.generation.relabelling import relabel
from groundqa.geometry.boxes import Box
from groundqa.questions.registry import families, over_views
from groundqa.spec import DEFAULT_FAMILIES

FLAT_SECOND_HALF = 82
MATCH_M = 0.3
OBJECT_FAMILIES = [
    name for name, family in families().items() if family.model_fields and not over_views(name)
]


def recordings(data):
    """Each set's recording, truth and spec."""
    flat_names = json.loads((data / "flat.truth/objects.json").read_text())["names"]
    return {
        "flat": (
            "flat",
            "flat.truth/truth.json",
            {"objects": flat_names, "families": OBJECT_FAMILIES},
        ),
        "ride": ("ride", "ride.truth/truth.json", OUTDOORS),
        "drive": LABELLED["drive"],
        "kitchen": (
            "kitchen",
            None,
            {"objects": ["chair", "table", "cup", "book"], "distinct_views": True},
        ),
    }


def judged_labels(plan, truth_file):
    """Each label with its frame, and True, False or None for right, wrong or unjudged."""
    truth = json.loads(truth_file.read_text()) if truth_file else None
    for index, question, threshold_m in answered(plan.output):
        verdict = None
        if truth:
            frame = FrameTruth(truth["frames"][index], truth["exhaustive"], plan.spec.range_edges_m)
            if question.family in DEFAULT_FAMILIES:
                verdict = frame.judge(question, threshold_m)
            else:
                ids = cv2.imread(
                    str(truth_file.with_name(f"{index:06d}.png")), cv2.IMREAD_UNCHANGED
                )
                verdict = measured_labels.judge(frame, ids, question, plan.output)
        yield index, question, verdict


def describe(labels):
    verdicts = Counter(verdict for _, _, verdict in labels)
    judged = verdicts[True] + verdicts[False]
    spatial = sum(one.family not in ("presence", "visible_count") for _, one, _ in labels)
    right = f"{verdicts[True]} of {judged} right ({verdicts[True] / max(judged, 1):.1%})"
    return f"{right}; {len(labels)} labels, {spatial} of them not presence or counts"


def distance_m(one, true):
    outside_m = np.abs(np.subtract(one.centre_m, true["centre_m"])) - np.divide(true["size_m"], 2)
    return np.linalg.norm(outside_m.clip(min=0))


def matched(objects, true_objects):
    """The true object of each of these that has one to itself, the nearest pairs first."""
    pairs = [
        (
            distance_m(one, true),
            np.linalg.norm(np.subtract(one.centre_m, true["centre_m"])),
            one.id,
            at,
        )
        for one in objects
        for at, true in enumerate(true_objects)
        if one.name == true["label"] and distance_m(one, true) <= MATCH_M
    ]
    found = {}
    for *_, own_id, at in sorted(pairs):
        if own_id not in found and at not in found.values():
            found[own_id] = at
    return {own_id: true_objects[at] for own_id, at in found.items()}


def describe_objects(root, objects_file):
    true_objects = json.loads(objects_file.read_text())["objects"]
    sure = [one for one in read_map(root).objects if one.state == "sure"]
    found = matched(sure, true_objects)
    plain = (
        sum(true["plain"] for true in found.values()),
        sum(true["plain"] for true in true_objects),
    )
    return (
        f"{len(found)} of {len(sure)} sure objects right and single; "
        f"{plain[0]} of {plain[1]} plain ones found"
    )


def true_verdicts(root, truth_file):
    """What a reviewer who knew the truth would say of each object, from its best views."""
    frames, made = json.loads(truth_file.read_text())["frames"], read_map(root)
    camera_at, first_of = {at.frame_index: at.position_m for at in made.path}, {}

    def is_it(one, view, true):
        """A box alone would take a lamp for the plant behind it."""
        range_m = math.dist(one.centre_m, camera_at[view.frame_index])
        is_as_far = true["range_m"] and math.isclose(range_m, true["range_m"], rel_tol=0.25)
        return is_as_far and view.box_xyxy.iou(Box(*true["box_xyxy"])) >= 0.3

    for one in sorted(made.objects, key=lambda one: -len(one.frames)):
        shown = Counter(
            (true["track_id"], true["label"])
            for view in one.best_views[:3]
            for true in frames[view.frame_index]["objects"]
            if is_it(one, view, true)
        )
        track, name = max(shown, key=shown.get, default=(None, None))
        if track in first_of:
            yield VerdictRow(id=one.id, same_as=first_of[track])
        else:
            first_of |= {} if name is None else {track: one.id}
            yield VerdictRow(id=one.id, name=name)


def compare(benchmark, name):
    recording, truth_file, fields = recordings(benchmark.data)[name]
    for has_map in (False, True):
        title = f"{name}, {'map' if has_map else 'no map'}"
        plan, _ = benchmark.generate(
            title, benchmark.data / recording, "careful", map=has_map, **fields
        )
        labels = list(judged_labels(plan, truth_file and benchmark.data / truth_file))
        print(f"{title}: {describe(labels)}")
        if name == "flat":
            print(
                f"  second half: {describe([one for one in labels if one[0] >= FLAT_SECOND_HALF])}"
            )
        if carried := {at.frame_index for at in read_map(plan.output).path if not at.is_observed}:
            own = [one for one in labels if one[0] in carried]
            print(f"  {len(carried)} carried frames: {describe(own)}")
        for _, question, verdict in labels:
            if has_map and verdict is False:
                print(f"  wrong: {question.id}: {question.answer} ({question.explanation})")
    if name == "flat":
        print(describe_objects(plan.output, benchmark.data / "flat.truth/objects.json"))
        truth_file = benchmark.data / truth_file
        relabel(plan, list(true_verdicts(plan.output, truth_file)), benchmark.settings)
        print(f"flat, reviewed: {describe(list(judged_labels(plan, truth_file)))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", default="flat,ride,drive,kitchen")
    parser.add_argument("--keep", type=Path, help="write the datasets here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments.data, arguments.keep or Path(scratch))
        for name in arguments.sets.split(","):
            compare(benchmark, name)


if __name__ == "__main__":
    main()
