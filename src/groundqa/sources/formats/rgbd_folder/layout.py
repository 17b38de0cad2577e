"""Which files of an RGB-D folder are its colour images, its depth images and its poses."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from groundqa.sources.folder import IMAGE_SUFFIXES

COLOUR, DEPTH, POSE, EXTRINSICS = "colour", "depth", "pose", "extrinsics"
# The subfolders that hold one kind of file, in the order of preference.
SUBFOLDERS = {
    COLOUR: ("rgb", "color", "colour", "images", "image", "rgbs", "rgb_images", "color_images"),
    DEPTH: ("aligned_depth", "depth_aligned", "depth", "depths", "depth_images", "depth_maps"),
    POSE: ("pose", "poses"),
    EXTRINSICS: ("extrinsics", "extrinsic"),
}
SUFFIXES = {COLOUR: IMAGE_SUFFIXES, DEPTH: (".png", ".npy"), POSE: (".txt", ".npy")}
LENS_NAME = re.compile(
    r"(.*(cam|intrinsic|calib|lens|sensor).*|k)\.(ya?ml|json|txt|xml|csv|npy)", re.I
)

_KIND_WORDS = {COLOUR: "colou?r|rgb", DEPTH: "depth", POSE: "pose"}
_KIND_WORD = re.compile("|".join(_KIND_WORDS.values()), re.IGNORECASE)
# What a frame's files may differ by, as frame000001.jpg and depth000001.png do.
_NOT_OF_THE_KEY = re.compile(rf"{_KIND_WORD.pattern}|frame|image|img|(?<![0-9])\.|\.(?![0-9])")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


@dataclass(frozen=True)
class Layout:
    """Where each kind of file lies, relative to the recording."""

    colour: str
    depth: str
    pose: str | None

    @property
    def is_flat(self) -> bool:
        """Whether all kinds share a folder, and are told apart by their names."""
        return self.colour == self.depth


class ByFrameName:
    """Finds the file that goes with a colour image: of the same name, or else of its number."""

    def __init__(self, files_by_stem: dict[str, str]) -> None:
        self._by_stem = files_by_stem

    def get(self, colour_stem: str) -> str | None:
        return self._by_stem.get(colour_stem) or self._by_key.get(frame_key(colour_stem))

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        files: dict[str, str | None] = {}
        for stem, file in self._by_stem.items():
            key = frame_key(stem)
            files[key] = None if key in files else file  # either could be meant
        return files


def find_layout(folder: Path) -> Layout | None:
    """Subfolders for each kind; or all files side by side, here or in the one subfolder."""
    names = names_in(folder)
    colour, depth, pose = (subfolder_for(kind, folder, names) for kind in (COLOUR, DEPTH, POSE))
    if colour and depth:
        return Layout(colour, depth, pose)
    if _holds_flat_frames(names):
        return Layout(".", ".", pose or ".")
    # As in 3DMatch and Replica. With no such file of its own, this is just a folder of recordings.
    if any(LENS_NAME.fullmatch(name) or name == "traj.txt" for name in names):
        inner = [
            name for name in _subfolders(folder) if _holds_flat_frames(names_in(folder / name))
        ]
        if len(inner) == 1:
            return Layout(inner[0], inner[0], inner[0])
    return None


def lacks(folder: Path) -> str | None:
    """What a folder with only colour or only depth is missing."""
    names = names_in(folder)
    colour, depth = (subfolder_for(kind, folder, names) for kind in (COLOUR, DEPTH))
    loose = {kind_of(name): name for name in reversed(names[:1000])}
    if has := f"{colour}/" if colour else loose.get(COLOUR):
        where = "in depth/" if colour else "beside them, with depth in their names,"
        return f"it has {has} but no depth images; put 16-bit PNGs {where} numbered alike"
    if has := f"{depth}/" if depth else loose.get(DEPTH):
        return f"it has {has} but no colour images; put them in rgb/, color/ or images/"
    return None


def flat_files(kind: str, names: list[str]) -> list[str]:
    """Of files that lie side by side, those of one kind. A mask is no colour image."""
    files = [name for name in names if kind_of(name) == kind]
    if kind != COLOUR:
        return files
    files = [name for name in files if "depth" not in name.lower()] or files  # coloured depth
    if by_word := list(filter(_KIND_WORD.search, files)):
        return by_word
    depths = {_shape_of(name) for name in names if kind_of(name) == DEPTH}
    return [name for name in files if _shape_of(name) in depths]


def _shape_of(name: str) -> str:
    """What is left of a frame's key without its numbers."""
    return _NUMBER.sub("", frame_key(name.rpartition(".")[0]))


def subfolder_for(kind: str, folder: Path, names: list[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    found = (by_lower_case.get(name) for name in SUBFOLDERS[kind])
    return next((name for name in found if name and (folder / name).is_dir()), None)


def kind_of(name: str) -> str | None:
    """What a file among others holds, by the last such word in its name. A bare image is colour."""
    stem, suffix = os.path.splitext(name.lower())  # noqa: PTH122  # a Path costs ten times more
    word = (_KIND_WORD.findall(stem) or ["rgb"])[-1]
    kind = next(kind for kind, words in _KIND_WORDS.items() if re.fullmatch(words, word))
    return kind if suffix in SUFFIXES[kind] and _NUMBER.search(stem) else None


def frame_key(stem: str) -> str:
    """What the names of one frame's files have in common: `7` for frame-000007.color."""
    words = re.split(r"[\s_-]+", _NOT_OF_THE_KEY.sub(" ", stem.lower()).strip(" _-"))
    return " ".join(word.lstrip("0") or "0" if word.isdecimal() else word for word in words)


def number_in(stem: str) -> float:
    """The frame number or time in a name, or NaN."""
    return float((_NUMBER.findall(stem) or ["nan"])[-1])


def names_in(folder: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return sorted(name for name in os.listdir(folder) if name[0] != ".")  # noqa: PTH208
    return []


def _subfolders(folder: Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        yield from (entry.name for entry in entries if entry.name[0] != "." and entry.is_dir())


def _holds_flat_frames(names: list[str]) -> bool:
    def keys(kind: str, among: list[str]) -> Iterator[str]:
        return (frame_key(name.rpartition(".")[0]) for name in among if kind_of(name) == kind)

    depths = set(keys(DEPTH, [name for name in names if "depth" in name.lower()][:100]))
    return bool(depths) and not depths.isdisjoint(keys(COLOUR, names))
