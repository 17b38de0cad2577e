"""Which files of a folder make up a bag."""

import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from groundqa.errors import InputError
from groundqa.files.text import parse_yaml, read_text

METADATA = "metadata.yaml"

_ENDING = r"\.(?P<kind>bag|db3|mcap)(\.zstd|\.active)?"  # ROS 1 renames a part when it is closed
_PART_NAME = re.compile(rf"(?i)[^.].*{_ENDING}")  # macOS leaves ._NAME beside copies
_SPLIT_NAMES = (
    re.compile(rf"(?P<number>\d+)_(?P<run>.*)_\d{{4}}_\d\d_\d\d-\d\d_\d\d_\d\d{_ENDING}"),
    re.compile(rf"(?P<run>.*?)[-\d_]*_(?P<number>\d+){_ENDING}"),
)
_FILE_LIST = re.compile(r"^ *relative_file_paths:(?:\s*\[[^\]]*\]|(?:\s*\n *- .*)*)", re.MULTILINE)


def holds_bag(folder: Path) -> bool:
    return bool(_listed(folder) or _parts_by_name(folder))


def bag_parts(folder: Path) -> list[Path]:
    """Those that metadata.yaml lists, or else the folder's one recording, split or not."""
    listed = _listed(folder)
    missing = [part.name for part in listed if not part.is_file()]
    if listed and not missing:
        return listed
    found = _parts_by_name(folder)  # files get renamed, and a crash leaves no metadata.yaml
    if len(found) < len(listed):
        raise InputError(f"{folder} lacks {missing[0]}, which its {METADATA} lists; copy it again")
    return found


def _parts_by_name(folder: Path) -> list[Path]:
    """The only bag file, or the numbered ones in order if they all belong to one recording."""
    names = {path.name for path in folder.iterdir() if path.is_file()}
    names = set(filter(_PART_NAME.fullmatch, names))
    names -= {f"{name}.zstd" for name in names}  # `ros2 bag play` leaves an unpacked copy
    if len(names) == 1:
        return [folder / names.pop()]
    matches = [
        match
        for name in names
        if (match := _SPLIT_NAMES[0].fullmatch(name) or _SPLIT_NAMES[1].fullmatch(name))
    ]
    by_number = {int(match["number"]): folder / match.string for match in matches}
    if len(by_number) < len(matches) or len({match.group("run", "kind") for match in matches}) > 1:
        return []
    return [by_number[number] for number in sorted(by_number)]


def _listed(folder: Path) -> list[Path]:
    # Only this key is parsed: the rest can be megabytes, and says nothing that the files do not.
    with suppress(InputError):
        if found := _FILE_LIST.search(read_text(folder / METADATA)):
            names = parse_yaml(found[0], METADATA)["relative_file_paths"] or []
            return list(dict.fromkeys(folder / PureWindowsPath(str(name)).name for name in names))
    return []
