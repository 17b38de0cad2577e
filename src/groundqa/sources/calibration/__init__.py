"""Calibration files: `load_calibration` reads ours (`fields`) and those of other `tools`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from groundqa.errors import FrameError, InputError
from groundqa.files.text import MAX_YAML_BYTES, parse_yaml, read_text
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Matrix
from groundqa.sources.calibration import tools
from groundqa.sources.calibration.fields import TRANSFORM, known_fields, lens_of, transform_of
from groundqa.sources.calibration.panoramic import mount_beside, panoramic_lens
from groundqa.sources.tables import array_lines, is_array

GIVE_LENS = "give a ROS camera YAML with --calibration (spec key calibration)"
GIVE_TRANSFORM = "give camera_from_lidar in a file with --calibration (spec key calibration)"
# What a calibration file is called where it travels with a recording that has none of its own.
OWN_NAMES = [
    f"{stem}.{end}" for stem in ("calibration", "camera") for end in ("yaml", "yml", "json")
]

# OpenCV's directive and tags are not valid YAML, and `echo` ends a message with dashes.
_DECORATION = re.compile(r"^%YAML.*|!!opencv-matrix|^---[ \t]*$", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^([\w.]+) *= *", re.MULTILINE)  # as in fx = 525
# What an editor, a web page or a data sheet puts in place of a space or a minus.
_AS_TYPED = str.maketrans({"\t": "  ", "\N{NO-BREAK SPACE}": " ", "\N{MINUS SIGN}": "-"})


@dataclass(frozen=True)
class Calibration:
    lens: Lens | None = None
    camera_from_lidar: Matrix | None = None
    tool: str | None = None  # that wrote it, if it is not in our own keys
    lens_doubt: str | None = None  # which matters only if the images are not rectified already
    is_y_up: bool = False  # fy was written negative, as for a camera whose y points up


def load_calibration(*paths: Path, image_topic: str = "") -> Calibration:
    """Read one file, or several as if joined. `image_topic` chooses among a file's cameras."""
    text = "\n".join(map(_text_of, paths)).translate(_AS_TYPED)
    try:
        tool, document = "KITTI", tools.from_kitti(text)
        if document is None:
            tool, document = "", tools.from_bare_matrix(text)
        if document is None:
            parsed = _parse(text, paths[0])
            if panoramic := panoramic_lens(parsed):
                return Calibration(panoramic, mount_beside(parsed))
            tool, document = tools.translate(parsed, image_topic)
        fields = known_fields(document)
        transform = transform_of(fields.pop(TRANSFORM)) if TRANSFORM in fields else None
        lens, is_y_up = lens_of(fields) if fields else (None, False)
    except (ValueError, FrameError) as error:
        raise InputError(f"{paths[0]}: {error}") from None
    doubt = None
    if lens and not lens.model and len(lens.d) == 4 and any(lens.d):
        doubt = (
            f"{paths[0].name} has four distortion coefficients and no model, so they are read as "
            "plumb_bob; add distortion_model: plumb_bob, or equidistant for a fisheye"
        )
    return Calibration(lens, transform, tool or None, doubt, is_y_up)


def _text_of(path: Path) -> str:
    return "\n".join(array_lines(path)) if is_array(path) else read_text(path, MAX_YAML_BYTES)


def _parse(text: str, path: Path) -> Any:
    if "<opencv_storage" not in text[:200]:
        return parse_yaml(_ASSIGNMENT.sub(r"\1: ", _DECORATION.sub("", text)), path)
    try:
        root = ElementTree.fromstring(text[text.index("<opencv_storage") :])
    except ElementTree.ParseError as error:
        raise ValueError(f"not valid XML: {error}") from None

    def value(element: ElementTree.Element) -> Any:
        words = (element.text or "").replace('"', "").split()
        return words[0] if len(words) == 1 else words

    return {key.tag: {part.tag: value(part) for part in key} or value(key) for key in root}
