"""A dataset's objects, in the order in which a reviewer's time is best spent."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from groundqa.dataset import layout
from groundqa.dataset.provenance import origin_of
from groundqa.dataset.records import read_outcome, read_record
from groundqa.dataset.summary import RunRecord
from groundqa.mapping.objects import Fit, MapObject, RecordingMap, State

_LABELS_FOR_A_NEW_NAME = 4  # about what a name gets in a frame once it has a sure box there


class ListedObject(NamedTuple):
    object: MapObject
    labels: int  # that rest on it, and that a verdict against it would change
    blocked: int  # about how many a verdict on it could unlock


def listed_objects(root: Path, recording_map: RecordingMap) -> list[ListedObject]:
    """Every object with its counts of labels, in review order."""
    labels, blocked = Counter[int](), Counter[int]()
    for index in layout.complete_frames(root):
        shown = [one for at in recording_map.stand_ins(index) for one in recording_map.views_in(at)]
        if not shown:
            continue
        outcome = read_outcome(root, index)
        if outcome.carried_from:
            carried = {one.object_id for one in outcome.instances}
            shown = [(one, view) for one, view in shown if one.id in carried]
            shown.sort(key=lambda pair: pair[1].fit != Fit.missed)  # a box has the last word
        fits = {one.id: (one, view.fit) for one, view in shown if view.fit != Fit.repeat}
        for one, fit in fits.values():
            statuses = Counter(q.status for q in outcome.questions if one.name in q.objects)
            if one.state == State.sure and fit != Fit.missed:
                labels[one.id] += statuses["answered"]
            elif one.state == State.doubtful:
                is_unasked = fit == Fit.plain and not statuses["answered"]
                blocked[one.id] += _LABELS_FOR_A_NEW_NAME if is_unasked else statuses["rejected"]
    listed = (ListedObject(one, labels[one.id], blocked[one.id]) for one in recording_map.objects)
    return in_review_order(listed)


def in_review_order(listed: Iterable[ListedObject]) -> list[ListedObject]:
    """Those that nobody has judged come first, by how many labels a verdict would touch."""
    return sorted(listed, key=lambda one: (one.object.is_reviewed, -one.labels - one.blocked))


def why_no_map(root: Path) -> str:
    """Why a dataset whose map is empty has none, and how to get one."""
    if (origin := origin_of(root)) == "merged":
        return "a merge keeps no map; judge objects in its sources, and merge again afterwards"
    if origin == "other":
        return "it was not made by a run, and only a run makes a map"
    if not layout.size_and_time(root, layout.RUN_RECORD):
        return "a run makes the map once it has observed every frame; wait for it, or retry it"
    if not read_record(RunRecord, root / layout.RUN_RECORD).identity.map:
        return (
            "it was made with `map` off, under other gates than `careful`, or by an earlier "
            "release; generate it again with the defaults and another output"
        )
    return "a map needs frames that have both a pose and 3D points, and its recording gave none"
