"""A lower precision against fp32 in the `cpu` profile: how fast each model is, and how alike.

    python -m benchmarks.precision [--frames N | --all]

The lower precision is this machine's default, or GROUNDQA_PRECISION. A processor without bf16
instructions emulates them, which is slow but still shows how far the answers move.
"""

import os
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.special import logit

from benchmarks.street import SETTINGS, plan_of, street_spec
from groundqa.files.images import encode_jpeg
from groundqa.geometry.masks import mask_iou
from groundqa.sources.registry import open_source
from groundqa_perception.configuration import configure
from groundqa_perception.engine import Engine

ROUNDS = 2
CLEAR_SCORE = 0.15
NAMES = ("car", "person", "bicycle", "truck", "bench", "traffic light")


class Models:
    def __init__(self):
        configuration = configure(SETTINGS)
        self.precision = configuration.identity.precision
        self.encoders = {role: configuration.load(role) for role in configuration.adapters}
        self.engine = Engine(configuration.identity, self.encoders.get)


def print_agreement(exact, quick, images):
    box_ious, mask_ious, score_gaps, name_gaps, yes_gaps = [], [], [], [], []
    questions = [f"Is there a {name} in the image?" for name in NAMES]
    for jpeg in map(encode_jpeg, images):
        boxes = []
        for expected, found in zip(
            exact.detect(jpeg, NAMES), quick.detect(jpeg, NAMES), strict=True
        ):
            for one in (one for one in expected if one.confidence >= CLEAR_SCORE):
                nearest = max(found, key=lambda other, one=one: other.box_xyxy.iou(one.box_xyxy))
                box_ious.append(nearest.box_xyxy.iou(one.box_xyxy))
                score_gaps.append(nearest.confidence - one.confidence)
                boxes.append(one.box_xyxy)
        mask_ious += map(mask_iou, *(each.segment_boxes(jpeg, boxes) for each in (exact, quick)))
        before, after = (each.score_names(jpeg, boxes[:3], NAMES) for each in (exact, quick))
        name_gaps += list((after - before).ravel())
        before, after = (
            logit(np.clip(each.verify(jpeg, questions), 0.001, 0.999)) for each in (exact, quick)
        )
        yes_gaps += list(after - before)
    for name, ious in (("box", box_ious), ("mask", mask_ious)):
        print(f"{name} IoU of {len(ious)}: mean {np.mean(ious):.3f}, worst {min(ious):.3f}")
    changes = {"detector's score": score_gaps, "namer's logit": name_gaps, "yes logit": yes_gaps}
    for name, gaps in changes.items():
        print(f"{name}, change in {len(gaps)}: mean {np.mean(gaps):+.3f}, SD {np.std(gaps):.3f}")


def print_speed(exact, quick, image):
    seconds = Counter()
    for role in exact.encoders:
        for models in (exact, quick) * ROUNDS:
            started = time.process_time()
            models.encoders[role].encode([image])
            seconds[models, role] += (time.process_time() - started) / ROUNDS
        slow_s, fast_s = seconds[exact, role], seconds[quick, role]
        print(f"{role}: {slow_s:.2f} s in fp32, {fast_s:.2f} s in {quick.precision}")


def main():
    spec = street_spec(__doc__, default_frames=3)
    quick = Models()
    os.environ["GROUNDQA_PRECISION"] = "fp32"
    exact = Models()
    recording = open_source(Path(spec.recording))
    images = [recording.load(i).image_rgb for i in plan_of(spec, exact.engine).frame_indices]
    print_agreement(exact.engine, quick.engine, images)
    print_speed(exact, quick, images[0])


if __name__ == "__main__":
    main()
