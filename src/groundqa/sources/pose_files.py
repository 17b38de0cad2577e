"""Pose files: one for each frame, or one for a sequence, of matrices or of quaternions.

Poses are given as they are written. `FrameSource` checks their convention against the clouds.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.errors import InputError
from groundqa.geometry.transforms import MAX_OFFSET_M, Matrix, Pose, interpolate
from groundqa.sources.tables import Row, in_seconds, number_rows

MAX_POSE_GAP_S = 0.5

_POSE_SLACK_S = 0.02  # beyond a trajectory's end or a gap's edge
_ROTATION_SLACK = 0.02  # tracked poses drift from a true rotation, and typed ones are rounded
_LOST = np.full(7, np.nan)
_FORMS = "tx ty tz qx qy qz qw, or a 3x4 or 4x4 matrix row by row"
_PART_NAME = re.compile(r"(?:[\w.]*[._]|q|quat|ori|rot|p|pos|t|trans)?([xyzw])")
_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw")


@dataclass(frozen=True)
class PoseTable:
    """The poses of one file, in its order."""

    poses: NDArray[np.float64]  # (N, 7) as in `Pose`; NaN where the tracker was lost
    keys: NDArray[np.float64] | None = None  # the time or frame number that each line begins with

    def __len__(self) -> int:
        return len(self.poses)

    def matrix(self, row: int | None) -> Matrix | None:
        if row is None or np.isnan(self.poses[row, 0]):
            return None
        return Pose(*self.poses[row].tolist()).matrix()


class Trajectory:
    """Poses by time. One between two samples is interpolated."""

    def __init__(
        self,
        times_s: NDArray[np.float64],
        poses: NDArray[np.float64],
        max_gap_s: float = MAX_POSE_GAP_S,
    ) -> None:
        self._max_gap_s = max_gap_s
        rows = np.column_stack([times_s, poses])
        rows = rows[np.isfinite(rows).all(axis=1)]
        self.rows = np.asarray(rows[np.argsort(rows[:, 0], kind="stable")], np.float64)
        self._times = self.rows[:, 0].copy()

    def __len__(self) -> int:
        return len(self.rows)

    def overlaps(self, start_s: float, end_s: float) -> bool:
        return bool(len(self) and self._times[0] <= end_s and start_s <= self._times[-1])

    def at(self, ts: float) -> Matrix | None:
        later = int(np.searchsorted(self._times, ts))
        rows = self.rows[max(later - 1, 0) : later + 1].tolist()
        if len(rows) == 2 and 0 < (gap_s := rows[1][0] - rows[0][0]) <= self._max_gap_s:
            before, after = (Pose(*row[1:]) for row in rows)
            return interpolate(before, after, (ts - rows[0][0]) / gap_s).matrix()
        near = [row for row in rows if abs(row[0] - ts) <= _POSE_SLACK_S]
        return Pose(*near[0][1:]).matrix() if near else None


def read_trajectory(path: Path) -> Trajectory:
    """Read a file in which each pose follows its time."""
    table = read_poses(path)
    if table.keys is None and len(table):
        raise InputError(
            f"{path}: expected a time before each pose, as in time tx ty tz qx qy qz qw"
        )
    return Trajectory(in_seconds(np.empty(0) if table.keys is None else table.keys), table.poses)


def read_pose(path: Path) -> Matrix | None:
    """Read one frame's file. None means that the tracker was lost."""
    table = read_poses(path)
    if len(table) != 1:
        raise InputError(f"{path} holds {len(table)} poses; a frame's own file must hold one")
    return table.matrix(0)


def read_poses(path: Path) -> PoseTable:
    """Read a file of poses, whose form is told by the lengths of its lines or by its header."""
    headers, rows = number_rows(path)
    first = list(islice(rows, 5))
    if not first:
        return PoseTable(np.empty((0, 7)))
    widths, rows = [len(row.values) for row in first], chain(first, rows)
    # Words may come before the columns' names.
    named = (_named_columns(each[-widths[0] :]) for each in headers if len(each) >= widths[0])
    key_column, columns = next(filter(None, named), (None, []))
    if widths == [3, 4, 4, 4, 4]:  # Redwood's and Open3D's .log: three counters, then a matrix
        rows = _joined((row for count, row in enumerate(rows) if count % 5), 4, path)
    elif widths[0] == 4:
        is_4x4 = len(first) == 4 or (len(first) > 4 and not _is_unit(first[3].values[:3]))
        rows = _joined(rows, 4 if is_4x4 else 3, path)
    elif widths == [1] * 5:  # as numpy.savetxt writes one flat pose
        rows = iter([Row(first[0].line, [value for row in rows for value in row.values])])
    lines, values = _as_table(rows, path)
    width = values.shape[1]
    if columns or width in (7, 8):
        key_column = key_column if columns else 0 if width == 8 else None
        poses = _from_quaternions(values[:, columns or slice(-7, None)], lines, path)
    elif width in (12, 13, 16, 17):
        key_column = 0 if width % 4 else None
        poses = _from_matrices(values[:, width % 4 :].reshape(len(values), -1, 4), lines, path)
    else:
        raise InputError(
            f"{path}:{lines[0]}: {width} numbers are no pose; write {_FORMS}, after a time or a "
            "frame number if there is one, and with a point for decimals"
        )
    return PoseTable(poses, None if key_column is None else values[:, key_column])


def as_pose_rows(matrices: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn (N, 3 or 4, 4) rigid transforms into (N, 7) rows, as in `Pose`."""
    if not len(matrices):
        return np.empty((0, 7))
    rotations = scipy.spatial.transform.Rotation.from_matrix(matrices[:, :3, :3])
    return np.hstack([matrices[:, :3, 3], rotations.as_quat()])


def _named_columns(names: Sequence[str]) -> tuple[int | None, list[int]] | None:
    """Where a header such as `qw qx qy qz tx ty tz` or EuRoC's puts the time and a `Pose`."""
    found: dict[str, int] = {}
    for column, name in enumerate(map(str.lower, names)):
        if part := _PART_NAME.fullmatch(name):
            is_quaternion = re.match("q|ori|rot|.*(orientation|rotation|quat)", name)
            found.setdefault(f"q{part[1]}" if is_quaternion else part[1], column)
        elif re.search("time|stamp|^ts?$", name):
            found.setdefault("time", column)
    if not found.keys() >= set(_COLUMNS):
        return None
    columns = [found[name] for name in _COLUMNS]
    return found.get("time", None if 0 in columns else 0), columns


def _is_unit(vector: Sequence[float]) -> bool:
    return abs(math.hypot(*vector) - 1) < _ROTATION_SLACK


def _joined(rows: Iterator[Row], count: int, path: Path) -> Iterator[Row]:
    """One row for each matrix that is written over `count` lines."""
    while lines := list(islice(rows, count)):
        if [len(row.values) for row in lines] != [4] * count:
            raise InputError(f"{path}:{lines[0].line}: expected {count} lines of 4 numbers")
        yield Row(lines[0].line, [value for row in lines for value in row.values])


def _as_table(rows: Iterator[Row], path: Path) -> tuple[NDArray[np.int_], NDArray[np.float64]]:
    """The lines' numbers and their values."""
    first = next(rows)
    width = len(first.values)

    def flat(row: Row) -> list[float]:
        if len(row.values) != width:
            raise InputError(
                f"{path}:{row.line}: expected {width} numbers as in line {first.line}, not "
                f"{len(row.values)}; write decimals with a point"
            )
        return [row.line, *row.values]

    table = np.fromiter(map(flat, chain([first], rows)), np.dtype((float, width + 1)))
    return table[:, 0].astype(int), np.asarray(table[:, 1:], np.float64)


def _is_tracked(numbers: NDArray[np.float64], rotations: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Trackers write zeros, NaN or infinities while they are lost."""
    return np.asarray((np.abs(numbers) < MAX_OFFSET_M).all(axis=1) & rotations.any(axis=1))


def _from_quaternions(values: NDArray[np.float64], lines: NDArray[np.int_], path: Path) -> Matrix:
    is_tracked = _is_tracked(values, values[:, 3:])
    poses = np.where(is_tracked[:, None], values, _LOST)
    is_wrong = np.abs(np.linalg.norm(poses[:, 3:], axis=1) - 1) > _ROTATION_SLACK
    return _without_faulty(poses, is_wrong, lines, path)


def _from_matrices(matrices: NDArray[np.float64], lines: NDArray[np.int_], path: Path) -> Matrix:
    count = len(matrices)
    is_tracked = _is_tracked(matrices.reshape(count, -1), matrices[:, :3, :3].reshape(count, -1))
    kept = matrices[is_tracked]
    if kept[:, 3:, :3].any() and not kept[:, :3, 3].any():  # written column by column
        kept = kept.transpose(0, 2, 1)
    rotations = kept[:, :3, :3]
    drift = np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
    is_wrong = np.zeros(count, bool)
    is_wrong[is_tracked] = (
        (drift > _ROTATION_SLACK)
        | (np.linalg.det(rotations) < 0)
        | (np.abs(kept[:, 3:] - (0, 0, 0, 1)) > _ROTATION_SLACK).any(axis=(1, 2))
    )
    poses = np.tile(_LOST, (count, 1))
    poses[is_tracked & ~is_wrong] = as_pose_rows(kept[~is_wrong[is_tracked]])
    return _without_faulty(poses, is_wrong, lines, path)


def _without_faulty(
    poses: Matrix, is_wrong: NDArray[np.bool_], lines: NDArray[np.int_], path: Path
) -> Matrix:
    """A few poses that are not rigid count as lost. Many mean that the file is misread."""
    if is_wrong.sum() > (~np.isnan(poses[:, 0]) & ~is_wrong).sum():
        raise InputError(
            f"{path}:{lines[is_wrong][0]}: this holds no unit quaternion or rotation; write "
            f"{_FORMS}, or name the columns in a first line"
        )
    return np.asarray(np.where(is_wrong[:, None], _LOST, poses))
