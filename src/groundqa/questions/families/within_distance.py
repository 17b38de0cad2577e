"""Whether the nearest instance is within a stated distance."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Self

from groundqa.observation.sightings import Span
from groundqa.questions.checks import by_nearest_range
from groundqa.questions.families.camera_range import CameraRange
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection
from groundqa.questions.wording import DIMOS, YES_NO, meters_text, number_text
from groundqa.spec import Metres

# A distance is asked of the ranges between its neighbours. With about as much room on either side
# of it, it is "yes" about as often as "no".
_ROUND_NUMBERS = (1, 1.2, 1.5, 1.8, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8)
_BEYOND_EDGES = 1.7


class WithinDistance(ObjectFamily):
    name = "within_distance"
    ability = "distance"
    template = "Is the nearest {name} within {distance}?"
    other_wordings = (DIMOS + "Is the nearest .{1,200} within [0-9.]+ m",)
    hint = 'the nearest one is in clear view. Add "threshold_m", a number from {near} to {far}.'
    needs = "cloud"
    revision = 1

    threshold_m: Metres

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        """Every round distance. Those that another answer settles are dropped afterwards.

        That leaves the two on either side of the range.
        """
        for name in context.present:
            for threshold_m in round_distances_m(context.range_edges_m):
                yield cls(object_query=name, threshold_m=threshold_m)

    @property
    def id_words(self) -> str:
        return f"{self.object_query} within {number_text(self.threshold_m)}m"

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"name": self.object_query, "distance": meters_text(self.threshold_m)}

    def choices(self, context: Context) -> Sequence[str]:
        return YES_NO

    def answer(self, context: Context) -> Label:
        edge_m = math.nextafter(self.threshold_m, math.inf)  # the threshold itself is within
        return by_nearest_range(context.scene, self.object_query, [edge_m], YES_NO)

    def range_stated_elsewhere_m(self, context: Context) -> Span | None:
        """The bucket that `camera_range` gives a listed name, whether or not that family runs."""
        if self.object_query in context.names:
            with suppress(Rejection):
                return CameraRange(object_query=self.object_query).answer(context).stated_range_m
        return None


def round_distances_m(edges_m: Sequence[float]) -> list[float]:
    """Round numbers in every range bucket, evenly spread on a log scale. No edge is among them."""
    near_m, far_m = edges_m[0] / _BEYOND_EDGES, edges_m[-1] * _BEYOND_EDGES
    decades = range(math.floor(math.log10(near_m)), math.floor(math.log10(far_m)) + 1)
    round_m = (float(f"{digits}e{decade}") for decade in decades for digits in _ROUND_NUMBERS)
    near_m, far_m = max(near_m, 0.001), min(far_m, 10_000)
    return [metres for metres in round_m if near_m <= metres <= far_m and metres not in edges_m]
