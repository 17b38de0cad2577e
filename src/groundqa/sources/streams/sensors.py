"""A recording's chosen streams, brought onto one clock."""

from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from groundqa.errors import FrameError, InputError
from groundqa.geometry.rectification import Rectifier
from groundqa.sources.checks.clocks import CLOCK_SLACK_S, USUAL_LATENCY_S
from groundqa.sources.checks.sample import ClockLead
from groundqa.sources.streams.messages import (
    CameraInfoMessage,
    CloudMessage,
    DepthScaleMessage,
    ImageMessage,
    Kind,
    MessageLog,
    TransformMessage,
)
from groundqa.sources.streams.selection import (
    LogOptions,
    choose_camera_info,
    choose_depth,
    choose_tf,
    closest,
    streams_of,
)
from groundqa.sources.streams.track import MAX_LATENCY_S, M, Moment, Track

MAX_ODOMETRY_TOPICS = 4

_FIX_CLOCKS = "which is less exact; stamp every sensor from one clock when recording"


class CameraAt(NamedTuple):
    """The camera's side of an alignment."""

    frame_index: int
    moment: Moment
    frame_id: str
    rectifier: Rectifier


class Sensors:
    """Ranges come from the clouds, or, where there are none, from a depth stream."""

    def __init__(
        self,
        recording: MessageLog,
        images: str,
        clouds: str | None,
        options: LogOptions,
        needs_lens: bool,
    ) -> None:
        self.log, infos = recording, options.camera_info_topic
        self._stated_offset_s = options.cloud_time_offset_s
        if needs_lens or infos:
            infos = choose_camera_info(recording, infos, images)
        self.depth_choices = [] if clouds else choose_depth(recording, options.depth_topic, images)
        depth = self.depth_choices[0] if len(self.depth_choices) == 1 else None
        depth_infos = None
        with suppress(InputError):  # a depth image that is aligned to colour needs none
            depth_infos = depth and choose_camera_info(recording, None, depth)
        if depth_infos == (infos or closest(recording, Kind.CAMERA_INFO, images)):
            depth_infos = None
        scales = depth and closest(recording, Kind.DEPTH_SCALE, depth)

        def track(name: str | None, message_type: type[M]) -> Track[M] | None:
            return Track(recording, name, message_type) if name else None

        self.images = Track(recording, images, ImageMessage)
        self.clouds, self.depth = track(clouds, CloudMessage), track(depth, ImageMessage)
        self.ranges: Track[Any] | None = self.clouds or self.depth
        self.camera_infos = track(infos, CameraInfoMessage)
        self.depth_infos = track(depth_infos, CameraInfoMessage)
        self.depth_scales = track(scales, DepthScaleMessage)
        self.tf, self.static_tf = (
            [
                Track(recording, name, TransformMessage)
                for name in choose_tf(recording, kind, [images, clouds or depth or ""])
            ]
            for kind in (Kind.TF, Kind.STATIC_TF)
        )
        # The plainest name first, which is the robot's own: /odom before /visual_slam/odom.
        odometry = [
            each for each in streams_of(recording, Kind.ODOMETRY) if not each.unreadable_reason
        ]
        self.odometry = [
            Track(recording, stream.name, TransformMessage)
            for stream in sorted(odometry, key=lambda each: len(each.name))[:MAX_ODOMETRY_TOPICS]
        ]

    @property
    def names(self) -> list[str]:
        cameras = self.images, self.camera_infos, self.depth_infos, self.depth_scales
        tracks = *cameras, self.ranges, *self.tf, *self.static_tf
        return [track.name for track in tracks if track]

    def moment(self, index: int) -> Moment:
        _ = self.clock_warnings
        log_ts = self.images.log_ts(index)
        stamp = None if self.images.stamp_lead_s is None else self.images.stamp(index)
        return Moment(stamp or log_ts, log_ts)

    @cached_property
    def clock_warnings(self) -> list[str]:
        """Decides, on first use, whose stamps are believed, and says why where they are not."""
        if self.log.logs_capture_time:  # then only TF is timed by its stamps
            for track in self.tf:
                track.stamp_lead_s = track.measure_lead(self.images)
            return []
        if self.images.measure_lead(self.images) is None:
            return [self._clock_warning(self.images, None)]
        warnings = []
        tracks: list[Track[Any] | None] = [self.ranges, self.camera_infos, *self.tf, *self.odometry]
        for track in filter(None, tracks):
            lead_s = track.measure_lead(self.images)
            offset_s = (self._stated_offset_s or 0) if track is self.ranges else 0
            if lead_s is not None and abs(lead_s - offset_s) <= MAX_LATENCY_S:
                track.stamp_lead_s = lead_s
            is_late = track in self.tf and abs(lead_s or 0) > USUAL_LATENCY_S
            if is_late or (track.stamp_lead_s is None and track in (self.ranges, *self.tf)):
                warnings.append(self._clock_warning(track, lead_s))
        future_s = self._future_s(self.images) if self.tf and self._stated_offset_s is None else 0
        if future_s > CLOCK_SLACK_S:  # so the images fit neither the clouds nor the poses
            warnings.append(
                f"the clocks differ: {self.images.name} is stamped {future_s:,.1f} s later than it "
                f"arrives, so receive time is used, {_FIX_CLOCKS}"
            )
        if future_s <= CLOCK_SLACK_S and (not self.ranges or self.ranges.stamp_lead_s is not None):
            self.images.stamp_lead_s = 0.0
        else:
            for track in filter(None, tracks):
                track.stamp_lead_s = None
        return warnings

    def clock_lead(self) -> ClockLead | None:
        """None unless the clouds are matched with the images by their stamps."""
        _ = self.clock_warnings
        if self.ranges is None or (lead_s := self.ranges.stamp_lead_s) is None:
            return None
        return ClockLead(self.ranges.name, self.images.name, lead_s, self._future_s(self.ranges))

    def _future_s(self, track: Track[Any]) -> float:
        """How long after arriving a stream is stamped. What others share is the recorder's lag."""
        others = [
            each for each in (self.images, self.ranges, *self.tf) if each and each is not track
        ]
        lag_s = max([0, *(each.measure_earliness() or 0 for each in others)])
        return (track.measure_earliness() or 0) - lag_s

    def _clock_warning(self, track: Track[Any], lead_s: float | None) -> str:
        if lead_s is None:
            return f"{track.name} has header stamps of zero, so receive time is used, {_FIX_CLOCKS}"
        apart = f"the stamps of {track.name} and {self.images.name} are {abs(lead_s):,.1f} s apart"
        if abs(lead_s) > MAX_LATENCY_S:
            return f"the clocks differ: {apart}, so receive time is used, {_FIX_CLOCKS}"
        return f"{apart} on arrival, which is taken for latency; check that their clocks agree"


def camera_info_at(infos: Track[CameraInfoMessage], moment: Moment) -> CameraInfoMessage:
    """The latest at or before the image, else the first: it is often published only once."""
    position = max(infos.count_until(moment) - 1, 0)
    try:
        return infos.read(position)
    except FrameError:
        with suppress(FrameError):
            if 0 < position < len(infos) - 1:
                before, after = infos.read(position - 1), infos.read(position + 1)
                if before.lens == after.lens:
                    return before
        raise
