"""What a frame borrows from those around it: verified absences, or all of its sightings."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from groundqa.geometry import noise
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.masks import bounding_box
from groundqa.geometry.warping import Cells, Warp
from groundqa.mapping.coverage import Viewed, Views
from groundqa.mapping.evidence import PLAIN_SIDE_PX, side_px
from groundqa.mapping.frames import PlacedFrame
from groundqa.mapping.objects import RecordingMap
from groundqa.mapping.settling import NEAREST_SLACK, settled, without_repeats
from groundqa.observation.doubts import Doubt, DoubtKind
from groundqa.observation.sightings import Absence, Observation, Sighting
from groundqa.perception.messages import pack_mask
from groundqa.perception.protocol import Mask

_NOTICEABLE_CELLS = 12
_MIN_SHARE_SHOWN = 0.5  # of its size in the frame that it comes from
_MAX_UNKNOWN_RIM = 0.1
_RIM = np.ones((5, 5), np.uint8)

Stored = Callable[[int], Observation | None]  # a frame's observation, by its index


class _Piece(NamedTuple):
    """One sighting of a neighbour, in this frame's cells."""

    sighting: Sighting
    cells: Cells
    warp: Warp
    has_mask: bool
    share_of_picture: float  # in the neighbour


def completed(
    index: int, own: Observation, recording_map: RecordingMap, stored: Stored, views: Views
) -> Observation | None:
    """The observation as the map settles it, with what it borrows. None if a lender is missing."""

    def settled_at(indices: list[int]) -> list[Observation]:
        found = [(one, at) for at in indices if (one := stored(at))]
        is_whole = len(found) == len(indices)
        return [settled(one, recording_map.views_in(at)) for one, at in found if is_whole]

    if own.is_carried:
        stand_ins = recording_map.stand_ins(index)
        viewed = [one for at in (index, *stand_ins) if (one := views.at(at))]
        if not (lent := settled_at(stand_ins)) or len(viewed) <= len(lent):
            return None
        own = _carried(viewed[0], own, list(zip(viewed[1:], lent, strict=True)))
    else:
        own = settled(own, recording_map.views_in(index))
    if not own.around:
        return own
    return _with_borrowed_absences(own, settled_at(recording_map.verified_for(index)))


def _carried(
    own: Viewed, bare: Observation, around: Sequence[tuple[Viewed, Observation]]
) -> Observation:
    """Fill an observation that has no sightings from its neighbours', which the map has settled.

    Masks follow the frame's own depth, and ranges come from its own cloud.
    """
    for other, observation in around:
        observation.check_masks_fit(other.frame.camera)
    warps = [(Warp(own.view, other.view), other.frame, seen) for other, seen in around]
    warps.sort(key=lambda pair: -np.count_nonzero(pair[0].covered))
    by_object: dict[object, list[_Piece]] = defaultdict(list)
    explained = np.zeros_like(warps[0][0].covered)
    for warp, frame, observation in warps:
        for sighting in observation.sightings:
            if piece := _piece(sighting, frame.camera, warp):
                key = _key(frame.index, sighting)
                # Where a better view has no such box, a doubtful one is a stray.
                is_news = np.count_nonzero(piece.cells & ~explained) >= _NOTICEABLE_CELLS
                if sighting.is_sure or key in by_object or is_news:
                    by_object[key].append(piece)
        explained |= warp.covered
    sightings = [_joined(pieces, own) for pieces in by_object.values()]
    here = PlacedFrame.of(own.frame.index, bare)
    for _, frame, observation in warps:
        if here and (there := PlacedFrame.of(frame.index, observation)):
            sightings += _left_behind(there, here, by_object)
    change = {
        "names": tuple(sorted({name for _, observation in around for name in observation.names})),
        "sightings": tuple(
            one.model_copy(update={"id": f"instance-{n}"})
            for n, one in enumerate(without_repeats(sightings), 1)
        ),
    }
    return bare.model_copy(update=change)


def _key(frame_index: int, sighting: Sighting) -> object:
    """The same for all sightings of one object."""
    return sighting.object_id or (frame_index, sighting.id)


def _left_behind(
    there: PlacedFrame, here: PlacedFrame, carried: Container[object]
) -> Iterator[Sighting]:
    """Doubtful boxes for what has its place in view here, and yet no mask could follow.

    A thing too small for its change to be noticed may have moved, and be anywhere near.
    """
    for placed in there.sightings:
        one = placed.sighting
        if one.ruled_out or not placed.has_points or _key(there.index, one) in carried:
            continue
        look = here.look_at(placed.world_xyz)
        share = look.share_visible if one.is_sure else look.share_seen_through
        if look.box_xyxy and share >= _MIN_SHARE_SHOWN:
            yield Sighting(
                **one.model_dump(include={"id", "name", "object_id"}),
                box_xyxy=look.box_xyxy,
                confidence=None,
                doubt=Doubt(DoubtKind.NOT_BOXED),
                at_least_m=NEAREST_SLACK * look.nearest_m,
            )


def _with_borrowed_absences(own: Observation, verified: Sequence[Observation]) -> Observation:
    """Fill in the absences that the verifier confirmed in every one of the frames around."""
    wanted = [name for name, one in own.absences.items() if one.is_borrowed]
    absences = {name: one for name, one in own.absences.items() if not one.is_borrowed}
    for name in own.names if own.is_carried else wanted:
        theirs = [other.absences.get(name, Absence()) for other in verified]
        is_sighted = any(one.name == name and not one.ruled_out for one in own.sightings)
        if theirs and all(one.is_verified for one in theirs) and not is_sighted:
            highest = max(max(one.yes_probabilities) for one in theirs)
            absences[name] = Absence(yes_probabilities=(highest,), is_borrowed=True)
    return own.model_copy(update={"absences": absences})


def _piece(sighting: Sighting, camera: Pinhole, warp: Warp) -> _Piece | None:
    if sighting.ruled_out or sighting.is_pointed:
        return None
    has_mask = sighting.mask is not None and sighting.measurement is not None
    if (region := sighting.mask) is None or not has_mask:
        region = np.zeros((camera.height, camera.width), np.bool_)
        left, top, right, bottom = (max(round(edge), 0) for edge in sighting.box_xyxy)
        region[top:bottom, left:right] = True
    cells = warp.carry(region)
    if np.count_nonzero(cells) < _NOTICEABLE_CELLS:
        return None
    return _Piece(sighting, cells, warp, has_mask, float(region.mean()))


def _joined(pieces: list[_Piece], own: Viewed) -> Sighting:
    """The best piece, and what the others show where its frame could not see."""
    best, *others = sorted(pieces, key=lambda one: (not one.has_mask, not one.sighting.is_sure))
    cells, known = best.cells, best.warp.covered
    for other in others:
        if other.has_mask == best.has_mask:
            cells, known = cells | (other.cells & ~known), known | other.warp.covered
    mask = _in_pixels(cells, own)
    box = bounding_box(mask)
    measured = own.ranger.measure(mask) if best.has_mask else None
    doubt = best.sighting.doubt
    if not doubt:
        is_whole = False
        if measured and (before := best.sighting.measurement):
            expected_share = best.share_of_picture * (before.range_m / measured.range_m) ** 2
            was_px = side_px(best.sighting.box_xyxy)
            is_whole = (
                cells.mean() >= _MIN_SHARE_SHOWN * expected_share
                and side_px(box) >= min(PLAIN_SIDE_PX, _MIN_SHARE_SHOWN * was_px)
                and not _may_go_on(cells, known, own)
            )
        doubt = None if is_whole else Doubt(DoubtKind.PARTLY_SEEN)
    nearest_m = float(np.quantile(own.view.depth_m[cells], 0.05))
    return Sighting(
        **best.sighting.model_dump(
            include={"id", "name", "confidence", "suits_namer", "object_id"}
        ),
        box_xyxy=box,
        doubt=doubt,
        packed_mask=pack_mask(mask) if best.has_mask else None,
        overlapping_name=best.sighting.overlapping_name,
        measurement=measured,
        at_least_m=None if measured else nearest_m - noise.SAME_SURFACE.at(nearest_m),
    )


def _may_go_on(cells: Cells, known: Cells, own: Viewed) -> bool:
    """Whether the object may continue where no neighbour that outlined it could see."""
    depth_m = own.view.depth_m
    rim = cv2.dilate(cells.astype(np.uint8), _RIM).astype(np.bool_) & ~cells
    nearby_m = cv2.dilate(np.where(cells, depth_m, 0), _RIM)
    is_attached = np.abs(depth_m - nearby_m) <= noise.SAME_SURFACE.at(depth_m.astype(np.float64))
    return bool(np.count_nonzero(rim & is_attached & ~known) > _MAX_UNKNOWN_RIM * rim.sum())


def _in_pixels(cells: Cells, own: Viewed) -> Mask:
    camera = own.frame.camera
    return np.asarray(cv2.resize(cells.astype(np.float32), (camera.width, camera.height)) >= 0.5)
