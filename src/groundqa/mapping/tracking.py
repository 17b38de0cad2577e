"""The first pass over the frames: following each name's sightings from frame to frame in 3D."""

from collections.abc import Iterable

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
    """Group the sightings that have points. The frames must come in time order."""
    tracks: list[Track] = []
    index, in_view = TrackIndex(), list[Track]()
    previous: PlacedFrame | None = None
    for frame in frames:
        for track in in_view:
            if not 0 <= frame.time_s - track.recent[-1].time_s <= _LOST_AFTER_S:
                track.rest()
        in_view = [track for track in in_view if track.recent]
        unmatched = [one for one in frame.sightings if one.has_points]
        matches = _by_overlap(frame, unmatched, index)
        unmatched = [one for one in unmatched if one not in matches]
        left = [track for track in in_view if track not in matches.values()]
        for placed, track in _by_motion(frame, previous, unmatched, left).items():
            matches[placed], track.moves = track, True
        for placed in unmatched:
            if placed not in matches:
                tracks.append(matches.setdefault(placed, Track(placed.sighting.name)))
        for placed, track in matches.items():
            track.moves |= _has_left_its_place(track, frame, placed)
            in_view += [] if track.recent else [track]
            track.add(frame, placed)
            index.add(track, placed.world_xyz)
        previous = frame
    return tracks


def _by_overlap(
    frame: PlacedFrame, sightings: list[PlacedSighting], index: TrackIndex
) -> dict[PlacedSighting, Track]:
    """Pair sightings with tracks: sure sightings first, and sure tracks before doubtful ones."""
    pairs = []
    for placed in sightings:
        for track in index.near(placed.world_xyz, placed.reach_m):
            if track.name == placed.sighting.name and (track.recent or not track.moves):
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
    previous: PlacedFrame | None,
    sightings: list[PlacedSighting],
    tracks: list[Track],
) -> dict[PlacedSighting, Track]:
    """Pair what is left, where a track could have gone there and is known to have moved."""
    pairs = []
    for track in tracks:
        last = track.recent[-1]
        if not (track.moves or (previous and last.time_s == previous.time_s)):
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
            has_come = previous and previous.look_at(placed.world_xyz).share_seen_through
            has_gone = frame.look_at(last.world_xyz).share_seen_through
            is_expected = track.moves and off_m <= _CENTRE_SLACK_M + placed.reach_m
            if is_expected or max(has_come or 0, has_gone) >= VACATED_SHARE:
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
