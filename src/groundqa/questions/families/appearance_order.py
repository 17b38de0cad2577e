"""Which of a few objects comes into view first."""

from collections.abc import Iterable

from pydantic import Field

from groundqa.mapping.objects import MapObject
from groundqa.questions.family import GroupFamily, Label, Rejection
from groundqa.questions.views.family import MAX_NAMES, Candidate, ViewsFamily, companions
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import Tour, Walk
from groundqa.spec import ObjectName


class AppearanceOrder(ViewsFamily, GroupFamily):
    name = "appearance_order"
    ability = "recognition"
    template = "Which appears first in these images: {list}?"
    id_word = "first"
    per_object = 6

    object_queries: tuple[ObjectName, ...] = Field(strict=False, min_length=2, max_length=MAX_NAMES)

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        group = [subject]
        for other in companions(subject, tour):
            if len(group) < MAX_NAMES and (first := _first([*group, other], tour)):
                group.append(other)
                names = tuple(sorted(one.name for one in group))
                winner, position = first
                # Or the first image alone would always give the answer.
                yield Candidate(cls(object_queries=names), winner.name, promise=position > 0)

    def measure(self, strip: Strip) -> Label:
        objects = [strip.the(name) for name in self.objects]
        if not (first := _first(objects, strip.tour)):
            raise Rejection("may_be_in_view", "none is plain before another shows")
        winner, position = first
        if strip.shots[position] not in strip.plain_shots(winner):
            raise Rejection("no_suitable_views", f"the {winner.name} is mostly hidden at first")
        for one in objects:
            for shot in strip.shots[: position + 1] if one is not winner else ():
                strip.rule_out_in(shot, one)
        explanation = f"the {winner.name} is plain in image {position + 1}, before any other shows"
        return strip.label(winner.name, explanation, objects)[0]


def _first(objects: list[MapObject], tour: Tour) -> tuple[MapObject, int] | None:
    """The one that is plain before anything of the others shows, and in which image."""
    shown: dict[int, MapObject] = {}
    for position, stop in enumerate(tour.stops):
        shown |= {one.id: one for one in objects if stop.shows(one)}
        if len(shown) > 1:
            break
        if plain := shown.keys() & stop.plain.keys():
            return shown[plain.pop()], position
    return None
