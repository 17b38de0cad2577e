"""A dataset's map and its reviewers' verdicts on objects, as files."""

from pathlib import Path

from pydantic import ValidationError

from groundqa.dataset import layout
from groundqa.dataset.reviews import parse_line
from groundqa.errors import InputError, describe_invalid
from groundqa.files import durable
from groundqa.files.text import read_lines
from groundqa.mapping.objects import RecordingMap
from groundqa.mapping.verdicts import VERSION, Lapsed, Verdict, standing, with_verdicts

MAX_MAP_BYTES = 2 << 30  # a million frames with a dozen objects in each


def read_map(root: Path, path: str = layout.MAP) -> RecordingMap:
    """The map with its verdicts applied. It is empty for a dataset that has none."""
    if not (state := layout.size_and_time(root, path)):
        return RecordingMap()
    if state[0] > MAX_MAP_BYTES:
        raise InputError(f"{root / path} is over the limit of {MAX_MAP_BYTES:,} bytes")
    try:
        return RecordingMap.model_validate_json((root / path).read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{root / path} is damaged or of a newer format ({describe_invalid(error)}); "
            "upgrade GroundQA, or delete it and generate again"
        ) from None


def read_voted_map(root: Path) -> RecordingMap:
    """The map as the votes alone judge it, with the objects that reviewers have joined apart."""
    has_verdicts = layout.size_and_time(root, layout.VOTED_MAP)
    return read_map(root, layout.VOTED_MAP if has_verdicts else layout.MAP)


def read_verdicts(root: Path) -> list[Verdict]:
    path = root / layout.OBJECT_VERDICTS
    lines = read_lines(path) if path.exists() else ()
    return [parse_line(Verdict, VERSION, text, path, line) for line, text in lines]


def lapsed_verdicts(root: Path) -> list[Lapsed]:
    verdicts = read_verdicts(root)
    return standing(read_voted_map(root), verdicts).lapsed if verdicts else []


def write_map(root: Path, voted: RecordingMap) -> None:
    """Store the map with every verdict so far applied."""
    reviewed = voted
    if (verdicts := read_verdicts(root)) or layout.size_and_time(root, layout.VOTED_MAP):
        durable.write_text(root / layout.VOTED_MAP, voted.model_dump_json())
        reviewed = with_verdicts(voted, standing(voted, verdicts))
    durable.write_text(root / layout.MAP, reviewed.model_dump_json())
