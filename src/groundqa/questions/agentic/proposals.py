"""The image author in agentic mode. A proposal is frozen before the oracle sees it."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from groundqa.chat.client import ChatModel
from groundqa.errors import describe_invalid
from groundqa.questions.agentic.measures import Measures
from groundqa.questions.authors.asking import InvalidItem, ask_author, object_schema
from groundqa.questions.family import AnswerType
from groundqa.questions.records import AuthorAudit
from groundqa.questions.wording import COUNTS, MAX_CHOICES, YES_NO, normalise_choice
from groundqa.spec import ObjectName, single_spaced

_PROMPT = f"""\
You write questions that test a robot's spatial understanding of this image. Do not answer them.
They will be answered by measuring named objects: their boxes in the image, their distances from \
the camera in meters, and how far left or right they lie. Ask only what that can settle, in plain \
words, about an object that appears once or about "the nearest" one.

Reply with one JSON array of at most 8 objects, and nothing else. Each object has:
- "question": one self-contained question.
- "answer_contract": {{"kind": "boolean"}}, or {{"kind": "choice", "choices": ["...", "..."]}} \
with two or more distinct choices of which exactly one is right.
- "object_queries": the short singular nouns that it is about, such as ["chair", "table"].

A question that asks how many must have exactly these choices: {", ".join(COUNTS)}.
Add no other fields. Reply [] if nothing is worth asking."""
_MEASURES = """

A question may also have the contract {{"kind": "number"}} or {{"kind": "point"}}, if it is one of \
these with its blanks filled in. One that is marked as a choice lists its own options as choices:
{described}"""

_STRINGS = {"type": "array", "items": {"type": "string"}}
_OPENS_AS_COUNT = re.compile(r"(how many|what( i|')s the (number|count) of|count )", re.IGNORECASE)
_OPENS_AS_COUNT_IN_VIEWS = re.compile("how many different ", re.IGNORECASE)

_Line = Annotated[str, Field(max_length=500), AfterValidator(single_spaced)]


class _Frozen(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class _Boolean(_Frozen):
    kind: Literal["boolean"]


class _Measured(_Frozen):
    kind: Literal["number", "point"]


class _Choice(_Frozen):
    kind: Literal["choice"]
    choices: list[_Line] = Field(min_length=2, max_length=MAX_CHOICES)


class Proposal(_Frozen):
    id: _Line
    question: _Line
    answer_contract: _Boolean | _Choice | _Measured = Field(discriminator="kind")
    object_queries: list[ObjectName] = Field(default=[], max_length=10)

    @property
    def answer_type(self) -> AnswerType:
        contract = self.answer_contract
        return contract.kind if isinstance(contract, _Measured) else "choice"

    @property
    def choices(self) -> tuple[str, ...]:
        contract = self.answer_contract
        if isinstance(contract, _Measured):
            return ()
        return tuple(contract.choices) if isinstance(contract, _Choice) else YES_NO


def parse_proposal(item: object, number: int) -> Proposal:
    if not isinstance(item, dict):
        raise InvalidItem("not_an_object")
    try:
        proposal = Proposal.model_validate({"id": f"proposal-{number:02d}", **item})
    except ValidationError as error:
        raise InvalidItem(describe_invalid(error)) from None
    if len({normalise_choice(choice) for choice in proposal.choices} - {""}) < len(
        proposal.choices
    ):
        raise InvalidItem("the choices must differ from each other")
    is_count = proposal.choices != YES_NO and _OPENS_AS_COUNT.match(proposal.question)
    is_over_views = proposal.answer_type == "number" and _OPENS_AS_COUNT_IN_VIEWS.match(
        proposal.question
    )
    if (
        is_count
        and not is_over_views
        and (proposal.choices != COUNTS or not proposal.object_queries)
    ):
        raise InvalidItem(f"a count needs object_queries and the choices {', '.join(COUNTS)}")
    return proposal


def propose(
    model: ChatModel, jpeg: bytes, measures: Measures
) -> tuple[list[Proposal], AuthorAudit]:
    """The author's valid proposals. One that repeats an earlier one is merged into it."""

    def parse(item: object, number: int) -> Proposal:
        proposal = parse_proposal(item, number)
        if proposal.answer_type not in ("choice", *measures.answer_types):
            raise InvalidItem(f"none of the run's families gives a {proposal.answer_type}")
        return proposal

    contracts = [
        object_schema(kind={"type": "string", "enum": ["boolean", *measures.answer_types]}),
        object_schema(kind={"type": "string", "enum": ["choice"]}, choices=_STRINGS),
    ]
    schema = object_schema(
        question={"type": "string"}, answer_contract={"anyOf": contracts}, object_queries=_STRINGS
    )
    prompt = _PROMPT + (_MEASURES.format(described=measures.described()) if measures else "")
    proposals, audit = ask_author(model, jpeg, prompt, schema, parse, "proposal")
    merged: dict[object, Proposal] = {}
    for proposal in proposals:
        words = tuple(re.findall(r"\d+\.\d+|\w+", proposal.question.casefold()))
        key = words, frozenset(map(normalise_choice, proposal.choices))
        if first := merged.get(key):
            queries = list(dict.fromkeys([*first.object_queries, *proposal.object_queries]))
            merged[key] = first.model_copy(update={"object_queries": queries})
            audit.rejections.append(f"{proposal.id}:duplicate_of_{first.id}")
        else:
            merged[key] = proposal
    return list(merged.values()), audit
