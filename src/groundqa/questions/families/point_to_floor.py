"""A point on observed, empty floor beside an object."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self

import numpy as np
import scipy

from groundqa.questions.checks import point_in, the_floor_view, the_only, the_solid
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection
from groundqa.questions.wording import other_side

REACH_M = 0.5
_MAX_BASE_M = 0.5  # legs are often too thin to measure, but a lamp on a desk has no floor beside it
_MIN_AREA_M2 = 0.05
_CELL_M = 0.05
_WIDEST_ANGLE_DEG = 55  # from the side's own direction, so that a corner belongs to both its sides
_SIDES: dict[Literal["left", "right", "front"], tuple[str, tuple[int, int]]] = {
    "left": ("to the left of", (-1, 0)),
    "right": ("to the right of", (1, 0)),
    "front": ("in front of", (0, -1)),
}


class PointToFloor(ObjectFamily):
    name = "point_to_floor"
    ability = "pointing"
    has_twins = True
    template = "Point to free floor just {side} the {name}."
    hint = 'exactly one stands on visible floor. Add "side": "left", "right" or "front".'
    answer_type = "point"
    needs = "cloud"
    uses_seen_space = True
    revision = 2
    reasons = {
        "not_on_floor": "The object is not seen to stand on the floor.",
        "no_free_floor": "Too little empty floor was observed on that side.",
    }

    side: Literal["left", "right", "front"]

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        return (cls(object_query=name, side=side) for name in context.single for side in _SIDES)

    @property
    def id_words(self) -> str:
        return f"{self.object_query} floor {self.side}"

    def mirrored(self) -> Self:
        return self.model_copy(update={"side": other_side(self.side)})

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"name": self.object_query, "side": _SIDES[self.side][0]}

    def answer(self, context: Context) -> Label:
        view, name, (words, direction) = (
            the_floor_view(context),
            self.object_query,
            _SIDES[self.side],
        )
        solid = the_solid(context, name)
        body_xyz = view.floor.level(solid.measured_xyz)
        base_m = view.floor.height_m(solid.outline_xyz).min()
        if base_m > _MAX_BASE_M:
            raise Rejection("not_on_floor", f"its lowest part in view is {base_m:.2f} m up")

        # It must be on that side in the picture as well as on the floor.
        box = the_only(context.scene, name)[0].box_xyxy
        rows, columns = np.indices(view.floor_mask.shape)
        in_picture = {
            "left": columns < box.x_min + box.width / 4,
            "right": columns > box.x_max - box.width / 4,
            "front": (box.x_min <= columns) & (columns <= box.x_max) & (rows > box.centre[1]),
        }
        target = view.floor_mask & in_picture[self.side]
        footprint = scipy.spatial.KDTree(body_xyz[:, :2])
        apart_m, nearest = footprint.query(view.pixel_xy[target])
        outwards_m = (view.pixel_xy[target] - footprint.data[nearest]) @ direction
        is_on_side = outwards_m >= apart_m * np.cos(np.radians(_WIDEST_ANGLE_DEG))
        target[target] = (apart_m <= REACH_M) & is_on_side
        target = view.free(target)

        area_m2 = len(np.unique(view.pixel_xy[target] // _CELL_M, axis=0)) * _CELL_M**2
        explanation = f"{area_m2:.2f} square meters of empty floor were seen {words} the {name}"
        if area_m2 < _MIN_AREA_M2 or target.sum() < context.scene.gates.grounding.min_mask_area_px:
            raise Rejection("no_free_floor", explanation)
        return point_in(context, target, explanation)
