"""A dataset's stored observations: all that the vision models said of each frame.

Each is a file of two JSON lines. The first is a header, so that a pass over every frame need not
read the masks in the second.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from groundqa.dataset import layout
from groundqa.dataset.identity import RunIdentity
from groundqa.errors import InputError
from groundqa.files import durable

VERSION = 1
MAX_LINE_BYTES = 16 << 20

_RECALLED = ".recalled"
_Body = TypeVar("_Body", bound=BaseModel)


class ObservationLost(Exception):
    """The frame's observation is missing or damaged, so the frame must be observed again."""


class ObservationHeader(BaseModel):
    format_version: int = VERSION
    frame_index: int
    sure_names: list[str]
    identity: RunIdentity
    is_placed: bool = True  # it has a pose and points, so a map has a use for it
    around: tuple[int, ...] = ()  # the frames that it borrows from


@dataclass(frozen=True)
class ObservationStore:
    """An observation is staged under its attempt's name, and published by one rename."""

    root: Path

    def has(self, index: int) -> bool:
        return layout.size_and_time(self.root, layout.observation_path(index)) is not None

    def recall(self, index: int) -> None:
        """Note that the models must see this frame after all. Until then it keeps what it has."""
        durable.write_bytes(self._recall_note(index), b"")

    def is_recalled(self, index: int) -> bool:
        return self._recall_note(index).exists()

    def recalled(self) -> set[int]:
        return set(layout.frame_indices_in(self.root / layout.OBSERVATIONS, _RECALLED))

    def indices(self) -> list[int]:
        return layout.frame_indices_in(self.root / layout.OBSERVATIONS, ".jsonl")

    def stage(self, header: ObservationHeader, body: BaseModel, attempt: str) -> None:
        lines = f"{header.model_dump_json()}\n{body.model_dump_json()}\n"
        staged = self._staged(header.frame_index, attempt)
        durable.write_folder(staged.parent, {staged.name: lines.encode()})

    def publish(self, index: int, attempt: str) -> bool:
        """Move a staged observation in, and say whether the frame now has one. Safe to repeat."""
        if not self.has(index) or self.is_recalled(index):
            target = self.root / layout.observation_path(index)
            try:
                target.parent.mkdir(exist_ok=True)
                self._staged(index, attempt).replace(target)
                self._recall_note(index).unlink(missing_ok=True)
                durable.sync_folder(target.parent)
            except FileNotFoundError:
                pass  # another process has just finished the job, or the attempt staged nothing
        self.discard(index, attempt)
        return self.has(index)

    def discard(self, index: int, attempt: str) -> None:
        self._staged(index, attempt).unlink(missing_ok=True)

    def header(self, index: int) -> ObservationHeader:
        header = self._read(index, ObservationHeader, line=0)
        if header.format_version > VERSION:
            raise InputError(f"{self.root} holds observations of a newer format; upgrade GroundQA")
        return header

    def body(self, index: int, kind: type[_Body]) -> _Body:
        return self._read(index, kind, line=1)

    def remove(self, index: int) -> None:
        (self.root / layout.observation_path(index)).unlink(missing_ok=True)

    def _read(self, index: int, kind: type[_Body], line: int) -> _Body:
        path = self.root / layout.observation_path(index)
        try:
            with path.open("rb") as file:
                lines = [file.readline(MAX_LINE_BYTES) for _ in range(line + 1)]
            return kind.model_validate_json(lines[line])
        except (FileNotFoundError, ValidationError):
            raise ObservationLost(f"{path} is missing or damaged") from None

    def _recall_note(self, index: int) -> Path:
        return (self.root / layout.observation_path(index)).with_suffix(_RECALLED)

    def _staged(self, index: int, attempt: str) -> Path:
        return self.root / layout.STAGING / f"{layout.frame_name(index)}.{attempt}.jsonl"
