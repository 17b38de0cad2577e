"""The time and the memory that mapping takes, as a recording grows.

    python -m benchmarks.map_scale [FRAMES ...]

A ray-cast walk of 20 frames past three pieces of furniture is repeated in one room after another.
Each observation is parsed from its JSON, as a run does.
"""

import resource
import sys
import time

import numpy as np

from groundqa.mapping.building import build_map
from groundqa.mapping.objects import RecordingMap
from groundqa.observation.sightings import Observation
from groundqa.questions.registry import choose_families, families
from groundqa.questions.views.planning import Planner
from groundqa.questions.views.tours import Walk
from tests.support.walks import Mapped, walk

ROOM_M, ROOMS_IN_A_ROW = 12, 20


def main(*counts):
    there = Mapped(walk(10)).observations
    stored = [one.model_dump_json() for one in (*there, *reversed(there))]

    def observations(count):
        for index in range(count):
            room, step = divmod(index, len(stored))
            observation = Observation.model_validate_json(stored[step])
            pose = np.array(observation.world_from_camera)
            pose[:2, 3] += ROOM_M * np.array(divmod(room, ROOMS_IN_A_ROW))
            change = {"world_from_camera": pose.tolist(), "image_ts": index / 2}
            yield index, observation.model_copy(update=change)

    for count in map(int, counts or (1000, 10_000)):
        started = time.process_time()
        made = build_map(lambda count=count: observations(count), RecordingMap())
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        sure = sum(one.state == "sure" for one in made.objects)
        seconds = time.process_time() - started
        print(f"{count} frames: {sure} of {len(made.objects)} sure, {seconds:.1f} s, {peak_mb} MB")
        started, walked = time.process_time(), Walk(made)
        planners = (Planner(families()[name], walked) for name in choose_families(["views"]))
        planned = sum(1 for planner in planners for _ in planner.questions())
        print(f"  {planned} questions over views, chosen in {time.process_time() - started:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
