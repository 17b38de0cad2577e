"""Finding the messages of a stream that belong with an image.

Recordings are indexed by the time each message was stored, but sensors are matched by the time
of capture, which is inside the message. A search therefore starts from the index and reads only
the few messages around that place.
"""

import math
import statistics
from bisect import bisect_right
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from groundqa.errors import FrameError
from groundqa.sources.options import TIME_SLACK_S
from groundqa.sources.streams.messages import Message, MessageLog, TransformMessage

M = TypeVar("M", bound=Message)

MAX_LATENCY_S = 5.0  # stamps further apart than this come from different clocks
_CLOCK_SAMPLES = 5


class Moment(NamedTuple):
    """When an image was taken, and when it was stored."""

    ts: float
    log_ts: float

    def after(self, delay_s: float) -> "Moment":
        return Moment(self.ts + delay_s, self.log_ts + delay_s)


class Track(Generic[M]):
    """One stream on the images' clock.

    `stamp_lead_s` is how far its stamps run ahead of those of images stored at the same time,
    or None if they cannot be used, so that the time of storing stands in for them.
    """

    def __init__(self, recording: MessageLog, name: str, message_type: type[M]) -> None:
        self.name, self.stream = name, recording.streams[name]
        self.stamp_lead_s: float | None = None
        self._recording = recording
        self._message_type = message_type
        self.read = lru_cache(1024 if message_type is TransformMessage else 2)(self._read)

    def __len__(self) -> int:
        return self.stream.message_count

    def log_ts(self, position: int) -> float:
        return float(self._recording.log_times(self.name)[position])

    def stamp(self, position: int) -> float | None:
        try:
            return self.read(position).stamp or None
        except FrameError:
            return None

    def on_image_clock(self, stamp: float | None, position: int, moment: Moment) -> float:
        if stamp and self.stamp_lead_s is not None:
            return stamp
        return self.log_ts(position) + (moment.ts - moment.log_ts) + (self.stamp_lead_s or 0)

    def time_at(self, position: int, moment: Moment) -> float:
        stamp = None if self.stamp_lead_s is None else self.stamp(position)
        by_stamp, by_log = (self.on_image_clock(each, position, moment) for each in (stamp, None))
        if (jump_s := abs(by_stamp - by_log)) > MAX_LATENCY_S:
            # The clock was reset in between. The message stays on its side, and as far away.
            return by_log + math.copysign(jump_s, by_log - moment.ts)
        return by_stamp

    def stored_around(self, moment: Moment, reach_s: float) -> range:
        """The positions stored within `reach_s` of where the moment's messages are expected."""
        centre = moment.log_ts - (self.stamp_lead_s or 0)
        times = self._recording.log_times(self.name)  # which np.searchsorted would copy whole
        return range(bisect_right(times, centre - reach_s), bisect_right(times, centre + reach_s))

    def count_until(self, moment: Moment) -> int:
        """How many messages were captured at or before the moment."""
        limit = moment.ts + TIME_SLACK_S
        low = high = self.stored_around(moment, 0).stop
        step = 1
        while low > 0 and self.time_at(low - 1, moment) > limit:
            high, low, step = low - 1, max(low - step, 0), step * 2
        while high < len(self) and self.time_at(high, moment) <= limit:
            low, high, step = high + 1, min(high + step, len(self)), step * 2
        positions = range(len(self))
        return bisect_right(positions, limit, low, high, key=lambda i: self.time_at(i, moment))

    def nearest(self, moment: Moment) -> tuple[int, float]:
        """The position and time of the nearest message. The earlier one wins a tie."""
        later = self.count_until(moment)
        before, after = (
            (position, self.time_at(position, moment))
            for position in (max(later - 1, 0), min(later, len(self) - 1))
        )
        is_nearer = abs(after[1] - moment.ts) < abs(before[1] - moment.ts) - TIME_SLACK_S
        return after if is_nearer else before

    def measure_earliness(self) -> float | None:
        """How long before their stamps messages arrive, which no latency can make positive."""
        stamps = {own: self.stamp(own) for own in self._clock_samples()}
        early_s = [stamp - self.log_ts(own) for own, stamp in stamps.items() if stamp]
        return statistics.median_low(early_s) if early_s else None

    def measure_lead(self, images: "Track[Any]") -> float | None:
        """A value for `stamp_lead_s`, from a few messages; None where the stamps are zero."""
        leads = []
        for own in self._clock_samples():
            log_ts = self.log_ts(own)
            image = min(images.stored_around(Moment(log_ts, log_ts), 0).stop, len(images) - 1)
            stamp, image_stamp = self.stamp(own), images.stamp(image)
            if stamp and image_stamp:
                leads.append((stamp - log_ts) - (image_stamp - images.log_ts(image)))
        return statistics.median_low(leads) if leads else None

    def _clock_samples(self) -> list[int]:
        return [int(own) for own in np.linspace(0, len(self) - 1, _CLOCK_SAMPLES)]

    def _read(self, position: int) -> M:
        message = self._recording.read(self.name, position)
        if not isinstance(message, self._message_type):
            raise FrameError(f"message {position} of {self.name} is not of the stream's type")
        return message
