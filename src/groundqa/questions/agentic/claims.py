"""The oracle's conclusion as a claim that code can work out again from the cited measurements."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from groundqa.observation.sightings import Span
from groundqa.questions.agentic.reading import Reading
from groundqa.questions.agentic.tools import Citation
from groundqa.questions.checks import candidates, nearest_span_m
from groundqa.questions.family import Rejection
from groundqa.questions.scene import Scene
from groundqa.questions.wording import COUNT_EDGES, COUNTS, SIDES, YES_NO, find_choice

Measure = Literal["range_m", "camera_x_m", "image_x", "image_y", "image_area"]


@dataclass(frozen=True)
class Grounds:
    """What a claim is checked against."""

    cited: Mapping[str, Citation]
    scene: Scene
    question: str
    choices: tuple[str, ...]

    def span(self, evidence_id: str, measure: Measure) -> Span:
        citation = self.cited.get(evidence_id)
        if citation is None or measure not in citation.measures:
            raise Rejection("invalid_claim", f"{evidence_id} is not cited, or has no {measure}")
        instance, span = citation.instance, citation.measures[measure]
        if instance and not instance.is_sure:
            raise Rejection("doubtful_detection", f"the cited {instance.name}: {instance.doubt}")
        if instance and measure == "range_m" and self._asks_for_nearest(instance.name):
            # From the frame, so that citing the wrong instance changes nothing.
            namesakes = candidates(self.scene, instance.name)
            return nearest_span_m(namesakes, namesakes)
        return span

    def reading(self, measure: str, names: Iterable[str]) -> Reading:
        """The question as one about these objects, each of which it must single out."""
        reading = Reading(self.question, self.choices, measure, names)
        if mismatch := reading.mismatch():
            raise Unchecked(mismatch)
        for name in names if measure != "count" else ():
            if measure == "range_m" and self._asks_for_nearest(name):
                continue
            if len(self.scene.seen(name)) > 1:
                raise Unchecked(f"the question does not say which {name} it means")
        return reading

    def as_choices(self, texts: Iterable[str]) -> list[str]:
        return [find_choice(text, self.choices) or text for text in texts]

    def _asks_for_nearest(self, name: str) -> bool:
        """As in "the nearest chair" and "any chair within", but not "the nearest chair to X"."""
        name = re.escape(name)
        nearest = rf"\bthe (nearest|closest) {name}\b(?! (on|in|to (?!the (camera|robot))))"
        any_near = rf"\b(an?|any) {name} (within|closer|nearer|less)\b"
        return re.search(f"{nearest}|{any_near}", self.question, re.IGNORECASE) is not None


class Unchecked(Exception):
    """The claim may hold, but code cannot tell that it is what the question asks."""


class _Claim(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Compare(_Claim):
    """The answer is the choice whose evidence has the least, or the greatest, of a measure."""

    kind: Literal["compare"]
    measure: Measure
    pick: Literal["least", "greatest"]
    candidates: dict[str, str] = Field(min_length=2)

    def outcome(self, grounds: Grounds) -> str:
        spans = {c: grounds.span(cited, self.measure) for c, cited in self.candidates.items()}
        if self.pick == "greatest":
            spans = {choice: Span(-span.high, -span.low) for choice, span in spans.items()}
        winner = min(spans, key=lambda choice: spans[choice])
        if any(span.low <= spans[winner].high for c, span in spans.items() if c != winner):
            raise Rejection("uncertain_claim", f"the candidates' {self.measure} values overlap")
        return winner

    def check_fit(self, grounds: Grounds) -> None:
        names = [grounds.cited[cited].query for cited in self.candidates.values()]
        name_of = dict(zip(grounds.as_choices(self.candidates), names, strict=True))
        reading = grounds.reading(self.measure, names)
        if name_of.keys() != set(grounds.choices) or len(set(names)) < len(names):
            raise Unchecked("the claim does not give each choice an object of its own")
        if all(reading.names_in(choice) == [name] for choice, name in name_of.items()):
            asked = reading.direction(grounds.question)
        elif len(named := reading.names_in(grounds.question)) == len(names) == 2:
            # As in "Is the chair left of the table?", whose choices speak of the first object.
            asked = reading.direction_of(next(c for c in name_of if name_of[c] == named[0]))
        else:
            asked = None
        if asked != self.pick:
            raise Unchecked(f"the question does not ask for the {self.pick} {self.measure}")


class _Bucketed(_Claim):
    """A value below the first edge gives the first outcome, and so on upwards."""

    edges: list[float] = Field(min_length=1)
    outcomes: list[str]

    def _outcome_of(self, span: Span) -> str:
        if len(self.outcomes) != len(self.edges) + 1 or self.edges != sorted(self.edges):
            raise Rejection("invalid_claim", "give rising edges and one more outcome than edges")
        first, last = (bisect_right(self.edges, value) for value in span)
        if len(set(self.outcomes[first : last + 1])) > 1:
            raise Rejection("uncertain_claim", f"{span.low:.3g} to {span.high:.3g} spans an edge")
        return self.outcomes[first]


class Threshold(_Bucketed):
    kind: Literal["threshold"]
    measure: Measure
    evidence_id: str

    def outcome(self, grounds: Grounds) -> str:
        return self._outcome_of(grounds.span(self.evidence_id, self.measure))

    def check_fit(self, grounds: Grounds) -> None:
        """An edge of the oracle's own invention checks nothing that was asked."""
        reading = grounds.reading(self.measure, [grounds.cited[self.evidence_id].query])
        outcomes = grounds.as_choices(self.outcomes)
        text = " ".join([grounds.question, *outcomes])
        if self.measure in ("range_m", "image_area"):
            stated = sorted(reading.numbers(text))
        elif self.measure == "camera_x_m":
            stated = [0]
        else:
            stated = [1 / 3, 2 / 3] if len(outcomes) == len(SIDES) else [1 / 2]
        if len(stated) != len(self.edges) or not all(map(_is_close, stated, self.edges)):
            raise Unchecked("the claim's edges are not those that the question states")
        ends = reading.direction_of(outcomes[0]), reading.direction_of(outcomes[-1])
        lowest = [min(reading.numbers(outcome), default=0) for outcome in outcomes]
        if ends != ("least", "greatest") or lowest != sorted(lowest):
            raise Unchecked("the claim's outcomes are not in the order that the question implies")


class Count(_Bucketed):
    kind: Literal["count"]
    query: str

    def outcome(self, grounds: Grounds) -> str:
        if all(citation.query != self.query for citation in grounds.cited.values()):
            raise Rejection("invalid_claim", f"nothing cited is about {self.query}")
        # Counted from the frame, not from the citations, so that leaving one out changes nothing.
        seen = grounds.scene.seen(self.query)
        return self._outcome_of(Span(sum(instance.is_sure for instance in seen), len(seen)))

    def check_fit(self, grounds: Grounds) -> None:
        reading = grounds.reading("count", [self.query])
        outcomes = tuple(grounds.as_choices(self.outcomes))
        if outcomes == COUNTS and tuple(self.edges) == COUNT_EDGES:
            return
        from_below = YES_NO if reading.direction(grounds.question) == "least" else YES_NO[::-1]
        if self.edges != reading.count_edges() or outcomes != (from_below * 2)[: len(outcomes)]:
            raise Unchecked("the claim's edges or outcomes are not those of the question")


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, abs_tol=0.005)


Claim = Compare | Threshold | Count
CLAIM: TypeAdapter[Claim] = TypeAdapter(Annotated[Claim, Field(discriminator="kind")])
