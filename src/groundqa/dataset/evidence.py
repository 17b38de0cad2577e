"""A dataset's cases as frames. The lists say what the cases are; the audit only explains them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from groundqa.dataset import layout
from groundqa.dataset.cases import Case, Number, Point
from groundqa.dataset.prompts import image_size
from groundqa.dataset.provenance import audit_of, origin_of
from groundqa.dataset.records import GroundTruth, case_of, read_record
from groundqa.errors import InputError
from groundqa.files.text import read_jsonl
from groundqa.questions.marks import Mark
from groundqa.questions.mirroring import mirrored_instance
from groundqa.questions.records import MIRRORED, QuestionRecord


def frame_index_of(image: str) -> int | None:
    """The frame that a generated dataset's picture belongs to, if it has such a name."""
    named = re.fullmatch(r"assets/frame-([0-9]{6,9})\.jpg", image)
    return int(named[1]) if named else None


def number_pictures(root: Path, images: Iterable[str]) -> dict[int, str]:
    """Each frame's picture by its number, given the distinct pictures that the cases are about.

    A generated dataset's frames keep their indices, with or without cases. Any other picture
    follows those, in the order of the lists.
    """
    frames, others = {}, list(images)
    if origin_of(root) == "generated":
        named = (index for index in map(frame_index_of, others) if index is not None)
        indices = {*layout.complete_frames(root), *named}
        frames = {index: layout.image_path(index) for index in sorted(indices)}
        numbered = set(frames.values())
        others = [image for image in others if image not in numbered]
    return frames | dict(enumerate(others, max(frames, default=-1) + 1))


def read_audit(root: Path, image: str) -> tuple[GroundTruth | None, str | None]:
    """The audit's record of a picture, with the ids that the lists use, or why it is unreadable."""
    if not (found := audit_of(root, image)):
        return None, None
    folder, id_prefix = found
    try:
        audit = read_record(GroundTruth, folder / layout.FRAME_GROUND_TRUTH)
    except InputError as error:
        return None, str(error)
    for record in audit.questions:
        record.id = id_prefix + record.id
        record.twin_of = record.twin_of and id_prefix + record.twin_of
    return audit, None


def frame_of(
    root: Path, number: int, image: str, cases: Sequence[Case], audit: GroundTruth | None
) -> GroundTruth:
    """The cases about one picture, in their order, among the audit's rejections.

    A case has evidence only if the audit's record is of the same question with the same label.
    A twin's instances are mirrored copies of its original's.
    """
    try:
        width, height = image_size(root / image)
    except InputError:
        if audit is None:
            raise
        width, height = audit.width, audit.height
    if audit is None or (audit.width, audit.height) != (width, height):
        audit = GroundTruth(frame_index=number, image_ts=0, width=width, height=height)
    records = {record.id: record for record in audit.answered}
    listed = iter([_explained(case, records.get(case.id)) for case in cases])
    ids, questions = {case.id for case in cases}, []
    for record in audit.questions:
        if record.status == "answered":
            questions.append(next(listed, None))
        elif record.id not in ids:
            questions.append(record)
    questions = [*filter(None, questions), *listed]
    shown = {id for one in questions if one and one.twin_of for id in one.instance_ids}
    instances = audit.instances + [
        mirrored_instance(one, width) for one in audit.instances if one.id + MIRRORED in shown
    ]
    return audit.model_copy(
        update={"frame_index": number, "questions": questions, "instances": instances}
    )


def _explained(case: Case, record: QuestionRecord | None) -> QuestionRecord:
    answer = case.answer
    listed = {
        "family": case.family,
        "mask": answer.mask if isinstance(answer, Point) else None,
        "images": list(case.images) if case.images[1:] or case.twin_of else [],
        "twin_of": case.twin_of,
    }
    if record and is_record_of(case, record):
        if case.twin_of:
            listed["instance_ids"] = [id + MIRRORED for id in record.instance_ids]
        # The first release wrote no details, so its cases name no objects.
        return record.model_copy(update=listed | {"objects": list(case.objects or record.objects)})
    why = "was edited after it was measured" if record else "was made by other means"
    return QuestionRecord(
        **listed,
        id=case.id,
        question=case.question,
        choices=list(case.choices),
        objects=list(case.objects),
        status="answered",
        answer_type=answer.type,
        answer=answer.value,
        unit=answer.unit if isinstance(answer, Number) else "m",
        range_m=case.range_m,
        explanation=f"This case {why}, so it has no evidence.",
    )


def frames_shown(record: QuestionRecord) -> list[int | None]:
    """The frame in each of the record's `images`, as its marks and its plan number them."""
    return [layout.earlier_index_of(image) for image in record.images]


def marks_by_image(record: QuestionRecord) -> list[list[Mark]]:
    """The marks on each image in turn. There is always a list for the last."""
    earlier = frames_shown(record)[:-1]
    on_last = [
        one for one in record.marks if one.frame_index is None or one.frame_index not in earlier
    ]
    on_earlier = [one for one in record.marks if one not in on_last]
    return [*([one for one in on_earlier if one.frame_index == at] for at in earlier), on_last]


def is_record_of(case: Case, record: QuestionRecord) -> bool:
    """Whether the record is of this very question and label.

    Files are compared by name, since a merge moves them to a folder for each source.
    """
    measured = case_of(record, case.image)
    return (
        (case.subject, case.twin_of) == (measured.subject, measured.twin_of)
        and _file_names(case) == _file_names(measured)
        and (not isinstance(case.answer, Number) or case.answer == measured.answer)
    )


def _file_names(case: Case) -> list[str]:
    mask = [case.answer.mask] if isinstance(case.answer, Point) else []
    return [path.rpartition("/")[2] for path in (*case.images, *mask)]


def count_lists(root: Path) -> tuple[int, int]:
    """The numbers of frames and of cases. Only `cases.jsonl` is read, and it is not checked."""
    rows = (row for _, row in read_jsonl(root / layout.CASES))
    images = Counter(layout.unmirrored(str(row.get("image") or row.get("images"))) for row in rows)
    return len(number_pictures(root, images)), images.total()
