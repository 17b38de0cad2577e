"""Every built-in family's labels on fixed made-up scenes, pinned with the version that gave them.

    python -m tests.questions.pinned_labels

pins today's labels. It refuses a family whose labels changed while its version did not.
"""

import json
import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

from groundqa.generation.plan import versions_for
from groundqa.geometry.boxes import Box
from groundqa.questions.answering import answer_questions
from groundqa.questions.authors.vocabulary import vocabulary_questions
from groundqa.questions.family import Context
from groundqa.questions.registry import families
from tests.support.rooms import SENSORS, Block, Room
from tests.support.staging import CENTRE, LEFT, RIGHT, Stage, Thing
from tests.support.tours import shared_walk

PINNED = Path(__file__).with_suffix(".json")
FAMILIES = [name for name, one in families().items() if one.__module__.startswith("groundqa.")]

_STAGES = {
    "pair": [Thing("chair", LEFT, 1.35), Thing("chair", RIGHT, 3.5), Thing("table", CENTRE, 2.2)],
    "weak": [Thing("chair", LEFT, 3.0), Thing("chair", RIGHT, 1.5, confidence=0.15)],
    "misnamed": [Thing("table", LEFT, 2.7, looks={"bed": 5}), Thing("lamp", RIGHT, 5.5, None)],
    "wrong mask": [Thing("table", Box(60, 70, 180, 170), 3.0, outline=Box(140, 90, 180, 170))],
}
_BLOCKS = [Block("crate", (-0.9, 3), (0.6, 0.6, 0.4)), Block("fridge", (1.0, 3), (0.6, 0.6, 1.2))]


class _Walk:
    """A recording of two frames: one step forward and a turn."""

    poses_are_estimated, views_per_image = False, 1

    def __init__(self, yaw_deg):
        self.rooms = [Room(_BLOCKS), Room(_BLOCKS, position_xy=(0, 0.5), yaw_deg=yaw_deg)]

    def pose(self, index):
        return self.rooms[index].world_from_camera

    def load(self, index):
        return replace(self.rooms[index].frame(index=index), world_from_camera=self.pose(index))


def _records():
    for seed in range(6):
        room = Room.furnished(seed) if seed % 2 else Room.seeded(seed)
        yield f"room {seed}", room.ask(*FAMILIES, sensor=SENSORS[seed % 3])
    for yaw_deg in (20, -20):
        walk = _Walk(yaw_deg)
        yield f"walk {yaw_deg}", walk.rooms[1].ask(*FAMILIES, frame=walk.load(1), source=walk)
    over_views = defaultdict(list)
    for record, frames in shared_walk()[1]:
        over_views[record.family] += [(record, frames)] if record.answer else []
    for record, frames in (one for each in over_views.values() for one in each[:2]):
        yield f"views {frames}", [record]
    for title, things in _STAGES.items():
        names = ["chair", "table", "lamp", "dog"]
        context = Context(Stage(things).evidence(asked=names, seed=""), [1, 2, 4], names)
        asked = vocabulary_questions([families()[name] for name in FAMILIES], context)
        yield title, answer_questions(asked, context)


@cache
def labels_today():
    """By family. A point stands for the size of its region, whose deepest pixel may be a tie."""
    labels = defaultdict(dict)
    for scene, records in _records():
        for record in records:
            answer = record.answer
            if record.mask_png:
                region = cv2.imdecode(np.frombuffer(record.mask_png, np.uint8), 0)
                answer = np.count_nonzero(region)
            if record.status == "answered":
                labels[record.family][f"{scene}: {record.question}"] = answer
    return labels


def version_of(family):
    return versions_for([family])["rules_version"]


def roughly(labels):
    """Machines round differently, which may move a number by a centimetre or a few pixels."""
    return {
        question: label if isinstance(label, str) else pytest.approx(label, rel=0.01, abs=0.011)
        for question, label in labels.items()
    }


def main():
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    today = {
        name: {"version": version_of(name), "labels": labels_today()[name]} for name in FAMILIES
    }
    for name in today.keys() & pinned.keys():
        if today[name]["version"] == pinned[name]["version"]:
            if today[name]["labels"] != roughly(pinned[name]["labels"]):
                sys.exit(f"the labels of {name} changed; raise its revision, or rules_version")
            today[name] = pinned[name]
    PINNED.write_text(json.dumps(today, indent=1) + "\n")


if __name__ == "__main__":
    main()
