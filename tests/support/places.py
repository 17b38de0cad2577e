"""Datasets of made-up rooms, with or without a map."""

from dataclasses import replace

import cv2
import numpy as np

from groundqa.dataset import layout
from groundqa.dataset.cases import Case, Choice, write_cases
from groundqa.files.durable import write_bytes, write_text
from groundqa.files.images import encode_jpeg
from groundqa.mapping.objects import MapObject, RecordingMap, View, Waypoint

QUESTIONS = {
    "presence": ("Is there a chair in the image?", ("yes", "no")),
    "horizontal_direction": ("Where is the chair in the image?", ("left", "right")),
    "within_distance": ("Is the chair within 2 m?", ("yes", "no")),
}


def room_picture(room, shift_px=0, brightness=1.0):
    patches = np.random.default_rng(room).integers(0, 256, (6, 10, 3), np.uint8)
    wide = cv2.resize(patches, (160, 96), interpolation=cv2.INTER_NEAREST)
    return (wide[:, shift_px : shift_px + 128] * brightness).astype(np.uint8)


def write_rooms(root, pictures, object_of=lambda _: None):
    """One frame for each picture, asked every question."""
    cases, random = [], np.random.default_rng(0)
    for index, picture in enumerate(pictures):
        write_bytes(root / layout.image_path(index), encode_jpeg(picture))
        cases += [
            Case(
                f"{index}-{family}",
                (layout.image_path(index),),
                question,
                Choice(choices[random.integers(2)], choices),
                family,
                objects=("chair",),
                recording="rooms",
                frame_index=index,
                range_m=2.0,
                object_ids=(object_of(index),),
            )
            for family, (question, choices) in QUESTIONS.items()
        ]
    write_cases(root, cases)
    return cases


def write_corridor(root, stops):
    """A walk past rooms 10 m apart, with one chair in each. A stop at n.5 sees two rooms.

    Each frame also has a case over two frames, and that case's twin.
    """
    cases = write_rooms(root, map(room_picture, range(len(stops))), lambda at: int(stops[at]))
    for case in cases[4::3]:
        images = (layout.image_path(case.frame_index - 1), case.image)
        indices = (case.frame_index - 1, case.frame_index)
        pair = replace(case, id=f"{case.id}-pair", images=images, frame_indices=indices)
        cases += [pair, replace(pair, id=f"{pair.id}-mirrored", twin_of=pair.id)]
    write_cases(root, cases)
    view = {"sighting_id": "a", "box_xyxy": (0, 0, 9, 9), "fit": "plain"}
    chair = {"name": "chair", "state": "sure", "reason": "", "moves": False, "size_m": (1, 1, 1)}
    recording = RecordingMap(
        path=[Waypoint(frame_index=n, position_m=(10 * at, 0, 0)) for n, at in enumerate(stops)],
        objects=[
            MapObject(
                id=room,
                centre_m=(10 * room, 1, 0),
                views=[
                    View(frame_index=n, **view) for n, at in enumerate(stops) if abs(at - room) < 1
                ],
                **chair,
            )
            for room in sorted({int(at) for at in stops})
        ],
    )
    write_text(root / layout.MAP, recording.model_dump_json())
    return cases, recording
