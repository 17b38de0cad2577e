"""The bird's-eye view: a tick's clouds as two small see-through pictures, in the map frame."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groundqa.files.images import data_url
from groundqa.ticks.reader import QuestionLog
from groundqa.ticks.records import RobotPose, Tick, Xy

MAX_POINTS = 200_000
MAX_CELLS = 240
MAX_REACH_M = 100
_MIN_CELLS = 24
_MAX_COORDINATE_M = 1e7

LIDAR_COLOR = "#4c8dff"
COST_COLORS = ("#3f9e6b", "#86b552", "#cfc23f", "#eda03b", "#e8703a", "#d63a3a")

Points = NDArray[np.float64]  # (N, 4)


@dataclass(frozen=True)
class Clouds:
    lidar: Points
    terrain: Points
    center_xy: NDArray[np.float64]
    damaged: bool

    @property
    def xy(self) -> NDArray[np.float64]:
        return np.concatenate([self.lidar[:, :2], self.terrain[:, :2]])


def _read_points(question: QuestionLog, relative: str | None) -> Points | None:
    """The finite points, thinned. None if the file is damaged; empty if there is none."""
    if not relative or (path := question.file(relative)) is None:
        return np.empty((0, 4))
    try:
        # Mapping checks the header against the length, and reads only the rows that are kept.
        stored = np.lib.format.open_memmap(path, "r")
    except Exception:  # the header is Python source, and fails in as many ways
        return None
    if stored.ndim != 2 or stored.shape[1] < 3 or stored.dtype.kind not in "fiu":
        return None
    rows = stored[:: len(stored) // MAX_POINTS + 1, :4]
    points = np.zeros((len(rows), 4))
    with np.errstate(all="ignore"):
        points[:, : rows.shape[1]] = rows
    usable = np.abs(points[:, :3]) < _MAX_COORDINATE_M
    return points if usable.all() else points[usable.all(axis=1)]


def _in_map_frame(points: Points, pose: RobotPose) -> Points:
    quaternion = np.array(pose.quaternion_xyzw)
    quaternion = quaternion / (np.linalg.norm(quaternion) or 1.0)
    twice_cross = 2 * np.cross(quaternion[:3], points[:, :3])
    turn = quaternion[3] * twice_cross + np.cross(quaternion[:3], twice_cross)
    return np.column_stack([points[:, :3] + turn + pose.position, points[:, 3]])


def read_clouds(question: QuestionLog, tick: Tick) -> Clouds:
    damaged = False

    def read(name: str) -> Points:
        nonlocal damaged
        points = _read_points(question, tick.cloud_paths.get(name))
        damaged = damaged or points is None
        return np.empty((0, 4)) if points is None else points

    lidar = read("registered")
    terrain = np.concatenate([read("terrain_ext"), read("terrain_local")])
    # The sensor scan is the registered one before it was moved to the map frame.
    if not len(lidar) and tick.pose:
        lidar = _in_map_frame(read("sensor"), tick.pose)
    elif not len(lidar) and not len(terrain):
        lidar = read("sensor")
    if tick.pose:
        return Clouds(lidar, terrain, np.array(tick.pose.xy), damaged)
    points = lidar if len(lidar) else terrain
    center = np.median(points[:, :2], axis=0) if len(points) else np.zeros(2)
    return Clouds(lidar, terrain, center, damaged)


def _framing(
    samples: Sequence[Clouds], trail: Sequence[Xy]
) -> tuple[NDArray[np.float64] | None, float]:
    """The view's centre and half-width. It holds still in a room; None follows the robot."""
    # Percentiles, so that a few returns through a window do not shrink everything else.
    seen = [(np.percentile(s.xy, (1, 99), axis=0), s.center_xy) for s in samples if len(s.xy)]
    if not seen:
        return None, 5.0
    following_m = max(float(np.abs(bounds - center).max()) for bounds, center in seen)
    corners = np.concatenate([np.reshape(trail, (-1, 2)), *(bounds for bounds, _ in seen)])
    low, high = corners.min(axis=0), corners.max(axis=0)
    still_m = float((high - low).max()) / 2
    if still_m <= min(following_m, MAX_REACH_M):
        return (low + high) / 2, still_m
    return None, following_m


class OverheadPainter:
    """One scale and one cost range for the whole question, so that ticks can be compared."""

    def __init__(self, samples: Sequence[Clouds], trail: Sequence[Xy], budget_bytes: int) -> None:
        self._fixed_center_xy, reach_m = _framing(samples, trail)
        self.reach_m = float(np.clip(np.ceil(reach_m * 1.05), 2, MAX_REACH_M))
        costs = np.concatenate([[0.0], *(sample.terrain[:, 3] for sample in samples)])
        top_cost = np.percentile(costs[np.abs(costs) < _MAX_COORDINATE_M], 99)
        self.top_cost = float(f"{max(top_cost, 0.2):.2g}")
        self._budget_bytes = budget_bytes
        self._cells = MAX_CELLS

    def paint(self, clouds: Clouds) -> dict[str, Any] | None:
        """The layers and their corner in metres; None if there are no points."""
        if not len(clouds.lidar) and not len(clouds.terrain):
            return None
        share = np.nan_to_num(np.clip(clouds.terrain[:, 3], 0, self.top_cost)) / self.top_cost
        levels = 1 + np.rint(share * (len(COST_COLORS) - 1)).astype(np.uint8)
        center_xy = clouds.center_xy if self._fixed_center_xy is None else self._fixed_center_xy
        while True:
            cell_m = 2 * self.reach_m / self._cells
            # Cells are fixed to the map, so that walls do not shimmer as the robot moves.
            corner = np.round((center_xy - self.reach_m) / cell_m) * cell_m
            terrain = _palette_png(self._grid(clouds.terrain, levels, corner), COST_COLORS)
            ones = np.ones(len(clouds.lidar), np.uint8)
            lidar = _palette_png(self._grid(clouds.lidar, ones, corner), [LIDAR_COLOR])
            size = len(terrain) + len(lidar)
            if size <= self._budget_bytes or self._cells <= _MIN_CELLS:
                break
            self._cells = self._cells * 5 // 6
        if size < self._budget_bytes / 2:
            self._cells = min(self._cells * 6 // 5, MAX_CELLS)
        return {
            "corner": corner.round(3).tolist(),
            "terrain": data_url(terrain),
            "lidar": data_url(lidar),
        }

    def _grid(
        self, points: Points, levels: NDArray[np.uint8], corner_xy: NDArray[np.float64]
    ) -> NDArray[np.uint8]:
        """The highest level in each cell. Row 0 is the far edge in +y."""
        cells = self._cells
        column, row = ((points[:, :2] - corner_xy) * (cells / (2 * self.reach_m))).T
        inside = (column >= 0) & (column < cells) & (row >= 0) & (row < cells)
        grid = np.zeros(cells * cells, np.uint8)
        indexes = row[inside].astype(int) * cells + column[inside].astype(int)
        np.maximum.at(grid, indexes, levels[inside])
        return grid.reshape(cells, cells)[::-1]


def _palette_png(grid: NDArray[np.uint8], colors: Sequence[str]) -> bytes:
    """Level 0 is transparent. OpenCV writes no palettes, and without one these are far larger."""

    def chunk(kind: bytes, content: bytes) -> bytes:
        checksum = zlib.crc32(kind + content)
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)

    height, width = grid.shape
    rows = np.pad(grid, ((0, 0), (1, 0)))  # each row starts with its filter type, none
    return b"".join(
        (
            b"\x89PNG\r\n\x1a\n",
            chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0)),
            chunk(b"PLTE", bytes(3) + bytes.fromhex("".join(color[1:] for color in colors))),
            chunk(b"tRNS", b"\0"),
            chunk(b"IDAT", zlib.compress(rows.tobytes(), 4)),
            chunk(b"IEND", b""),
        )
    )
