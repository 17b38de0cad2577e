"""Small inputs and outputs for teams that have none. The logger reads any object shaped alike.

Lengths are metres in the map frame, and headings are radians about +Z.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Vector3:
    x: float
    y: float
    z: float = 0.0


@dataclass(frozen=True)
class Quaternion:
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    w: float = 1.0


@dataclass(frozen=True)
class Pose:
    position: Vector3
    orientation: Quaternion = Quaternion()


@dataclass(frozen=True)
class Question:
    """With no `type`, the logger works it out from the first words of the text."""

    text: str
    type: Literal["numerical", "object_reference", "instruction_following"] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class VLMInput:
    """What the robot knew on one tick.

    `image` is (H, W, 3) in OpenCV's BGR order. Each cloud is (N, 4): x, y, z, then intensity or
    traversal cost. `stamps` says when each was captured, in seconds on the clock of `tick_time`,
    keyed by the field's name.
    """

    tick_id: int
    tick_time: float
    question: Question | None = None
    pose: Pose | None = None
    image: NDArray[np.uint8] | None = None
    registered_scan: NDArray[np.floating[Any]] | None = None
    sensor_scan: NDArray[np.floating[Any]] | None = None
    terrain_local: NDArray[np.floating[Any]] | None = None
    terrain_ext: NDArray[np.floating[Any]] | None = None
    stamps: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class NumericalResponse:
    kind: Literal["numerical"] = field(default="numerical", init=False)
    value: int
    rationale: str | None = None


@dataclass(frozen=True)
class ObjectReferenceResponse:
    """A box around the object. `size` holds full edge lengths."""

    kind: Literal["object_reference"] = field(default="object_reference", init=False)
    label: str
    object_id: int
    center: Vector3
    size: Vector3
    heading: float = 0.0
    rationale: str | None = None


@dataclass(frozen=True)
class Waypoint:
    x: float
    y: float
    heading: float = 0.0


@dataclass(frozen=True)
class WaypointPathResponse:
    kind: Literal["waypoint_path"] = field(default="waypoint_path", init=False)
    waypoints: Sequence[Waypoint]
    rationale: str | None = None
