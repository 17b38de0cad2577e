"""Where a dataset's cases came from: one run's recording, a merge of others, or other means."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from groundqa.dataset import layout
from groundqa.dataset.records import read_record
from groundqa.dataset.summary import RunRecord
from groundqa.files.text import read_json

Origin = Literal["generated", "merged", "other"]


class Source(BaseModel):
    """A dataset that was generated or made by other means, as a part of a merge or alone."""

    name: str
    split: str | None = None
    case_count: int | None = None
    recording: str | None = None
    fingerprint: str | None = None  # of the recording
    models: dict[str, str] = {}  # by role, with their revisions
    edited: bool = (
        False  # in a merge: its lists differed from its audit, and were kept as they were
    )


class MergeRecord(BaseModel):
    """`audit/merge.json`."""

    format_version: int = layout.FORMAT_VERSION
    groundqa_version: str
    sources: list[Source] = Field(min_length=1)
    case_count: int
    frame_count: int
    splits: dict[str, int]
    leaked_images: int  # left out of `train`, as they are like one that is held out
    leaked_cases: int


def origin_of(root: Path) -> Origin:
    if (root / layout.MERGE_RECORD).exists():
        return "merged"
    if (path := root / layout.RUN_RECORD).exists():
        with path.open("rb") as file:
            is_ours = b'"format_version"' in file.read(64)
        # dimos writes an audit folder with our layout and other contents.
        fields = None if is_ours else read_json(path)
        return "other" if isinstance(fields, dict) and "schema_version" in fields else "generated"
    has_audit = (root / layout.AUDIT).is_dir()
    is_unfinished = not (root / layout.CASES).exists() or (
        has_audit and layout.complete_frames(root)
    )
    return "generated" if is_unfinished else "other"


def sources_of(root: Path) -> list[Source]:
    origin, name = origin_of(root), root.resolve().name
    if origin == "merged":
        return read_record(MergeRecord, root / layout.MERGE_RECORD).sources
    if origin == "other" or not (root / layout.RUN_RECORD).exists():
        return [Source(name=name)]
    run = read_record(RunRecord, root / layout.RUN_RECORD)
    models = run.identity.models.model_dump(exclude={"profile"})
    models |= run.identity.model_dump(include={"author_model", "oracle_model"})
    return [
        Source(
            name=name,
            case_count=run.summary.accepted_question_count,
            recording=Path(run.generation["recording"]).name,
            fingerprint=run.identity.recording_fingerprint,
            models={
                role: model for role, model in models.items() if model and isinstance(model, str)
            },
        )
    ]


def audit_of(root: Path, image: str) -> tuple[Path, str] | None:
    """The folder with the evidence for this image, and what merges put before the ids in it."""
    named = re.fullmatch(r"assets/((?:[\w-]+/)*)(frame-[0-9]{6,})\.jpg", image)
    if not named:
        return None
    folder = root / layout.AUDIT / named[1] / named[2]
    return (folder, named[1].replace("/", "-")) if (folder / layout.FRAME_MARKER).exists() else None
