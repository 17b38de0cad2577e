"""Whether one fitted number could replace the rules that check a box's name.

    python -m benchmarks.name_confidence DATA_FOLDER [--boxes FILE]

A logistic regression gives each box the chance that its name is right. It is fitted on frames
that the rules were chosen on, and both are then judged on other frames. A second fit hides the
scores from both, as a detector without scores would. It runs the real `cpu` profile, and `--boxes`
keeps the boxes' features in a file for the next run.

The rules stay because they are the more accurate. At the threshold that matches them on the fitted
frames, the fit keeps more boxes, and more wrong ones. It also covers no colours or unusual names,
and cannot rule a box out.
"""

import argparse
import json
import math
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import scipy

from benchmarks.judge import FrameTruth
from benchmarks.label_accuracy import LABELLED
from groundqa.files.images import encode_jpeg
from groundqa.geometry.boxes import Box
from groundqa.observation import vocabulary
from groundqa.observation.crops import NamedCrops
from groundqa.observation.detection import Detections
from groundqa.observation.doubts import DoubtKind
from groundqa.observation.gates import Gates
from groundqa.observation.name_check import NameChecker, boxes_for_namer
from groundqa.settings import Settings
from groundqa.sources.registry import open_source
from groundqa.spec import Grounding
from groundqa_perception.connect import open_perception

FLAT = ["chair", "sofa", "table", "bed", "lamp", "potted plant", "refrigerator", "toilet", "sink"]
SETS = {name: LABELLED[name] for name in ("homes-even", "street", "homes-odd")} | {
    "flat": ("flat", "flat.truth/truth.json", {"objects": [*FLAT, "night stand"], "stride": 5}),
}
FITTED_ON = ("homes-even", "street")
GATES = Gates.named("careful", Grounding())
SAME_OBJECT_IOU = 0.4
THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95)
RIDGE = 1.0


@dataclass
class JudgedBox:
    set: str
    is_right: bool
    is_weak: bool
    rules_keep: bool
    rules_keep_unscored: bool
    features: dict[str, float]  # those that need a score start with "score"


def is_right(truth, candidate):
    """None where the truth cannot tell."""
    box = candidate.box_xyxy
    true_boxes = [Box(*one["box_xyxy"]) for one in truth.may_count(candidate.name)]
    if any(box.iou(true) >= SAME_OBJECT_IOU for true in true_boxes):
        return True
    unclear = [*true_boxes, *(Box(*region) for region in truth.regions)]
    if any(max(box.share_inside(one), one.share_inside(box)) >= 0.5 for one in unclear):
        return None
    return False if truth.exhaustive else None


def features(candidate, leads, detections, searched, sure_confidence):
    box, lead = candidate.box_xyxy, float(np.clip(-max(leads.values()), -6, 6))
    size = math.log(math.sqrt(box.area) / 50)
    rivals = (other for other in searched if vocabulary.differ(candidate.name, other))
    rival_score = max((detections.score_of(rival, box) for rival in rivals), default=0)
    return {
        "lead": lead,
        "size": size,
        "lead if small": lead * (size < 0),
        "edge": float(detections.is_at_edge(box)),
        "score": math.log(candidate.confidence / sure_confidence),
        "score of a rival": min(rival_score / candidate.confidence, 2),
    }


def kept_by_rules(by_name, detections, crops, names):
    """The boxes that are sure, and the rival names that the rules searched for."""
    by_name, checker = deepcopy(by_name), NameChecker(detections, crops, names)
    candidates = [one for group in by_name for one in group]
    rivals = {rival for one in candidates for rival in checker.rivals_to_search(one)}
    detections.search(rivals)
    for group in by_name:
        checker.check(group)
    return {(one.name, one.box_xyxy) for one in candidates if one.is_sure}, rivals


def boxes_of(set_name, frame, truth, names, perception):
    jpeg, sure_confidence = (
        encode_jpeg(frame.image_rgb),
        perception.detector_traits().sure_confidence,
    )
    detections = Detections(frame, jpeg, perception, GATES)
    detections.search(names)
    by_name = [detections.candidates(name) for name in names]
    # A box that is nested, cut by a tile, faint, or both weak and small is in doubt anyway.
    judged = [
        one
        for candidates in by_name
        for one in candidates
        if one.is_sure
        or (one.doubt.kind == DoubtKind.LOW_CONFIDENCE and one.box_xyxy.area >= 50**2)
        if not detections.is_faint(one) and is_right(truth, one) is not None
    ]
    boxes = boxes_for_namer(by_name, detections)
    rules_crops = NamedCrops.score(jpeg, perception, detections.image, boxes, names)
    kept, rivals = kept_by_rules(by_name, detections, rules_crops, names)
    boxes += [one.box_xyxy for one in judged]
    crops = NamedCrops.score(jpeg, perception, detections.image, boxes, names)
    unscored = [[replace(one, confidence=None)] for one in judged if one.is_sure]
    kept_unscored, _ = kept_by_rules(unscored, detections, crops, names)
    for one in judged:
        leads = crops.rival_leads(one.name, one.box_xyxy)
        yield JudgedBox(
            set_name,
            is_right(truth, one),
            detections.is_weak(one),
            rules_keep=(one.name, one.box_xyxy) in kept,
            rules_keep_unscored=(one.name, one.box_xyxy) in kept_unscored,
            features=features(one, leads, detections, {*names, *rivals}, sure_confidence),
        )


def all_boxes(data):
    perception = open_perception(Settings(profile="cpu"))
    for set_name, (recording, truth_file, spec) in SETS.items():
        truth, source = json.loads((data / truth_file).read_text()), open_source(data / recording)
        for index in range(spec.get("start_index", 0), source.frame_count, spec.get("stride", 1)):
            frame_truth = FrameTruth(truth["frames"][index], truth["exhaustive"], ())
            names = sorted(spec["objects"])
            yield from boxes_of(set_name, source.load(index), frame_truth, names, perception)


def fit(rows, labels):
    def loss(weights):
        margins = (rows @ weights[1:] + weights[0]) * np.where(labels, 1, -1)
        return np.logaddexp(0, -margins).sum() + RIDGE * weights[1:] @ weights[1:] / 2

    return scipy.optimize.minimize(loss, np.zeros(rows.shape[1] + 1)).x


def compare(boxes, *, has_scores):
    boxes = [box for box in boxes if has_scores or not box.is_weak]
    keys = [key for key in boxes[0].features if has_scores or not key.startswith("score")]
    rows = np.array([[box.features[key] for key in keys] for box in boxes])
    right, sets = (np.array([getattr(box, key) for box in boxes]) for key in ("is_right", "set"))
    rules = np.array([box.rules_keep if has_scores else box.rules_keep_unscored for box in boxes])
    is_fitted = np.isin(sets, FITTED_ON)
    weights = fit(rows[is_fitted], right[is_fitted])
    chance = scipy.special.expit(rows @ weights[1:] + weights[0])
    # The one threshold keeps as many boxes as the rules do, in the frames that both were set on.
    matched = np.sort(chance[is_fitted])[-rules[is_fitted].sum()]
    print(f"\n{'With' if has_scores else 'Without'} scores:", end=" ")
    print(", ".join(f"{k} {w:+.2f}" for k, w in zip(["bias", *keys], weights, strict=True)))
    groups = {"Fitted on": is_fitted, "Held out": ~is_fitted}
    groups |= {f"`{name}`": sets == name for name in SETS if name not in FITTED_ON}
    methods = {"Rules": rules, f"Chance from {matched:.2f} (matched)": chance >= matched}
    methods |= {f"Chance from {least}": chance >= least for least in THRESHOLDS}
    print(f"\n| Right of kept (share kept) | {' | '.join(groups)} |\n|{'---|' * (len(groups) + 1)}")
    for method, kept in methods.items():
        cells = (
            f"{(right & kept)[group].sum()} of {kept[group].sum()} ({kept[group].mean():.0%})"
            for group in groups.values()
        )
        print(f"| {method} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--boxes", type=Path)
    arguments = parser.parse_args()
    if arguments.boxes and arguments.boxes.exists():
        boxes = [JudgedBox(**fields) for fields in json.loads(arguments.boxes.read_text())]
    else:
        boxes = list(all_boxes(arguments.data))
        if arguments.boxes:
            arguments.boxes.write_text(json.dumps(list(map(asdict, boxes))))
    for has_scores in (True, False):
        compare(boxes, has_scores=has_scores)


if __name__ == "__main__":
    main()
