"""Where a third object is, for someone who stands at one object and faces another."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import permutations, product

import numpy as np

from groundqa.mapping.objects import MapObject
from groundqa.questions.family import Context, Label
from groundqa.questions.views import directions
from groundqa.questions.views.directions import Vector
from groundqa.questions.views.family import Candidate, ViewsFamily, companions
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import Tour, Walk
from groundqa.spec import ObjectName

_COMPANIONS = 5  # of one tour, so at most twenty pairs
_KEPT_TRIPLES = 256


class RelativeDirection(ViewsFamily):
    name = "relative_direction"
    ability = "direction"
    has_twins = True
    template = (
        "If you stand at the {name} and face the {other}, "
        "is the {third} to your left, to your right or behind you?"
    )
    reasons = {**ViewsFamily.reasons, **directions.REASONS}
    per_object = 6
    is_viewpoint_free = True

    standing_at: ObjectName
    facing: ObjectName
    object_query: ObjectName

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        for faced, target in permutations(companions(subject, tour)[:_COMPANIONS], 2):
            objects = subject, faced, target
            centres = tuple((one.centre_m, walk.deepest_centre_m(one)) for one in objects)
            if expected := _expected(centres, walk.map.up or (0, 0, 1)):
                question = cls(
                    standing_at=subject.name, facing=faced.name, object_query=target.name
                )
                yield Candidate(question, expected)

    @property
    def cue(self) -> Hashable:
        """One for all, since three objects have only one answer, and it is seldom "behind"."""
        return None

    @property
    def objects(self) -> list[str]:
        return [self.standing_at, self.facing, self.object_query]

    def blanks(self, context: Context) -> Mapping[str, str]:
        return dict(zip(("name", "other", "third"), self.objects, strict=True))

    def choices(self, context: Context) -> Sequence[str]:
        return directions.DIRECTIONS

    def measure(self, strip: Strip) -> Label:
        objects, up = [strip.the(name) for name in self.objects], strip.true_up()
        start, *others = places = [strip.place(one) for one in objects]
        start = start._replace(
            error_m=start.error_m
            + max(strip.drift_m(*map(strip.plain_shots, (objects[0], one))) for one in objects[1:])
        )
        error_deg = math.hypot(*(directions.bearing_error_deg(start, at, up) for at in others))
        what = f"seen from the {self.standing_at} facing the {self.facing}, the {self.object_query}"
        deepest = map(strip.tour.walk.deepest_centre_m, objects)
        centres = [(place.centre_xyz, at) for place, at in zip(places, deepest, strict=True)]
        answer, angle = directions.sure_direction(_turns_deg(centres, up), error_deg, what)
        label, plan = strip.label(answer, f"{what} is {angle}", objects)
        plan.add_angle(places[0].centre_xyz, places[1].centre_xyz, places[2].centre_xyz, angle)
        return label


@lru_cache(_KEPT_TRIPLES)
def _expected(centres: tuple[tuple[Vector, Vector], ...], up: Vector) -> str | None:
    """The answer by the map alone. Many tours name the same three objects."""
    return directions.direction_of(_turns_deg(centres, up))


def _turns_deg(centres: Sequence[Sequence[Vector]], up: Vector) -> list[float]:
    """The turn for each choice of where the three objects' centres are."""
    return [
        directions.turn_deg(np.subtract(faced, here), np.subtract(target, here), up)
        for here, faced, target in product(*centres)
    ]
