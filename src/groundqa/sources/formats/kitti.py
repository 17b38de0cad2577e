"""A KITTI folder: the left colour camera and the Velodyne, as object, odometry or raw data.

See https://www.cvlibs.net/datasets/kitti. Images are rectified, and a scan has its image's name.
"""

import re
from pathlib import Path

import numpy as np

from groundqa.errors import FrameError, InputError
from groundqa.files.text import read_lines
from groundqa.geometry.rectification import Lens, Rectifier, rectifier_for
from groundqa.geometry.transforms import Matrix, invert, is_rotation
from groundqa.sources.calibration import Calibration, load_calibration
from groundqa.sources.capture import Capture
from groundqa.sources.folder import IMAGE_SUFFIXES, FolderSource, hash_of
from groundqa.sources.frame import AlignedCloud, NoCloud
from groundqa.sources.options import SourceOptions

_RAW_CALIBRATION = "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"
_NUMBER = re.compile(r"[-+]?([0-9]{1,12}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_POINT_BYTES = 16  # x, y, z and reflectance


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
        self._poses = self._table("poses.txt", 12)
        self._times = self._table("times.txt", 1)

    def _calibration_files(self) -> list[Path]:
        """The raw data keeps a day's calibration beside its drives."""
        choices = [[self._file("calib.txt")], [self._file(name) for name in _RAW_CALIBRATION]]
        if not self.confined:
            choices.append([self.path.parent / name for name in _RAW_CALIBRATION])
        for files in choices:
            if all(file.is_file() for file in files):
                return files
        raise InputError(
            f"{self.path} has no calibration; put calib/, calib.txt, or "
            f"{' and '.join(_RAW_CALIBRATION)} in it"
        )

    def _table(self, name: str, columns: int) -> Matrix:
        """One row for each frame of an odometry sequence, or no rows if the file is absent."""
        path, rows = self._file(name), []
        for number, line in read_lines(path) if path.is_file() else ():
            values = line.split()
            if len(values) != columns or not all(map(_NUMBER.fullmatch, values)):
                raise InputError(
                    f"{path}:{number}: expected {columns} numbers, with a point for decimals"
                )
            rows.append(np.array(values, float))
        return np.reshape(rows, (-1, columns))

    def _row(self, table: Matrix, index: int) -> Matrix | None:
        """By the number in the frame's name, which holds where files were left out."""
        stem = self._stems[index]
        return table[int(stem)] if stem.isdecimal() and int(stem) < len(table) else None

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
        row = self._row(self._times, index)
        return float(index if row is None else row[0])

    def _warnings(self) -> list[str]:
        last = self.frame_count - 1
        return [
            f"{name} ends before frame {self._stems[last]}; copy it again"
            for name, table in (("poses.txt", self._poses), ("times.txt", self._times))
            if self._file(name).is_file() and self._row(table, last) is None
        ]

    def _digest(self) -> str:
        shared = self._shared and (
            self._shared.lens,
            np.asarray(self._shared.camera_from_lidar).tolist(),
        )
        return f"{super()._digest()} {shared} {hash_of(self._poses, self._times)}"

    def _capture(self, index: int) -> Capture:
        image = self._image(self._images[index])
        return Capture(self._time(index), image, self._rig(index)[0], is_rectified=True)

    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        stem, mount = self._stems[index], self._rig(index)[1]
        if stem not in self._scans or mount is None:
            raise NoCloud(f"frame {stem} has no {'Tr_velo_to_cam' if mount is None else 'scan'}")
        content = self._read(self._scans[stem])
        if len(content) % _POINT_BYTES:
            raise FrameError(f"{self._scans[stem]} is cut short, or is not 4 floats for each point")
        points_xyz = np.frombuffer(content, "<f4").reshape(-1, 4)[:, :3]
        points_xyz = points_xyz[np.isfinite(points_xyz).all(axis=1) & points_xyz.any(axis=1)]
        camera_from_cloud = rectifier.rectified_from_optical(with_baseline=True) @ mount
        return AlignedCloud(points_xyz, self._time(index), camera_from_cloud, "calibration file")

    def _pose(self, index: int) -> Matrix | None:
        """The file places the left grey camera, and P2 says how far the colour one is from it."""
        row = self._row(self._poses, index)
        if row is None or not is_rotation(row.reshape(3, 4)[:, :3]):
            return None
        colour_from_grey = rectifier_for(self._rig(index)[0]).rectified_from_optical(
            with_baseline=True
        )
        world_from_grey: Matrix = np.vstack([row.reshape(3, 4), [0, 0, 0, 1]])
        return world_from_grey @ invert(colour_from_grey)

    def _up(self, index: int, world_from_camera: Matrix | None) -> Matrix | None:
        """The Velodyne's z axis."""
        mount = self._rig(index)[1]
        return None if mount is None else np.asarray(mount[:3, 2] / np.linalg.norm(mount[:3, 2]))
