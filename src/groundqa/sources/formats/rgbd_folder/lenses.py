"""Finding the files in which an RGB-D folder keeps its lenses and its depth unit."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from groundqa.errors import InputError
from groundqa.files.text import read_text
from groundqa.geometry.rectification import Lens
from groundqa.sources.calibration import Calibration, load_calibration
from groundqa.sources.formats.rgbd_folder.layout import LENS_NAME

OWN_FILE = "camera.yaml"
LENS_SUBFOLDERS = ("intrinsic", "intrinsics", "calib", "calibration", "camera")
MOUNT_NAME = re.compile(r"extrinsics?_(depth|colou?r|rgb)\.txt$", re.IGNORECASE)

_MAX_FILES_TRIED = 32
_SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".xml")
_NO_LENS = re.compile(r"extrinsic|pose|traj|groundtruth|time|^(rgb|depth)\.txt$", re.IGNORECASE)
_UNIT = re.compile(
    r"(?P<key>depth[_.]?(?:map)?_?(?:scale|factor|unit)\w{0,20}|(?<=\")scale(?=\"))"
    r"[\"'>\s:=]{0,20}(?P<value>[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?(?![0-9]|,[0-9]))?",
    re.IGNORECASE,
)


def may_hold_lens(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not _NO_LENS.search(name)


def colour_lens(files: Sequence[Path]) -> tuple[Path, Calibration] | None:
    """Of the files that may hold a lens, the colour camera's. Their content decides."""
    files = [file for file in files if "depth" not in file.name.lower()] or files
    own = [file for file in files if file.name == OWN_FILE]
    by_colour = [file for file in files if re.search("colou?r|rgb", file.name, re.IGNORECASE)]
    named = [file for file in files if LENS_NAME.fullmatch(file.name)]
    return _the_lens(own) or _the_lens(by_colour) or _the_lens(named) or _the_lens(files)


def depth_lens(files: Sequence[Path]) -> tuple[Path, Calibration] | None:
    return _the_lens([file for file in files if "depth" in file.name.lower()])


def sized(lens: Lens, width: int, height: int) -> Lens | None:
    """The lens for images of this size, if it can be theirs."""
    if lens.width:
        return lens.resized(width, height)
    is_centred = max(abs(lens.k[2] / width - 0.5), abs(lens.k[5] / height - 0.5)) < 0.1
    return replace(lens, width=width, height=height) if is_centred else None


def stated_depth_scale(path: Path) -> tuple[str, float | None] | None:
    """A key for the depth's unit, with its metres per unit if they are beyond doubt.

    Some tools write units a metre and some metres a unit, but only one of the two is plausible.
    A value near 1 may be either, or millimetres a unit.
    """
    found = _UNIT.search(read_text(path))
    if not found:
        return None
    value = float(found["value"] or 1)
    if 100 <= value <= 1e6 or 1e-6 <= value <= 0.01:
        return found["key"], min(value, 1 / value)
    return None if found["key"] == "scale" else (found["key"], None)


def _the_lens(files: Sequence[Path]) -> tuple[Path, Calibration] | None:
    """The one lens in these files. A fault counts only in a file that is named like a lens's."""
    found, faults = [], []
    for file in files[:_MAX_FILES_TRIED]:
        try:
            if (calibration := load_calibration(file)).lens:
                found.append((file, calibration))
        except InputError as error:
            faults += [error] if LENS_NAME.fullmatch(file.name) else []
    if faults and not found:
        raise faults[0]
    for file, calibration in found:
        if calibration.lens != found[0][1].lens:
            raise InputError(
                f"{found[0][0]} and {file.name} hold different lenses; name the colour camera's "
                "with --calibration (spec key calibration)"
            )
    return next(iter(found), None)
