"""The frames that a case of several images may show, and which of them overlap."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from groundqa.geometry.floor import Points
from groundqa.mapping.pose_jumps import Landmarks
from groundqa.mapping.range_image import RangeImage
from groundqa.observation.sightings import Observation, Sighting

_MIN_OVERLAP = 0.25  # of the earlier image's surfaces
_MIN_OVERLAP_AHEAD = 0.1  # if the later image is mostly a closer look at that part
_MAX_TURN_DEG = 90  # from the other side, the same surfaces are hard to recognise
_COMPARED_VIEWPOINTS = 24
_SAMPLES = 96
_STRAY_SCORE = 1 / 2
# A frame is a new viewpoint after any of these. Things move while a camera stands still.
_MIN_STEP_M, _MIN_TURN_DEG, _MIN_WAIT_S = 0.15, 5, 1.0


class Viewpoint(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    frame_index: int
    ahead: tuple[float, float, float]  # its line of sight
    image_size: tuple[int, int]
    overlaps: tuple[int, ...] = Field(max_length=_COMPARED_VIEWPOINTS)  # earlier ones' frames
    steady_since: int = 0  # no two viewpoints from that frame to this show a jump in the poses
    credible: dict[str, str] = {}  # the name of each sighting that is no stray, by its id


class _Recent(NamedTuple):
    frame_index: int
    time_s: float
    image: RangeImage
    sample_xyz: Points
    landmarks: Landmarks


class _Box(NamedTuple):
    sighting_id: str
    name: str
    score: float  # infinite where something better than a score speaks for it


def viewpoints(observations: Iterable[tuple[int, Observation]]) -> list[Viewpoint]:
    """The observed frames that differ from the one before, each with the earlier ones it overlaps.

    A box is a stray if the namer does not back it and it scores far below the name's sure boxes.
    """
    found, sure_scores = [], defaultdict[str, list[float]](list)
    for viewpoint, observation in _linked(observations):
        standing = [one for one in observation.sightings if not (one.ruled_out or one.is_pointed)]
        found.append((viewpoint, list(map(_box, standing))))
        for one in standing:
            sure_scores[one.name] += [one.confidence] if one.is_sure and one.confidence else []
    least = {name: _STRAY_SCORE * median(scores or [0]) for name, scores in sure_scores.items()}
    return [
        viewpoint.model_copy(
            update={"credible": {at: name for at, name, score in boxes if score >= least[name]}}
        )
        for viewpoint, boxes in found
    ]


def _box(sighting: Sighting) -> _Box:
    score = None if sighting.is_sure or sighting.suits_namer else sighting.confidence
    return _Box(sighting.id, sighting.name, math.inf if score is None else score)


def _linked(
    observations: Iterable[tuple[int, Observation]],
) -> Iterator[tuple[Viewpoint, Observation]]:
    """Two views overlap if the later measures the earlier's surfaces again.

    So a wall between them breaks their link. No link reaches back past a jump in the poses.
    """
    recent: deque[_Recent] = deque(maxlen=_COMPARED_VIEWPOINTS)
    steady_since = 0
    for index, observation in observations:
        if not (observation.names and observation.range_grid and observation.world_from_camera):
            continue
        image, time_s = RangeImage.of(observation), observation.image_ts
        if (recent and _repeats(recent[-1], image, time_s)) or not len(image.cells):
            continue
        sample_xyz = np.random.default_rng(0).choice(image.surface_xyz, _SAMPLES)
        latest = _Recent(index, time_s, image, sample_xyz, Landmarks(image, observation.sightings))
        if before_jump := next((one for one in reversed(recent) if _clash(one, latest)), None):
            steady_since = before_jump.frame_index + 1
            while recent and recent[0].frame_index < steady_since:
                recent.popleft()
        viewpoint = Viewpoint(
            frame_index=index,
            ahead=image.rotation[:, 2].round(3).tolist(),
            image_size=(image.camera.width, image.camera.height),
            overlaps=tuple(_overlapped(recent, latest)) if recent else (),
            steady_since=steady_since,
        )
        yield viewpoint, observation
        recent.append(latest)


def _clash(one: _Recent, other: _Recent) -> bool:
    is_comparable = _turn_deg(one.image, other.image) <= _MAX_TURN_DEG
    return is_comparable and one.landmarks.contradict(other.landmarks)


def _overlapped(recent: Sequence[_Recent], latest: _Recent) -> Iterator[int]:
    image = latest.image
    meets = image.meets(image.locate(np.vstack([one.sample_xyz for one in recent])))
    for one, share in zip(recent, meets.reshape(-1, _SAMPLES).mean(axis=1), strict=True):
        if _turn_deg(one.image, image) > _MAX_TURN_DEG:
            continue
        if share >= _MIN_OVERLAP or (
            share >= _MIN_OVERLAP_AHEAD
            and one.image.meets(one.image.locate(latest.sample_xyz)).mean() >= 2 * _MIN_OVERLAP
        ):
            yield one.frame_index


def _repeats(last: _Recent, image: RangeImage, time_s: float) -> bool:
    return bool(
        abs(time_s - last.time_s) < _MIN_WAIT_S
        and math.dist(image.position, last.image.position) < _MIN_STEP_M
        and _turn_deg(last.image, image) < _MIN_TURN_DEG
    )


def _turn_deg(one: RangeImage, other: RangeImage) -> float:
    cosine = float(one.rotation[:, 2] @ other.rotation[:, 2])
    return math.degrees(math.acos(max(-1, min(1, cosine))))
