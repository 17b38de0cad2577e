"""Judging a label over several views against the truth of a walk."""

from abc import ABC, abstractmethod
from itertools import product

import numpy as np

from tests.support.rooms import is_close


class WalkTruth(ABC):
    """The world's z is up. A label is right if a fair reading of the truth gives it."""

    @abstractmethod
    def in_view(self, frame_index, name):
        """For each object that shows and may have this name: whether it is plainly one."""

    @abstractmethod
    def pose(self, frame_index): ...

    @abstractmethod
    def centre(self, one, frame_index): ...

    @abstractmethod
    def gap_m(self, one, other): ...

    @abstractmethod
    def longest_side_m(self, one): ...

    def is_right(self, record, frames):
        """`record` has a family, a question, objects and an answer."""
        if record.family == "count_in_views":
            shown = self._shown(record.objects[0], frames)
            return sum(shown.values()) <= record.answer <= len(shown)
        if "the nearest" in record.question:
            readings = [self._nearest(record.objects[0], frames)]
        else:
            readings = [self._meant(name, frames) for name in record.objects]
        judge = getattr(self, f"_{record.family}")
        return any(judge(record, frames, *objects) for objects in product(*readings))

    def _shown(self, name, frames):
        seen = [self.in_view(index, name) for index in frames]
        return {one: any(each.get(one) for each in seen) for each in seen for one in each}

    def _meant(self, name, frames):
        """Nothing where two are plain, and any that shows where none is."""
        shown = self._shown(name, frames)
        plain = [one for one, is_plain in shown.items() if is_plain]
        return [] if len(plain) > 1 else plain or list(shown)

    def _nearest(self, name, frames):
        def nearest_in(index):
            """The nearest plain one, and any nearer that may count."""
            here, shown = self.pose(index)[:3, 3], self.in_view(index, name)
            by_range = sorted(shown, key=lambda one: np.linalg.norm(self.centre(one, index) - here))
            first_plain = next((at for at, one in enumerate(by_range) if shown[one]), len(shown))
            return set(by_range[: first_plain + 1])

        return list(set.intersection(*map(nearest_in, frames)))

    def _direction_out_of_view(self, record, frames, one):
        last, pose = frames[-1], self.pose(frames[-1])
        is_gone = one not in self.in_view(last, record.objects[0])
        return is_gone and record.answer == _side(pose[:3, 2], self.centre(one, last) - pose[:3, 3])

    def _relative_direction(self, record, frames, *objects):
        start, faced, target = (self.centre(one, frames[-1]) for one in objects)
        return record.answer == _side(faced - start, target - start)

    def _distance_between(self, record, frames, one, other):
        return is_close(record.answer, self.gap_m(one, other))

    def _closest_to_object(self, record, frames, anchor, *others):
        gaps_m = [self.gap_m(anchor, one) for one in others]
        return record.answer == record.objects[1 + int(np.argmin(gaps_m))]

    def _object_size(self, record, frames, one):
        return is_close(record.answer, self.longest_side_m(one))

    def _appearance_order(self, record, frames, *objects):
        """It must lead whether a sliver counts as appearing or not."""
        for counts in (lambda seen, one: one in seen, lambda seen, one: seen.get(one)):
            for index in frames:
                named = zip(record.objects, objects, strict=True)
                if first := [name for name, one in named if counts(self.in_view(index, name), one)]:
                    if first != [record.answer]:
                        return False
                    break
        return True

    def _object_motion(self, record, frames, one):
        way_m = np.linalg.norm(self.centre(one, frames[-1]) - self.centre(one, frames[0]))
        return way_m >= 0.3 if record.answer == "moved" else way_m <= 0.1


def _side(ahead, towards):
    left_deg = np.degrees(np.angle(complex(*towards[:2]) / complex(*ahead[:2])))
    return "behind" if abs(left_deg) > 135 else "left" if left_deg > 0 else "right"
