"""Giving each frame of a folder its pose: from a file of its own, by its time or by its number."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from groundqa.errors import InputError
from groundqa.files.text import read_json
from groundqa.geometry.transforms import Matrix
from groundqa.sources.calibration.fields import transform_of
from groundqa.sources.conventions import PoseConvention
from groundqa.sources.folder import hash_of
from groundqa.sources.formats.rgbd_folder.layout import ByFrameName, number_in
from groundqa.sources.pose_files import PoseTable, Trajectory, as_pose_rows, read_pose, read_poses
from groundqa.sources.tables import in_seconds

NERFSTUDIO_FILE = "transforms.json"

_POSE_FILE = re.compile(
    r"(.*(pose|traj|odometry|ground_?truth).*|gt)\.(txt|csv|log|tum|npy)|.*\.freiburg",
    re.IGNORECASE,
)
_GROUND_TRUTH = re.compile(r"ground_?truth|(\b|_)gt(\b|_)", re.IGNORECASE)


class FramePoses(ABC):
    stream: str
    count: int
    digest: str = ""  # of what the folder's streams do not cover
    trajectory: Trajectory | None = None  # where poses between frames are known too

    @abstractmethod
    def of_frame(self, index: int) -> Matrix | None: ...

    def why_none(self) -> str:
        return f"{self.stream} has no valid pose for the frames that were checked"


class PoseFiles(FramePoses):
    """A file for each frame, which is read when it is needed."""

    def __init__(
        self, stream: str, files: dict[str, str], stems: list[str], locate: Callable[[str], Path]
    ) -> None:
        self.stream, self.count = stream, len(files)
        self._files, self._stems, self._locate = ByFrameName(files), stems, locate
        self._fault: InputError | None = None

    def of_frame(self, index: int) -> Matrix | None:
        name = self._files.get(self._stems[index])
        try:
            return read_pose(self._locate(name)) if name else None
        except InputError as error:
            self._fault = self._fault or error
            return None

    def why_none(self) -> str:
        return f"the poses are not used: {self._fault}" if self._fault else super().why_none()


class PosesByTime(FramePoses):
    trajectory: Trajectory

    def __init__(self, stream: str, trajectory: Trajectory, times_s: Matrix) -> None:
        self.stream, self.count, self.digest = stream, len(trajectory), hash_of(trajectory.rows)
        self.trajectory, self._times_s = trajectory, times_s

    def of_frame(self, index: int) -> Matrix | None:
        return self.trajectory.at(float(self._times_s[index]))

    def why_none(self) -> str:
        return f"{self.stream} has no poses at the images' times; both must share a clock"


class PosesByRow(FramePoses):
    def __init__(self, stream: str, table: PoseTable, rows: Sequence[int | None]) -> None:
        self.stream, self.count = stream, len(table)
        self.digest = hash_of(table.poses, np.array(rows, float))
        self._table, self._rows = table, rows

    def of_frame(self, index: int) -> Matrix | None:
        return self._table.matrix(self._rows[index])


def pose_file(names: Sequence[str]) -> str | None:
    """The file that is named like a sequence's poses. Ground truth wins over an estimate."""
    found = [name for name in names if _POSE_FILE.fullmatch(name.rpartition("/")[2])]
    found = [name for name in found if _GROUND_TRUTH.search(name)] or found
    found = [name for name in found if not name.lower().endswith(".npy")] or found  # often a copy
    if len(found) > 1:
        raise InputError(f"both {found[0]} and {found[1]} may hold them; keep one")
    return next(iter(found), None)


def poses_in_one_file(
    name: str, path: Path, stems: Sequence[str], times_s: Matrix | None
) -> FramePoses:
    table = read_poses(path)
    if table.keys is not None and times_s is not None:
        trajectory = Trajectory(in_seconds(table.keys), table.poses)
        if trajectory.overlaps(times_s[0], times_s[-1]):
            return PosesByTime(name, trajectory, times_s)
    rows = _rows_by_frame(table, np.array([number_in(stem) for stem in stems]))
    if rows is None:
        raise InputError(
            f"{name} has {len(table):,} for {len(stems):,} frames; give one for each frame, or "
            "begin each line with the number or the time in its image's name"
        )
    return PosesByRow(name, table, rows)


def nerfstudio_poses(path: Path, stems: Sequence[str]) -> FramePoses:
    """From a transforms.json, whose matrices take OpenGL's camera axes into the world."""
    try:
        listed = {
            Path(frame["file_path"].replace("\\", "/")).name: frame["transform_matrix"]
            for frame in read_json(path)["frames"]
        }
        recorded = [transform_of(matrix, "transform_matrix") for matrix in listed.values()]
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path.name} must list frames, each with a file_path and a transform_matrix"
        ) from None
    except ValueError as error:
        raise InputError(f"{path.name}: {error}") from None
    # Blender's scenes name their images without a suffix.
    row_of = {key: row for row, name in enumerate(listed) for key in (name, Path(name).stem)}
    poses = np.array([PoseConvention("opengl").world_from_camera(pose) for pose in recorded])
    return PosesByRow(path.name, PoseTable(as_pose_rows(poses)), [*map(row_of.get, stems)])


def _rows_by_frame(table: PoseTable, numbers: Matrix) -> Sequence[int | None] | None:
    """Each frame's row, given the numbers in the frames' names. None if that is in doubt."""
    in_order = range(len(numbers)) if len(table) == len(numbers) else None
    if table.keys is not None:
        row_of = {key: row for row, key in enumerate(table.keys.tolist())}
        rows = [row_of.get(number) for number in numbers.tolist()]
        matches = len(rows) - rows.count(None)
        # Times may be whole numbers by chance. Lines may also count from 0 and files from 1.
        are_numbers = len(row_of) == len(table) and not np.any(table.keys % 1)
        if matches == len(rows) and (are_numbers or np.any(numbers % 1)):
            return rows
        return in_order or (rows if are_numbers and matches else None)
    # Frames were left out. Only from a frame 0 is it sure that the count does not begin at 1.
    is_counted = numbers[0] == 0 and np.all(np.diff(numbers) >= 1) and not np.any(numbers % 1)
    if not in_order and is_counted and numbers[-1] < len(table):
        return [int(number) for number in numbers]
    return in_order
