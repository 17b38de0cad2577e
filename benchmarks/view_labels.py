"""How many labels over several views are right with real models, and how guessable they are.

    python -m benchmarks.view_labels DATA_FOLDER [--sets flat,ride,vans,drive] [--keep FOLDER]
        [--observe-all]

It runs the real `cpu` profile. Twins are not judged, since each is right if its original is.
The set `vans` is `ride` under the names of its own truth.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import scipy

from benchmarks.judge import FrameTruth
from benchmarks.label_accuracy import Benchmark
from benchmarks.object_map import recordings
from groundqa.dataset import layout
from groundqa.dataset.balance import AnswerTally, Prompt
from groundqa.dataset.records import read_ground_truth
from groundqa.geometry.projection import project
from groundqa.questions.measuring.scans import moved
from groundqa.sources.registry import open_source
from tests.support.view_truth import WalkTruth

VOXEL_M = 0.02
SAME_CAR_M = 2.0  # between two frames of `drive`, whose truth has no tracks


class RecordedTruth(WalkTruth):
    def __init__(self, recording, truth_file):
        self.source, self.folder = open_source(recording), truth_file.parent
        self.frames = json.loads(truth_file.read_text())["frames"]

    def in_view(self, frame_index, name):
        frame = FrameTruth(self.frames[frame_index], True, [])
        plain = frame.plain(name) + [one for one in frame.plain("cyclist") if name == "person"]
        return {one["track_id"]: one in plain for one in frame.may_count(name)}

    def pose(self, frame_index):
        return self.source.pose(frame_index)


class FlatTruth(RecordedTruth):
    """An object is all the points under its true masks, in every frame."""

    def __init__(self, recording, truth_file):
        super().__init__(recording, truth_file)
        listed = json.loads(truth_file.with_name("objects.json").read_text())["objects"]
        self.objects, self.points = {one["id"]: one for one in listed}, cache(self._points)

    def in_view(self, frame_index, name):
        named = (one for one in self.frames[frame_index]["objects"] if one["label"] == name)
        plain = {one["track_id"] for one in named if one["occluded"] is None}
        return {one: one in plain for one in super().in_view(frame_index, name)}

    def centre(self, one, frame_index):
        return np.array(self.objects[one]["centre_m"])

    def gap_m(self, one, other):
        return np.sort(scipy.spatial.KDTree(self.points(one)).query(self.points(other))[0])[5]

    def longest_side_m(self, one):
        _, sides_m, _ = cv2.minAreaRect(self.points(one)[:, :2].astype(np.float32))
        return max(*sides_m, self.objects[one]["size_m"][2])

    def _points(self, one):
        true, parts = self.objects[one], []
        for frame in self.frames[::2]:
            for shown in (each for each in frame["objects"] if each["track_id"] == one):
                ids, pixel_uv, world_xyz = self._surface(frame["index"])
                parts.append(world_xyz[ids[pixel_uv[:, 1], pixel_uv[:, 0]] == shown["mask_id"]])
        xyz = np.unique(np.round(np.vstack(parts) / VOXEL_M), axis=0) * VOXEL_M
        off_m = np.abs(xyz - true["centre_m"]) - np.divide(true["size_m"], 2)
        return xyz[(off_m <= VOXEL_M).all(axis=1)]

    @cache  # noqa: B019
    def _surface(self, index):
        frame = self.source.load(index)
        seen = project(frame.cloud.points_xyz[::5], frame.cloud.camera_from_cloud, frame.camera)
        ids = cv2.imread(str(self.folder / f"{index:06d}.png"), cv2.IMREAD_UNCHANGED)
        return ids, seen.pixel_uv, moved(seen.camera_xyz, frame.world_from_camera)


class RoadTruth(RecordedTruth):
    """Only motion is judged. Where there are no tracks, boxes are followed by their places."""

    def __init__(self, recording, truth_file):
        super().__init__(recording, truth_file)
        self.places, previous = defaultdict(dict), {}
        for frame in self.frames:
            index, camera = frame["index"], self.source.load(frame["index"]).camera
            for number, one in enumerate(frame["objects"]):
                ray = camera.unproject(np.reshape(one["box_xyxy"], (2, 2)).mean(axis=0), 1)
                place = moved(ray * one["centre_range_m"] / np.linalg.norm(ray), self.pose(index))
                near = (
                    at for at, was in previous.items() if np.linalg.norm(was - place) < SAME_CAR_M
                )
                self.places[one.setdefault("track_id", next(near, (index, number)))][index] = place
            previous = {at: each[index] for at, each in self.places.items() if index in each}

    def centre(self, one, frame_index):
        return self.places[one][frame_index]

    def gap_m(self, one, other):
        raise NotImplementedError

    def longest_side_m(self, one):
        raise NotImplementedError

    def is_right(self, record, frames):
        return super().is_right(record, frames) if record.family == "object_motion" else None

    def _object_motion(self, record, frames, one):
        """By its speed over its whole track, since a cut-off box's centre wanders."""
        (first, start), *_, (last, end) = self.places[one].items()
        speed_m = np.linalg.norm(end - start) / (last - first)  # for each frame
        return (speed_m > 0.2) == (record.answer == "moved")


def sets_in(data):
    known = recordings(data)
    *files, fields = known["ride"]
    return known | {"vans": (*files, fields | {"objects": ["van", "cyclist", "pedestrian"]})}


def truth_of(name, data):
    recording, truth_file, _ = sets_in(data)[name]
    return (FlatTruth if name == "flat" else RoadTruth)(data / recording, data / truth_file)


def stored_records(root):
    """Each question that was tried, with the frames that it shows."""
    for index in layout.complete_frames(root):
        for record in read_ground_truth(root, index).questions:
            yield record, [*map(layout.earlier_index_of, record.images[:-1]), index]


def report(records, truth, tally):
    verdicts, rejections = defaultdict(Counter), defaultdict(Counter)
    for record, frames in records:
        if record.reason:
            rejections[record.family][record.reason] += 1
            continue
        if record.choices:
            tally.add(Prompt(record.family, record.question, tuple(record.choices)), record.answer)
        if not record.twin_of:
            verdict = truth.is_right(record, frames)
            verdicts[record.family][verdict] += 1
            if verdict is False:
                print(f"  wrong: {record.id} over {frames}: {record.explanation}")
    for family in sorted({*verdicts, *rejections}):
        own = verdicts[family]
        judged = f"{own[True]} of {own[True] + own[False]} right, {own[None]} unjudged"
        print(f"  {family}: {judged}; rejected: {dict(rejections[family].most_common())}")
    total = sum(verdicts.values(), Counter())
    print(f"  in all: {total[True]} of {total[True] + total[False]} right")


def report_guesser(tally):
    rows = defaultdict(lambda: np.zeros(3))
    for prompt, count, right in tally.guesses():
        for row in (prompt.family, "the choice families"):
            rows[row] += count, right, count * prompt.chance
    for row, (count, right, chance) in sorted(rows.items()):
        print(
            f"  guesser on {row}: {right / count:.0%} of {count:.0f}; chance {chance / count:.0%}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", default="flat,ride,vans,drive")
    parser.add_argument("--keep", type=Path, help="write the datasets here")
    parser.add_argument("--observe-all", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments.data, arguments.keep or Path(scratch))
        for name in arguments.sets.split(","):
            print(name)
            recording, _, fields = sets_in(arguments.data)[name]
            fields = fields | {"families": ["views"], "observe_all": arguments.observe_all}
            plan, _ = benchmark.generate(name, arguments.data / recording, "careful", **fields)
            tally = AnswerTally()
            report(stored_records(plan.output), truth_of(name, arguments.data), tally)
            report_guesser(tally)


if __name__ == "__main__":
    main()
