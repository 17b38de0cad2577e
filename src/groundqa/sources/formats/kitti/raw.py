"""What KITTI's raw data adds: a clock for each sensor, and the OXTS unit's GPS and attitude."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import scipy

from groundqa.errors import InputError
from groundqa.files.text import read_lines, read_text
from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources.calibration import tools
from groundqa.sources.pose_files import PoseTable, Trajectory
from groundqa.sources.tables import MAX_ROWS, number_rows

_EARTH_RADIUS_M = 6_378_137
_ECCENTRICITY_SQUARED = 6.69437999014e-3  # both of WGS 84


class Oxts:
    """The unit's poses, from a file for each of its packets."""

    def __init__(self, files: dict[str, Path], times_s: Matrix | None, mount_file: Path) -> None:
        self.imu_from_lidar = invert(_read_lidar_from_imu(mount_file))
        self.damage: list[InputError] = []
        packets = np.full((len(files), 6), np.nan)
        for row, path in enumerate(files.values()):
            try:
                packets[row] = _read_packet(path)
            except InputError as error:
                self.damage.append(error)
        self._table = PoseTable(_imu_poses(packets))
        self._row_of = {stem: row for row, stem in enumerate(files)}
        self._trajectory = None if times_s is None else Trajectory(times_s, self._table.poses)

    def world_from_lidar(self, stem: str, ts: float) -> Matrix | None:
        """At the image's time, which is up to 10 ms from its packet's. Else at the packet's."""
        world_from_imu = self._trajectory.at(ts) if self._trajectory else None
        if world_from_imu is None:
            world_from_imu = self._table.matrix(self._row_of.get(stem))
        return None if world_from_imu is None else world_from_imu @ self.imu_from_lidar


def read_timestamps(path: Path, stems: Sequence[str]) -> Matrix:
    """Seconds since 1970 for each of a sensor's files, or NaN. The dates are taken as UTC."""
    by_line = {}
    for number, line in read_lines(path):
        try:
            moment = datetime.fromisoformat(line)
        except ValueError:
            raise InputError(
                f"{path}:{number}: expected a time such as 2011-09-26 13:04:32.345808896"
            ) from None
        if number > MAX_ROWS:
            raise InputError(f"{path} is over the limit of {MAX_ROWS:,} lines")
        by_line[number - 1] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if len(by_line) == len(stems):
        return np.array(list(by_line.values()))
    # Files were left out. KITTI itself leaves a blank line for a scan that it lost.
    return np.array([by_line.get(int(s) if s.isdecimal() else -1, np.nan) for s in stems])


def _read_lidar_from_imu(path: Path) -> Matrix:
    try:
        return tools.kitti_transform(read_text(path, 1 << 16))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _read_packet(path: Path) -> list[float]:
    """Latitude and longitude in degrees, altitude in metres, and roll, pitch and yaw in radians."""
    row = next(number_rows(path)[1], None)
    if row is None or len(row.values) < 6 or not np.all(np.abs(row.values[:6]) < 1e5):
        raise InputError(f"{path}: expected lat lon alt roll pitch yaw, and what follows them")
    return row.values[:6]


def _imu_poses(packets: Matrix) -> Matrix:
    """(N, 7) poses of the unit, in a world with x east, y north and z up from its first place.

    A packet of NaN gives a pose of NaN.
    """
    is_known = np.isfinite(packets).all(axis=1) & packets[:, :2].any(axis=1)  # zeros: no fix
    poses = np.full((len(packets), 7), np.nan)
    if not is_known.any():
        return poses
    latitude, longitude = np.radians(packets[is_known, :2].T)
    altitude_m, angles = packets[is_known, 2], packets[is_known, 3:]
    # The ellipsoid's radii of curvature: a sphere would be 0.1 to 0.7% out.
    shrink = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude[0]) ** 2
    east_radius_m = _EARTH_RADIUS_M / np.sqrt(shrink)
    north_radius_m = east_radius_m * (1 - _ECCENTRICITY_SQUARED) / shrink
    east_m = (np.unwrap(longitude) - longitude[0]) * east_radius_m * np.cos(latitude[0])
    north_m = (latitude - latitude[0]) * north_radius_m
    quaternions = scipy.spatial.transform.Rotation.from_euler("xyz", angles).as_quat()
    poses[is_known] = np.column_stack([east_m, north_m, altitude_m - altitude_m[0], quaternions])
    return poses
