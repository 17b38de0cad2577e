"""Poses for a LiDAR sequence that has none, estimated from its scans.

A few scans say whether the frames are a sequence at all. Poses are then worked out a stretch at a
time, as far as they are asked for, and cached, so that every worker has the same ones.
"""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from groundqa import steps
from groundqa.errors import FrameError
from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources.cache import cached_folder
from groundqa.sources.checks.sample import spread
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.odometry.scans import MAX_GAP_S, Placed, Scan, between

if TYPE_CHECKING:
    from groundqa.sources.odometry.tracking import Tracker

REVISION = 1  # raise it when the poses change, so that old and new ones never mix
STRETCH_FRAMES = 200
MIN_POINTS = 2000

_TRIED_PLACES, _TRIED_SCANS, _TRIED_FRAMES = 3, 3, 30
_REMEMBERED_SCANS = 8  # that a stretch takes over from the one before
_REACH_LIMITS_M = 8, 80


class _Stretch(NamedTuple):
    poses: Matrix  # (N, 4, 4) `world_from_camera`; NaN where there is none
    last_placed: list[Placed]


class LidarOdometry:
    """The world is the LiDAR's frame at its first scan. `key` identifies what `load` gives."""

    def __init__(self, load: Callable[[int], CalibratedFrame], frame_count: int, key: str) -> None:
        self._load, self._frame_count = load, frame_count
        self._key = f"odometry {REVISION} {key}"
        self._stretches: list[_Stretch] = []

    @cached_property
    def gives_poses(self) -> bool:
        if not (find_spec("kiss_icp") and self._reach_m):
            return False

        def save(folder: Path) -> None:
            (folder / "is_sequence.json").write_text(json.dumps(self._is_sequence()))

        return bool(json.loads((cached_folder(self._key, save) / "is_sequence.json").read_bytes()))

    @property
    def note(self) -> str | None:
        if self.gives_poses:
            return (
                "no poses are recorded, so they are estimated from the LiDAR's scans by KISS-ICP, "
                "and drift with the distance travelled"
            )
        if self._reach_m and not find_spec("kiss_icp"):
            return (
                "no poses are recorded; if the frames are a sequence, the odometry extra can "
                "estimate them: run `pip install '.[odometry]'` in the checkout"
            )
        return None

    def pose(self, index: int) -> Matrix | None:
        if not self.gives_poses:
            return None
        number, place = divmod(index, STRETCH_FRAMES)
        while len(self._stretches) <= number:
            key = f"{self._key} {len(self._stretches)} of {STRETCH_FRAMES}"
            with np.load(cached_folder(key, self._save_next_stretch) / "poses.npz") as saved:
                columns = saved["indices"].tolist(), saved["times"].tolist(), saved["placed"]
                self._stretches.append(_Stretch(saved["poses"], list(map(Placed, *columns))))
        pose = self._stretches[number].poses[place]
        return None if np.isnan(pose).any() else np.array(pose)

    @cached_property
    def _reach_m(self) -> float | None:
        """How far the scans reach. None if the points are no LiDAR's, or too few to follow."""
        if self._frame_count < _TRIED_SCANS:
            return None
        for index in (self._frame_count // 2, *spread(self._frame_count, _TRIED_PLACES)):
            if (frame := self._frame(index)) and frame.cloud:
                scan = _scan_of(frame)
                reach_m = scan and np.quantile(np.linalg.norm(scan.xyz, axis=1), 0.99)
                return float(np.clip(reach_m, *_REACH_LIMITS_M)) if reach_m else None
        return None

    def _is_sequence(self) -> bool:
        """Whether neighbouring scans meet at most of a few places. Unrelated frames never do."""
        tried, followed = 0, 0
        for start in spread(self._frame_count - _TRIED_SCANS + 1, _TRIED_PLACES + 2)[1:-1] or [0]:
            frames = map(self._frame, range(self._frame_count)[start : start + _TRIED_FRAMES])
            scans = list(islice(_distinct_scans(filter(None, frames)), _TRIED_SCANS))
            if len(scans) == _TRIED_SCANS:
                tracker = self._tracker()
                tracker.add(scans[0], np.eye(4))
                tried, followed = tried + 1, followed + all(map(tracker.place, scans[1:]))
            if max(followed, tried - followed) > _TRIED_PLACES / 2:
                break
        return followed > tried / 2

    def _save_next_stretch(self, folder: Path) -> None:
        start = len(self._stretches) * STRETCH_FRAMES
        indices = range(self._frame_count)[start : start + STRETCH_FRAMES]
        views: dict[int, tuple[float, float, Matrix]] = {}

        def frames() -> Iterator[CalibratedFrame]:
            for index in indices:
                steps.begin("Estimating poses", index, self._frame_count)
                if (frame := self._frame(index)) and (cloud := frame.cloud):
                    views[index] = frame.image_ts, cloud.ts, cloud.camera_from_cloud
                    yield frame

        earlier = self._stretches[-1].last_placed if self._stretches else []
        placed = self._follow(_distinct_scans(frames()), earlier)
        times, poses = [each.ts for each in placed], np.full((len(indices), 4, 4), np.nan)
        for index, (image_ts, scan_ts, camera_from_lidar) in views.items():
            if scan_ts in times:
                later = min(max(bisect_left(times, image_ts), 1), len(times) - 1)
                world_from_lidar = between(placed[later - 1], placed[later], image_ts)
                poses[index - start] = world_from_lidar @ invert(camera_from_lidar)
        last = placed[-_REMEMBERED_SCANS:]
        np.savez(
            folder / "poses.npz",
            poses=poses,
            indices=[each.frame_index for each in last],
            times=[each.ts for each in last],
            placed=[each.world_from_lidar for each in last],
        )

    def _follow(self, scans: Iterable[Scan], earlier: list[Placed]) -> list[Placed]:
        """Once the LiDAR is lost it stays lost: a second world could not be told from the first."""
        tracker, placed = self._tracker(), list(earlier)
        for known in earlier:
            if (frame := self._frame(known.frame_index)) and (scan := _scan_of(frame)):
                tracker.add(scan, known.world_from_lidar)
        for scan in scans:
            if len(placed) > 1 and abs(scan.ts - placed[-1].ts) > MAX_GAP_S:
                break
            if found := placed and tracker.place(scan):
                placed.append(found)
            elif len(placed) < 2:  # nothing follows from the first scan, so begin again
                tracker = self._tracker()
                placed = [tracker.add(scan, np.eye(4))]
        return placed if len(placed) > 1 else []

    def _tracker(self) -> "Tracker":
        from groundqa.sources.odometry.tracking import Tracker  # which needs the extra

        assert self._reach_m
        return Tracker(self._reach_m)

    def _frame(self, index: int) -> CalibratedFrame | None:
        with suppress(FrameError):
            return self._load(index)
        return None


def _scan_of(frame: CalibratedFrame) -> Scan | None:
    """A depth camera sees too little at once for ICP to be trusted."""
    cloud = frame.cloud
    if cloud is None or len(cloud.points_xyz) < MIN_POINTS or cloud.is_depth:
        return None
    return Scan(frame.index, cloud.ts, np.ascontiguousarray(cloud.points_xyz, np.float64))


def _distinct_scans(frames: Iterable[CalibratedFrame]) -> Iterator[Scan]:
    """A camera that is quicker than the LiDAR has one scan for several frames."""
    last_ts = None
    for frame in frames:
        if frame.cloud and frame.cloud.ts != last_ts and (scan := _scan_of(frame)):
            last_ts = scan.ts
            yield scan
