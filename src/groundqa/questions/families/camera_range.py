"""Which range bucket holds the nearest instance."""

from collections.abc import Iterable, Sequence
from typing import Self

from groundqa.questions.checks import by_nearest_range
from groundqa.questions.family import Context, Label, ObjectFamily
from groundqa.questions.wording import DIMOS, range_choices


class CameraRange(ObjectFamily):
    name = "camera_range"
    ability = "distance"
    template = "How far is the nearest {name} from the camera?"
    other_wordings = (DIMOS + "How far is the nearest ", "Approximately how far is the visible ")
    hint = "the nearest one is in clear view."
    id_word = "range"
    needs = "cloud"

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        return (cls(object_query=name) for name in context.present)

    def choices(self, context: Context) -> Sequence[str]:
        return range_choices(context.range_edges_m)

    def answer(self, context: Context) -> Label:
        choices = self.choices(context)
        return by_nearest_range(context.scene, self.object_query, context.range_edges_m, choices)
