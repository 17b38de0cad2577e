"""A dataset's map and observations as a mapped scene."""

import math
import random
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from groundqa import steps
from groundqa.challenge.mapped.carving import RangeView, carve
from groundqa.challenge.mapped.scene import MappedObject, MappedScene
from groundqa.challenge.mapped.space import Points
from groundqa.dataset.object_listing import why_no_map
from groundqa.dataset.object_map import read_map
from groundqa.dataset.observations import ObservationLost, ObservationStore
from groundqa.errors import InputError
from groundqa.generation.observing import ObservedFrame
from groundqa.mapping.objects import MapObject, RecordingMap, State
from groundqa.observation.sightings import Observation
from groundqa.observation.vocabulary import differ

MAX_FRAMES = 1_000  # fewer frames see less, which can only leave more untold
_MAX_WAYPOINTS = 2_000
_SAME_BOX_IOU = 0.7


def scene_of_dataset(root: Path) -> MappedScene:
    recording_map = read_map(root)
    if not recording_map.path:
        raise InputError(f"{root.name} has no map: {why_no_map(root)}")
    indices = [one.frame_index for one in recording_map.path]
    store, observations = ObservationStore(root), []
    # At random, since a stride could take the same side of every panorama.
    chosen = sorted(random.Random(0).sample(indices, min(len(indices), MAX_FRAMES)))
    for index in steps.counted("Reading what was seen", chosen):
        try:
            if seen := store.body(index, ObservedFrame).observation:
                observations.append(seen.model_copy(update={"sightings": ()}))
        except ObservationLost:
            continue  # what it saw counts as unseen
    return scene_of_map(recording_map, observations)


def scene_of_map(recording_map: RecordingMap, observations: list[Observation]) -> MappedScene:
    upright = _upright_from_world(recording_map.up)
    views = [
        RangeView(one.camera, upright @ one.world_from_camera, one.range_grid)
        for one in observations
        if one.world_from_camera and one.range_grid
    ]
    sought = [set(one.names) for one in observations if one.names]
    waypoints = recording_map.path[:: math.ceil(len(recording_map.path) / _MAX_WAYPOINTS)]
    return MappedScene(
        names=sorted({one.name for one in recording_map.objects}.union(*sought)),
        names_in_every_frame=sorted(set.intersection(*sought)) if sought else [],
        objects=[_object(one, recording_map, upright[:3, :3]) for one in recording_map.objects],
        path_m=(np.array([one.position_m for one in waypoints]) @ upright[:3, :3].T).tolist(),
        space=carve(views),
    )


def _upright_from_world(up: tuple[float, float, float] | None) -> Points:
    """Turn the axis that is nearest to `up` into z. `up` itself may lean as the camera did."""
    transform = np.eye(4)
    if up and any(up):
        axis = int(np.argmax(np.abs(up)))
        turn, _ = Rotation.align_vectors([0, 0, 1], np.eye(3)[axis] * np.sign(up[axis]))
        transform[:3, :3] = turn.as_matrix().round()
    return transform


def _is_firm(one: MapObject, recording_map: RecordingMap) -> bool:
    """Whether its sure views outnumber those that miss it or box it under another name too.

    A verdict on a whole room asks more of an object than the labels of one frame do.
    """
    if one.state != State.sure or one.moves:
        return False
    sightings = [view for view in one.views if view.sighting_id]
    disputed = {
        view.frame_index
        for view in sightings
        for other, its in recording_map.views_in(view.frame_index)
        if its.sighting_id
        and differ(one.name, other.name)
        and view.box_xyxy.iou(its.box_xyxy) >= _SAME_BOX_IOU
    }
    against = len(one.views) - len(sightings) + len(disputed)
    return one.is_reviewed or sum(view.was_sure for view in sightings) > against


def _object(one: MapObject, recording_map: RecordingMap, turn: Points) -> MappedObject:
    return MappedObject(
        id=one.id,
        name=one.name,
        centre_m=(turn @ one.centre_m).tolist(),
        size_m=np.abs(turn @ one.size_m).tolist(),
        state=one.state,
        is_firm=_is_firm(one, recording_map),
        was_ever_sure=one.is_reviewed or any(view.was_sure for view in one.views),
        moves=one.moves,
    )
