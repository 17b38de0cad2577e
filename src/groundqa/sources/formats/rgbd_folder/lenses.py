"""Finding the files in which an RGB-D folder keeps its lenses and its depth unit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from groundqa.errors import InputError
from groundqa.files.text import MAX_YAML_BYTES, read_text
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
    r"[\"'>\s:=]{0,20}(?P<value>[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?(?![0-9]|,[0-9])"
    r"|[cm]m\b|centi|milli)?",
    re.IGNORECASE,
)
_UNIT_WORDS = {"mm": 0.001, "milli": 0.001, "cm": 0.01, "centi": 0.01}
_ABOUT_THE_CAPTURE = re.compile("scale|unit|meta|info|depth", re.IGNORECASE)


class StatedUnit(NamedTuple):
    """What a key for the depth's unit holds. One that holds no number counts as 1."""

    key: str
    file: Path
    value: float

    @property
    def metres(self) -> float | None:
        """Tools write units a metre or metres a unit, and only one of the two is plausible.

        A value near 1 may be either, or millimetres a unit.
        """
        is_sure = 100 <= self.value <= 1e6 or 1e-6 <= self.value <= 0.01
        return min(self.value, 1 / self.value) if is_sure else None

    @property
    def doubt(self) -> str:
        return (
            f"{self.key} in {self.file.name} is not read, since tools disagree on what such a "
            "value means; give the metres per unit with --depth-scale"
        )


def may_hold_lens(name: str) -> bool:
    is_named = LENS_NAME.fullmatch(name.rpartition("/")[2])
    return bool(is_named or name.lower().endswith(_SUFFIXES)) and not _NO_LENS.search(name)


def colour_lens(files: Sequence[Path]) -> tuple[Path, Calibration] | None:
    """Of the files that may hold a lens, the colour camera's. Their content decides."""
    files = [file for file in files if "depth" not in file.name.lower()] or files
    own = [file for file in files if file.name == OWN_FILE]
    by_colour = [file for file in files if re.search("colou?r|rgb", file.name, re.IGNORECASE)]
    named = [file for file in files if LENS_NAME.fullmatch(file.name)]
    named = [file for file in named if file.suffix.lower() in _SUFFIXES] or named
    return _the_lens(own) or _the_lens(by_colour) or _the_lens(named) or _the_lens(files)


def depth_lens(files: Sequence[Path]) -> tuple[Path, Calibration] | None:
    return _the_lens([file for file in files if "depth" in file.name.lower()])


def sized(lens: Lens, width: int, height: int) -> Lens | None:
    """The lens for images of this size, if it can be theirs."""
    if lens.width:
        return lens.resized(width, height)
    is_centred = max(abs(lens.k[2] / width - 0.5), abs(lens.k[5] / height - 0.5)) < 0.1
    return replace(lens, width=width, height=height) if is_centred else None


def stated_depth_unit(lens_file: Path | None, files: Sequence[Path]) -> StatedUnit | None:
    """From the lens's file, or else from one such as depth_scale.txt or meta.json."""
    others = [file for file in files if _ABOUT_THE_CAPTURE.search(file.name)][:_MAX_FILES_TRIED]
    for file in filter(None, [lens_file, *others]):
        with suppress(InputError):  # it is no text
            text = re.sub(r"(?m)(^|\s)#.*", "", read_text(file, MAX_YAML_BYTES))
            is_bare = re.fullmatch(r"[0-9.e+-]+", text.strip())
            if found := _UNIT.search(f"{file.stem} {text}" if is_bare else text):
                value = (found["value"] or "1").lower()
                unit = StatedUnit(found["key"], file, _UNIT_WORDS.get(value) or float(value))
                if unit.key != "scale" or (unit.metres and file == lens_file):
                    return unit
    return None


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
