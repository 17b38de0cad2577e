"""A replay's folder: `replay.json` names the model, and `replies/` has a file for each tick."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, JsonValue, ValidationError

from groundqa.chat.catalog import Endpoint, declared_max_pixels
from groundqa.errors import InputError, describe_invalid
from groundqa.files import durable
from groundqa.files.text import read_json
from groundqa.settings import Settings
from groundqa.ticks.reader import QuestionLog
from groundqa.ticks.records import Tick
from groundqa.ticks.report.camera import MAX_FILE_BYTES

MANIFEST = "replay.json"
REPLIES = "replies"


class ReplaySetup(BaseModel):
    """All that decides the replies, besides the ticks. Replies of two setups never mix."""

    format_version: Literal[1] = 1
    model: str
    served_as: str
    endpoint: str
    request: dict[str, JsonValue]
    max_pixels: int | None

    @classmethod
    def of(cls, endpoint: Endpoint, settings: Settings) -> Self:
        return cls(
            model=endpoint.name,
            served_as=endpoint.model,
            endpoint=endpoint.url,
            request=endpoint.request,
            max_pixels=declared_max_pixels(endpoint.name, settings),
        )

    @property
    def folder_name(self) -> str:
        # Spelled out, so that a new field cannot orphan replies that were paid for.
        key = [self.model, self.served_as, self.endpoint, self.request, self.max_pixels]
        return name_for(self.model.rpartition("/")[2], key)


class TickReply(BaseModel):
    text: str = ""
    truncated: bool = False
    latency_s: float | None = None  # None if another request of ours may have delayed it
    error: str | None = None


@dataclass(frozen=True)
class TickRequest:
    """One tick as a request, and the place of its reply."""

    folder: Path
    question: QuestionLog
    index: int

    @property
    def tick(self) -> Tick:
        return self.question.ticks[self.index]

    @cached_property
    def image(self) -> bytes | None:
        if not (path := self.question.file(self.tick.image_path)):
            return None
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, MAX_FILE_BYTES + 1))

    @cached_property
    def _path(self) -> Path:
        """Named after what is sent, so that a log that has grown or changed gets no stale reply."""
        question, tick = self.question, self.tick
        place = [question.session.folder.name, question.name, self.index]
        sent = [tick.system_prompt, tick.user_text, hashlib.sha256(self.image or b"").hexdigest()]
        return self.folder / REPLIES / f"{_digest([*place, *sent])[:32]}.json"

    def stored_reply(self) -> TickReply | None:
        try:
            return TickReply.model_validate_json(self._path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def is_answered(self) -> bool:
        return bool((reply := self.stored_reply()) and not reply.error)

    def keep(self, reply: TickReply) -> None:
        if not (self.folder / MANIFEST).exists():
            raise InputError(f"{self.folder} was removed during the replay; start it again")
        durable.write_text(self._path, reply.model_dump_json())


def name_for(words: str, key: object) -> str:
    """A folder's name that reads like the words, and differs for each key."""
    return f"{re.sub('[^A-Za-z0-9]+', '-', words[:40]).strip('-')}-{_digest(key)[:8]}".lstrip("-")


def open_folder(folder: Path, setup: ReplaySetup) -> None:
    """Make the folder a replay's, or check that it is one of the same model."""
    path = folder / MANIFEST
    if not path.exists():
        if any(not entry.name.startswith(".") for entry in folder.glob("*")):
            raise InputError(f"{folder} holds other files; give a new or empty folder")
        durable.write_json(path, setup.model_dump())
        return
    try:
        stored = ReplaySetup.model_validate(read_json(path))
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged or of a newer format ({describe_invalid(error)}); "
            "upgrade groundqa, or give another folder"
        ) from None
    if stored != setup:
        other = (
            stored.model if stored.model != setup.model else f"{setup.model} as it was listed then"
        )
        raise InputError(f"{folder} holds a replay with {other}; give another folder")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
