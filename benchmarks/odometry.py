"""How far the poses that are estimated from a LiDAR's scans are from KITTI's OXTS poses.

    python -m benchmarks.odometry

The public `ride` recording is read twice: as it is, and without its OXTS files. Every third
frame stands in for a faster vehicle.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.integrate import trapezoid
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from groundqa.geometry.transforms import invert
from groundqa.sources.registry import open_source
from tests.support.requirements import public_data


def without_oxts(target, stride=1):
    copy = shutil.copytree(public_data("ride"), target, ignore=shutil.ignore_patterns("oxts"))
    for image in sorted(copy.glob("image_02/data/*")):
        if int(image.stem) % stride:
            image.unlink()
    return copy


def errors(estimated, true, apart):
    """For frames this far apart: the true travel, and the errors in place (m) and in turn (deg)."""
    rows = []
    for first in range(len(true) - apart):
        ours, theirs = (invert(poses[first]) @ poses[first + apart] for poses in (estimated, true))
        error = invert(theirs) @ ours
        turn_deg = np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude())
        rows.append((np.linalg.norm(theirs[:3, 3]), np.linalg.norm(error[:3, 3]), turn_deg))
    return np.array(rows)


def meeting_share(source, apart=8):
    """The median share of a scan's points above the road that lie within 0.1 m of an earlier's."""

    def in_world(index):
        frame = source.load(index)
        pose, xyz = frame.world_from_camera @ frame.cloud.camera_from_cloud, frame.cloud.points_xyz
        xyz = xyz[(xyz[:, 2] > -1) & (np.linalg.norm(xyz, axis=1) < 25)]
        return xyz @ pose[:3, :3].T + pose[:3, 3]

    firsts = range(0, source.frame_count - apart, 5)
    apart_m = (KDTree(in_world(first)).query(in_world(first + apart))[0] for first in firsts)
    return np.median([np.mean(each < 0.1) for each in apart_m])


def travel_by_speed_m(source):
    """From the first frame to the last, by the velocities that OXTS states beside its positions."""
    packets = np.array([np.loadtxt(path) for path in sorted(source.path.glob("oxts/data/*"))])
    times = [source.load(index).image_ts for index in range(source.frame_count)]
    return np.linalg.norm(trapezoid(packets[:, 6:8], times, axis=0))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GROUNDQA_HOME"] = scratch
        recorded = open_source(public_data("ride"))
        for stride in (1, 3):
            true = [recorded.pose(index) for index in range(0, recorded.frame_count, stride)]
            source = open_source(without_oxts(Path(scratch, f"ride-{stride}"), stride))
            assert source.poses_are_estimated
            start = time.process_time()
            estimated = [source.pose(index) for index in range(source.frame_count)]
            frame_ms = 1000 * (time.process_time() - start) / len(true)
            print(f"every {stride}: {len(true)} frames, {frame_ms:.0f} ms of processor time each")
            for apart in (1, 5, len(true) - 1):
                rows = errors(estimated, true, apart)
                (travel_m, place_m, turn_deg), worst = np.median(rows, axis=0), rows.max(axis=0)
                print(
                    f"  {apart} frames and {travel_m:.1f} m apart: median {place_m:.3f} m and "
                    f"{turn_deg:.2f} degrees, at most {worst[1]:.3f} m and {worst[2]:.2f} degrees"
                )
            if stride == 1:
                ends_m = [np.linalg.norm(p[-1][:3, 3] - p[0][:3, 3]) for p in (estimated, true)]
                print(
                    f"  end to end: {ends_m[0]:.1f} m, by OXTS positions {ends_m[1]:.1f} m, by its "
                    f"velocities {travel_by_speed_m(recorded):.1f} m\n  points that meet: "
                    f"{meeting_share(source):.0%}, under OXTS poses {meeting_share(recorded):.0%}"
                )


if __name__ == "__main__":
    main()
