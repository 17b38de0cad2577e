"""`ViewsFamily`: a kind of question about several images of one place."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import ClassVar, NamedTuple, Self

from groundqa.mapping.objects import MapObject
from groundqa.questions.family import Context, Family, Label, Rejection
from groundqa.questions.views.strip import REASONS, Strip
from groundqa.questions.views.tours import Tour, Walk
from groundqa.seeding import shuffled

MAX_NAMES = 4  # in a choice


class Candidate(NamedTuple):
    """A question that a tour seems to suit, by the map alone."""

    question: "ViewsFamily"
    expected: Hashable = None  # its likely answer, so that answers can be balanced
    promise: float = 0  # the tours with the most are tried first


class ViewsFamily(Family):
    """The map decides which of these to ask and over which images. No author does.

    Questions are taken in rounds of one for each answer, so that no answer is the usual one.
    """

    needs = "map"
    revision = 6
    reasons = REASONS
    per_object: ClassVar[int] = 3  # the most questions that one object brings
    image_count: ClassVar[int | None] = None  # fixed where it would hint at the answer
    is_viewpoint_free: ClassVar[bool] = False  # so it is asked only once of the same objects

    @classmethod
    def tours(cls, subject: MapObject, walk: Walk, batch: int) -> Sequence[Tour]:
        if not walk.is_fixture(subject):
            return []
        return walk.tours_of(
            subject, batch, lambda stop: not stop.shows_namesake_of(subject), cls.image_count
        )

    @classmethod
    @abstractmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        """A bounded number of questions about this object."""

    @abstractmethod
    def measure(self, strip: Strip) -> Label:
        """The label over these images, or a raised `Rejection`."""

    @property
    def cue(self) -> Hashable:
        """What a guesser could go by. A round has several answers for one cue."""
        return self

    def may_go_unbalanced(self, walk: Walk) -> bool:
        """Whether to go on asking it though it only ever has one answer."""
        return False

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        if not context.schedule:
            return []
        due = context.schedule.due(cls, context.scene.frame.index)
        observed = set(context.scene.observation.names)
        return [one for one in due if isinstance(one, cls) and observed.issuperset(one.objects)]

    def answer(self, context: Context) -> Label:
        if not context.schedule:
            raise Rejection("no_suitable_views", "the run has no map")
        return context.schedule.label(self, context.scene.frame.index)


def companions(subject: MapObject, tour: Tour) -> list[MapObject]:
    """The other objects that the tour can name, in a seeded order."""
    names = shuffled(tour.nameable.keys() - {subject.name}, subject.name, tour.frames)
    return [tour.nameable[name] for name in names]
