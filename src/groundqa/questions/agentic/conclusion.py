"""Checking the oracle's final reply before it may become a label."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from groundqa.errors import describe_invalid
from groundqa.observation.sightings import Sighting
from groundqa.questions.agentic.claims import CLAIM, Count, Grounds, Unchecked
from groundqa.questions.agentic.proposals import Proposal
from groundqa.questions.agentic.tools import Citation, Toolbox
from groundqa.questions.family import Family, Label, Rejection
from groundqa.questions.records import Basis
from groundqa.questions.replies import json_values
from groundqa.questions.wording import YES_NO, find_choice

ORACLE_REASONS = {
    "oracle_declined": "The oracle found the evidence lacking.",
    "oracle_refused": "The oracle's endpoint refused the request.",
    "tool_call_limit": "The oracle used up its tool calls.",
    "invalid_final_answer": "The oracle's answer is not one of the choices.",
    "invalid_citation": "The oracle cited nothing, or evidence that no tool returned.",
    "invalid_claim": "The oracle's claim is malformed.",
    "uncertain_claim": "The measurements are too close to bear the claim out.",
    "false_claim": "The measurements contradict the oracle.",
    "unchecked_answer": "Code could not check the oracle's answer against the question.",
}


@dataclass(frozen=True)
class Conclusion:
    label: Label
    basis: Basis
    instances: list[Sighting]
    question: Family | None = None  # that was measured


def check_conclusion(reply: str, proposal: Proposal, toolbox: Toolbox) -> Conclusion:
    objects = [value for value in json_values(reply) if isinstance(value, dict)]
    if not objects:
        raise Rejection("invalid_final_answer", "the reply holds no JSON object")
    final = objects[-1]
    if final.get("status") == "rejected":
        raise Rejection("oracle_declined", str(final.get("reason") or "no reason was given"))
    evidence_ids = final.get("evidence_ids")
    if proposal.answer_type != "choice" or evidence_ids in [[key] for key in toolbox.measured]:
        return _measured_conclusion(evidence_ids, proposal, toolbox)
    if (choice := _choice(final.get("answer"), proposal)) is None:
        raise Rejection("invalid_final_answer", f"{final.get('answer')!r} is not a choice")
    cited = _citations(evidence_ids, toolbox)
    grounds = Grounds(cited, toolbox.scene, proposal.question, proposal.choices)
    instances = [citation.instance for citation in cited.values() if citation.instance]
    try:
        kind = _check_claim(final.get("claim"), choice, proposal, grounds)
    except Unchecked as unchecked:
        return _unchecked(Label(choice, str(unchecked)), instances, toolbox)
    label = Label(choice, f"the measurements bear out a {kind} claim")
    return Conclusion(label, "verified", instances)


def _measured_conclusion(evidence_ids: Any, proposal: Proposal, toolbox: Toolbox) -> Conclusion:
    """The one cited measurement is the label, if it is what the question asks for."""
    cited = [one for key, one in toolbox.measured.items() if evidence_ids == [key]]
    if not cited or cited[0].question.answer_type != proposal.answer_type:
        raise Rejection("invalid_citation", f"cite exactly one measured {proposal.answer_type}")
    [measured] = cited
    instances = toolbox.scene.sightings(measured.question.objects)
    label = measured.label
    if proposal.choices:
        if {_choice(one, proposal) for one in measured.choices} != set(proposal.choices):
            raise Rejection(
                "invalid_final_answer", f"its choices are {', '.join(measured.choices)}"
            )
        label = label._replace(answer=str(_choice(label.answer, proposal)))
    if measured.answers(proposal.question):
        return Conclusion(label, "verified", instances, measured.question)
    explanation = f'what was measured is "{measured.wording}"'
    unchecked = _unchecked(label._replace(explanation=explanation), instances, toolbox)
    return replace(unchecked, question=measured.question)


def _unchecked(label: Label, instances: list[Sighting], toolbox: Toolbox) -> Conclusion:
    if toolbox.scene.gates.doubt_vetoes:
        raise Rejection("unchecked_answer", label.explanation)
    return Conclusion(label, "cited", instances)


def _check_claim(stated: object, choice: str, proposal: Proposal, grounds: Grounds) -> str:
    """The claim's kind, if it gives this choice and is about what the question asks."""
    try:
        claim = _implied_claim(grounds) if stated is None else CLAIM.validate_python(stated)
    except ValidationError as error:
        raise Rejection("invalid_claim", describe_invalid(error)) from None
    outcome = claim.outcome(grounds)
    if _choice(outcome, proposal) != choice:
        raise Rejection("false_claim", f"the measurements give {outcome!r}, not {choice!r}")
    claim.check_fit(grounds)
    return claim.kind


def _implied_claim(grounds: Grounds) -> Count:
    """An answer to "Is there a dog?" can be checked though the oracle claims nothing."""
    query = next(iter(grounds.cited.values())).query
    claim = Count(kind="count", query=query, edges=[1], outcomes=["no", "yes"])
    if grounds.choices == YES_NO and grounds.scene.gates.doubt_vetoes:
        with suppress(Unchecked):
            claim.check_fit(grounds)
            return claim
    raise Unchecked("the oracle cited evidence and made no claim")


def _choice(answer: object, proposal: Proposal) -> str | None:
    if not isinstance(answer, str | int):
        return None
    text = str(answer)
    synonym = {"true": "yes", "false": "no"}.get(text.strip().lower(), text)
    return find_choice(text, proposal.choices) or find_choice(synonym, proposal.choices)


def _citations(evidence_ids: Any, toolbox: Toolbox) -> dict[str, Citation]:
    if not isinstance(evidence_ids, list) or not evidence_ids:
        raise Rejection("invalid_citation", "the answer cites no evidence")
    for evidence_id in evidence_ids:
        if not isinstance(evidence_id, str) or evidence_id not in toolbox.citations:
            raise Rejection("invalid_citation", f"no tool returned {evidence_id!r}")
    cited = {evidence_id: toolbox.citations[evidence_id] for evidence_id in evidence_ids}
    for query in {citation.query for citation in cited.values()}:
        instances = [c.instance for c in cited.values() if c.query == query and c.instance]
        if instances and not any(instance.is_sure for instance in instances):
            raise Rejection("doubtful_detection", f"the cited {query}: {instances[0].doubt}")
    return cited
