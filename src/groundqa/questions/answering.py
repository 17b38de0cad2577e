"""Answering a frame's questions. Each becomes a record with its label or its rejection."""

import hashlib
from collections.abc import Sequence

from groundqa.questions.checks import need_cloud
from groundqa.questions.family import Context, Family, Label, Rejection
from groundqa.questions.mirroring import has_twin, mirrored_label
from groundqa.questions.records import MIRRORED, CaseIds, QuestionRecord


def answer_questions(
    questions: Sequence[Family], context: Context, *, with_twins: bool = False
) -> list[QuestionRecord]:
    """Each twin follows its original."""
    ids, records = CaseIds(context.scene.frame.index), []
    outcomes = [(question, _outcome(question, context)) for question in questions]
    for position, (question, outcome) in enumerate(outcomes):
        if not _adds_nothing(position, outcomes, context):
            case_id = ids.new(_id_words(question, outcome))
            records.append(_record(question, outcome, context, case_id))
            if with_twins and isinstance(outcome, Label) and has_twin(question, outcome):
                records.append(_twin(question, outcome, context, case_id))
    return records


def _id_words(question: Family, outcome: Label | Rejection) -> str:
    """A later map may choose other images. No review or prediction must then pass to those."""
    if question.needs != "map" or isinstance(outcome, Rejection):
        return question.id_words
    images = hashlib.sha256(" ".join(map(str, outcome.earlier)).encode()).hexdigest()[:6]
    return f"{images} {question.id_words}"


def _twin(question: Family, label: Label, context: Context, original_id: str) -> QuestionRecord:
    label = mirrored_label(label, context.scene.frame.camera.width)
    twin = _record(question.mirrored(), label, context, original_id + MIRRORED)
    twin.twin_of, twin.trace = original_id, []  # no model saw its picture
    return twin


def _outcome(question: Family, context: Context) -> Label | Rejection:
    try:
        if question.needs == "cloud":
            need_cloud(context.scene)
        return question.answer(context)
    except Rejection as rejection:
        return rejection


def _adds_nothing(
    position: int, outcomes: Sequence[tuple[Family, Label | Rejection]], context: Context
) -> bool:
    """Whether a tighter answer settles this question, as "under 10 m" does "within 12 meters?".

    Nor is a rejection worth repeating. Other families' outcomes play no part, so that a family
    gives the same labels in any company.
    """
    question, outcome = outcomes[position]
    alike = {
        at: other_outcome
        for at, (other, other_outcome) in enumerate(outcomes)
        if at != position and (other.name, other.objects) == (question.name, question.objects)
    }
    if isinstance(outcome, Rejection):
        earlier = [one for at, one in alike.items() if at < position]
        return bool(earlier) and repr(earlier[-1]) == repr(outcome)
    if (own_m := outcome.stated_range_m) is None:
        return False
    stated_m = [one.stated_range_m for one in alike.values() if isinstance(one, Label)]
    return any(
        own_m.low <= span.low and span.high <= own_m.high
        for span in filter(None, [*stated_m, question.range_stated_elsewhere_m(context)])
    )


def _record(
    question: Family, outcome: Label | Rejection, context: Context, case_id: str
) -> QuestionRecord:
    scene, names = context.scene, question.objects
    record = QuestionRecord(
        id=case_id,
        family=question.name,
        question=question.text(context),
        answer_type=question.answer_type,
        unit=question.unit,
        choices=list(question.choices(context)),
        objects=names,
        status="rejected",
        explanation="",
        instance_ids=[sighting.id for sighting in scene.sightings(names)],
        trace=[step for name in names for step in scene.steps(name)],
    )
    if isinstance(outcome, Rejection):
        record.reason, record.explanation = outcome.reason, str(outcome)
    else:
        record.accept(outcome, "measured")
    return record
