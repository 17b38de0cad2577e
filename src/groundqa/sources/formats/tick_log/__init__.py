"""A tick log: one session of `groundqa.ticks.VLMLogger` or of xiao-hei-vln's, or one question.

A frame is a tick that has an image. Its pose is the LiDAR's in the map frame, and so is its
`registered_scan`. The lens and the camera's mount come from a calibration file.
"""

import hashlib
import math
import os
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from groundqa.errors import FrameError
from groundqa.geometry.overlap import Points
from groundqa.geometry.projection import MIN_DEPTH_M
from groundqa.geometry.rectification import Rectifier, rectifier_for
from groundqa.geometry.transforms import MAX_OFFSET_M, Matrix, invert, turn_deg
from groundqa.sources.calibration import GIVE_TRANSFORM, OWN_NAMES, load_calibration
from groundqa.sources.capture import Capture
from groundqa.sources.contents import Incomplete, RecordingSummary, StreamSummary
from groundqa.sources.folder import FolderSource
from groundqa.sources.formats.tick_log import joining
from groundqa.sources.formats.tick_log.readings import IMAGE, POSE, SCAN, read_log, record_folders
from groundqa.sources.frame import AlignedCloud, NoCloud
from groundqa.sources.options import SyncOptions, check_in_sync
from groundqa.sources.pixels import npy_array
from groundqa.sources.pose_files import Trajectory
from groundqa.ticks import layout
from groundqa.ticks.marks import STALE_AFTER_S
from groundqa.ticks.session import read_session

_MAX_POSE_GAP_S = 1.5
_STILL_M, _STILL_DEG = 0.02, 0.5
_JOINED_S, _JOINED_TICKS = 2.0, 4  # on either side of a sparse scan
_TITLES = {IMAGE: "image", POSE: "pose", SCAN: "registered_scan"}


class TickLog(FolderSource):
    title = "tick log"
    Options = SyncOptions
    layouts = ((layout.TICKS_FILE,), (layout.SESSION_FILE,))
    has_level_world = True

    def __init__(self, path: Path, options: SyncOptions, *, confined: bool = False) -> None:
        super().__init__(path, options, confined=confined)
        is_question = not (path / layout.SESSION_FILE).exists() and record_folders(path) == [path]
        self._session = path.parent if is_question and not confined else path
        read_session(self._session)  # which refuses the format of a later release
        self._notes: list[str] = []
        self._faults: list[str] = []
        self._ticks = read_log(path, self._existing, self._faults)
        self._shown = [at for at, tick in enumerate(self._ticks) if IMAGE in tick.files]
        self.frame_count = len(self._shown)
        self.streams = {
            name: (kind, [tick.files[sensor] for tick in self._ticks if sensor in tick.files])
            for name, kind, sensor in (("images", "image", IMAGE), (_TITLES[SCAN], "cloud", SCAN))
        }
        if not options.calibration:
            self._read_own_calibration()
        if problems := self._what_is_missing():
            summary = self.describe()
            summary.problems = problems
            raise Incomplete(summary)

    @classmethod
    def has_layout(cls, folder: Path) -> bool:
        with suppress(OSError):
            return bool(record_folders(folder))
        return False

    @classmethod
    def lacks(cls, folder: Path) -> str | None:
        return "its session logged no ticks" if (folder / layout.SESSION_FILE).exists() else None

    def describe(self) -> RecordingSummary:
        summary = super().describe()
        if pose_count := sum(tick.pose is not None for tick in self._ticks):
            summary.streams[POSE] = StreamSummary("odometry", "jsonl", pose_count)
        if self._ticks:
            summary.duration_s = self._ticks[-1].time_s - self._ticks[0].time_s
        summary.notes += self._notes
        if 0 < self.frame_count < len(self._ticks):
            summary.notes.append(
                f"{len(self._ticks) - self.frame_count:,} of {len(self._ticks):,} ticks have no "
                "image, and are no frames"
            )
        return summary

    def _read_own_calibration(self) -> None:
        files = [*map(self._file, OWN_NAMES)]
        files += [self._session / name for name in OWN_NAMES if self._session != self.path]
        if file := next(filter(Path.is_file, files), None):
            self.calibration = load_calibration(file)
            self._notes.append(f"the calibration is read from {os.path.relpath(file, self.path)}")

    def _what_is_missing(self) -> list[str]:
        name, images, problems = self.path.name, self.streams["images"][1], []
        if not images:
            problems.append(f"no tick of {name} has an image; log snapshots that have `image`")
        elif not any(self._file(image).is_file() for image in images):
            problems.append(
                f"the images of {name} are missing, such as {images[0][:200]}; copy the log "
                f"with its {layout.IMAGES_FOLDER}/ and {layout.CLOUDS_FOLDER}/ folders"
            )
        if self.calibration.lens is None:
            problems.append(
                f"{name} has no lens, since a tick log records none; write the camera's lens "
                "(for a 360-degree one, camera_model: equirectangular) and camera_from_lidar in a "
                f"file, and put it in the log as {OWN_NAMES[0]} or give it with --calibration "
                "(spec key calibration)"
            )
        return problems

    def _warnings(self) -> list[str]:
        return list(self._faults)

    def _digest(self) -> str:
        readings = [(tick.time_s, tick.pose, tick.stamps_s) for tick in self._ticks]
        return f"{super()._digest()} {hashlib.sha256(repr(readings).encode()).hexdigest()}"

    def _capture(self, index: int) -> Capture:
        at, lens = self._shown[index], self.calibration.lens
        assert lens
        return Capture(self._stamp(at, IMAGE), self._image(self._ticks[at].files[IMAGE]), lens)

    def _pose(self, index: int) -> Matrix | None:
        assert self.calibration.lens
        with suppress(NoCloud):
            camera_from_lidar = self._camera_from_lidar(rectifier_for(self.calibration.lens))
            return self._map_from_lidar(self._shown[index]) @ invert(camera_from_lidar)
        return None

    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        at, camera_from_lidar = self._shown[index], self._camera_from_lidar(rectifier)
        if SCAN not in self._ticks[at].files:
            raise NoCloud(f"tick {self._ticks[at].tick_id} has no registered_scan")
        lidar_from_map, ts = invert(self._map_from_lidar(at)), self._fresh_stamp(at, SCAN)
        check_in_sync(ts - self._stamp(at, IMAGE), self.options.sync_tolerance_s)
        points_xyz = self._joined_scan(at)
        camera_from_cloud = camera_from_lidar @ lidar_from_map @ self._logged_pose(at)
        return AlignedCloud(points_xyz, ts, camera_from_cloud, "tick pose and calibration file")

    def _camera_from_lidar(self, rectifier: Rectifier) -> Matrix:
        if (mount := self.calibration.camera_from_lidar) is None:
            raise NoCloud(f"nothing says where the camera is on the robot; {GIVE_TRANSFORM}")
        return rectifier.rectified_from_optical(with_baseline=True) @ mount

    def _logged_pose(self, at: int) -> Matrix:
        if (pose := self._ticks[at].pose) is None:
            raise NoCloud(f"tick {self._ticks[at].tick_id} has no pose to place its scan by")
        return pose.matrix()

    def _map_from_lidar(self, at: int) -> Matrix:
        """When the tick's image was taken, which is seldom quite when its pose was."""
        logged = self._logged_pose(at)
        image_ts, pose_ts = self._fresh_stamp(at, IMAGE), self._fresh_stamp(at, POSE)
        if image_ts == pose_ts:
            return logged
        around = range(len(self._ticks))[max(at - _JOINED_TICKS, 0) : at + _JOINED_TICKS]
        poses = {
            self._stamp(each, POSE): pose for each in around if (pose := self._ticks[each].pose)
        }
        trajectory = Trajectory(np.array([*poses]), np.array([*poses.values()]), _MAX_POSE_GAP_S)
        if (between := trajectory.at(image_ts)) is not None:
            return between
        if abs(image_ts - pose_ts) > self.options.sync_tolerance_s:
            raise NoCloud(f"the nearest pose is {abs(image_ts - pose_ts):.2f} s from the image")
        return logged

    def _fresh_stamp(self, at: int, sensor: str) -> float:
        tick, ts = self._ticks[at], self._stamp(at, sensor)
        if tick.time_s - ts > STALE_AFTER_S:
            raise NoCloud(
                f"the {_TITLES[sensor]} of tick {tick.tick_id} is stale, at "
                f"{tick.time_s - ts:,.1f} s old; check that sensor and its clock"
            )
        return ts

    def _stamp(self, at: int, sensor: str) -> float:
        """With none logged, data that repeats while the robot moves dates from its first tick."""
        tick = self._ticks[at]
        if sensor in tick.stamps_s or not (at and self._repeats(at - 1, at, sensor)):
            return tick.stamps_s.get(sensor, tick.time_s)
        first = bisect_left(range(at), True, key=lambda other: self._repeats(other, at, sensor))
        is_frozen = self._has_moved(first, at) and not (sensor == SCAN and self._has_fixed_map)
        return self._ticks[first].time_s if is_frozen else tick.time_s

    @cached_property
    def _has_fixed_map(self) -> bool:
        """Whether one cloud of the whole place is logged throughout, in place of scans."""
        scanned = [at for at, tick in enumerate(self._ticks) if SCAN in tick.files]
        return self._repeats(scanned[0], scanned[-1], SCAN)

    def _repeats(self, earlier: int, at: int, sensor: str) -> bool:
        with suppress(KeyError, FrameError):
            first, second = (self._read(self._ticks[each].files[sensor]) for each in (earlier, at))
            return first == second
        return False

    def _has_moved(self, earlier: int, at: int) -> bool:
        with suppress(NoCloud):
            motion = invert(self._logged_pose(earlier)) @ self._logged_pose(at)
            return math.hypot(*motion[:3, 3]) > _STILL_M or turn_deg(motion) > _STILL_DEG
        return False

    def _joined_scan(self, at: int) -> Points:
        """The tick's scan in the frame of its pose, with its neighbours' if it is sparse."""
        lidar_from_map = invert(self._logged_pose(at))
        own_xyz = self._scan(at, lidar_from_map)
        reach = min(joining.scans_wanted(own_xyz) // 2, _JOINED_TICKS)
        if not reach:
            return own_xyz
        sides = []
        for step in (-1, 1):
            scans, latest_xyz = [np.empty((0, 3))], own_xyz
            for other in range(at + step, at + step * (reach + 1), step):
                with suppress(NoCloud, FrameError):
                    xyz = (
                        self._scan(other, lidar_from_map) if self._joins(other, at) else latest_xyz
                    )
                    if not np.array_equal(xyz, latest_xyz):
                        scans.append(latest_xyz := xyz)
            sides.append(np.vstack(scans))
        return joining.joined(own_xyz, *sides)

    def _joins(self, other: int, at: int) -> bool:
        is_scanned = 0 <= other < len(self._ticks) and SCAN in self._ticks[other].files
        return (
            is_scanned and abs(self._fresh_stamp(other, SCAN) - self._stamp(at, SCAN)) <= _JOINED_S
        )

    def _scan(self, at: int, lidar_from_map: Matrix) -> Points:
        name = self._ticks[at].files[SCAN]
        if not self._file(name).is_file():
            raise NoCloud(f"{name[:200]} is missing from the log")
        try:
            points = npy_array(self._read(name))
            if points.ndim != 2 or points.shape[1] < 3 or points.dtype.kind != "f":
                raise ValueError(f"it holds {points.dtype} in the shape {points.shape}")
        except ValueError as error:
            raise FrameError(f"{name[:200]} is not a cloud of (N, 4) floats: {error}") from None
        map_xyz = points[:, :3]
        # Drivers store a miss as NaN or as zeros, and a registered one lands on the LiDAR.
        map_xyz = map_xyz[(np.abs(map_xyz) < MAX_OFFSET_M).all(axis=1) & map_xyz.any(axis=1)]
        xyz = map_xyz @ lidar_from_map[:3, :3].T + lidar_from_map[:3, 3]
        return np.asarray(xyz[np.linalg.norm(xyz, axis=1) > MIN_DEPTH_M])
