"""A TUM RGB-D folder: rgb.txt and depth.txt list the images by time, groundtruth.txt the poses.

See https://cvg.cit.tum.de/data/datasets/rgbd-dataset/file_formats.
"""

import re
from pathlib import Path

import numpy as np

from groundqa.errors import InputError
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Matrix
from groundqa.sources.folder import holds_all, lacking
from groundqa.sources.formats.rgbd_folder import RgbdFolder
from groundqa.sources.formats.rgbd_folder.poses import FramePoses, PosesByTime
from groundqa.sources.pose_files import read_trajectory
from groundqa.sources.tables import timed_names

TRAJECTORY_FILE = "groundtruth.txt"

# What the benchmark's authors advise for their own sequences, which come with no camera file.
_FREIBURG_LENS = Lens(640, 480, (525.0, 0, 319.5, 0, 525.0, 239.5, 0, 0, 1))


class TumFolder(RgbdFolder):
    title = "TUM RGB-D folder"
    layouts = (("rgb.txt", "depth.txt"),)
    usual_depth_scale = 1 / 5000

    _times: Matrix

    @classmethod
    def has_layout(cls, folder: Path) -> bool:
        return holds_all(folder, cls.layouts)

    @classmethod
    def lacks(cls, folder: Path) -> str | None:
        return lacking(folder, cls.layouts)

    def _usual_lens(self) -> Lens | None:
        return _FREIBURG_LENS if re.search("freiburg[123]", self.path.name) else None

    def _list_frames(self) -> None:
        self._times, self._images = self._listed("rgb.txt")
        self._depth_times, self._depths = self._listed("depth.txt")
        self.streams = {"rgb": ("image", self._images), "depth": ("depth", self._depths)}

    def _listed(self, name: str) -> tuple[Matrix, list[str]]:
        rows = sorted(timed_names(self._file(name)))
        if not rows:
            raise InputError(f"{self.path / name} lists no images")
        return np.array([ts for ts, _ in rows]), [file for _, file in rows]

    def _find_poses(self) -> FramePoses | None:
        if (path := self._file(TRAJECTORY_FILE)).is_file():
            return PosesByTime(TRAJECTORY_FILE, read_trajectory(path), self._times)
        return super()._find_poses()
