"""Floors and walls that part two objects whose boxes alone would seem related."""

from shapely import LineString, Point

from groundqa.challenge.object_list import SceneObject
from groundqa.challenge.scene import Scene
from groundqa.challenge.solver.fit import NO_FIT, UNLIKELY, Fit, doubt
from groundqa.challenge.solver.relations import is_panel
from groundqa.challenge.solver.words import head_of

_SEEN_FROM_BOTH_SIDES = {"wall", "window", "door", "frame", "column", "floor", "ceiling"}


class Barriers:
    def __init__(self, scene: Scene) -> None:
        self._rooms = scene.rooms
        self._floors = [item for item in scene.objects if head_of(item.label) == "floor"]
        # A thick "wall" is one box around a whole room, and parts nothing.
        self._walls = [
            item for item in scene.objects if head_of(item.label) == "wall" and is_panel(item.box)
        ]

    def _floor_between(self, a: SceneObject, b: SceneObject) -> bool:
        lower, upper = sorted((a.box, b.box), key=lambda box: box.center[2])
        return any(
            lower.center[2] < floor.box.center[2] < upper.center[2]
            and floor.box.footprint.contains(Point(upper.center[:2]))
            for floor in self._floors
            if floor not in (a, b)
        )

    def _wall_between(self, a: SceneObject, b: SceneObject) -> bool:
        ends = [Point(item.box.center[:2]) for item in (a, b)]
        sight = LineString(ends)
        return any(
            all(wall.box.bottom < item.box.center[2] < wall.box.top for item in (a, b))
            and sight.intersects(wall.box.footprint)
            and not any(end.intersects(wall.box.footprint) for end in ends)
            for wall in self._walls
        )

    def together(self, a: SceneObject, b: SceneObject, *, at_a_distance: bool) -> Fit:
        """A wall's box covers its doorways too, so it only casts doubt on "near" and "between"."""
        if self._floor_between(a, b):
            return NO_FIT
        if _SEEN_FROM_BOTH_SIDES & {head_of(a.label), head_of(b.label)}:
            return Fit()
        if self._wall_between(a, b):
            return doubt(f"a wall may part {a} from {b}", UNLIKELY) if at_a_distance else NO_FIT
        rooms = self._rooms.get(a), self._rooms.get(b)
        if at_a_distance and None not in rooms and rooms[0] != rooms[1]:
            return doubt(f"{a} and {b} are in different rooms", UNLIKELY)
        return Fit()
