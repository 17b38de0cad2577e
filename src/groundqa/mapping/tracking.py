"""The first pass over the frames: following each name's sightings from frame to frame in 3D."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from groundqa.mapping.frames import PlacedFrame, PlacedSighting
from groundqa.mapping.nearby import TrackIndex
from groundqa.mapping.tracks import Track

MIN_OVERLAP = 0.4  # of a sighting's points
VACATED_SHARE = 0.6  # of an object's points, which the sensor now reaches past
_LOST_AFTER_S = 1.5
_TOP_SPEED_M_S = 15
_ACCELERATION_M_S2 = 3
_CENTRE_SLACK_M = 1.0  # the centre of what shows shifts as an object turns or is cut off


def follow(frames: Iterable[PlacedFrame]) -> list[Track]:
    """Group the sightings that have points. The frames must come in time order.

    A panorama's views share a time and a place. What stayed is matched in all of them before
    anything is taken to have moved.
    """
    follower = _Follower()
    for _, views in groupby(frames, key=lambda frame: (frame.time_s, *frame.position)):
        follower.step(list(views))
    return follower.tracks


class _Follower:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._index, self._in_view = TrackIndex(), list[Track]()
        self._previous: list[PlacedFrame] = []
        self._taken: dict[PlacedFrame, set[Track]] = {}  # a view shows an object once

    def step(self, views: list[PlacedFrame]) -> None:
        for track in self._in_view:
            if not 0 <= views[0].time_s - track.recent[-1].time_s <= _LOST_AFTER_S:
                track.rest()
        self._in_view = [track for track in self._in_view if track.recent]
        self._taken = {view: set() for view in views}
        unmatched = [(view, self._overlap(view, some)) for view, some in _whole_ones_first(views)]
        for view, sightings in unmatched:
            if len(views) > 1:  # another view may have begun its track since
                sightings = self._overlap(view, sightings)
            taken = set().union(*self._taken.values())
            left = [track for track in self._in_view if track not in taken]
            moved = _by_motion(view, self._previous, sightings, left)
            for track in moved.values():
                track.moves = True
            new = {one: Track(one.sighting.name) for one in sightings if one not in moved}
            self.tracks += new.values()
            self._add(view, moved | new)
        self._previous = views

    def _overlap(self, view: PlacedFrame, sightings: list[PlacedSighting]) -> list[PlacedSighting]:
        """Add the sightings that lie on a track, and return the rest."""
        matches = _by_overlap(view, sightings, self._index, self._taken[view])
        self._add(view, matches)
        return [one for one in sightings if one not in matches]

    def _add(self, view: PlacedFrame, matches: dict[PlacedSighting, Track]) -> None:
        for placed, track in matches.items():
            track.moves |= _has_left_its_place(track, view, placed)
            self._in_view += [] if track.recent else [track]
            track.add(view, placed)
            self._index.add(track, placed.world_xyz)
            self._taken[view].add(track)


def _whole_ones_first(views: list[PlacedFrame]) -> list[tuple[PlacedFrame, list[PlacedSighting]]]:
    """Each view's sightings. What one view's edge cuts off is whole in the next, so it waits."""
    if len(views) == 1:
        return [(views[0], [one for one in views[0].sightings if one.has_points])]
    return [
        (view, [one for one in view.sightings if one.has_points and one.is_at_edge == is_cut])
        for is_cut in (False, True)
        for view in views
    ]


def _by_overlap(
    frame: PlacedFrame, sightings: list[PlacedSighting], index: TrackIndex, taken: set[Track]
) -> dict[PlacedSighting, Track]:
    """Pair sightings with tracks: sure sightings first, and sure tracks before doubtful ones."""
    pairs = []
    for placed in sightings:
        for track in index.near(placed.world_xyz, placed.reach_m):
            is_free = track.name == placed.sighting.name and track not in taken
            if is_free and (track.recent or not track.moves):
                moved = (
                    track.velocity * (frame.time_s - track.recent[-1].time_s) if track.moves else 0
                )
                share = track.share_near(placed.world_xyz - moved, placed.reach_m)
                if share >= MIN_OVERLAP:
                    rank = (not placed.sighting.is_sure, not track.sure_frames, -share)
                    pairs.append((rank, placed, track))
    return _one_to_one(sorted(pairs, key=lambda pair: pair[0]))


def _by_motion(
    frame: PlacedFrame,
    previous: list[PlacedFrame],
    sightings: list[PlacedSighting],
    tracks: list[Track],
) -> dict[PlacedSighting, Track]:
    """Pair what is left, where a track could have gone there and is known to have moved."""
    pairs = []
    for track in tracks:
        last = track.recent[-1]
        if not (track.moves or (previous and last.time_s == previous[0].time_s)):
            continue  # over a gap, two stray boxes would pass for one thing that moved
        elapsed_s = frame.time_s - last.time_s
        expected = last.centre + track.velocity * elapsed_s
        speed_doubt = _ACCELERATION_M_S2 * (1 + elapsed_s) if track.moves else _TOP_SPEED_M_S
        for placed in sightings:
            off_m = float(np.linalg.norm(placed.centre - expected))
            if (
                track.name != placed.sighting.name
                or off_m > _CENTRE_SLACK_M + speed_doubt * elapsed_s
            ):
                continue
            looks = (view.look_at(placed.world_xyz) for view in previous)
            has_come = max((look.share_seen_through for look in looks), default=0)
            has_gone = frame.look_at(last.world_xyz).share_seen_through
            is_expected = track.moves and off_m <= _CENTRE_SLACK_M + placed.reach_m
            if is_expected or max(has_come, has_gone) >= VACATED_SHARE:
                pairs.append(((not placed.sighting.is_sure, off_m), placed, track))
    return _one_to_one(sorted(pairs, key=lambda pair: pair[0]))


def _has_left_its_place(track: Track, frame: PlacedFrame, placed: PlacedSighting) -> bool:
    """Whether it moves so slowly that each view overlaps the last, as a walking person's do."""
    if track.moves or not track.recent:
        return False
    oldest = track.recent[0]
    if np.linalg.norm(placed.centre - oldest.centre) < 2 * placed.reach_m:
        return False
    return frame.look_at(oldest.world_xyz).share_seen_through >= VACATED_SHARE


def _one_to_one(
    pairs: Iterable[tuple[object, PlacedSighting, Track]],
) -> dict[PlacedSighting, Track]:
    matches: dict[PlacedSighting, Track] = {}
    for _, placed, track in pairs:
        if placed not in matches and track not in matches.values():
            matches[placed] = track
    return matches
