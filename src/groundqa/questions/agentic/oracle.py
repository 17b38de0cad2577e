"""The tool-calling oracle. It never sees the image, and every step that it takes is kept."""

import json
from collections.abc import Sequence
from typing import Any

from groundqa.chat.client import ChatModel, RequestRefused
from groundqa.observation.sightings import Sighting
from groundqa.questions.agentic.conclusion import Conclusion, check_conclusion
from groundqa.questions.agentic.measures import Measures
from groundqa.questions.agentic.proposals import Proposal
from groundqa.questions.agentic.tools import Toolbox
from groundqa.questions.family import Context, Rejection
from groundqa.questions.records import CaseIds, QuestionRecord
from groundqa.questions.registry import family_of
from groundqa.questions.replies import clean_text

MAX_TOOL_CALLS = 25

_INSTRUCTIONS = f"""\
You answer one question about a robot's camera frame. You cannot see it: measure it with the \
tools, in at most {MAX_TOOL_CALLS} calls. Measure every instance that could change the answer.

Measures: range_m is the distance from the camera. camera_x_m is meters to the right of its axis. \
image_x and image_y run from 0 (left, top) to 1, and image_area is a share of the image.

End with one JSON object and no tool call:
{{"answer": CHOICE, "evidence_ids": [ID, ...], "claim": CLAIM}}
or, if the evidence is missing, doubtful or too close to call:
{{"status": "rejected", "reason": "what is missing"}}

CLAIM is one of these objects, never a sentence. Code works it out again, and it must give your \
answer. Leave it out only if none fits; the answer may then be thrown away:
{{"kind": "compare", "measure": MEASURE, "pick": "least" or "greatest", \
"candidates": {{CHOICE: ID, CHOICE: ID}}}}
{{"kind": "threshold", "measure": MEASURE, "evidence_id": ID, "edges": [3], \
"outcomes": [CHOICE below 3, CHOICE from 3 up]}}
{{"kind": "count", "query": NOUN, "edges": [1, 3], \
"outcomes": [CHOICE for 0, CHOICE for 1 or 2, CHOICE from 3 up]}}

If a measure tool is offered and one of its kinds is the question, cite that measurement alone, \
with no claim."""
_MEASURING = """\
You answer one question about a robot's camera frame, with a number or a point. You cannot see the \
frame. Call the measure tool for the quantity that the question asks for, and end with one JSON \
object and no tool call: {"evidence_ids": [ID]}, or, if no kind fits or the tool refuses, \
{"status": "rejected", "reason": "what is missing"}"""
_RESTATE = """\
Your "claim" is not a well-formed compare, threshold or count object. Give the final JSON object \
again with one that is, or with "claim": null if none fits."""


def answer_proposals(
    model: ChatModel, proposals: Sequence[Proposal], context: Context, measures: Measures
) -> list[QuestionRecord]:
    ids, records = CaseIds(context.scene.frame.index), []
    objects: list[Sighting] = []
    for proposal in proposals:
        record = QuestionRecord(
            id=ids.new(proposal.id),
            family=family_of(proposal.question),
            question=proposal.question,
            answer_type=proposal.answer_type,
            choices=list(proposal.choices),
            objects=proposal.object_queries,
            status="rejected",
            explanation="",
        )
        toolbox = Toolbox(context, measures, objects)
        try:
            conclusion = _conclude(model, proposal, toolbox, record.trace)
        except Rejection as rejection:
            record.reason, record.explanation = rejection.reason, clean_text(str(rejection))
            shown = [cited.instance for cited in toolbox.citations.values() if cited.instance]
        else:
            if (measured := conclusion.question) and measured.needs == "map":
                record.family, record.unit = measured.name, measured.unit
                record.objects = measured.objects
            record.accept(conclusion.label, conclusion.basis)
            shown = conclusion.instances
        record.instance_ids = list({instance.id: None for instance in shown})
        records.append(record)
    return records


def _conclude(
    model: ChatModel, proposal: Proposal, toolbox: Toolbox, trace: list[dict[str, Any]]
) -> Conclusion:
    """A claim in the wrong form may be restated once. A false one gets no second try."""
    task = {
        "question": proposal.question,
        "choices": proposal.choices,
        "object_queries": proposal.object_queries,
    }
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": _INSTRUCTIONS if proposal.choices else _MEASURING},
        {"role": "user", "content": json.dumps(task, ensure_ascii=False)},
    ]
    reply = _converse(model, messages, toolbox, trace)
    try:
        return check_conclusion(reply, proposal, toolbox)
    except Rejection as rejection:
        if rejection.reason != "invalid_claim":
            raise
    messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": _RESTATE}]
    return check_conclusion(_converse(model, messages, toolbox, trace), proposal, toolbox)


def _converse(
    model: ChatModel, messages: list[dict[str, Any]], toolbox: Toolbox, trace: list[dict[str, Any]]
) -> str:
    """Run tool calls until the oracle gives a final reply."""
    calls_made = sum("tool" in step for step in trace)
    while True:
        try:
            reply = model.require_finished(model.complete(messages, tools=toolbox.definitions))
        except RequestRefused as refusal:
            raise Rejection("oracle_refused", str(refusal)) from None
        if text := clean_text(reply.text):
            trace.append({"reply": text})
        if not reply.tool_calls:
            return text
        calls_made += len(reply.tool_calls)
        if calls_made > MAX_TOOL_CALLS:
            raise Rejection("tool_call_limit", f"no answer within {MAX_TOOL_CALLS} tool calls")

        requests, results = [], []
        for call in reply.tool_calls:
            name, arguments = clean_text(call.name), clean_text(call.arguments)
            call_id = clean_text(call.id) or f"call-{len(trace)}"  # some local servers give none
            result = toolbox.call(name, arguments)
            trace.append({"tool": name, "arguments": arguments, "result": result})
            function = {"name": name, "arguments": arguments}
            requests.append({"id": call_id, "type": "function", "function": function, **call.extra})
            results.append({"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)})
        messages += [
            {"role": "assistant", "content": text or None, "tool_calls": requests, **reply.extra},
            *results,
        ]
