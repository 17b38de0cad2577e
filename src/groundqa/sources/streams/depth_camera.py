"""A depth stream as a source of points."""

import re
from contextlib import suppress
from functools import cached_property

import numpy as np

from groundqa.errors import FrameError
from groundqa.geometry.rectification import Lens, rectifier_for
from groundqa.sources.depth import decode_depth, depth_to_points, depth_unit_m, registered_cloud
from groundqa.sources.frame import AlignedCloud, NoCloud
from groundqa.sources.pixels import image_size
from groundqa.sources.streams.messages import ImageMessage
from groundqa.sources.streams.selection import is_named_rectified
from groundqa.sources.streams.sensors import CameraAt, Sensors, camera_info_at
from groundqa.sources.streams.track import Track

_SAME_LENS_SHARE = 0.01


class DepthCamera:
    def __init__(self, sensors: Sensors, track: Track[ImageMessage], scale_m: float | None) -> None:
        self._sensors, self._track, self._given_scale_m = sensors, track, scale_m

    @cached_property
    def scale_m(self) -> float | None:
        """As the user or the recording says. None is millimetres for integers, else metres."""
        with suppress(FrameError):
            if (recorded := self._sensors.depth_scales) and not self._given_scale_m:
                return round(recorded.read(0).metres, 9)
        return self._given_scale_m

    def cloud(
        self, position: int, ts: float, colour: CameraAt, is_colour_rectified: bool
    ) -> tuple[AlignedCloud, str | None]:
        """The points, and the depth camera's frame id unless they are in the colour camera's."""
        message, name = self._track.read(position), self._track.name
        width, height = image_size(message)
        infos = self._sensors.depth_infos
        info = infos and camera_info_at(infos, colour.moment)
        lens = info.lens_at_size(width, height) if info and any(info.lens.k) else None
        lens = lens and (lens.resized(width, height) or lens)
        frame_id = (info.frame_id if info else "") or message.frame_id
        is_rectified = is_named_rectified(name)
        shares_frame = frame_id == colour.frame_id
        is_named_aligned = bool(re.search("aligned|registered", name))
        if (is_named_aligned and (shares_frame or lens is None)) or (
            shares_frame and (lens is None or _is_same(lens, colour.rectifier.lens))
        ):
            is_rectified |= is_colour_rectified and "raw" not in name
            depth, scale_m = decode_depth(message), self.scale_m
            return registered_cloud(
                depth, ts, scale_m, colour.rectifier, is_rectified=is_rectified
            ), None
        if lens is None:
            raise NoCloud(
                f"{name} is in the frame {frame_id or '(none)'}, not the camera's, and has no "
                "CameraInfo; record its camera_info, or the depth that is aligned to colour"
            )
        depth = decode_depth(message)
        points_xyz = depth_to_points(
            depth, self.scale_m, rectifier_for(lens), is_rectified=is_rectified
        )
        return AlignedCloud(
            points_xyz, ts, np.eye(4), "", depth_unit_m(depth, self.scale_m)
        ), frame_id


def _is_same(depth: Lens, colour: Lens) -> bool:
    resized = colour.resized(depth.width, depth.height)
    return bool(resized and np.allclose(depth.k, resized.k, atol=_SAME_LENS_SHARE * depth.k[0]))
