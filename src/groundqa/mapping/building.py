"""Making a recording's map from its stored observations."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from groundqa.mapping import votes
from groundqa.mapping.evidence import Evidence, survey
from groundqa.mapping.frames import PlacedFrame
from groundqa.mapping.joining import joined
from groundqa.mapping.objects import MapObject, RecordingMap
from groundqa.mapping.tracking import follow
from groundqa.mapping.tracks import bounds
from groundqa.mapping.viewpoints import viewpoints
from groundqa.observation.sightings import Observation

Observations = Callable[[], Iterable[tuple[int, Observation]]]  # with frame indices, in order


def build_map(observations: Observations, earlier: RecordingMap) -> RecordingMap:
    """The objects as the votes judge them. Those that `earlier` holds keep their ids.

    The observations are read three times and none is kept, so memory follows the objects.
    """

    def frames() -> Iterator[PlacedFrame]:
        return filter(None, (PlacedFrame.of(*indexed) for indexed in observations()))

    found = survey(frames(), joined(follow(frame for frame in frames() if frame.names)))
    if not found.path:
        return RecordingMap(last_id=earlier.last_id)
    evidence = sorted(found.evidence, key=lambda one: min(one.track.sightings))
    judgements, ids = votes.judge(evidence, found.path), _ids(evidence, earlier)
    objects = [_object(ids[one], one, judgements[one]) for one in evidence]
    return RecordingMap(
        up=(found.up / (np.linalg.norm(found.up) or 1)).round(4).tolist(),
        path=tuple(found.path),
        objects=tuple(sorted(objects, key=lambda one: one.id)),
        viewpoints=tuple(viewpoints(observations())),
        last_id=max([earlier.last_id, *ids.values()]),
    )


def _ids(evidence: Sequence[Evidence], earlier: RecordingMap) -> dict[Evidence, int]:
    """Each earlier id goes to the object that now has the most of its sightings."""
    owners = {(v.frame_index, v.sighting_id): one.id for one in earlier.objects for v in one.views}
    shared = Counter(
        (one, owners[key])
        for one in evidence
        for view in one.views
        if view.sighting_id and (key := (view.frame_index, view.sighting_id)) in owners
    )
    ids: dict[Evidence, int] = {}
    taken: set[int] = set()
    for (one, earlier_id), _ in shared.most_common():
        if one not in ids and earlier_id not in taken:
            ids[one] = earlier_id
            taken.add(earlier_id)
    new = (one for one in evidence if one not in ids)
    return ids | {one: number for number, one in enumerate(new, earlier.last_id + 1)}


def _object(own_id: int, one: Evidence, judgement: votes.Judgement) -> MapObject:
    in_one_view = one.best_xyz if one.track.moves else None
    low, high = bounds(one.own_points if in_one_view is None else in_one_view)
    moves = votes.moves(one)
    return MapObject(
        id=own_id,
        name=one.track.name,
        state=judgement.state,
        reason=judgement.reason,
        moves=moves,
        centre_m=((low + high) / 2).round(3).tolist(),
        size_m=(high - low).round(3).tolist(),
        views=tuple(view for view in one.views if view.sighting_id or not moves),
    )
