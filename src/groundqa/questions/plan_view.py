"""Evidence to draw from above: where the cameras and objects stood, and what was measured."""

import math
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field

from groundqa.geometry.camera import Pinhole

_MAX_SHAPES = 200
_OUTLINE_SLACK_M = 0.03

Place = tuple[float, float]  # metres to the page's right and down


class _Shape(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Camera(_Shape):
    frame_index: int
    at: Place
    heading_deg: float  # clockwise on the page, from its right
    field_deg: float


class Footprint(_Shape):
    name: str
    outline: list[Place] = Field(min_length=1, max_length=_MAX_SHAPES)
    is_asked: bool = True  # the others only show the surroundings


class Line(_Shape):
    start: Place
    end: Place
    caption: str


class Angle(_Shape):
    vertex: Place
    ahead: Place
    target: Place
    caption: str


class PlanView(BaseModel):
    """A drawing of the floor's plane. Its methods take positions in the recording's world."""

    up: tuple[float, float, float]
    cameras: list[Camera] = Field(default=[], max_length=_MAX_SHAPES)
    footprints: list[Footprint] = Field(default=[], max_length=_MAX_SHAPES)
    lines: list[Line] = Field(default=[], max_length=_MAX_SHAPES)
    angles: list[Angle] = Field(default=[], max_length=_MAX_SHAPES)

    def add_camera(
        self, frame_index: int, world_from_camera: NDArray[np.float64], camera: Pinhole
    ) -> None:
        right, down = world_from_camera[:3, 2] @ page_axes(self.up)
        self.cameras.append(
            Camera(
                frame_index=frame_index,
                at=self._place(world_from_camera[:3, 3]),
                heading_deg=round(math.degrees(math.atan2(down, right)), 1),
                field_deg=round(math.degrees(2 * math.atan(camera.width / 2 / abs(camera.fx))), 1),
            )
        )

    def add_footprint(self, name: str, points_xyz: ArrayLike, *, is_asked: bool = True) -> None:
        """Add the outline of an object's points (N, 3), or of its box's corners."""
        places = np.asarray(points_xyz, np.float64).reshape(-1, 3) @ page_axes(self.up)
        origin = places[0]  # a surveyed world is too large for OpenCV's single precision
        hull = cv2.convexHull((places - origin).astype(np.float32))
        corners = cv2.approxPolyDP(hull, _OUTLINE_SLACK_M, closed=True)[:, 0] + origin
        if len(self.footprints) < _MAX_SHAPES:
            outline = corners.round(2).tolist()[:_MAX_SHAPES]
            self.footprints.append(Footprint(name=name, outline=outline, is_asked=is_asked))

    def add_line(self, start_xyz: ArrayLike, end_xyz: ArrayLike, caption: str = "") -> None:
        start, end = self._place(start_xyz), self._place(end_xyz)
        self.lines.append(Line(start=start, end=end, caption=caption))

    def add_angle(
        self, vertex_xyz: ArrayLike, ahead_xyz: ArrayLike, target_xyz: ArrayLike, caption: str
    ) -> None:
        """Add the turn of someone who stands at `vertex_xyz`, from facing ahead to the target."""
        vertex, ahead, target = map(self._place, (vertex_xyz, ahead_xyz, target_xyz))
        self.angles.append(Angle(vertex=vertex, ahead=ahead, target=target, caption=caption))

    def mirrored(self) -> Self:
        """The place as a twin's pictures show it."""

        def flipped(shape: _Shape) -> dict[str, object]:
            fields = dict(shape)
            for key in fields.keys() & {"at", "start", "end", "vertex", "ahead", "target"}:
                fields[key] = (-fields[key][0], fields[key][1])
            if isinstance(shape, Footprint):
                fields["outline"] = [(-right, down) for right, down in shape.outline]
            if isinstance(shape, Camera):
                fields["heading_deg"] = 180 - shape.heading_deg
            return fields

        shapes = {key: list(map(flipped, value)) for key, value in self if key != "up"}
        return self.model_validate({"up": self.up, **shapes})

    def _place(self, point_xyz: ArrayLike) -> Place:
        right, down = (np.asarray(point_xyz, np.float64) @ page_axes(self.up)).round(2).tolist()
        return right, down


def page_axes(up: ArrayLike) -> NDArray[np.float64]:
    """The world's directions of a page's right and down, as columns, for a view from above."""
    up = np.asarray(up, np.float64)
    up = up / length if (length := np.linalg.norm(up)) else np.array([0.0, 0.0, 1.0])
    right = np.cross(np.eye(3)[np.argmin(np.abs(up))], up)
    right /= np.linalg.norm(right)
    return np.column_stack((right, np.cross(right, up)))
