"""A KITTI folder: the left colour camera and the Velodyne, as object, odometry or raw data.

See https://www.cvlibs.net/datasets/kitti. Images are rectified, and a scan has its image's name.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from groundqa.errors import FrameError, InputError
from groundqa.geometry.rectification import Lens, Rectifier, rectifier_for
from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources.calibration import Calibration, load_calibration
from groundqa.sources.capture import Capture
from groundqa.sources.contents import RecordingSummary
from groundqa.sources.folder import IMAGE_SUFFIXES, FolderSource, hash_of
from groundqa.sources.formats.kitti import raw
from groundqa.sources.formats.kitti.scans import USUAL_WIDTH, floats_per_point, scan_points
from groundqa.sources.frame import AlignedCloud, NoCloud
from groundqa.sources.options import SourceOptions
from groundqa.sources.pose_files import PoseTable, read_poses
from groundqa.sources.tables import number_rows

_RAW_CALIBRATION = "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"
_IMU_CALIBRATION = "calib_imu_to_velo.txt"
_OXTS = "oxts/data"


class KittiFolder(FolderSource):
    title = "KITTI folder"
    layouts = (("image_2", "velodyne"), ("image_02/data", "velodyne_points/data"))

    def __init__(self, path: Path, options: SourceOptions, *, confined: bool = False) -> None:
        super().__init__(path, options, confined=confined)
        cameras, scans = self.layouts[0 if (path / "image_2").exists() else 1]
        images, self._scans = (
            self._files_in(cameras, IMAGE_SUFFIXES),
            self._files_in(scans, (".bin",)),
        )
        self._stems, self._images = list(images), list(images.values())
        self.frame_count = len(images)
        self.streams = {cameras: ("image", self._images), scans: ("cloud", [*self._scans.values()])}
        self._shared = None
        if self.calibration.lens and self.calibration.camera_from_lidar is not None:
            self._shared = self.calibration
        elif (path / "calib").is_dir():
            self.streams["calib"] = "camera_info", [*self._files_in("calib", (".txt",)).values()]
        else:
            self._shared = load_calibration(*self._calibration_files())
        self._faults: list[str] = []
        self._poses = self._odometry_poses()
        self._times = self._odometry_times()
        if self._times is None:
            self._times = self._raw_times(cameras, self._stems)
        scan_times = self._raw_times(scans, list(self._scans)) if self._times is not None else None
        self._scan_times = (
            {} if scan_times is None else dict(zip(self._scans, scan_times, strict=True))
        )
        self._oxts_files = {}
        with suppress(InputError, OSError):  # there are none
            self._oxts_files = self._files_in(_OXTS, (".txt",))
            self.streams[_OXTS] = "odometry", list(self._oxts_files.values())

    def describe(self) -> RecordingSummary:
        summary = super().describe()
        if self._times is not None:
            summary.duration_s = float(self._times[-1] - self._times[0])
        if self._scan_width != USUAL_WIDTH:
            summary.notes.append(f"the scans are read as {self._scan_width} floats for each point")
        return summary

    def _beside_or_above(self, *names: str) -> list[Path] | None:
        """The raw data keeps a day's calibration beside its drives."""
        choices = [[self._file(name) for name in names]]
        if not self.confined:
            choices.append([self.path.parent / name for name in names])
        return next((files for files in choices if all(file.is_file() for file in files)), None)

    def _calibration_files(self) -> list[Path]:
        if self._file("calib.txt").is_file():
            return [self._file("calib.txt")]
        if files := self._beside_or_above(*_RAW_CALIBRATION):
            return files
        raise InputError(
            f"{self.path} has no calibration; put calib/, calib.txt, or "
            f"{' and '.join(_RAW_CALIBRATION)} in it"
        )

    def _odometry_poses(self) -> PoseTable | None:
        """The odometry data keeps those of sequences/NN in poses/NN.txt."""
        path = self._file("poses.txt")
        if not (path.is_file() or self.confined) and self.path.parent.name == "sequences":
            path = self.path.parent.parent / "poses" / f"{self.path.name}.txt"
        if not path.is_file():
            return None
        table = read_poses(path)
        if self._row(len(table), self.frame_count - 1) is None:
            self._faults.append(f"{path.name} ends before frame {self._stems[-1]}; copy it again")
        return table

    def _odometry_times(self) -> Matrix | None:
        if not (path := self._file("times.txt")).is_file():
            return None
        times = []
        for row in number_rows(path)[1]:
            if len(row.values) != 1 or not abs(row.values[0]) < 1e12:
                raise InputError(f"{path}:{row.line}: expected one time, with a point for decimals")
            times += row.values
        rows = [self._row(len(times), index) for index in range(self.frame_count)]
        return self._if_whole("times.txt", [np.nan if row is None else times[row] for row in rows])

    def _raw_times(self, sensor: str, stems: list[str]) -> Matrix | None:
        name = f"{sensor.removesuffix('/data')}/timestamps.txt"
        if not self._file(name).is_file():
            return None
        return self._if_whole(name, raw.read_timestamps(self._file(name), stems))

    def _if_whole(self, name: str, times: ArrayLike) -> Matrix | None:
        """A clock with holes is not used, since its times and made-up ones would mix."""
        if not np.isnan(times).any():
            return np.asarray(times, float)
        self._faults.append(f"{name} lacks the times of some frames; copy it again")
        return None

    def _row(self, row_count: int, index: int) -> int | None:
        """By the number in the frame's name, which holds where files were left out."""
        stem = self._stems[index]
        last = self._stems[-1]
        if row_count == self.frame_count and not (last.isdecimal() and int(last) < row_count):
            return index  # lines were left out with them
        return int(stem) if stem.isdecimal() and int(stem) < row_count else None

    @cached_property
    def _scan_width(self) -> int:
        """One for the whole recording, by a vote of a few scans."""
        names, widths = list(self._scans.values()), []
        for number in sorted({0, len(names) // 2, len(names) - 1}):
            with suppress(FrameError):
                widths.append(floats_per_point(self._read(names[number])))
        return max(widths, key=widths.count, default=USUAL_WIDTH)

    @cached_property
    def _oxts(self) -> raw.Oxts | None:
        if not self._oxts_files:
            return None
        try:
            files = self._beside_or_above(_IMU_CALIBRATION)
            if not files:
                raise InputError(f"there is no {_IMU_CALIBRATION}; put it in {self.path.name}")
            times = None if self._times is None else self._raw_times(_OXTS, list(self._oxts_files))
            paths = {stem: self._file(name) for stem, name in self._oxts_files.items()}
            oxts = raw.Oxts(paths, times, files[0])
        except InputError as error:
            self._faults.append(f"the OXTS poses are not used: {error}")
            return None
        if oxts.damage:
            self._faults.append(f"{len(oxts.damage):,} OXTS files are not used: {oxts.damage[0]}")
        return oxts

    def _rig(self, index: int) -> tuple[Lens, Matrix | None]:
        recorded: Calibration | None = self._shared
        try:
            recorded = recorded or load_calibration(
                self._existing(f"calib/{self._stems[index]}.txt")
            )
        except InputError as error:
            raise FrameError(str(error)) from None
        lens, mount = self.calibration.lens or recorded.lens, self.calibration.camera_from_lidar
        if lens is None:
            raise FrameError(f"the calibration of frame {self._stems[index]} has no P2")
        return lens, recorded.camera_from_lidar if mount is None else mount

    def _time(self, index: int) -> float:
        return float(index if self._times is None else self._times[index])

    def _warnings(self) -> list[str]:
        _ = self._oxts  # reading it finds its faults
        return list(self._faults)

    def _digest(self) -> str:
        shared = self._shared and (
            self._shared.lens,
            np.asarray(self._shared.camera_from_lidar).tolist(),
        )
        tables = (
            self._poses and self._poses.poses,
            self._times,
            self._oxts and self._oxts.imu_from_lidar,
        )
        read = hash_of(*(table for table in tables if isinstance(table, np.ndarray)))
        width = "" if self._scan_width == USUAL_WIDTH else f" {self._scan_width}"
        return f"{super()._digest()} {shared} {read}{width}"

    def _capture(self, index: int) -> Capture:
        image = self._image(self._images[index])
        return Capture(self._time(index), image, self._rig(index)[0], is_rectified=True)

    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        stem, mount = self._stems[index], self._rig(index)[1]
        if stem not in self._scans or mount is None:
            raise NoCloud(f"frame {stem} has no {'Tr_velo_to_cam' if mount is None else 'scan'}")
        name = self._scans[stem]
        points_xyz = scan_points(self._read(name), self._scan_width, name)
        camera_from_cloud = rectifier.rectified_from_optical(with_baseline=True) @ mount
        ts = float(self._scan_times.get(stem, self._time(index)))
        return AlignedCloud(points_xyz, ts, camera_from_cloud, "calibration file")

    def _pose(self, index: int) -> Matrix | None:
        """The files place the left grey camera, and P2 says how far the colour one is from it."""
        world_from_grey = self._grey_camera_pose(index)
        if world_from_grey is None:
            return None
        rectifier = rectifier_for(self._rig(index)[0])
        return world_from_grey @ invert(rectifier.rectified_from_optical(with_baseline=True))

    def _grey_camera_pose(self, index: int) -> Matrix | None:
        if self._poses is not None:
            return self._poses.matrix(self._row(len(self._poses), index))
        if self._oxts is None or (mount := self._rig(index)[1]) is None:
            return None
        world_from_lidar = self._oxts.world_from_lidar(self._stems[index], self._time(index))
        return None if world_from_lidar is None else world_from_lidar @ invert(mount)

    def _up(self, index: int, world_from_camera: Matrix | None) -> Matrix | None:
        """The Velodyne's z axis."""
        mount = self._rig(index)[1]
        return None if mount is None else np.asarray(mount[:3, 2] / np.linalg.norm(mount[:3, 2]))
