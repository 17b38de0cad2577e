"""Judging each object once, from all its views."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from groundqa.mapping.evidence import Evidence
from groundqa.mapping.nearby import TrackIndex
from groundqa.mapping.objects import Fit, State, Waypoint
from groundqa.mapping.tracks import bounds
from groundqa.observation import vocabulary

_SURE_VIEWS = 2
_SURE_SHARE, _SURE_SHARE_IF_OUTNAMED = 0.3, 0.5  # of the clear views
_STRAY_SURE_SHARE = 0.2  # up to here, the sure views are the models' slips
_VIEWS_TO_RULE_OUT = 2
_RIVAL_LEAD = 2.0
_MISSES_PER_BOX, _MISSES_TO_RULE_OUT = 2, 3
_SAME_BOX_IOU = 0.7
_CLEAR_WIN = 3  # times the loser's sure views
_DRIFT_SHARE, _MAX_DRIFT_M = 0.05, 3.0  # of the way travelled


class Judgement(NamedTuple):
    state: State
    reason: str


def judge(evidence: Sequence[Evidence], path: Sequence[Waypoint]) -> dict[Evidence, Judgement]:
    judgements = {one: _by_its_views(one) for one in evidence}
    sure = [one for one in evidence if judgements[one].state == State.sure]
    return judgements | _possible_doubles(sure, path) | _other_names(evidence, judgements)


def moves(one: Evidence) -> bool:
    """Whether it was followed as it moved, or its place was seen empty more often than not."""
    return one.track.moves or len(one.vacated_frames) > _boxed_views(one) + one.clear_misses


def _by_its_views(one: Evidence) -> Judgement:
    sure, clear = _sure_views(one), one.clear_views
    tally = f"sure in {sure} of {clear} clear {'view' if clear == 1 else 'views'}"
    is_outnamed = len(one.leads) >= _VIEWS_TO_RULE_OUT and median(one.leads) >= _RIVAL_LEAD
    share = _SURE_SHARE_IF_OUTNAMED if is_outnamed else _SURE_SHARE
    if sure >= max(min(_SURE_VIEWS, len(one.views)), share * clear):
        return Judgement(State.sure, tally)
    failing = State.ruled_out if sure <= _STRAY_SURE_SHARE * clear else State.doubtful
    if is_outnamed:
        [(rival, _)] = Counter(one.rivals).most_common(1)
        return Judgement(failing, f"{tally}, and it fits {rival} better")
    if one.clear_misses >= max(_MISSES_PER_BOX * _boxed_views(one), _MISSES_TO_RULE_OUT):
        return Judgement(failing, f"{tally}, and it had no box in {one.clear_misses}")
    return Judgement(State.doubtful, tally if clear else "never in clear view")


def _other_names(
    evidence: Sequence[Evidence], judgements: dict[Evidence, Judgement]
) -> dict[Evidence, Judgement]:
    """Where two names claim one thing, the one that was sure far more often has it."""
    by_frame = defaultdict(list)
    for one in evidence:
        for view in one.views:
            if view.sighting_id and view.fit != Fit.repeat:
                by_frame[view.frame_index].append((one, view.box_xyxy))
    shared = Counter(
        (one, other)
        for boxes in by_frame.values()
        for one, box in boxes
        for other, other_box in boxes
        if judgements[other].state == State.sure
        and vocabulary.differ(one.track.name, other.track.name)
        and box.iou(other_box) >= _SAME_BOX_IOU
    )
    changed = {}
    for (one, other), frames in shared.items():
        if 2 * frames <= _boxed_views(one):
            continue
        own, theirs = _sure_views(one), _sure_views(other)
        if theirs >= _CLEAR_WIN * max(own, 1):
            changed[one] = Judgement(State.ruled_out, f"it is the sure {other.track.name} there")
        elif judgements[one].state == State.sure and _CLEAR_WIN * theirs > own:
            changed.setdefault(one, Judgement(State.doubtful, f"it may be a {other.track.name}"))
    return changed


def _possible_doubles(
    sure: Sequence[Evidence], path: Sequence[Waypoint]
) -> dict[Evidence, Judgement]:
    """Odometry drifts, so a second visit may find one chair a little way from where it was.

    Two objects that no frame shows together may be that chair. The less seen is then in doubt.
    """
    steps_m = (
        np.linalg.norm(np.diff([at.position_m for at in path], axis=0), axis=1) if path else []
    )
    travelled_m = dict(zip((at.frame_index for at in path), np.cumsum([0, *steps_m]), strict=False))
    still = {one.track: one for one in sure if not one.track.moves}
    index, doubles = TrackIndex(), {}
    for track, one in sorted(still.items(), key=lambda item: -_sure_views(item[1])):
        for other in map(still.__getitem__, index.near(track.points, _MAX_DRIFT_M)):
            if _may_be_one(one, other, travelled_m):
                reason = f"it may be the {track.name} beside it, since no frame shows both"
                doubles[one] = Judgement(State.doubtful, reason)
        if one not in doubles:
            index.add(track, track.points)
    return doubles


def _may_be_one(one: Evidence, other: Evidence, travelled_m: dict[int, float]) -> bool:
    if one.track.name != other.track.name or _frames(one) & _frames(other):
        return False
    visits = sorted((travelled_m[at], it is one) for it in (one, other) for at in _frames(it))
    between_m = min(b_m - a_m for (a_m, a), (b_m, b) in pairwise(visits) if a != b)
    drift_m = _DRIFT_SHARE * between_m
    are_exclusive = _unfound_in(one) & _frames(other) and _unfound_in(other) & _frames(one)
    # Where a pose jumps, one is sighted from then on, in a place that was in view all along.
    is_one_after_the_other = sum(a != b for (_, a), (_, b) in pairwise(visits)) == 1
    has_jumped = _frames(one) <= _unfound_in(other) or _frames(other) <= _unfound_in(one)
    if (are_exclusive and between_m > _MAX_DRIFT_M) or (is_one_after_the_other and has_jumped):
        drift_m = _MAX_DRIFT_M
    own_box, other_box = bounds(one.track.points), bounds(other.track.points)
    apart_m = np.linalg.norm(own_box.mean(axis=0) - other_box.mean(axis=0))
    radius_m = np.linalg.norm(other_box[1] - other_box[0]) / 2
    return bool(apart_m <= radius_m + min(drift_m, _MAX_DRIFT_M))


def _unfound_in(one: Evidence) -> set[int]:
    return one.vacated_frames | {view.frame_index for view in one.views if not view.sighting_id}


def _sure_views(one: Evidence) -> int:
    return sum(view.was_sure for view in one.views)


def _boxed_views(one: Evidence) -> int:
    return len(_frames(one))


def _frames(one: Evidence) -> set[int]:
    return {view.frame_index for view in one.views if view.sighting_id}
