"""Splitting a dataset into `train` and `test` by place, so that no object shows in both."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from groundqa.dataset import layout
from groundqa.dataset.cases import Case, iter_cases
from groundqa.dataset.leaks import alike_in
from groundqa.dataset.partitions import PARTITIONS, TEST, TRAIN, read_partitions
from groundqa.dataset.places import Frame, cluster_cases, group_nearby, map_of, place_radius_m
from groundqa.dataset.records import read_record
from groundqa.dataset.summary import PlaceSplit
from groundqa.files import durable
from groundqa.mapping.objects import RecordingMap, State
from groundqa.seeding import shuffled

RECORD = "splits/by-place.json"
_STARTS = 32  # the places that are tried as the first of `test`
_FINER = 2  # than the places of an interval, since smaller ones leave fewer cases between the sides
_MAX_FRAMES_A_STILL = 3  # with more frames to a place, a sequence without poses is a video

_Places = frozenset[Hashable]  # all that one case shows


def recorded_split(root: Path) -> PlaceSplit | None:
    return read_record(PlaceSplit, root / RECORD) if (root / RECORD).exists() else None


def split_by_place(root: Path, test_share: float) -> PlaceSplit:
    """Write the two splits, or else say in `problem` why there are none. Hold the folder meanwhile.

    Under the same share, a place keeps its side as the dataset grows or is relabelled.
    """
    earlier, split = recorded_split(root), PlaceSplit(test_share=test_share)
    if not earlier and (found := [n for n in PARTITIONS if layout.split_path(root, n).exists()]):
        split.problem = f"it has a split of its own already; remove splits/{found[0]}.txt first"
        return split
    cases = list(iter_cases(root, generated=True, files_checked=False))
    shown = _places_shown(root, cases)
    was = read_partitions(root) if earlier and earlier.test_share == test_share else {}
    settled = {
        place: side
        for side in (TEST, TRAIN)  # a place that was ever trained on is never tested on
        for case, places in zip(cases, shown, strict=True)
        if was.get(case.id) == side
        for place in places
    }
    held_out = _test_places(Counter(shown), test_share, settled)
    test = [case for case, places in zip(cases, shown, strict=True) if places <= held_out]
    train = [case for case, places in zip(cases, shown, strict=True) if not places & held_out]
    train = _without_leaks(root, train, test)
    if not (train and test):
        split.problem = (
            "no two of its places are free of each other's objects. Record more places, with poses "
            "so that there is a map, or hold out another recording with `groundqa merge --test`"
        )
        if not earlier:
            return split
    split.train, split.test = len(train), len(test)
    split.between = len(cases) - len(train) - len(test)
    # `test` goes first: if this is cut short, a case that both files list counts as held out.
    durable.write_json(root / RECORD, split.model_dump())
    for name, side in ((TEST, test), (TRAIN, train)):
        durable.write_text(layout.split_path(root, name), "".join(f"{c.id}\n" for c in side))
    return split


def _places_shown(root: Path, cases: Sequence[Case]) -> list[_Places]:
    """The places of each case's cameras, and of the objects that it names or its frames show."""
    shown: dict[str, _Places] = {}
    by_folder = defaultdict(list)
    for case in cases:
        by_folder[Frame.of(case).folder].append(case)
    unposed = []
    for folder, members in by_folder.items():
        if (recording := map_of(root, folder)).path:
            shown |= _mapped_places(folder, recording, members)
        else:
            unposed += members
    frames = [Frame.of(case) for case in unposed]
    places = cluster_cases(unposed, root)["place"].tolist() if unposed else []
    place_of = dict(zip(frames, places, strict=True))
    lengths = Counter(frame.sequence for frame in place_of)
    stops = Counter(sequence for sequence, _ in {(f.sequence, at) for f, at in place_of.items()})
    for case, frame in zip(unposed, frames, strict=True):
        # In a video, pictures cannot tell another room from another view of the same objects.
        is_video = lengths[frame.sequence] > _MAX_FRAMES_A_STILL * stops[frame.sequence]
        others = (place_of.get(frame._replace(number=number)) for number in case.frame_indices)
        shown[case.id] = frozenset(
            {place_of[frame], *others, frame.sequence if is_video else None} - {None}
        )
    return [shown[case.id] | shown.get(case.twin_of or case.id, frozenset()) for case in cases]


def _mapped_places(folder: str, recording: RecordingMap, cases: list[Case]) -> dict[str, _Places]:
    named = {id for case in cases for id in case.object_ids}
    objects = [one for one in recording.objects if one.state != State.ruled_out or one.id in named]
    objects.sort(key=lambda one: one.state != State.sure)
    points = [*(one.centre_m for one in objects), *(one.position_m for one in recording.path)]
    radius_m = place_radius_m([case.range_m for case in cases if case.range_m]) / _FINER
    places = [(folder, place) for place in group_nearby(np.array(points), radius_m)]
    of_object = {one.id: place for one, place in zip(objects, places, strict=False)}
    cameras = zip(recording.path, places[len(objects) :], strict=True)
    in_frame = {waypoint.frame_index: {place} for waypoint, place in cameras}
    for one in objects:
        for view in one.views:
            in_frame.get(view.frame_index, set()).add(of_object[one.id])
    anywhere = set(places)  # a frame with no pose could show anything
    return {
        case.id: frozenset(of_object[id] for id in case.object_ids if id in of_object).union(
            *(in_frame.get(index, anywhere) for index in case.frame_indices or [-1])
        )
        for case in cases
    }


def _test_places(
    counts: Counter[_Places], test_share: float, settled: Mapping[Hashable, str]
) -> _Places:
    """The places to hold out that keep the most cases on both sides, in the given proportion."""
    weights, best, held_out = np.array(list(counts.values())), -1.0, list[Hashable]()
    fixed = {side: [at for at, own in settled.items() if own == side] for side in (TEST, TRAIN)}
    for free in _orders(list(counts), settled):
        order = [*fixed[TEST], *free, *fixed[TRAIN]]
        rank = {place: number for number, place in enumerate(order)}
        first, last = (
            np.bincount(
                [end(map(rank.__getitem__, one)) + 1 for one in counts], weights, len(order) + 1
            )
            for end in (min, max)
        )
        # With the first n places held out, for each n.
        test, train = np.cumsum(last), weights.sum() - np.cumsum(first)
        merits = np.minimum(test / test_share, train / (1 - test_share)) + (test + train) * 1e-6
        allowed = merits[len(fixed[TEST]) : len(order) - len(fixed[TRAIN]) + 1]
        if allowed.max() > best:
            best, held_out = allowed.max(), order[: len(fixed[TEST]) + int(allowed.argmax())]
    return frozenset(held_out)


def _orders(shown: list[_Places], settled: Mapping[Hashable, str]) -> Iterator[list[Hashable]]:
    """Orders in which to hold out places. Neighbours go together, so that few cases straddle."""
    visited = dict.fromkeys(place for places in shown for place in sorted(places, key=str))
    free = [place for place in visited if place not in settled]
    if all(len(places) == 1 for places in shown):
        free = shuffled(free, "split")
    for start in range(0, len(free) or 1, len(free) // _STARTS + 1):
        yield free[start:] + free[:start]


def _without_leaks(root: Path, train: list[Case], test: list[Case]) -> list[Case]:
    """Leave out each case, with its twin, that has a picture like one that is held out."""
    pictures = [{root / image for case in side for image in case.images} for side in (train, test)]
    leaked = {path.relative_to(root).as_posix() for path in alike_in(*pictures)}
    lost = {case.twin_of or case.id for case in train if leaked.intersection(case.images)}
    return [case for case in train if (case.twin_of or case.id) not in lost]
