"""Default range edges, chosen from how far a recording's cloud reaches."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.geometry.projection import project
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.source import FrameSource

EDGE_SETS_M = ((1.0, 2.0, 4.0), (2.0, 5.0, 10.0), (5.0, 10.0, 20.0), (10.0, 20.0, 40.0))
_SAMPLED_FRAMES = 7
_FAR_QUANTILE = 0.95  # a glimpse through a window does not make a room a street


def default_range_edges_m(source: FrameSource) -> list[float]:
    """The edges for a typical frame of the whole recording, so that every run of it agrees."""
    far_m = list(_far_ranges_m(source))
    return edges_within_m(float(np.median(far_m)) if far_m else 0)


def edges_within_m(far_m: float) -> list[float]:
    """The widest set whose last bucket begins within this range, or else the narrowest."""
    return list(max((one for one in EDGE_SETS_M if one[-1] <= far_m), default=EDGE_SETS_M[0]))


def ranges_in_view_m(frame: CalibratedFrame) -> NDArray[np.float64]:
    """The distance from the camera to each of the frame's points that falls in its image."""
    if not (cloud := frame.cloud):
        return np.empty(0)
    in_view = project(cloud.points_xyz, cloud.camera_from_cloud, frame.camera)
    return np.asarray(np.linalg.norm(in_view.camera_xyz, axis=1))


def _far_ranges_m(source: FrameSource) -> Iterable[float]:
    for index in source.sample_indices(_SAMPLED_FRAMES):
        with suppress(FrameError):
            if len(ranges_m := ranges_in_view_m(source.load_without_pose(index))):
                yield float(np.quantile(ranges_m, _FAR_QUANTILE))
