"""A plain RGB-D folder: rgb/ and depth/ matched by name, and camera.yaml.

Depth is a 16-bit PNG in millimetres, registered to the colour image.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from groundqa.errors import InputError
from groundqa.files.text import read_text
from groundqa.geometry.rectification import Lens, Rectifier
from groundqa.sources.calibration import GIVE_LENS, load_calibration
from groundqa.sources.capture import Capture
from groundqa.sources.contents import RecordingSummary
from groundqa.sources.depth import MILLIMETRES, DepthOptions, decode_depth, registered_cloud
from groundqa.sources.folder import IMAGE_SUFFIXES, FolderSource
from groundqa.sources.frame import AlignedCloud, NoCloud

CAMERA_FILE = "camera.yaml"

_UNIT_KEY = re.compile(r"depth[_.]?(map)?_?(scale|factor|unit)\w{0,20}", re.IGNORECASE)


class RgbdFolder(FolderSource):
    title = "RGB-D folder"
    Options: ClassVar[type[DepthOptions]] = DepthOptions
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = (("rgb", "depth"),)
    usual_depth_scale = MILLIMETRES

    def __init__(self, path: Path, options: DepthOptions, *, confined: bool = False) -> None:
        super().__init__(path, options, confined=confined)
        lens = self.calibration.lens
        if lens is None and self._file(CAMERA_FILE).is_file():
            recorded = load_calibration(self._file(CAMERA_FILE))
            mount = self.calibration.camera_from_lidar
            lens, self.calibration = recorded.lens, replace(recorded, camera_from_lidar=mount)
        lens = lens or self._usual_lens()
        if lens is None:
            raise InputError(f"{path} has no {CAMERA_FILE} with a lens; add one, or {GIVE_LENS}")
        if self.calibration.camera_from_lidar is not None:
            raise InputError(
                f"the depth in {path.name} is taken as registered to the colour image; remove "
                f"camera_from_lidar from {options.calibration}"
            )
        self._lens, self.calibration = lens, replace(self.calibration, lens=lens)
        self._depth_scale = options.depth_scale or self.usual_depth_scale
        self._list_files()

    def describe(self) -> RecordingSummary:
        summary = super().describe()
        units = f"{1 / self._depth_scale:,g} units a metre"
        summary.notes.append(f"depth is read at {units}; --depth-scale sets the metres per unit")
        return summary

    def _warnings(self) -> list[str]:
        """Tools disagree on whether such a key is metres per unit or its inverse."""
        path = Path(self.options.calibration or self._file(CAMERA_FILE))
        key = path.is_file() and _UNIT_KEY.search(read_text(path))
        if not key or self.options.depth_scale:
            return []
        return [f"{key[0]} in {path.name} is not read; give the metres per unit with --depth-scale"]

    def _usual_lens(self) -> Lens | None:
        return None

    def _list_files(self) -> None:
        images = self._files_in("rgb", IMAGE_SUFFIXES)
        self._depths = self._files_in("depth", (".png",))
        self._images = list(images.values())
        self.frame_count = len(images)
        self.streams = {
            "rgb": ("image", self._images),
            "depth": ("depth", [*self._depths.values()]),
        }

    def _time(self, index: int) -> float:
        """The folder has no clock, so its frames count as a second apart."""
        return float(index)

    def _depth_file(self, index: int) -> tuple[str, float]:
        """A frame's depth image, and when that was taken."""
        stem = Path(self._images[index]).stem
        if stem not in self._depths:
            raise NoCloud(f"there is no depth/{stem}.png; give each depth image its colour's name")
        return self._depths[stem], self._time(index)

    def _capture(self, index: int) -> Capture:
        return Capture(self._time(index), self._image(self._images[index]), self._lens)

    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        name, ts = self._depth_file(index)
        depth = decode_depth(self._image(name))
        return registered_cloud(depth, ts, self._depth_scale, rectifier, is_rectified=is_rectified)
