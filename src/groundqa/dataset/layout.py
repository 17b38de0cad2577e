"""Where each file of a dataset lies."""

import os
import posixpath
import re
from pathlib import Path
from stat import S_ISREG

from groundqa.questions.records import MIRRORED as MIRRORED

# 2 added numbers, points and two-image cases, and 3 twins and up to 8 images. All read as they are.
FORMAT_VERSION = 3

CASES = "cases.jsonl"
LABELS = "labels.jsonl"
DETAILS = "details.jsonl"
LISTS = (CASES, LABELS, DETAILS)
AUDIT = "audit"
RUN_RECORD = "audit/run.json"
MERGE_RECORD = "audit/merge.json"
WRITER_LOCK = "audit/.lock"
MAP = "audit/map.json"
VOTED_MAP = "audit/map-before-review.json"
OBJECT_VERDICTS = "reviews/objects.jsonl"
RELABELLING = "reviews/.relabelling"  # there from storing verdicts until every label follows them
OBSERVATIONS = "audit/observations"
STAGING = "audit/.staging"

FRAME_MARKER = "frame.json"
FRAME_GROUND_TRUTH = "ground_truth.json"
FRAME_CASES = "cases.json"
FRAME_LABELS = "labels.json"
FRAME_CONTENT = (FRAME_GROUND_TRUTH, FRAME_CASES, FRAME_LABELS)


def frame_name(index: int) -> str:
    return f"frame-{index:06d}"


def image_path(index: int) -> str:
    """The frame's public image, relative to the dataset."""
    return f"assets/{frame_name(index)}.jpg"


def mirror_of(path: str) -> str:
    """The path of a picture's mirrored copy, or of a mirrored copy's original."""
    stem, suffix = posixpath.splitext(path)
    return (stem.removesuffix(MIRRORED) if stem.endswith(MIRRORED) else stem + MIRRORED) + suffix


def unmirrored(image: str) -> str:
    """The frame's own picture, given that or its mirrored copy."""
    return re.sub(rf"(frame-[0-9]{{6,}}){MIRRORED}(?=\.jpg$)", r"\1", image)


def earlier_index_of(image: str) -> int | None:
    """The frame that a picture shows, if it has such a name. Format 2 had `frame-N-from-M.jpg`."""
    named = re.search(r"(?:frame|-from)-([0-9]{6,10})(?:-mirrored)?\.jpg$", image)
    return int(named[1]) if named else None


def mask_path(case_id: str) -> str:
    return f"masks/{case_id}.png"


def frame_folder(root: Path, index: int) -> Path:
    return root / AUDIT / frame_name(index)


def record_path(index: int, name: str) -> str:
    """One of the frame's private files, relative to the dataset."""
    return f"{AUDIT}/{frame_name(index)}/{name}"


def observation_path(index: int) -> str:
    return f"{OBSERVATIONS}/{frame_name(index)}.jsonl"


def size_and_time(root: Path, path: str) -> tuple[int, int] | None:
    """A file's size and the time it was written, or None if it is not there.

    Every host that mounts the file sees these alike. This is called several times for every frame,
    and pathlib would take most of that time.
    """
    try:
        state = os.stat(f"{root}/{path}")  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None
    return (state.st_size, state.st_mtime_ns) if S_ISREG(state.st_mode) else None


def is_complete(root: Path, index: int) -> bool:
    return size_and_time(root, record_path(index, FRAME_MARKER)) is not None


def split_path(root: Path, name: str) -> Path:
    return root / "splits" / f"{name}.txt"


def complete_frames(root: Path) -> list[int]:
    """The indices of the frames that have a completion marker, in order."""
    return [index for index in frame_indices_in(root / AUDIT) if is_complete(root, index)]


def frame_indices_in(folder: Path, suffix: str = "") -> list[int]:
    """The indices of the frames that a folder's entries are named after, in order."""
    pattern = re.compile(rf"frame-([0-9]{{6,}}){re.escape(suffix)}")
    found = (pattern.fullmatch(path.name) for path in (folder.iterdir() if folder.is_dir() else ()))
    return sorted({int(match[1]) for match in found if match})
