"""The private records of one frame, as `audit/frame-NNNNNN/` stores them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, Field, ValidationError

from groundqa.dataset import layout
from groundqa.dataset.cases import Case, answer_of
from groundqa.dataset.identity import RunIdentity
from groundqa.errors import InputError, describe_invalid
from groundqa.files.text import read_json
from groundqa.observation.sightings import InstanceRecord
from groundqa.questions.records import AuthorAudit, QuestionOutcome, QuestionRecord

_MAX_QUICK_BYTES = 512 << 10  # the quick parser can take 200 times a file's size in memory

_Record = TypeVar("_Record", bound=BaseModel)


class CloudRecord(BaseModel):
    ts: float
    sync_offset_s: float  # the cloud's time minus the image's
    point_count: int
    camera_from_cloud: list[list[float]]
    transform_source: str


_Question = TypeVar("_Question", bound=QuestionOutcome)


class FrameOutcome(BaseModel, Generic[_Question]):
    """The part of `ground_truth.json` that the public files and the summary are made from."""

    format_version: int = layout.FORMAT_VERSION
    frame_index: int
    skip_reason: str | None = None
    carried_from: list[int] = Field(default=[], fail_fast=True)  # if no model saw it
    cloud: CloudRecord | None = None
    questions: list[_Question] = Field(default=[], fail_fast=True)

    @property
    def answered(self) -> list[_Question]:
        return [question for question in self.questions if question.status == "answered"]

    @property
    def unrecognised_names(self) -> list[str]:
        rejected = (one for one in self.questions if one.reason == "unrecognised_name")
        return sorted({name.casefold() for one in rejected for name in one.objects})

    def cases(self, recording: str | None = None) -> list[Case]:
        image = layout.image_path(self.frame_index)
        return [case_of(one, image, recording, self.frame_index) for one in self.answered]


class GroundTruth(FrameOutcome[QuestionRecord]):
    """`ground_truth.json`: why each answer is what it is."""

    image_ts: float
    width: int
    height: int
    no_cloud_reason: str | None = None
    author: AuthorAudit = AuthorAudit()
    instances: list[InstanceRecord] = Field(default=[], fail_fast=True)


class BoxOutcome(BaseModel):
    name: str
    doubt: str | None = None
    object_id: int | None = None


class FrameWithoutEvidence(FrameOutcome[QuestionOutcome]):
    """The same file without its evidence, which halves the time to read it."""

    instances: list[BoxOutcome] = []


class FrameMarker(BaseModel):
    """`frame.json`: written last, so its presence says that the frame is whole."""

    format_version: int = layout.FORMAT_VERSION
    frame_index: int
    image: str
    image_sha256: str
    other_files: list[str] = []  # its masks, and its earlier and mirrored pictures
    accepted_question_count: int
    rejected_question_count: int
    skip_reason: str | None
    identity: RunIdentity
    map_digest: str | None = None  # of what the map said of this frame
    with_twins: bool = False
    mirrored_sha256: str | None = None  # of its own picture, if a twin shows it
    unrecognised_names: list[str] = []  # casefolded: each gets its "no" once it is sure elsewhere


class Picture(NamedTuple):
    frame_index: int
    is_mirrored: bool = False

    @property
    def path(self) -> str:
        path = layout.image_path(self.frame_index)
        return layout.mirror_of(path) if self.is_mirrored else path


def pictures_of(question: QuestionRecord, frame_index: int) -> list[Picture]:
    """Those that a newly answered question of this frame shows, in order."""
    return [Picture(index, bool(question.twin_of)) for index in (*question.earlier, frame_index)]


@dataclass(frozen=True)
class FrameResult:
    jpeg: bytes
    truth: GroundTruth
    identity: RunIdentity
    map_digest: str | None = None
    other_jpegs: Mapping[Picture, bytes] = field(default_factory=dict)  # earlier and mirrored ones
    with_twins: bool = False

    def place_other_files(self) -> dict[str, bytes]:
        """Give each mask and other picture its path in the dataset, and return them by path."""
        files, index = {}, self.truth.frame_index
        for question in self.truth.answered:
            if question.mask_png:
                question.mask = layout.mask_path(question.id)
                files[question.mask] = question.mask_png
            if question.earlier or question.twin_of:
                question.images = [one.path for one in pictures_of(question, index)]
        return files | {picture.path: jpeg for picture, jpeg in self.other_jpegs.items()}


def case_of(
    question: QuestionOutcome, image: str, recording: str | None = None, index: int | None = None
) -> Case:
    """The case that an answered question about this image makes."""
    return Case(
        id=question.id,
        images=tuple(question.images or [image]),
        question=question.question,
        answer=answer_of(question.answer, question.choices, question.unit, question.mask),
        family=question.family,
        objects=tuple(question.objects),
        object_ids=tuple(question.object_ids),
        recording=recording,
        frame_index=index,
        range_m=question.range_m,
        twin_of=question.twin_of,
    )


def parse_record(kind: type[_Record], fields: Any, path: Path) -> _Record:
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise InputError(
            f"{path} has no format_version, so another program wrote it; choose another folder"
        )
    if version > layout.FORMAT_VERSION:
        raise InputError(f"{path} has the newer format_version {version}; upgrade GroundQA")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        count = error.error_count()  # describing each takes a kilobyte
        faults = describe_invalid(error) if count <= 1000 else f"{count:,} values do not fit"
        raise InputError(f"{path} is damaged ({faults}); delete it and generate again") from None


def read_record(kind: type[_Record], path: Path) -> _Record:
    # Several times quicker for a file as we wrote it. The other way explains what is wrong.
    with suppress(OSError, ValidationError):
        if path.stat().st_size <= _MAX_QUICK_BYTES:
            record = kind.model_validate_json(path.read_bytes())
            stated = record.model_dump(include={"format_version"}, exclude_unset=True)
            if stated.get("format_version") in range(1, layout.FORMAT_VERSION + 1):
                return record
    return parse_record(kind, read_json(path), path)


def read_ground_truth(root: Path, index: int) -> GroundTruth:
    return read_record(GroundTruth, root / layout.record_path(index, layout.FRAME_GROUND_TRUTH))


def read_outcome(root: Path, index: int) -> FrameWithoutEvidence:
    path = root / layout.record_path(index, layout.FRAME_GROUND_TRUTH)
    return read_record(FrameWithoutEvidence, path)
