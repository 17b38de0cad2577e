"""The tree that a question is parsed into."""

from __future__ import annotations

from dataclasses import dataclass


class Unanswerable(Exception):
    """The question is beyond the solver. The message says why, for the reviewer."""


@dataclass(frozen=True)
class Clause:
    """A relation that an object has to others, or its place in an order."""

    relation: str  # a key of relations.BINARY, "between", or an order such as "closest"
    anchors: tuple[Phrase, ...] = ()
    inverse: bool = False  # "with a vase on it": the anchor has the relation to the object
    negated: bool = False
    rank: int | None = None  # set for orders only; 1 is the first

    def __str__(self) -> str:
        anchors = " and ".join(map(str, self.anchors))
        words = (
            f"with {anchors} {self.relation} it" if self.inverse else f"{self.wording} {anchors}"
        )
        return ("not " * self.negated + words).strip()

    @property
    def wording(self) -> str:
        place = f"no. {self.rank} " if self.rank and self.rank > 1 else ""
        return (
            place + self.relation + {"closest": " to", "farthest": " from"}.get(self.relation, "")
        )


@dataclass(frozen=True)
class Phrase:
    """Objects of a class, narrowed by colour, size and clauses."""

    noun: str
    color: str | None = None
    size: str | None = None
    definite: bool = False
    plural: bool = False
    clauses: tuple[Clause, ...] = ()

    @property
    def names_one(self) -> bool:
        return self.definite and not self.plural

    def __str__(self) -> str:
        words = filter(None, ("the" * self.definite, self.size, self.color, self.noun))
        return " ".join((*words, *(f"[{clause}]" for clause in self.clauses)))
