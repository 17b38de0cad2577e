"""What reviewers have said of objects. A verdict outranks every vote."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from groundqa.mapping.anchors import Anchor, ObjectFinder
from groundqa.mapping.objects import MapObject, RecordingMap, State
from groundqa.spec import ObjectName

VERSION = 1


class Verdict(BaseModel):
    """A row of `reviews/objects.jsonl`. Its ids are those of the map that was judged."""

    model_config = ConfigDict(frozen=True)

    format_version: int = Field(default=VERSION, ge=1, le=VERSION)
    id: int
    anchor: Anchor
    name: ObjectName | None = None  # with no `same_as` either, it is none of the names
    same_as: int | None = None
    same_as_anchor: Anchor | None = None
    is_withdrawn: bool = False  # the votes decide again
    reviewer: str | None = None


class Lapsed(NamedTuple):
    """A verdict that is kept, and has no effect on this map."""

    verdict: Verdict
    why: str

    def __str__(self) -> str:
        one = self.verdict
        said = f"object {one.same_as}" if one.same_as else one.name or "none of the names"
        seen = f"{one.anchor.name} {one.id} of frame {one.anchor.sightings[0][0]}"
        return f"{seen} was judged to be {said}, but {self.why}"


class Standing(NamedTuple):
    in_force: dict[int, Verdict]  # by object, and with the ids that the objects have now
    lapsed: list[Lapsed]


def verdicts_by_object(
    finder: ObjectFinder, verdicts: Iterable[Verdict]
) -> dict[int | None, list[Verdict]]:
    """Each anchor's last verdict, if it stands, by the id of the object there and newest first."""
    latest: dict[tuple[int, Anchor], Verdict] = {}
    for verdict in verdicts:
        latest.pop((verdict.id, verdict.anchor), None)
        if not verdict.is_withdrawn:
            latest[verdict.id, verdict.anchor] = verdict
    by_object = defaultdict[int | None, list[Verdict]](list)
    for verdict in latest.values():
        by_object[finder.find(verdict.anchor)].insert(0, verdict)
    return by_object


def standing(voted: RecordingMap, verdicts: Iterable[Verdict]) -> Standing:
    """Which verdicts hold on this map, and why the others do not.

    Where two judged objects have become one, the verdict on the piece whose id it keeps holds.
    """
    finder, in_force, lapsed = ObjectFinder(voted), dict[int, Verdict](), []
    for own_id, given in verdicts_by_object(finder, verdicts).items():
        for verdict in sorted(given, key=lambda one: one.id != own_id):
            same_as = finder.find(verdict.same_as_anchor)
            if own_id is None:
                lapsed.append(Lapsed(verdict, "the map has no such object now"))
            elif verdict.same_as_anchor and same_as is None:
                lapsed.append(Lapsed(verdict, "the map lacks that other object now"))
            elif verdict.name and voted.names and verdict.name not in voted.names:
                lapsed.append(Lapsed(verdict, "the models did not look for that name"))
            elif same_as != own_id:  # or the map has made the join itself
                followed = verdict.model_copy(update={"id": own_id, "same_as": same_as})
                held = in_force.setdefault(own_id, followed)
                if (held.name, held.same_as) != (verdict.name, same_as):
                    why = f"it is now part of object {own_id}, on which another verdict holds"
                    lapsed.append(Lapsed(verdict, why))
    return Standing(in_force, lapsed)


def with_verdicts(voted: RecordingMap, verdicts: Standing) -> RecordingMap:
    """The map with its objects as reviewers have confirmed, renamed, rejected and joined them."""
    by_id = {one.id: one for one in voted.objects}
    for own_id, verdict in verdicts.in_force.items():
        if verdict.same_as is None:
            by_id[own_id] = _named(by_id[own_id], verdict.name)
    joined_to: dict[int, int] = {}
    for own_id, verdict in verdicts.in_force.items():
        target = verdict.same_as
        while target in joined_to:
            target = joined_to[target]
        if target and target != own_id:
            by_id[target], joined_to[own_id] = _joined(by_id[target], by_id.pop(own_id)), target
    # A copy would keep the cached views.
    return RecordingMap(**{**dict(voted), "objects": tuple(by_id.values())})


def _named(one: MapObject, name: str | None) -> MapObject:
    if name is None:
        change = {"state": State.ruled_out, "reason": "a reviewer says it is none of the names"}
    else:
        renamed = "" if name == one.name else f", though it was detected as {one.name}"
        change = {"name": name, "state": State.sure, "reason": f"a reviewer named it{renamed}"}
    return one.model_copy(update={**change, "is_reviewed": True})


def _joined(kept: MapObject, other: MapObject) -> MapObject:
    """One object with both's views, and the name and state of the one that is kept."""
    views = sorted((*kept.views, *other.views), key=lambda view: view.frame_index)
    sighted = {view.frame_index for view in views if view.sighting_id}
    views = [view for view in views if view.sighting_id or view.frame_index not in sighted]
    return kept.model_copy(update={"views": tuple(views), "moves": kept.moves or other.moves})
