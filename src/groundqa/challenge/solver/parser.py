"""Turns a question into query trees: one for each way that its clauses can attach."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from groundqa.challenge.records import normalised
from groundqa.challenge.solver import grammar
from groundqa.challenge.solver.attributes import COLORS, SIZES
from groundqa.challenge.solver.query import Clause, Phrase, Unanswerable
from groundqa.challenge.solver.words import is_plural

MAX_CLAUSES = 6  # they can attach in 132 ways


@dataclass(frozen=True)
class _Loose:
    """A clause as it was read, with what its wording says about the phrase it describes."""

    clause: Clause
    plural_host: bool | None = None  # from "that are", "on it" and the like
    of_subject: bool = False  # the question's own verb led it
    conjoined: bool = False  # "and" led it, so its host has a clause already
    first_anchor_clauses: tuple["_Loose", ...] = ()  # "between A [on B] and C"


def _without_apostrophes(question: str) -> str:
    text = question.lower().replace("\u2019", "'")
    text = re.sub(r"\b(that|what|where|which)'s\b", r"\1 is", re.sub(r"n't\b", " not", text))
    return re.sub(r"'s\b", "s", text)  # labels are written "newtons cradle"


class _Reader:
    def __init__(self, question: str) -> None:
        self.rest = normalised(_without_apostrophes(question)) + " "
        self.clause_count = 0

    def take(self, pattern: str) -> str | None:
        """Consume the words that the pattern matches at this point, if it does."""
        found = re.match(f"(?:{pattern}) ", self.rest)
        if found is None:
            return None
        self.rest = self.rest[found.end() :]
        return found.group().strip()

    def take_one_of(self, patterns: dict[str, str]) -> str | None:
        return next((name for name, pattern in patterns.items() if self.take(pattern)), None)

    def stuck(self) -> Unanswerable:
        where = f'from "{self.rest.strip()}"' if self.rest.strip() else "because it ends too soon"
        return Unanswerable(f"the question is not understood {where}")

    def order(self, orders: dict[str, str]) -> Clause | None:
        before = self.rest
        self.take("the")
        rank = grammar.ORDINALS.get(self.take("|".join(grammar.ORDINALS)) or "", 1)
        if name := self.take_one_of(orders):
            return Clause(name, rank=rank)
        self.rest = before
        return None

    def phrase(self, *, pair: bool = False) -> Phrase:
        determiner = self.take(grammar.PAIR if pair else grammar.DEFINITE_PAIR)
        determiner = determiner or self.take(grammar.DETERMINER) or ""
        order = self.order(grammar.DISTANCE_ORDERS | grammar.OTHER_ORDERS)
        words = []
        while word := self.take(grammar.NOUN_WORD):
            words.append(word)
        if not words:
            raise self.stuck()
        # The last word is the noun even if it is a colour, as in "the orange".
        color = next((word for word in words[:-1] if word in COLORS), None)
        size = next((word for word in words[:-1] if word in SIZES), None)
        if color and words[-2:] in (["white", "board"], ["black", "board"]):
            color = None
        noun = " ".join([*(word for word in words[:-1] if word not in (color, size)), words[-1]])
        return Phrase(
            noun,
            color,
            SIZES.get(size or ""),
            definite=determiner in ("the", "this", "that"),
            plural=is_plural(noun),
            clauses=(order,) if order else (),
        )

    def between(self, loose: _Loose) -> _Loose:
        first = self.phrase(pair=True)
        before = self.rest, self.clause_count
        inner = []
        while not re.match("and ", self.rest) and (clause := self.clause()):
            inner.append(clause)
        if self.take("and"):
            anchors: tuple[Phrase, ...] = (first, self.phrase())
        elif first.plural:
            (self.rest, self.clause_count), inner, anchors = before, [], (first,)
        else:
            raise self.stuck()
        between = replace(loose.clause, relation="between", anchors=anchors)
        return replace(loose, clause=between, first_anchor_clauses=tuple(inner))

    def holding(self, loose: _Loose, verb: str) -> _Loose:
        negated = loose.clause.negated or verb == "without" or bool(self.take("no"))
        anchor, before = self.phrase(), self.rest
        relation = self.take_one_of(grammar.RELATIONS)
        pronoun = self.take("it|them") if relation else None
        if relation is None or pronoun is None:
            self.rest = before
            relation = "on" if self.take("on top(?! of)") else "on or in"
        plural = grammar.PLURAL.get(pronoun or verb, loose.plural_host)
        clause = Clause(relation, (anchor,), inverse=True, negated=negated)
        return replace(loose, clause=clause, plural_host=plural)

    def lead_in(self) -> _Loose:
        conjoined = self.take("and|but") is not None
        relative = self.take("that|which") is not None
        verb = self.take("is|are|do|does")
        self.take("there")
        negated = self.take("not") is not None
        self.take(f"{grammar.FILLER}|{grammar.VERB_OR_NOUN}")
        self.take(grammar.FILLER)
        return _Loose(
            Clause("", negated=negated),
            plural_host=grammar.PLURAL.get(verb or ""),
            of_subject=bool(verb or re.match("has |have ", self.rest))
            and not (relative or conjoined),
            conjoined=conjoined,
        )

    def clause(self) -> _Loose | None:
        if re.fullmatch(grammar.ENDING, self.rest):
            self.rest = ""
            return None
        self.clause_count += 1
        if self.clause_count > MAX_CLAUSES:
            raise Unanswerable(f"the question has more than {MAX_CLAUSES} clauses")
        loose = self.lead_in()
        if self.take("(?:in )?between"):
            return self.between(loose)
        if verb := self.take(grammar.HOLDING):
            return self.holding(loose, verb)
        return replace(loose, clause=replace(self.relation(), negated=loose.clause.negated))

    def relation(self) -> Clause:
        if order := self.order(grammar.DISTANCE_ORDERS):
            self.take("to|from")
            return replace(order, anchors=(self.phrase(),))
        if order := self.order(grammar.OTHER_ORDERS):
            return order
        if color := self.take("|".join(COLORS)):
            return Clause(color)
        if relation := self.take_one_of(grammar.RELATIONS | {"to": "to|from"}):
            return Clause(relation, (self.phrase(),))
        raise self.stuck()


def _with_clause(host: Phrase, clause: Clause) -> Phrase | None:
    if clause.relation in COLORS:
        return None if host.color or clause.negated else replace(host, color=clause.relation)
    if clause.relation != "to":
        return replace(host, clauses=(*host.clauses, clause))
    # "The closest chair to the door": the order was read before its anchor.
    if not host.clauses or not _lacks_anchor(host.clauses[0]):
        return None
    return replace(
        host, clauses=(*host.clauses[1:], replace(host.clauses[0], anchors=clause.anchors))
    )


def _lacks_anchor(clause: Clause) -> bool:
    return clause.relation in grammar.DISTANCE_ORDERS and not clause.anchors


def _attachments(host: Phrase, loose: _Loose, agree: bool) -> Iterator[Phrase]:
    """The clause on this phrase, and on each phrase that is still open at its right edge."""
    agrees = not agree or loose.plural_host in (None, host.plural)
    if agrees and (host.clauses or not loose.conjoined):
        anchors = loose.clause.anchors
        for first in _readings(anchors[0], loose.first_anchor_clauses) if anchors else [None]:
            clause = replace(loose.clause, anchors=(first, *anchors[1:]) if first else ())
            if attached := _with_clause(host, clause):
                yield attached
    if host.clauses and host.clauses[-1].anchors and not loose.of_subject:
        *earlier, last = host.clauses
        for anchor in _attachments(last.anchors[-1], loose, agree):
            reopened = replace(last, anchors=(*last.anchors[:-1], anchor))
            yield replace(host, clauses=(*earlier, reopened))


def _readings(subject: Phrase, clauses: tuple[_Loose, ...]) -> list[Phrase]:
    trees = [subject]
    for loose in clauses:
        # Number settles the host where it can: "on it" is not about "the chairs".
        agreeing = [new for tree in trees for new in _attachments(tree, loose, agree=True)]
        trees = agreeing or [
            new for tree in trees for new in _attachments(tree, loose, agree=False)
        ]
    return trees


def _is_complete(phrase: Phrase) -> bool:
    return not any(
        _lacks_anchor(clause) or (clause.rank and clause.negated) for clause in phrase.clauses
    ) and all(_is_complete(anchor) for clause in phrase.clauses for anchor in clause.anchors)


def _repeats_itself(phrase: Phrase) -> bool:
    """In "the mug on the desk closest to the jug on the desk", the second desk is the jug's."""
    claims = [
        (clause.relation, clause.inverse, *(anchor.noun for anchor in clause.anchors))
        for clause in phrase.clauses
    ]
    return len(set(claims)) < len(claims) or any(
        _repeats_itself(anchor) for clause in phrase.clauses for anchor in clause.anchors
    )


def parse_question(question: str, *, counting: bool) -> list[Phrase]:
    """Every reading of the question. Raises Unanswerable if there is none."""
    reader = _Reader(question)
    reader.take(grammar.POLITENESS)
    if not reader.take(grammar.COUNT if counting else grammar.FIND) and counting:
        raise Unanswerable('a counting question starts with "How many" or "Count"')
    subject = reader.phrase()
    # One object is wanted even if its label is plural, as "the flowers" often is.
    subject = replace(subject, definite=not counting, plural=counting or subject.plural)
    clauses = tuple(iter(reader.clause, None))
    readings = [
        tree
        for tree in dict.fromkeys(_readings(subject, clauses))
        if _is_complete(tree) and not (counting and any(clause.rank for clause in tree.clauses))
    ]
    if not readings:
        raise Unanswerable("the question is not understood: a clause has nothing to describe")
    return [tree for tree in readings if not _repeats_itself(tree)] or readings
