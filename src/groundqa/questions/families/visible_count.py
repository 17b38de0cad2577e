"""How many there are, in buckets that doubtful boxes cannot change."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from groundqa.questions.checks import sure_instances, verified_absence
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection
from groundqa.questions.wording import COUNT_EDGES, COUNTS, DIMOS, plural


class VisibleCount(ObjectFamily):
    name = "visible_count"
    ability = "recognition"
    template = "How many {plural} are visible?"
    other_wordings = (DIMOS + "How many ",)
    hint = "the instances can be told apart."
    reasons = {"uncertain_count": "Doubtful boxes could change the count's bucket."}

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        """Not where the map shows that every count would be "0" or "1-2", as presence says."""
        numerous, several = context.numerous_names, COUNT_EDGES[1]
        return (
            cls(object_query=name)
            for name in (*context.present, *context.absent)
            if numerous is None or name in numerous or len(context.present.get(name, ())) >= several
        )

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"plural": plural(self.object_query)}

    def choices(self, context: Context) -> Sequence[str]:
        return COUNTS

    def answer(self, context: Context) -> Label:
        scene, name = context.scene, self.object_query
        if not (seen := scene.seen(name)):
            return Label(COUNTS[0], verified_absence(scene, name))
        fewest, most = len(sure_instances(scene, name)), len(seen)
        explanation = f"{fewest} sure and {most - fewest} doubtful"
        if bisect_right(COUNT_EDGES, fewest) != bisect_right(COUNT_EDGES, most):
            raise Rejection("uncertain_count", explanation)
        return Label(COUNTS[bisect_right(COUNT_EDGES, fewest)], explanation)
