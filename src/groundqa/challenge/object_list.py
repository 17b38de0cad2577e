"""The simulator's `object_list.txt`: an id, an oriented box and a label on each line."""

import re
from dataclasses import dataclass
from functools import lru_cache

from groundqa.challenge.boxes import MAX_COORDINATE_M, OrientedBox
from groundqa.errors import InputError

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


@lru_cache(maxsize=MAX_OBJECTS)  # a truth file repeats its scene's list on every line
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
