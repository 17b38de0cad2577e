"""A dataset's map and its reviewers' verdicts on objects, as files."""

from pathlib import Path

from pydantic import ValidationError

from groundqa.dataset import layout
from groundqa.errors import InputError, describe_invalid, refusing_invalid
from groundqa.files import durable
from groundqa.files.text import read_jsonl
from groundqa.mapping.objects import RecordingMap
from groundqa.mapping.verdicts import Lapsed, Verdict, standing, with_verdicts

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
    path, verdicts = root / layout.OBJECT_VERDICTS, []
    for line, row in read_jsonl(path) if path.exists() else ():
        with refusing_invalid(f"{path}:{line}"):
            verdicts.append(Verdict.model_validate(row))
    return verdicts


def lapsed_verdicts(root: Path) -> list[Lapsed]:
    verdicts = read_verdicts(root)
    return standing(read_voted_map(root), verdicts).lapsed if verdicts else []


def write_map(root: Path, voted: RecordingMap) -> None:
    """Store the map with every verdict so far applied."""
    reviewed = voted
    if (verdicts := read_verdicts(root)) or layout.size_and_time(root, layout.VOTED_MAP):
        durable.write_text(root / layout.VOTED_MAP, voted.model_dump_json())
        reviewed = with_verdicts(voted, verdicts)
    durable.write_text(root / layout.MAP, reviewed.model_dump_json())
