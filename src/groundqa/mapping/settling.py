"""Carrying the map's judgement of each object into one frame's sightings."""

import hashlib
from collections.abc import Sequence

from groundqa.mapping.objects import Fit, MapObject, RecordingMap, State, View
from groundqa.observation.doubts import Doubt, DoubtKind
from groundqa.observation.sightings import Observation, Sighting

_SAME_BOX_IOU = 0.7
_NESTED_SHARE = 0.7
NEAREST_SLACK = 0.9

_Shown = tuple[MapObject, View]


def settled(observation: Observation, shown: Sequence[_Shown]) -> Observation:
    """The observation with each sighting as sure as its object is. Its measurements stay its own.

    A sighting that the map could not place stays as it is. An object that is in view and has no
    box becomes a doubtful sighting, so that it blocks a "no", a count and "the nearest".
    """
    if not shown:
        return observation
    placed = {view.sighting_id: (one, view) for one, view in shown if view.sighting_id}
    sightings = [
        _as_judged(sighting, *placed[sighting.id]) if sighting.id in placed else sighting
        for sighting in observation.sightings
    ]
    sightings += [
        _unboxed(one, view)
        for one, view in shown
        if view.fit == Fit.missed and one.state != State.ruled_out
    ]
    present = {one.name for one in sightings if one.is_sure}
    change = {
        "names": tuple(sorted({*observation.names, *present})),
        "sightings": tuple(without_repeats(sightings)),
        "absences": {n: one for n, one in observation.absences.items() if n not in present},
    }
    return observation.model_copy(update=change)


def digest(
    recording_map: RecordingMap,
    frame_index: int,
    numerous_names: frozenset[str] | None,
    *,
    with_space: bool = False,
) -> str | None:
    """Changes whenever the map would settle this frame differently. None if it has no bearing.

    `with_space` is for runs whose families also borrow from the frame's neighbours.
    """
    stand_ins, verified = (
        recording_map.stand_ins(frame_index),
        recording_map.verified_for(frame_index),
    )
    facts: list[object] = [
        (one.id, one.name, one.state, one.is_reviewed, view)
        for index in sorted({*stand_ins, *verified})
        for one, view in recording_map.views_in(index)
    ]
    facts += [(stand_ins, verified)] if stand_ins else []
    facts += [] if numerous_names is None else [sorted(numerous_names)]
    facts += recording_map.neighbours(frame_index) if with_space else []
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16] if facts else None


def _as_judged(sighting: Sighting, one: MapObject, view: View) -> Sighting:
    doubt, ruled_out = sighting.doubt, sighting.ruled_out
    if one.state == State.ruled_out:
        doubt, ruled_out = Doubt(DoubtKind.OBJECT_RULED_OUT), True
    elif view.fit == Fit.repeat:
        doubt, ruled_out = Doubt(DoubtKind.SAME_OBJECT), True
    elif one.state == State.doubtful:
        doubt, ruled_out = doubt or Doubt(DoubtKind.OBJECT_IN_DOUBT), False
    else:
        is_whole = sighting.is_sure or view.fit == Fit.plain
        doubt, ruled_out = None if is_whole else Doubt(DoubtKind.PARTLY_SEEN), False
    change = {"name": one.name, "object_id": one.id, "doubt": doubt, "ruled_out": ruled_out}
    return sighting.model_copy(update=change)


def _unboxed(one: MapObject, view: View) -> Sighting:
    return Sighting(
        id=f"object-{one.id}",
        name=one.name,
        object_id=one.id,
        box_xyxy=view.box_xyxy,
        confidence=None,
        doubt=Doubt(DoubtKind.NOT_BOXED),
        at_least_m=view.range_m and NEAREST_SLACK * view.range_m,
    )


def without_repeats(sightings: list[Sighting]) -> list[Sighting]:
    """The surest first. A join or a new name can leave one object with two boxes of one name."""
    kept: list[Sighting] = []
    for one in sorted(sightings, key=lambda one: (one.name, not one.is_sure)):
        standing = [other for other in kept if other.name == one.name and not other.ruled_out]
        if not one.ruled_out and any(_is_repeat(one, other) for other in standing):
            one = one.model_copy(update={"doubt": Doubt(DoubtKind.SAME_OBJECT), "ruled_out": True})
        elif not one.ruled_out and any(_share_an_object(one, other) for other in standing):
            # Two halves of a sofa: the first gives neither its outline nor its range.
            one = one.model_copy(update={"doubt": Doubt(DoubtKind.PARTLY_SEEN)})
        kept.append(one)
    return kept


def _share_an_object(one: Sighting, other: Sighting) -> bool:
    return one.object_id is not None and one.object_id == other.object_id


def _is_repeat(one: Sighting, other: Sighting) -> bool:
    if _share_an_object(one, other):
        return one.box_xyxy.share_inside(other.box_xyxy) >= _NESTED_SHARE
    are_boxed = one.packed_mask is not None and other.packed_mask is not None
    is_placed = one.object_id is not None or other.object_id is not None
    return are_boxed and is_placed and one.box_xyxy.iou(other.box_xyxy) >= _SAME_BOX_IOU
