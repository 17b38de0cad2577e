"""The second pass over the frames: how each shows each object, now that the objects are whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.boxes import Box
from groundqa.geometry.floor import Points
from groundqa.mapping.frames import MIN_POINTS, Look, PlacedFrame, PlacedSighting
from groundqa.mapping.nearby import TrackIndex
from groundqa.mapping.objects import Fit, View, Waypoint
from groundqa.mapping.tracking import MIN_OVERLAP, VACATED_SHARE
from groundqa.mapping.tracks import Track
from groundqa.observation import vocabulary
from groundqa.observation.sightings import Sighting

_ON_OBJECT_SHARE = 0.7  # of a sighting's points
_PLAIN_BOX_IOU = 0.5  # between a sighting's box and the box round what shows of its object
_PLAIN_SHARE_IN_IMAGE = 0.5
PLAIN_SIDE_PX = 25
_RAY_BOX_IOU = 0.3
_NOTICEABLE_SHARE, _NOTICEABLE_SIDE_PX = 0.15, 12
_IN_FULL_VIEW_SHARE, _UNHIDDEN_SHARE = 0.9, 0.35
_DETECTABLE_RANGE = 1.2  # times the farthest at which it was sighted
_MAX_SIGHT_M = 80.0


@dataclass(eq=False)
class Evidence:
    """All that the frames say of one track."""

    track: Track
    views: list[View] = field(default_factory=list)
    clear_views: int = 0  # in which it was whole and large enough, boxed or not
    clear_misses: int = 0
    leads: list[float] = field(default_factory=list)  # of the namer's favourite over its name
    rivals: list[str] = field(default_factory=list)  # those favourites, where they led
    vacated_frames: set[int] = field(default_factory=set)  # which show its place empty
    best_xyz: Points | None = None  # its points in one view, for an object that moves
    _best_area: float = 0
    _disowned: NDArray[np.intp] | int = 0  # for each point, the sure boxes that left it out

    @property
    def own_points(self) -> Points:
        """Without what a mask spilled onto, which most of its sure boxes leave out."""
        points = self.track.points
        is_own = np.broadcast_to(2 * self._disowned < len(self.track.sure_frames), len(points))
        return points[is_own] if np.count_nonzero(is_own) >= MIN_POINTS else points

    def add_sighting(self, frame: PlacedFrame, placed: PlacedSighting, fit: Fit) -> None:
        sighting, box = placed.sighting, placed.sighting.box_xyxy
        self.views.append(
            View(
                frame_index=frame.index,
                sighting_id=sighting.id,
                box_xyxy=_rounded(box),
                fit=fit,
                was_sure=sighting.is_sure,
            )
        )
        if fit == Fit.repeat:
            return
        if sighting.is_sure or (not placed.is_at_edge and side_px(box) >= PLAIN_SIDE_PX):
            self.clear_views += 1
        if sighting.is_sure and not self.track.moves:
            self._disowned = self._disowned + frame.falls_outside(self.track.points, box).astype(
                np.intp
            )
        if sighting.logits and not placed.is_at_edge:
            rival, lead = _best_rival(sighting)
            self.leads.append(lead)
            self.rivals += [rival] if lead > 0 else []
        if placed.has_points and box.area > self._best_area:
            self.best_xyz, self._best_area = placed.world_xyz, box.area

    def add_miss(self, frame: PlacedFrame, look: Look) -> None:
        box = look.box_xyxy
        if look.share_seen_through >= VACATED_SHARE:
            self.vacated_frames.add(frame.index)
        elif box and look.share_visible >= _NOTICEABLE_SHARE:
            is_whole = look.share_in_image >= _IN_FULL_VIEW_SHARE
            is_near = look.nearest_m <= _DETECTABLE_RANGE * self.track.farthest_m
            is_large = side_px(box) >= PLAIN_SIDE_PX
            if is_whole and is_near and is_large and look.share_visible >= _UNHIDDEN_SHARE:
                self.clear_views += 1
                self.clear_misses += 1
            if side_px(box) >= _NOTICEABLE_SIDE_PX:
                missed = View(
                    frame_index=frame.index,
                    sighting_id=None,
                    box_xyxy=_rounded(box),
                    fit=Fit.missed,
                    range_m=round(look.nearest_m, 2),
                )
                self.views.append(missed)


@dataclass
class Survey:
    evidence: list[Evidence]
    path: list[Waypoint]
    up: Points  # not of unit length


def survey(frames: Iterable[PlacedFrame], tracks: Sequence[Track]) -> Survey:
    evidence = {track: Evidence(track) for track in tracks}
    tracked = {key: track for track in tracks for key in track.sightings}
    index = TrackIndex(track for track in tracks if not track.moves)
    sight_m = min(2 * max((track.farthest_m for track in tracks), default=0), _MAX_SIGHT_M)
    path, up = [], np.zeros(3)
    for frame in frames:
        near = (one for one in index.near(frame.position[None], sight_m) if one.name in frame.names)
        looks = {
            track: look for track in near if (look := frame.look_at(track.points)).share_in_image
        }
        boxed: dict[Track, PlacedSighting] = {}
        for placed in frame.sightings:
            first_guess = tracked.get((frame.index, placed.sighting.id))
            if track := _object_of(placed, first_guess, looks):
                fit = _fit(placed, track, looks.get(track), boxed.get(track))
                if fit:
                    evidence[track].add_sighting(frame, placed, fit)
                    boxed.setdefault(track, placed)
        for track in looks.keys() - boxed.keys():
            evidence[track].add_miss(frame, looks[track])
        path.append(
            Waypoint(
                frame_index=frame.index,
                position_m=frame.position.round(3).tolist(),
                time_s=frame.time_s,
                is_observed=bool(frame.names),
                around=frame.around,
            )
        )
        up += frame.up
    sighted = [one for one in evidence.values() if any(view.sighting_id for view in one.views)]
    return Survey(sighted, path, up)


def _object_of(
    placed: PlacedSighting, first_guess: Track | None, looks: dict[Track, Look]
) -> Track | None:
    """A doubtful sighting may have been followed before its object was known, so look again."""
    if first_guess and (placed.sighting.is_sure or first_guess.moves):
        return first_guess
    name, box = placed.sighting.name, placed.sighting.box_xyxy
    known = [track for track in looks if track.name == name and track.sure_frames]
    if placed.has_points:
        scores, least = [t.share_near(placed.world_xyz, placed.reach_m) for t in known], MIN_OVERLAP
    else:  # a glossy screen gives no depth, so go by where the viewing rays lead
        scores, least = [box.iou(looks[t].box_xyxy or Box(0, 0, 0, 0)) for t in known], _RAY_BOX_IOU
    if max(scores, default=0) >= least:
        return known[int(np.argmax(scores))]
    return None if first_guess and first_guess.sure_frames else first_guess


def _fit(
    placed: PlacedSighting, track: Track, look: Look | None, earlier: PlacedSighting | None
) -> Fit | None:
    """None for a second box that may as well be of a neighbour that the map does not know."""
    sighting, box = placed.sighting, placed.sighting.box_xyxy
    is_on_it = placed.has_points and (
        track.moves or track.share_near(placed.world_xyz, placed.reach_m) >= _ON_OBJECT_SHARE
    )
    if earlier:
        is_nested = box.nesting(earlier.sighting.box_xyxy) >= _ON_OBJECT_SHARE
        return Fit.repeat if is_on_it and is_nested and not sighting.is_sure else None
    if sighting.is_sure:
        return Fit.plain
    if track.moves:
        is_whole = not placed.is_at_edge
    else:
        is_whole = bool(
            look
            and look.box_xyxy
            and look.share_in_image >= _PLAIN_SHARE_IN_IMAGE
            and box.iou(look.box_xyxy) >= _PLAIN_BOX_IOU
        )
    return Fit.plain if is_on_it and is_whole and side_px(box) >= PLAIN_SIDE_PX else Fit.partial


def _best_rival(sighting: Sighting) -> tuple[str, float]:
    """The namer's favourite among other things, and its lead over the sighting's own name."""
    name, logits = sighting.name, sighting.logits
    own = max(logits[word] for word in vocabulary.words_for(name) if word in logits)
    rivals = [
        (logit - own, text) for text, logit in logits.items() if vocabulary.differ(name, text)
    ]
    lead, rival = max(rivals, default=(-np.inf, ""))
    return rival, lead


def side_px(box: Box) -> float:
    return min(box.width, box.height)


def _rounded(box: Box) -> Box:
    return Box(*(round(edge, 1) for edge in box))
