"""Frames a second on `street.db`, against encoding the image again for each query and box.

    python -m benchmarks.encode_once [--frames N | --all] [--gates literal]

Both sides make each frame in turn, with the same loaded `cpu` models and no disk cache, and must
give the same result. The baseline sends one query or box at a time and keeps no embedding, as
dimos does. Neither side repeats a query within a frame.
"""

import copy
import sys
import time
from collections import Counter
from functools import cache

import numpy as np

from benchmarks.street import SETTINGS, plan_of, street_spec
from groundqa.files.images import encode_jpeg
from groundqa.generation.observing import FrameObserver
from groundqa.geometry.boxes import Box
from groundqa.perception.messages import ROLE_OF
from groundqa_perception.configuration import configure
from groundqa_perception.engine import Engine

MIN_RATIO = 5
shared_adapter = cache(configure(SETTINGS).load)


class Timed(Engine):
    def __init__(self):
        super().__init__(configure(SETTINGS).identity, self.adapter)
        self.seconds = Counter()

    def adapter(self, role):
        return shared_adapter(role)

    def answer(self, jpeg, request):
        started = time.perf_counter()
        answers = [
            answer for part in self.parts(request) for answer in Engine.answer(self, jpeg, part)
        ]
        is_for_all_frames = request.operation == "embed_names"
        part = "names" if is_for_all_frames else ROLE_OF[request.operation]
        self.seconds[part] += time.perf_counter() - started
        return answers

    def parts(self, request):
        return [request]


class EncodingEveryTime(Timed):
    def adapter(self, role):
        forgetful = copy.copy(shared_adapter(role))
        forgetful.embeddings_kept = 0
        return forgetful

    def parts(self, request):
        return [request.model_copy(update={"items": [item]}) for item in request.items]


def warm_up():
    engine, grey = Timed(), encode_jpeg(np.full((64, 64, 3), 128, np.uint8))
    engine.detect(grey, ["object"])
    engine.segment_boxes(grey, [Box(0, 0, 32, 32)])
    engine.score_names(grey, [Box(0, 0, 32, 32)], ["object"])
    engine.verify(grey, ["Is it grey?"])


def main():
    spec = street_spec(__doc__, default_frames=3)
    engines = {"each time": EncodingEveryTime(), "once": Timed()}
    plan = plan_of(spec, engines["once"])
    warm_up()
    seconds = Counter()
    for index in plan.frame_indices:
        observed = []
        for name, engine in engines.items():
            started = time.perf_counter()
            observed.append(FrameObserver(plan, engine, SETTINGS).observe(index))
            seconds[name] += time.perf_counter() - started
        if observed[0] != observed[1]:
            sys.exit(f"the two sides disagree on frame {index}")
    frames = len(plan.frame_indices)
    for name, engine in engines.items():
        seconds[name] -= engine.seconds["names"]
        parts = ", ".join(
            f"{role} {count / frames:.1f} encodings in {engine.seconds[role] / frames:.1f} s"
            for role, count in engine.crops_encoded().items()
        )
        print(f"encoding {name}: {seconds[name] / frames:.1f} s a frame ({parts})")
    ratio = seconds["each time"] / seconds["once"]
    precision = engines["once"].identity().precision
    print(f"frames a second, {precision}: {ratio:.2f} times (target: at least {MIN_RATIO})")


if __name__ == "__main__":
    main()
