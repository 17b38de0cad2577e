"""Whether an object is in view: a sure box, or an absence that a second model confirms."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from groundqa.observation.vocabulary import with_article
from groundqa.questions.checks import sure_instances, verified_absence
from groundqa.questions.family import Context, Label, ObjectFamily
from groundqa.questions.wording import DIMOS, YES_NO


class Presence(ObjectFamily):
    name = "presence"
    ability = "recognition"
    template = "Is there {a_name} in the image?"
    other_wordings = (DIMOS + "Is (there )?(a|an|any) ", "Does the image contain any ")
    hint = "the object is plainly visible."

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        return (cls(object_query=name) for name in (*context.present, *context.absent))

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"a_name": with_article(self.object_query)}

    def choices(self, context: Context) -> Sequence[str]:
        return YES_NO

    def answer(self, context: Context) -> Label:
        scene, name = context.scene, self.object_query
        if not scene.seen(name):
            return Label("no", verified_absence(scene, name))
        count = len(sure_instances(scene, name))
        return Label("yes", f"the detector is sure of {count}{scene.where_detected}")
