"""A scene: the objects of its `object_list.txt`, read from a folder or a zip."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from groundqa.challenge.boxes import MAX_COORDINATE_M, OrientedBox
from groundqa.challenge.records import same_spelling
from groundqa.errors import InputError
from groundqa.files.text import decode_text, read_text

OBJECT_LIST = "object_list.txt"
DOUBTS_SUFFIX = ".doubts.json"
# How a map's list writes a heading of zero. The format has no header, and any reader takes this.
MAP_HEADING = "0e0"
MAX_OBJECT_LIST_BYTES = 16 << 20
MAX_OBJECTS = 10_000
MAX_OBJECT_LINE_CHARS = 1_000

_LAYOUT = 'expected: id cx cy cz length width height heading "label"'
# Word processors curl the quotes. A second quoted word is a colour, in some teams' lists.
_QUOTED = re.compile(r'["\u201c\u201d]([^"\u201c\u201d]*)["\u201c\u201d]')


@dataclass(frozen=True)
class SceneObject:
    id: int
    label: str
    box: OrientedBox
    color_name: str | None = None

    def __str__(self) -> str:
        return f"{self.label} {self.id}"

    def __hash__(self) -> int:
        return self.id


def _label_and_color(rest: str) -> tuple[str, str | None]:
    quoted = [" ".join(text.split()) for text in _QUOTED.findall(rest)]
    if quoted and len(quoted) <= 2 and not _QUOTED.sub("", rest).strip():
        return quoted[0] or "unknown", quoted[1] if len(quoted) == 2 else None
    if re.search(r'["\u201c\u201d]|^[-+.\d]+(\s|$)', rest):
        raise ValueError(f"cannot read the label {rest!r}; {_LAYOUT}")
    return " ".join(rest.strip("'").split()) or "unknown", None


def parse_object(line: str) -> SceneObject:
    """Raises ValueError, with a message for the user, if the line is not an object."""
    if len(line) > MAX_OBJECT_LINE_CHARS:
        raise ValueError(f"the line is over {MAX_OBJECT_LINE_CHARS:,} characters; {_LAYOUT}")
    fields = line.replace("\u2212", "-").split(maxsplit=8)
    try:
        object_id = int(fields[0])
        x, y, z, length, width, height, heading = numbers = [float(text) for text in fields[1:8]]
    except (ValueError, IndexError):
        raise ValueError(f"not an object; {_LAYOUT}, with a point for decimals") from None
    if not all(abs(number) <= MAX_COORDINATE_M for number in numbers):
        raise ValueError("a number is not finite or is too large; give metres and radians")
    if min(length, width, height) < 0:
        raise ValueError("a size is negative; give full edge lengths")
    label, color_name = _label_and_color("".join(fields[8:]).strip())
    box = OrientedBox((x, y, z), (length, width, height), heading)
    return SceneObject(object_id, label, box, color_name)


def parse_object_list(text: str, name: str) -> dict[str, SceneObject]:
    """Every object of the file, in order, under the line that gave it."""
    objects: dict[str, SceneObject] = {}
    first_lines: dict[int, int] = {}
    for number, raw_line in enumerate(text.split("\n"), 1):
        line = raw_line.lstrip("\ufeff").strip()
        if not line or line.startswith("#"):
            continue
        try:
            parsed = parse_object(line)
        except ValueError as error:
            raise InputError(f"{name}:{number}: {error}") from None
        if (first := first_lines.setdefault(parsed.id, number)) != number:
            raise InputError(f"{name}:{number}: id {parsed.id} is also on line {first}; keep one")
        objects[line] = parsed
        if len(objects) > MAX_OBJECTS:
            raise InputError(f"{name} is over the limit of {MAX_OBJECTS:,} objects; split it")
    if not objects:
        raise InputError(f"{name} lists no objects; {_LAYOUT} on each line")
    return objects


@dataclass(frozen=True)
class Shade:
    name: str
    share: float  # of the object's points, from 0 to 1
    rgb: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Region:
    id: int
    label: str


@dataclass(frozen=True)
class ChallengeScene:
    objects: tuple[SceneObject, ...]
    lines: tuple[str, ...] = ()  # of object_list.txt
    shades: Mapping[SceneObject, tuple[Shade, ...]] = field(default_factory=dict)  # largest first
    nyu_labels: Mapping[SceneObject, str] = field(default_factory=dict)
    rooms: Mapping[SceneObject, Region] = field(default_factory=dict)
    edges: frozenset[tuple[str, int, int]] = frozenset()  # ("on", the cup's id, the table's id)
    mapped_list: Path | None = None  # its object list, if a map's doubts lie beside that

    @property
    def is_from_a_map(self) -> bool:
        """Whether it holds only the objects that a recording's map was sure of."""
        return any(line.split()[7] == MAP_HEADING for line in self.lines)

    def has_room(self, label: str) -> bool:
        return any(same_spelling(label, room.label) for room in self.rooms.values())


def doubts_path(object_list: Path) -> Path:
    """The file beside a map's object list, with what the map is unsure of and has not seen."""
    return object_list.with_name(f"{object_list.stem}{DOUBTS_SUFFIX}")


def entry_named(folder: Path | None, name: str) -> Path | None:
    """Looked up among the folder's entries, so that a name is never taken for a path."""
    if folder is None or not folder.is_dir():
        return None
    alike = sorted(path for path in folder.iterdir() if same_spelling(path.name, name))
    return next((path for path in alike if path.name == name), alike[0] if alike else None)


def _read_from_zip(path: Path) -> tuple[str, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.namelist()
                if PurePosixPath(member.replace("\\", "/")).name.lower() == OBJECT_LIST
            ]
            if len(members) != 1:
                raise InputError(
                    f"{path} has {len(members)} files named {OBJECT_LIST}; it needs one"
                )
            with archive.open(members[0]) as file:
                content = file.read(MAX_OBJECT_LIST_BYTES + 1)
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise InputError(f"cannot read {path}: {error}; download it again or unpack it") from None
    name = f"{path}/{members[0]}"
    if len(content) > MAX_OBJECT_LIST_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_OBJECT_LIST_BYTES >> 20} MiB")
    return decode_text(content, name), name


def load_scene(scenes_dir: Path, name: str) -> ChallengeScene | None:
    """None if the folder does not have the scene."""
    is_the_scene = same_spelling(scenes_dir.resolve().name, name)
    folder = entry_named(scenes_dir, name) or (scenes_dir if is_the_scene else None)
    # Unpacking `loft.zip` into a folder of its own gives `loft/loft/`.
    path = entry_named(folder, OBJECT_LIST) or entry_named(entry_named(folder, name), OBJECT_LIST)
    if path:
        text, source = read_text(path, MAX_OBJECT_LIST_BYTES), str(path)
    elif archive := entry_named(scenes_dir, f"{name}.zip"):
        text, source = _read_from_zip(archive)
    else:
        return None
    objects = parse_object_list(text, source)
    mapped_list = path if path and doubts_path(path).exists() else None
    return ChallengeScene(tuple(objects.values()), tuple(objects), mapped_list=mapped_list)
