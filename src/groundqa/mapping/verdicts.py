"""What reviewers have said of objects. A verdict outranks every vote."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ConfigDict, Field

from groundqa.mapping.objects import MapObject, State
from groundqa.spec import ObjectName

VERSION = 1


class Anchor(BaseModel):
    """A sighting by which an object is found again, however later frames regroup the map."""

    model_config = ConfigDict(frozen=True)

    frame_index: int
    sighting_id: str

    @classmethod
    def of(cls, one: MapObject) -> "Anchor":
        best = one.best_views[0]
        return cls(frame_index=best.frame_index, sighting_id=str(best.sighting_id))


class Verdict(BaseModel):
    """A row of `reviews/objects.jsonl`. Of several on one object, the last holds."""

    model_config = ConfigDict(frozen=True)

    format_version: int = Field(default=VERSION, ge=1, le=VERSION)
    id: int
    anchor: Anchor
    name: ObjectName | None = None  # with no `same_as` either, it is none of the names
    same_as: int | None = None
    same_as_anchor: Anchor | None = None
    is_withdrawn: bool = False  # the votes decide again
    reviewer: str | None = None


def verdicts_in_force(
    objects: Sequence[MapObject], verdicts: Iterable[Verdict]
) -> dict[int, Verdict]:
    """Each judged object's latest verdict, with the ids that these objects have now."""
    owners = {(v.frame_index, v.sighting_id): one.id for one in objects for v in one.views}

    def id_at(anchor: Anchor | None) -> int | None:
        return owners.get((anchor.frame_index, anchor.sighting_id)) if anchor else None

    # Later frames may make one object of two that were judged, and then their join says nothing.
    by_piece: dict[tuple[int, int], Verdict] = {}
    for verdict in verdicts:
        if own_id := id_at(verdict.anchor):
            by_piece.pop((own_id, verdict.id), None)
            by_piece[own_id, verdict.id] = verdict
    latest = {
        own_id: verdict
        for (own_id, _), verdict in by_piece.items()
        if id_at(verdict.same_as_anchor) != own_id
    }
    return {
        own_id: one.model_copy(update={"id": own_id, "same_as": id_at(one.same_as_anchor)})
        for own_id, one in latest.items()
        if not one.is_withdrawn
    }


def with_verdicts(objects: Sequence[MapObject], verdicts: Iterable[Verdict]) -> list[MapObject]:
    """The objects as reviewers have confirmed, renamed, rejected and joined them."""
    by_id = {one.id: one for one in objects}
    standing = verdicts_in_force(objects, verdicts)
    for own_id, verdict in standing.items():
        if verdict.same_as_anchor is None:
            by_id[own_id] = _named(by_id[own_id], verdict.name)
    joined_to: dict[int, int] = {}
    for own_id, verdict in standing.items():
        target = verdict.same_as
        while target in joined_to:
            target = joined_to[target]
        if target and target != own_id:
            by_id[target], joined_to[own_id] = _joined(by_id[target], by_id.pop(own_id)), target
    return list(by_id.values())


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
