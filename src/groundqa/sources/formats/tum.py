"""A TUM RGB-D folder: rgb.txt and depth.txt list the images by time, groundtruth.txt the poses.

See https://cvg.cit.tum.de/data/datasets/rgbd-dataset/file_formats. The lens is in camera.yaml.
"""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np

from groundqa.errors import InputError
from groundqa.geometry.rectification import Lens, Rectifier
from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources.contents import RecordingSummary, StreamSummary
from groundqa.sources.depth import DepthOptions
from groundqa.sources.folder import Trajectory, hash_of, timed_rows
from groundqa.sources.formats.rgbd_folder import RgbdFolder
from groundqa.sources.frame import AlignedCloud
from groundqa.sources.options import SyncOptions, check_in_sync

TRAJECTORY_FILE = "groundtruth.txt"

# What the benchmark's authors advise for their own sequences, which come with no camera file.
_FREIBURG_LENS = Lens(640, 480, (525.0, 0, 319.5, 0, 525.0, 239.5, 0, 0, 1))


class TumOptions(DepthOptions, SyncOptions):
    pass


class TumFolder(RgbdFolder):
    title = "TUM RGB-D folder"
    Options = TumOptions
    layouts = (("rgb.txt", "depth.txt"),)
    usual_depth_scale = 1 / 5000

    def describe(self) -> RecordingSummary:
        summary = super().describe()
        summary.duration_s = float(self._times[-1] - self._times[0])
        if self._trajectory:
            count = len(self._trajectory)
            summary.streams[TRAJECTORY_FILE] = StreamSummary("odometry", "txt", count)
        return summary

    def _warnings(self) -> list[str]:
        warnings, poses = super()._warnings(), map(self._pose, self.sample_indices(32))
        if self._trajectory is not None and all(pose is None for pose in poses):
            warnings.append(
                f"{TRAJECTORY_FILE} has no poses at the images' times; both must share a clock"
            )
        return warnings

    def _usual_lens(self) -> Lens | None:
        return _FREIBURG_LENS if re.search("freiburg[123]", self.path.name) else None

    def _list_files(self) -> None:
        self._times, self._images = self._listed("rgb.txt")
        self._depth_times, self._depth_files = self._listed("depth.txt")
        self.frame_count = len(self._images)
        self.streams = {"rgb": ("image", self._images), "depth": ("depth", self._depth_files)}
        path = self._file(TRAJECTORY_FILE)
        self._trajectory = Trajectory(path) if path.is_file() else None

    def _listed(self, name: str) -> tuple[Matrix, list[str]]:
        rows = sorted(
            (ts, rest.strip("\"'").replace("\\", "/"))
            for _, ts, rest in timed_rows(self._file(name), "a file's name")
        )
        if not rows:
            raise InputError(f"{self.path / name} lists no images")
        return np.array([ts for ts, _ in rows]), [file for _, file in rows]

    def _digest(self) -> str:
        clocks = hash_of(self._times, self._depth_times)
        return f"{super()._digest()} {clocks} {self._trajectory and hash_of(self._trajectory.rows)}"

    def _time(self, index: int) -> float:
        return float(self._times[index])

    def _depth_file(self, index: int) -> tuple[str, float]:
        ts = self._time(index)
        first = max(int(np.searchsorted(self._depth_times, ts)) - 1, 0)
        nearest = first + int(np.abs(self._depth_times[first : first + 2] - ts).argmin())
        depth_ts = float(self._depth_times[nearest])
        check_in_sync(depth_ts - ts, self.options.sync_tolerance_s)
        return self._depth_files[nearest], depth_ts

    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        """With the camera's motion between the two images undone, where the poses give it."""
        cloud = super()._cloud(index, rectifier, is_rectified)
        now, then = self._pose(index), self._trajectory.at(cloud.ts) if self._trajectory else None
        if now is None or then is None:
            return cloud
        return replace(cloud, camera_from_cloud=invert(now) @ then @ cloud.camera_from_cloud)

    def _pose(self, index: int) -> Matrix | None:
        return self._trajectory.at(self._time(index)) if self._trajectory else None

    def _up(self, index: int, world_from_camera: Matrix | None) -> Matrix | None:
        if world_from_camera is None or not self._world_is_level:
            return None
        return world_from_camera[2, :3]

    @cached_property
    def _world_is_level(self) -> bool:
        """A motion-capture world has z up, but a SLAM system's is its first camera pose.

        In a level world, a camera is seldom rolled, and the top of its image points upwards.
        """
        poses = map(self._pose, self.sample_indices(32))
        ups = np.array([pose[2, :3] for pose in poses if pose is not None]).reshape(-1, 3)
        is_upright = (np.abs(ups[:, 0]) < 0.35) & (ups[:, 1] < -0.3) & (ups[:, 2] < 0.35)
        return bool(is_upright.sum() > 0.8 * len(ups))
