"""Showing a dataset's objects as their latest verdicts leave them, and taking more verdicts."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from groundqa.dataset import layout, writers
from groundqa.dataset.object_listing import (
    ListedObject,
    in_review_order,
    listed_objects,
    why_no_map,
)
from groundqa.dataset.object_map import read_map, read_verdicts, read_voted_map
from groundqa.dataset.object_verdicts import VerdictRow, allowed_names, as_verdicts
from groundqa.errors import InputError
from groundqa.mapping.objects import RecordingMap
from groundqa.mapping.verdicts import Standing, standing, with_verdicts
from groundqa.reports.map_drawing import draw_map
from groundqa_api.objects.relabelling import (
    Relabelling,
    check_no_run,
    confined_plan,
    relabels,
    verdicts_of,
)
from groundqa_api.objects.schemas import LapsedVerdict, MapObject, ObjectMap, ObjectVerdict
from groundqa_common import datasets
from groundqa_common.db.database import take_control
from groundqa_common.db.tables import Batch, Dataset, Status, User
from groundqa_common.errors import LimitReached
from groundqa_common.queue import tasks
from groundqa_common.web.areas import UserArea
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.tasks import task_view

MAX_ACTIVE_RELABELLINGS = 200  # of one dataset
_MAPS_KEPT_OPEN = 4


class _Judged(NamedTuple):
    voted: RecordingMap
    map: RecordingMap
    verdicts: Standing  # of those that are stored, and then those that wait
    waiting: Sequence[Batch]
    damage: str | None = None  # to the stored ones, which `map` then follows as they last were


def object_map(server: Resources, dataset: Dataset, page: slice) -> ObjectMap:
    """A verdict shows at once. The counts of labels follow when its relabelling ends."""
    root, judged = datasets.folder(dataset), _judged(server, dataset)
    if not judged.voted.path:
        return ObjectMap(why_no_map=why_no_map(root))
    view = ObjectMap(
        why_no_verdicts=judged.damage,
        is_half_relabelled=not judged.waiting and writers.is_half_relabelled(root),
    )
    with server.database.read() as session:
        task = judged.waiting[0] if judged.waiting else tasks.latest(session, relabels(dataset))
        if task and (task.is_active or task.status == Status.failed):
            view.task = task_view(session, task)
    try:
        view.names = allowed_names(judged.voted.objects, _names_if_open(server, dataset))
    except InputError as refusal:
        view.why_no_verdicts = str(refusal)
    counts = _label_counts(
        root, layout.size_and_time(root, layout.RUN_RECORD), judged.voted.last_id
    )
    listed = (ListedObject(one, *counts.get(one.id, (0, 0))) for one in judged.map.objects)
    ordered = in_review_order(listed)
    view.objects = [MapObject.of(one, dataset.id) for one in ordered[page]]
    view.total = len(ordered)
    in_force, lapsed = judged.verdicts
    view.verdicts = [
        ObjectVerdict.model_validate(one, from_attributes=True) for one in in_force.values()
    ]
    view.lapsed_verdicts = [LapsedVerdict(id=one.verdict.id, text=str(one)) for one in lapsed]
    return view


def drawing(server: Resources, dataset: Dataset) -> str:
    if not (shown := _judged(server, dataset).map).path:
        raise InputError(f"{dataset.name} has no map: {why_no_map(datasets.folder(dataset))}")
    return draw_map(shown)


def submit(server: Resources, user: User, dataset: Dataset, rows: Sequence[VerdictRow]) -> Batch:
    """Check the verdicts, and queue the task that stores them. It keeps runs out until it ends."""
    root = datasets.folder(dataset)
    if not _voted_map(root).path:
        raise InputError(f"{dataset.name} has no map: {why_no_map(root)}")
    task = Relabelling(verdicts=as_verdicts(root, rows, _names_if_open(server, dataset), user.name))
    # A worker takes a missing area for a missing mount.
    UserArea(server.settings, user).root.mkdir(exist_ok=True)
    with server.database.write() as session:
        take_control(session)
        datasets.check_not_deleted(session, dataset)
        check_no_run(session, dataset)
        if len(tasks.active(session, relabels(dataset))) >= MAX_ACTIVE_RELABELLINGS:
            raise LimitReached(
                f"{MAX_ACTIVE_RELABELLINGS} requests are waiting to relabel {dataset.name}; wait "
                "for them, and send many verdicts in one request"
            )
        return tasks.submit(session, user, task, output=root, dataset_id=dataset.id)


def _names_if_open(server: Resources, dataset: Dataset) -> list[str] | None:
    """The run's own list of names, if it had one. Raises if no verdict can be taken now."""
    with server.database.read() as session:
        check_no_run(session, dataset)
    area = UserArea(server.settings, dataset.user)
    return confined_plan(area, datasets.folder(dataset)).identity.objects


def _judged(server: Resources, dataset: Dataset) -> _Judged:
    with server.database.read() as session:  # first, since verdicts move from here to the file
        waiting = tasks.active(session, relabels(dataset))
    root = datasets.folder(dataset)
    voted = _voted_map(root)
    try:
        verdicts = standing(voted, read_verdicts(root) + verdicts_of(waiting))
    except InputError as damage:
        return _Judged(
            voted, read_map(root), Standing({}, []), waiting, datasets.how_to_mend(damage)
        )
    return _Judged(voted, with_verdicts(voted, verdicts), verdicts, waiting)


def _voted_map(root: Path) -> RecordingMap:
    return _read_voted_map(root, layout.size_and_time(root, layout.MAP))


@lru_cache(_MAPS_KEPT_OPEN)
def _read_voted_map(root: Path, _state: object) -> RecordingMap:
    return read_voted_map(root)


@lru_cache(_MAPS_KEPT_OPEN)
def _label_counts(root: Path, *_state: object) -> dict[int, tuple[int, int]]:
    """It reads every frame, so it is done again only once the lists have been written."""
    return {one.object.id: one[1:] for one in listed_objects(root, read_map(root))}
