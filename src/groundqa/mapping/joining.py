"""Joining the tracks that are pieces of one object."""

from collections.abc import Sequence

import numpy as np

from groundqa.geometry import noise
from groundqa.mapping.nearby import TrackIndex
from groundqa.mapping.tracks import Track, bounds

_MIN_SHARE = 0.5  # of the smaller one's points


def joined(tracks: Sequence[Track]) -> list[Track]:
    """Join still tracks of one name that lie in one place and were never sure side by side.

    Two sides of a chair share few points, and depth that is a few pixels off splits a cup.
    """
    kept: list[Track] = []
    index = TrackIndex()
    for track in sorted(tracks, key=lambda one: (-len(one.sure_frames), -len(one.sightings))):
        near = index.near(track.points, noise.SAME_BODY.at(track.farthest_m))
        if whole := next((other for other in near if _is_piece_of(track, other)), None):
            whole.absorb(track)
        else:
            kept.append(whole := track)
        index.add(whole, track.points)
    return kept


def _is_piece_of(piece: Track, whole: Track) -> bool:
    if piece.name != whole.name or piece.moves or whole.moves:
        return False
    if piece.sure_frames & whole.sure_frames or bool(piece.sure_frames) != bool(whole.sure_frames):
        return False
    slack_m = noise.SAME_POINT.at(min(piece.farthest_m, whole.farthest_m))
    return (
        max(_share_inside(piece, whole, slack_m), _share_inside(whole, piece, slack_m))
        >= _MIN_SHARE
    )


def _share_inside(track: Track, other: Track, slack_m: float) -> float:
    low, high = bounds(other.points)
    is_inside = (track.points >= low - slack_m) & (track.points <= high + slack_m)
    return float(np.mean(is_inside.all(axis=1)))
