"""An evaluation's folder.

evaluation.json    what was asked for, and the dataset's hashes
questions.jsonl    each case with its label and prompts
masks/             the point cases' targets, named by their content
replies/           one file for each reply, so that no two processes ever share a file
replies/max-images-N    the model has refused a request for holding over N images
results.jsonl, sheet.npz, summary.json    made from the above, whenever it is scored
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, JsonValue, ValidationError
from pydantic_core import from_json

from groundqa.chat.catalog import Prices
from groundqa.chat.points import LEAST_MAX_PIXELS, PointFormat
from groundqa.dataset.cases import MAX_IMAGES
from groundqa.errors import InputError, describe_invalid
from groundqa.files.durable import write_json
from groundqa.files.text import read_json
from groundqa.scoring.questions import Question, read_question

FORMAT_VERSION = 1
MANIFEST = "evaluation.json"
QUESTIONS = "questions.jsonl"
RESULTS = "results.jsonl"
SUMMARY = "summary.json"
SHEET = "sheet.npz"
REPORT = "report.html"
REPLIES = "replies"
MASKS = "masks"
_IMAGE_LIMIT = "max-images-"

Document = TypeVar("Document", bound=BaseModel)


class Setup(BaseModel):
    """How the model is asked. Replies are reused only under the same setup."""

    model: str
    served_as: str | None = None
    predictions: bool = False
    blind: bool = False
    circular: bool = False
    max_tokens: int = Field(default=1024, ge=1)
    request: dict[str, JsonValue] = {}  # the model's own fields, from models.toml
    prompt: str | None = None  # a template
    points: PointFormat | None = None  # pixels, unless a reply's form implies another
    max_pixels: int | None = Field(default=None, ge=LEAST_MAX_PIXELS)  # larger images are shrunk


class DatasetRecord(BaseModel):
    path: Path
    split: str | None
    fingerprint: str  # of the cases, labels and images that are asked about
    sha256: dict[str, str]
    generated_labels: bool = False
    labels_fingerprint: str | None = None  # without the images, so that it is quick to check


class Manifest(BaseModel):
    version: int = FORMAT_VERSION
    setup: Setup
    dataset: DatasetRecord
    case_count: int
    request_count: int
    stray_predictions: int
    questions_sha256: str
    chunk_cases: int
    chunk_offsets: list[int]  # where each chunk starts in questions.jsonl, in bytes
    prices: Prices | None = None
    reused: int = 0  # the replies that were already stored when it was planned
    oldest_reused_at: datetime | None = None
    timed_cases: list[str] = []  # the ids of the sample that gives the latency
    weights: str | None = None  # as `Answerer.weights` was when the first reply was asked for
    was_finished: bool = False  # before it was planned again, which removes its scores

    @property
    def chunks(self) -> range:
        return range(len(self.chunk_offsets))


class StoredReply(BaseModel):
    id: str
    text: str = ""
    error: str | None = None
    refusals: int | None = None  # how many times in a row the model has refused this very request
    failed_runs: int | None = None  # in how many the model failed on it, yet answered another
    truncated: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    latency_s: float | None = None
    timed_alone: bool = False  # earlier releases timed every reply, with the queue before it
    model: str | None = None  # as the endpoint named it
    received_at: float | None = None


def is_evaluation(path: Path) -> bool:
    return (path / MANIFEST).is_file()


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """The same command in two terminals would pay for every reply twice. Calls may nest."""
    try:
        held = FileLock(folder / ".lock", is_singleton=True).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is evaluating into {folder}; let it finish") from None
    with held:
        yield


def read_document(path: Path, kind: type[Document]) -> Document:
    fields: Any = read_json(path)
    version = fields.get("version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path} is of version {version}, from a later release; upgrade groundqa")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{path} is damaged ({describe_invalid(error)}); restore it") from None


def read_manifest(folder: Path) -> Manifest:
    if not is_evaluation(folder):
        raise InputError(f"{folder} is not an evaluation; give a folder that `groundqa eval` made")
    return read_document(folder / MANIFEST, Manifest)


def mask_path(folder: Path, sha256: str) -> Path:
    return folder / MASKS / f"{sha256}.png"


def file_sha256(path: str | Path) -> str:
    """For a small file, pathlib and `hashlib.file_digest` would take most of the time."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while block := file.read(1 << 16):
            digest.update(block)
    return digest.hexdigest()


def image_limit(folder: Path) -> int | None:
    """The most images that the model takes in a case, if it has refused more."""
    return min(
        (int(note.name.removeprefix(_IMAGE_LIMIT)) for note in _limits(folder)), default=None
    )


def note_image_limit(folder: Path, limit: int, said: str) -> None:
    write_json(folder / REPLIES / f"{_IMAGE_LIMIT}{limit:04d}", {"version": 1, "error": said})


def forget_image_limit(folder: Path) -> None:
    for note in _limits(folder):
        note.unlink(missing_ok=True)


def _limits(folder: Path) -> list[Path]:
    return list((folder / REPLIES).glob(_IMAGE_LIMIT + "[0-9]" * 4))


def _within_limit(folder: Path, lines: Iterable[bytes]) -> Iterator[Question]:
    limit = image_limit(folder) or MAX_IMAGES
    questions = map(read_question, map(from_json, lines))
    return (question for question in questions if len(question.images) <= limit)


def read_questions(folder: Path) -> Iterator[Question]:
    """The evaluation's cases, without those that have more images than the model takes."""
    path, manifest = folder / QUESTIONS, read_manifest(folder)
    if not path.is_file() or file_sha256(path) != manifest.questions_sha256:
        raise InputError(f"{path} is missing or edited; run `groundqa eval` again")
    with path.open("rb") as file:
        yield from _within_limit(folder, file)


def read_chunk(folder: Path, manifest: Manifest, chunk: int) -> list[Question]:
    with (folder / QUESTIONS).open("rb") as file:
        file.seek(manifest.chunk_offsets[chunk])
        return list(_within_limit(folder, islice(file, manifest.chunk_cases)))


class ReplySlot:
    """Where one request's reply is kept.

    It is named by what is sent, so replies outlive a dataset that grows or has a label corrected.
    An error has a file of its own, so a job that runs twice cannot write one over a reply.
    """

    def __init__(self, folder: Path, question: Question, rotation: int) -> None:
        sent = [question.id, question.image_sha256s[-1], question.prompts[rotation]]
        sent += question.image_sha256s[:-1]
        name = hashlib.sha256(json.dumps(sent).encode()).hexdigest()
        # Strings, because pathlib would intern every one of these names.
        self._stem = f"{folder}/{REPLIES}/{name[:2]}/{name[2:32]}"

    def read(self) -> StoredReply | None:
        """The reply, else the last error, else None. A damaged file is as good as none."""
        for suffix in (".json", ".error"):
            try:
                with open(self._stem + suffix, "rb") as file:  # noqa: PTH123
                    reply = StoredReply.model_validate_json(file.read())
                    reply.received_at = reply.received_at or os.fstat(file.fileno()).st_mtime
                    return reply
            except (FileNotFoundError, ValidationError):
                continue
        return None

    def write(self, reply: StoredReply) -> None:
        """The first reply stands."""
        if (stored := self.read()) is None or stored.error:
            suffix = ".error" if reply.error else ".json"
            write_json(Path(self._stem + suffix), reply.model_dump(exclude_none=True))
