"""What `benchmarks.operations` works on. Each maker writes `at["out"]`, at the size `at.scale`."""

import json
import shutil
from dataclasses import replace
from functools import cache

from benchmarks.large_datasets import write_scored
from groundqa.files.durable import write_jsonl
from tests.support import challenge
from tests.support.planted import Shot, write_tum
from tests.support.rooms import CAMERA
from tests.support.scenes import write_scene_recording
from tests.support.scripted_perception import ScriptedPerception
from tests.support.tick_logs import write_long_log
from tests.support.walks import WalkPerception, record_walk, walk

ROOM_M = 12
VERDICT = {"id": 1, "name": "table"}
REVIEW = {"id": "frame-000000-chair-presence", "verdict": "right"}
OPENING_MODELS = (
    "groundqa_cli.local.open_perception",
    "groundqa_perception.connect.open_perception",
    "groundqa_worker.frames._perception",
)


@cache
def _rooms():
    return walk(8)


class ScriptedModels(WalkPerception):
    """They know the walk's pictures, and find coloured boxes in any other."""

    def __init__(self, folder):
        self._rooms = record_walk(folder / "one-room", _rooms())._rooms
        self._boxes = ScriptedPerception()
        for room in _rooms():
            room._masks()

    def _room(self, jpeg):
        return self._rooms.get(jpeg, self._boxes)


def _walk(at):
    """There and back past three pieces of furniture, in one room after another."""
    there = [Shot(CAMERA, r.frame().image_rgb, r.recorded_pose, r.depth_m()) for r in _rooms()]
    shots = []
    for number in range(at.scale):
        for shot in (*there, *reversed(there)):
            shots.append(replace(shot, pose=shot.pose.copy()))
            shots[-1].pose[0, 3] += ROOM_M * number
    return write_tum(at["out"], shots)


def _zip_of(name):
    return lambda at: at["out"].parent / shutil.make_archive(at["out"], "zip", at[name])


def _lines(rows):
    def make(at):
        write_jsonl(path := at["out"].with_suffix(".jsonl"), rows(at))
        return path

    return make


def _guesses(at):
    rows = map(json.loads, (at["cases"] / "predictions.jsonl").open())
    return (row if number % 4 else row | {"answer": "A"} for number, row in enumerate(rows))


def _for_each_den(counting, finding):
    return _lines(
        lambda at: (
            row | {"scene": f"den{number}"}
            for number in range(250 * at.scale)
            for row in (counting, finding)
        )
    )


MAKERS = {
    "walk": _walk,
    "scene": lambda at: write_scene_recording(at["out"].with_suffix(".db"), 30 * at.scale),
    "verdicts": _lines(lambda _: [VERDICT]),
    "cases": lambda at: write_scored(at["out"], 100 * at.scale),
    "copy of cases": lambda at: shutil.copytree(at["cases"], at["out"]),
    "guesses": _lines(_guesses),
    "few": lambda at: write_scored(at["out"], 10 * at.scale),
    "log": lambda at: write_long_log(at["out"], ticks=10 * at.scale, points=2000),
    "truth": _for_each_den(
        challenge.truth_row(challenge.COUNT_MUGS, 2),
        challenge.truth_row(challenge.NEAR_CRATE, {"object_id": 3}),
    ),
    "answers": _for_each_den(
        {"question": challenge.COUNT_MUGS, "prediction": challenge.count_output(2)},
        {
            "question": challenge.NEAR_CRATE,
            "prediction": challenge.box_output((4, 0, 1), (2, 1, 1)),
        },
    ),
    **{f"{name} zip": _zip_of(name) for name in ("walk", "cases", "few", "log")},
}
