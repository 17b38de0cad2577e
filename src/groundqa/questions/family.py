"""`Family`: one kind of question, with everything that is particular to it."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from groundqa.observation.sightings import Sighting, Span
from groundqa.perception.protocol import Mask
from groundqa.questions.abilities import Ability
from groundqa.questions.marks import Mark
from groundqa.questions.measuring.floor_view import FloorView
from groundqa.questions.measuring.seen_space import SeenSpace
from groundqa.questions.measuring.solids import Solid, solid_of
from groundqa.questions.plan_view import PlanView
from groundqa.questions.scene import Scene
from groundqa.questions.wording import either_of
from groundqa.seeding import shuffled
from groundqa.sources.source import FrameSource
from groundqa.spec import ObjectName, Robot

if TYPE_CHECKING:
    from groundqa.questions.views.schedule import Schedule

AnswerType = Literal["choice", "number", "point"]

MAX_PAIRS = 3
MAX_GROUP = 5
MAX_VIEWS = 8
COUNT = "count"  # the unit of a number that has none


_Names = TypeVar("_Names", str, tuple[str, str])


def _favourites(candidates: Iterable[_Names], count: int) -> list[_Names]:
    """A few of them, from A to Z. Every frame favours the same ones, so that questions recur."""
    return sorted(shuffled(candidates)[:count])


class Label(NamedTuple):
    """An answer, with its evidence in words and as marks on the picture."""

    answer: str | float | tuple[int, int]  # a choice, metres, or a pixel's column and row
    explanation: str
    marks: Sequence[Mark] = ()
    mask: Mask | None = None  # for a point: every pixel that is right
    earlier: Sequence[int] = ()  # the frames that are shown before this one, in time order
    stated_range_m: Span | None = None  # what the answer says of its object's range
    plan: PlanView | None = None  # the evidence from above
    object_ids: Mapping[str, int] = {}  # by name, where the images together say which is meant


class Rejection(Exception):
    """The evidence does not settle the question. `reason` is a code that summaries count."""

    def __init__(self, reason: str, explanation: str) -> None:
        super().__init__(explanation)
        self.reason = reason


@dataclass(frozen=True)
class Context:
    """The frame that is being asked about, and the run's settings."""

    scene: Scene
    range_edges_m: Sequence[float]
    names: Sequence[str] = ()  # the run's list of objects, if it has one
    seed: str = ""  # for an author's free choices; it depends on the picture alone
    robot: Robot = field(default_factory=Robot)
    source: FrameSource | None = None  # the recording, for its earlier frames
    space: SeenSpace | None = None  # where the map gives the frame neighbours
    numerous_names: frozenset[str] | None = None  # the map has several of each in one frame
    schedule: "Schedule | None" = None  # the questions over several views, with a map
    _solids: dict[Sighting, Solid | None] = field(default_factory=dict, init=False)

    @cached_property
    def present(self) -> dict[str, list[Sighting]]:
        """The listed names that have sure boxes, with those boxes."""
        sure = {
            name: [i for i in self.scene.seen(name) if i.is_sure] for name in sorted(self.names)
        }
        return {name: instances for name, instances in sure.items() if instances}

    @cached_property
    def single(self) -> list[str]:
        """The listed names that have exactly one sure box."""
        return [name for name, instances in self.present.items() if len(instances) == 1]

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Some pairs of the names that have one box and no doubtful one, each from A to Z."""
        return _favourites(combinations(self.undoubted, 2), 2 * MAX_PAIRS)

    @cached_property
    def undoubted(self) -> list[str]:
        return [name for name in self.single if not self.scene.doubts_about(*self.present[name])]

    @cached_property
    def absent(self) -> list[str]:
        """The listed names with no box whose absence was checked: about as many as are present."""
        return sorted(self.scene.observation.absences.keys() & set(self.names))

    @cached_property
    def floor_view(self) -> FloorView | None:
        return FloorView.of(self.scene)

    @cached_property
    def borrowed_floor_view(self) -> FloorView | None:
        """With the floor that the frame's neighbours saw."""
        borrowed = self.space and self.space.floor
        return FloorView.of(self.scene, *borrowed) if borrowed else None

    def solid(self, instance: Sighting, mask: Mask) -> Solid | None:
        if instance not in self._solids and (points := self.scene.points):
            floor = self.floor_view.floor if self.floor_view else None
            self._solids[instance] = solid_of(mask, points, self.scene.frame.camera, floor)
        return self._solids.get(instance)


class Family(BaseModel):
    """A subclass is a kind of question, and an instance is one question to try.

    Its fields are the parameters that an author fills in. It holds no answer: evidence gives one,
    or rejects the question.
    """

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    name: ClassVar[str]
    ability: ClassVar[Ability] = "other"
    # A mirror swaps the answers "left" and "right" and moves a point, so each such case has a twin.
    has_twins: ClassVar[bool] = False
    template: ClassVar[str]  # the question, with a blank for each key of `blanks`
    other_wordings: ClassVar[Sequence[str]] = ()  # patterns for other programs' datasets
    hint: ClassVar[str] = "exactly one is visible."  # tells the image author when to ask it
    id_word: ClassVar[str] = ""  # a shorter name, for case ids
    answer_type: ClassVar[AnswerType] = "choice"
    unit: ClassVar[str] = "m"  # of a number, or `COUNT`
    needs: ClassVar[Literal["boxes", "masks", "cloud", "poses", "map"]] = "boxes"
    uses_seen_space: ClassVar[bool] = False  # so it is asked again when a frame gains neighbours
    reasons: ClassVar[Mapping[str, str]] = {}  # what its own rejection codes mean
    revision: ClassVar[int] = 0  # raised when its labels may change, so that no run mixes them

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({name.casefold() for name in self.objects}) < len(self.objects):
            raise ValueError("the objects must differ from each other")
        return self

    @classmethod
    @abstractmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        """The questions that the frame's boxes make worth trying."""

    @abstractmethod
    def answer(self, context: Context) -> Label:
        """The label, or a raised `Rejection`."""

    def choices(self, context: Context) -> Sequence[str]:
        return ()

    @property
    def objects(self) -> list[str]:
        """The names that it asks about, in the question's order."""
        return []

    def blanks(self, context: Context) -> Mapping[str, str]:
        return dict(zip(("name", "other"), self.objects, strict=False))

    def text(self, context: Context) -> str:
        return self.template.format_map(self.blanks(context))

    def mirrored(self) -> Self:
        """The twin's question. Only one whose own words name a side differs from its original."""
        return self

    def range_stated_elsewhere_m(self, context: Context) -> Span | None:
        """What a dataset usually says of its object's range. An answer must add to that."""
        return None

    @property
    def id_words(self) -> str:
        """What tells this question from the others of its frame, for its case's id."""
        return " ".join([*self.objects, self.id_word or self.name.replace("_", " ")])


class FrameFamily(Family):
    """A family that names no object. It is asked once of every frame."""

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        return [cls()]


class ObjectFamily(Family):
    """A family about one named object. By default it is asked wherever there is exactly one."""

    object_query: ObjectName

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        return (cls(object_query=name) for name in context.single)

    @property
    def objects(self) -> list[str]:
        return [self.object_query]


class PairFamily(Family):
    """A family about two named objects. By default it is asked of a few pairs."""

    hint = 'exactly one of each of two objects is visible. Add "comparison_query", the second.'

    object_query: ObjectName
    comparison_query: ObjectName

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        for pair in _favourites(combinations(context.single, 2), MAX_PAIRS):
            first, second = shuffled(pair, pair)
            yield cls(object_query=first, comparison_query=second)

    @property
    def objects(self) -> list[str]:
        return [self.object_query, self.comparison_query]


class GroupFamily(Family):
    """A family whose choices are a few named objects. It is asked of pairs, and of them all."""

    hint = (
        'exactly one of each is visible. Give "object_queries", 2 to 5 names, and no other field.'
    )

    object_queries: tuple[ObjectName, ...] = Field(strict=False, min_length=2, max_length=MAX_GROUP)

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        # Names go from A to Z, so that frames repeat a question and skill can compare them.
        group = tuple(_favourites(context.undoubted, MAX_GROUP))
        groups = [*context.pairs, *([group] if len(group) > 2 else [])]
        return (cls(object_queries=names) for names in groups)

    @property
    def objects(self) -> list[str]:
        return list(self.object_queries)

    def choices(self, context: Context) -> Sequence[str]:
        return self.object_queries

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"list": either_of(self.object_queries)}
