"""A mapped scene, and its two files: `object_list.txt`, and beside it what a list cannot say."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from groundqa.challenge.boxes import MAX_COORDINATE_M, OrientedBox
from groundqa.challenge.mapped.space import Area, Coordinate, SeenSpace
from groundqa.challenge.scene import (
    MAP_HEADING,
    MAX_OBJECT_LIST_BYTES,
    MAX_OBJECTS,
    SceneObject,
    doubts_path,
    parse_object_list,
)
from groundqa.errors import InputError, refusing_invalid
from groundqa.files import durable
from groundqa.files.text import read_json, read_text
from groundqa.mapping.objects import State

_Length = Annotated[float, Field(ge=0, le=MAX_COORDINATE_M)]
_Vector = tuple[Coordinate, Coordinate, Coordinate]


class MappedObject(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: int
    name: str
    centre_m: _Vector
    size_m: tuple[_Length, _Length, _Length]
    heading_rad: Coordinate = 0
    state: State = State.sure
    is_firm: bool = True  # sure enough for a verdict to rest on it
    was_ever_sure: bool = True
    moves: bool = False

    @cached_property
    def item(self) -> SceneObject:
        return SceneObject(
            self.id, self.name, OrientedBox(self.centre_m, self.size_m, self.heading_rad)
        )

    @property
    def line(self) -> str:
        name = self.name.translate(dict.fromkeys(map(ord, '"\u201c\u201d'), "'"))
        heading = self.heading_rad or MAP_HEADING
        return " ".join(map(str, (self.id, *self.centre_m, *self.size_m, heading, f'"{name}"')))

    def __hash__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return self is other

    def __str__(self) -> str:
        return str(self.item)


class MappedScene(BaseModel):
    """Metres, with z up. With no `space`, anything may be anywhere that no object is listed."""

    format_version: Literal[1] = 1
    names: list[str]  # those that were looked for
    names_in_every_frame: list[str] = []
    objects: list[MappedObject] = Field(max_length=10 * MAX_OBJECTS, fail_fast=True)
    path_m: list[_Vector] = Field(default=[], fail_fast=True)  # the camera's
    space: SeenSpace | None = None

    _areas: dict[bool, Area] = {}

    def area(self, *, ends_at_doors: bool) -> Area | None:
        if self.space and ends_at_doors not in self._areas:
            self._areas[ends_at_doors] = self.space.area(self.path_m, ends_at_doors=ends_at_doors)
        return self._areas.get(ends_at_doors)


def write_object_list(scene: MappedScene, path: Path) -> int:
    """Write the sure objects, and the rest beside them. Return how many are sure."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write, such as object_list.txt")
    lines = [one.line for one in scene.objects if one.state == State.sure]
    durable.write_text(doubts_path(path), scene.model_dump_json())
    durable.write_text(path, "".join(f"{line}\n" for line in lines))
    return len(lines)


def read_doubts(path: Path) -> MappedScene:
    with refusing_invalid(f"{path} is damaged or of a newer format"):
        return MappedScene.model_validate(read_json(path))


def read_object_list(path: Path) -> MappedScene:
    """The list says which objects are sure, so a line that was added, mended or removed holds."""
    text, beside = read_text(path, MAX_OBJECT_LIST_BYTES), doubts_path(path)
    scene = read_doubts(beside) if beside.exists() else MappedScene(names=[], objects=[])
    items = parse_object_list(text, str(path)).values() if text.strip() or not scene.names else []
    written = {one.item: one for one in scene.objects if one.state == State.sure}
    listed = {item.id: written.get(item) or _as_listed(item) for item in items}
    if written and listed and not written.keys() & {one.item for one in listed.values()}:
        raise InputError(
            f"{beside} is of another map than {path.name}; write both again, or remove it"
        )
    others = [one for one in scene.objects if one.state != State.sure and one.id not in listed]
    names = [*scene.names, *(one.name for one in listed.values())]
    changes = {"objects": [*listed.values(), *others], "names": list(dict.fromkeys(names))}
    return scene.model_copy(update=changes)


def without_doubts(items: Sequence[SceneObject]) -> MappedScene:
    """A map's list alone, for which all space is unseen."""
    names = list(dict.fromkeys(item.label for item in items))
    return MappedScene(names=names, objects=list(map(_as_listed, items)))


def _as_listed(item: SceneObject) -> MappedObject:
    box = item.box
    return MappedObject(
        id=item.id,
        name=item.label,
        centre_m=box.center,
        size_m=box.size,
        heading_rad=box.heading_rad,
    )
