"""A folder of colour and depth images, in the layouts that data sets and capture tools write.

`layout` finds the frames' files, `lenses` the calibration, and `poses` each frame's line of a
pose file. Depth is in millimetres and shows the colour image's view, unless a file says otherwise.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import ClassVar

import numpy as np

from groundqa.errors import FrameError, InputError
from groundqa.geometry.rectification import Lens, Rectifier, rectifier_for
from groundqa.geometry.transforms import Matrix
from groundqa.sources.calibration import GIVE_LENS
from groundqa.sources.capture import Capture
from groundqa.sources.contents import RecordingSummary, StreamSummary
from groundqa.sources.depth import MILLIMETRES, Depth, DepthOptions, decode_depth, registered_cloud
from groundqa.sources.folder import FolderSource, hash_of
from groundqa.sources.formats.rgbd_folder import layout, lenses
from groundqa.sources.formats.rgbd_folder.layout import COLOUR, DEPTH, EXTRINSICS, POSE
from groundqa.sources.formats.rgbd_folder.poses import (
    NERFSTUDIO_FILE,
    FramePoses,
    PoseFiles,
    nerfstudio_poses,
    pose_file,
    poses_in_one_file,
)
from groundqa.sources.frame import AlignedCloud, NoCloud
from groundqa.sources.options import SyncOptions, check_in_sync
from groundqa.sources.pixels import npy_image
from groundqa.sources.pose_files import read_pose
from groundqa.sources.tables import in_seconds

_EPOCH_S = 9e8, 4e9  # a number in a name that lies between these is a time since 1970
_FLIP_Y = np.diag([1.0, -1, 1, 1])


class RgbdOptions(DepthOptions, SyncOptions):
    pass


class RgbdFolder(FolderSource):
    title = "RGB-D folder"
    Options = RgbdOptions
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = tuple(
        product(layout.SUBFOLDERS[COLOUR], layout.SUBFOLDERS[DEPTH])
    )
    usual_depth_scale = MILLIMETRES

    _images: list[str]
    _depths: list[str]
    _times: Matrix | None = None  # of the colour images, where the folder has a clock
    _depth_times: Matrix | None = None
    _depth_fault: str | None = None  # why no depth image may be used

    def __init__(self, path: Path, options: RgbdOptions, *, confined: bool = False) -> None:
        super().__init__(path, options, confined=confined)
        self._layout = layout.find_layout(path) or layout.Layout("rgb", "depth", None)
        self._notes: list[str] = []
        self._faults: list[str] = []
        self._list_frames()
        self.frame_count = len(self._images)
        self._lens, lens_file = self._find_lens()
        self._depth_scale = options.depth_scale or self._stated_depth_scale(lens_file)
        self._poses = self._find_poses()

    @classmethod
    def has_layout(cls, folder: Path) -> bool:
        return layout.find_layout(folder) is not None

    @classmethod
    def lacks(cls, folder: Path) -> str | None:
        return layout.lacks(folder)

    def describe(self) -> RecordingSummary:
        summary = super().describe()
        units = f"{1 / (self.conventions.depth_unit_m or self._depth_scale):,g} units a metre"
        summary.notes.append(f"depth is read at {units}; --depth-scale sets the metres per unit")
        summary.notes += self._notes
        if self._times is not None:
            summary.duration_s = float(self._times[-1] - self._times[0])
        if self._poses and self._poses.stream not in summary.streams:
            kind = Path(self._poses.stream).suffix.lstrip(".")
            summary.streams[self._poses.stream] = StreamSummary("odometry", kind, self._poses.count)
        return summary

    def _warnings(self) -> list[str]:
        warnings = list(self._faults)
        if self._poses and all(self._pose(index) is None for index in self.sample_indices(32)):
            warnings.append(self._poses.why_none())
        return warnings

    def _digest(self) -> str:
        parts = [super()._digest()]
        if self._times is not None and self._depth_times is not None:
            parts.append(hash_of(self._times, self._depth_times))
        if self._poses or self._times is not None:
            parts.append(str(self._poses and self._poses.digest))
        if self._depth_lens or self.calibration.is_y_up:
            parts.append(f"{self._depth_lens} {self.calibration.is_y_up}")
        if not self.options.depth_scale and self._depth_scale != self.usual_depth_scale:
            parts.append(str(self._depth_scale))
        if self._depth_fault:
            parts.append("no depth")
        return " ".join(parts)

    def _list_frames(self) -> None:
        images, depths = self._files_of(COLOUR), self._files_of(DEPTH)
        self._images, self._depths = list(images.values()), list(depths.values())
        self._depth_by_name = layout.ByFrameName(depths)
        self.streams = {
            self._stream_name(COLOUR): ("image", self._images),
            self._stream_name(DEPTH): ("depth", self._depths),
        }
        self._times, self._depth_times = _times_in(images), _times_in(depths)

    def _stream_name(self, kind: str) -> str:
        return kind if self._layout.is_flat else str(getattr(self._layout, kind))

    def _files_of(self, kind: str, *suffixes: str) -> dict[str, str]:
        subfolder, suffixes = getattr(self._layout, kind), suffixes or layout.SUFFIXES[kind]
        if subfolder != self._layout.colour or not self._layout.is_flat:
            return self._files_in(subfolder, suffixes)
        names = layout.flat_files(kind, layout.names_in(self._file(subfolder)))
        return self._files_in(subfolder, suffixes, among=names)

    def _names_beside_frames(self, *subfolders: str) -> list[str]:
        """What lies in the folder, beside its frames if they are elsewhere, and in these."""
        inner = [self._layout.colour] if self._layout.is_flat else []
        return [
            name if folder == "." else f"{folder}/{name}"
            for folder in dict.fromkeys([".", *inner, *subfolders])
            for name in layout.names_in(self._file(folder))
            if not (inner and layout.kind_of(name))
        ]

    @cached_property
    def _lens_files(self) -> list[Path]:
        """Those that may hold a lens. 3DMatch and Replica keep theirs above their sequences."""
        names = filter(lenses.may_hold_lens, self._names_beside_frames(*lenses.LENS_SUBFOLDERS))
        files = [self._file(name) for name in names]
        has_own = any(layout.LENS_NAME.fullmatch(file.name) for file in files)
        if self._layout.is_flat and not (has_own or self.confined):
            above = filter(layout.LENS_NAME.fullmatch, layout.names_in(self.path.parent))
            files += [self.path.parent / name for name in above if lenses.may_hold_lens(name)]
        return [file for file in files if file.is_file()]

    def _find_lens(self) -> tuple[Lens, Path | None]:
        """The colour camera's lens, and the file that states it."""
        if self.calibration.camera_from_lidar is not None:
            raise InputError(
                f"the depth in {self.path.name} is taken as registered to the colour image; remove "
                f"camera_from_lidar from {self.options.calibration}"
            )
        file = Path(self.options.calibration) if self.calibration.lens else None
        if file is None and (found := lenses.colour_lens(self._lens_files)):
            file, self.calibration = found[0], replace(found[1], camera_from_lidar=None)
            self._notes.append(f"the lens is read from {os.path.relpath(file, self.path)}")
        lens = self.calibration.lens or self._usual_lens()
        if lens is None:
            raise InputError(
                f"{self.path} has no {lenses.OWN_FILE} or other file with a lens; add one, which "
                f"may be just the 3x3 matrix K in intrinsics.txt, or {GIVE_LENS}"
            )
        self.calibration = replace(self.calibration, lens=lens)
        if self.calibration.is_y_up:
            self._notes.append(
                f"fy is negative, as where y points up: it is read as {lens.k[4]:g}, and any "
                "poses are mirrored to match"
            )
        return lens, file

    def _usual_lens(self) -> Lens | None:
        return None

    def _stated_depth_scale(self, lens_file: Path | None) -> float:
        unit = lenses.stated_depth_unit(lens_file, self._lens_files)
        if unit and unit.metres:
            return unit.metres
        if unit:
            self._faults.append(unit.doubt)
            # Only a factor of 1 can mean that the usual unit holds.
            self._depth_fault = None if unit.value == 1 else unit.doubt
        is_in_metres = self._depths[0].lower().endswith(".npy") and self._holds_metres()
        return 1.0 if is_in_metres else self.usual_depth_scale

    def _holds_metres(self) -> bool:
        """Floats do, unless they are a sensor's large whole numbers, cast."""
        with suppress(FrameError, NoCloud):
            depth = self._depth(self._depths[len(self._depths) // 2])
            values = depth[np.isfinite(depth) & (depth > 0)]
            is_cast = len(values) and np.median(values) > 100 and not np.any(values % 1)
            return depth.dtype.kind == "f" and not is_cast
        return True

    def _find_poses(self) -> FramePoses | None:
        """Poses that cannot be read cost only the questions about motion."""
        stems = [Path(name).stem for name in self._images]
        try:
            if files := self._pose_file_of_each_frame():
                self.streams[self._stream_name(POSE)] = "odometry", list(files.values())
                return PoseFiles(self._stream_name(POSE), files, stems, self._existing)
            if name := pose_file(self._names_beside_frames(self._layout.pose or ".")):
                return poses_in_one_file(name, self._existing(name), stems, self._times)
            if self._file(NERFSTUDIO_FILE).is_file():
                return nerfstudio_poses(self._file(NERFSTUDIO_FILE), stems)
            return self._extrinsics(stems)
        except InputError as error:
            self._faults.append(f"the poses are not used: {error}")
        return None

    def _extrinsics(self, stems: list[str]) -> FramePoses | None:
        """A file for each frame, which some tools write as poses and others as their inverses."""
        names = layout.names_in(self.path)
        if not (name := layout.subfolder_for(EXTRINSICS, self.path, names)):
            return None
        if not self.options.pose_convention:
            raise InputError(
                f"tools disagree on which way the transforms in {name}/ go; give "
                "--pose-convention opencv-inverted if they take the world into the camera, or "
                "opencv if they take the camera into the world"
            )
        files = self._files_in(name, layout.SUFFIXES[POSE])
        self.streams[name] = "odometry", list(files.values())
        return PoseFiles(name, files, stems, self._existing)

    def _pose_file_of_each_frame(self) -> dict[str, str]:
        for suffix in layout.SUFFIXES[POSE] if self._layout.pose else ():
            with suppress(InputError):  # there are none
                files = self._files_of(POSE, suffix)
                return files if len(files) > 1 or self.frame_count == 1 else {}
        return {}

    def _time(self, index: int) -> float:
        """With no clock, frames count as a second apart."""
        return float(index if self._times is None else self._times[index])

    def _capture(self, index: int) -> Capture:
        return Capture(self._time(index), self._image(self._images[index]), self._lens)

    def _depth_file(self, index: int) -> tuple[str, float]:
        """A frame's depth image, and when that was taken."""
        ts, stem = self._time(index), Path(self._images[index]).stem
        if self._times is None or self._depth_times is None:
            if name := self._depth_by_name.get(stem):
                return name, ts
            raise NoCloud(
                f"there is no {Path(self._layout.depth, stem).as_posix()}.png; give each depth "
                "image the name or the number of its colour image"
                if not self._layout.is_flat
                else f"there is no depth image with the number of {stem}"
            )
        first = max(int(np.searchsorted(self._depth_times, ts)) - 1, 0)
        nearest = first + int(np.abs(self._depth_times[first : first + 2] - ts).argmin())
        depth_ts = float(self._depth_times[nearest])
        check_in_sync(depth_ts - ts, self.options.sync_tolerance_s)
        return self._depths[nearest], depth_ts

    def _depth(self, name: str) -> Depth:
        if name.lower().endswith(".npy"):
            return decode_depth(npy_image(self._read(name), name))
        return decode_depth(self._image(name))

    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        if self._depth_fault:
            raise NoCloud(self._depth_fault)
        name, ts = self._depth_file(index)
        depth = self._depth(name)
        own = self._depth_rectifier(depth, rectifier)
        cloud = registered_cloud(
            depth, ts, self._depth_scale, own or rectifier, is_rectified=is_rectified and not own
        )
        if own:
            unturned = rectifier.rectified_from_optical(with_baseline=False)
            cloud = replace(cloud, camera_from_cloud=unturned)
        return cloud

    @cached_property
    def _depth_lens(self) -> Lens | None:
        with suppress(InputError):
            found = lenses.depth_lens(self._lens_files)
            return found[1].lens if found and found[1].lens != self._lens else None
        return None

    def _depth_rectifier(self, depth: Depth, colour: Rectifier) -> Rectifier | None:
        """Depth's own lens, if it has one. Depth of the colour's size has been aligned to it."""
        height, width = depth.shape
        if not self._depth_lens or (width, height) == (colour.lens.width, colour.lens.height):
            return None
        if self._mount_file:
            raise NoCloud(
                f"by {self._mount_file}, the depth camera does not stand where the colour camera "
                "does; align the depth to the colour images"
            )
        lens = lenses.sized(self._depth_lens, width, height)
        return rectifier_for(lens) if lens else None

    @cached_property
    def _mount_file(self) -> str | None:
        """One that moves a camera. Tools disagree on which way, so it cannot be applied."""
        names = self._names_beside_frames(*lenses.LENS_SUBFOLDERS)
        for name in filter(lenses.MOUNT_NAME.search, names):
            with suppress(InputError):
                pose = read_pose(self._existing(name))
                if pose is not None and not np.allclose(pose, np.eye(4), atol=1e-3):
                    return name
        return None

    def _pose(self, index: int) -> Matrix | None:
        return self._y_down(self._poses.of_frame(index)) if self._poses else None

    def _pose_after(self, index: int, delay_s: float) -> Matrix | None:
        trajectory = self._poses and self._poses.trajectory
        return self._y_down(trajectory.at(self._time(index) + delay_s)) if trajectory else None

    def _y_down(self, pose: Matrix | None) -> Matrix | None:
        return _FLIP_Y @ pose @ _FLIP_Y if pose is not None and self.calibration.is_y_up else pose


def _times_in(stems: Iterable[str]) -> Matrix | None:
    """The times that files are named by, if they all are."""
    times = in_seconds(np.array([layout.number_in(stem) for stem in stems]))
    is_clock = np.all((times > _EPOCH_S[0]) & (times < _EPOCH_S[1])) and np.all(np.diff(times) > 0)
    return times if is_clock else None
