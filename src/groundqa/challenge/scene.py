"""What is known about one scene: its objects, and VLA-3D's facts about them where given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from groundqa.challenge.object_list import SceneObject
from groundqa.challenge.records import same_spelling


@dataclass(frozen=True)
class Shade:
    name: str
    share: float  # of the object's points, from 0 to 1
    rgb: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Room:
    id: int
    label: str


@dataclass(frozen=True)
class Scene:
    objects: tuple[SceneObject, ...]
    lines: tuple[str, ...] = ()  # of object_list.txt
    shades: Mapping[SceneObject, tuple[Shade, ...]] = field(default_factory=dict)  # largest first
    nyu_labels: Mapping[SceneObject, str] = field(default_factory=dict)
    rooms: Mapping[SceneObject, Room] = field(default_factory=dict)
    edges: frozenset[tuple[str, int, int]] = frozenset()  # ("on", the cup's id, the table's id)

    def has_room(self, label: str) -> bool:
        return any(same_spelling(label, room.label) for room in self.rooms.values())
