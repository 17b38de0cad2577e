"""Things of one kind that a user keeps: a folder each, which appears whole or not at all."""

import json
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from groundqa.files import durable
from groundqa_common.errors import Conflict, NotFound
from groundqa_common.web.areas import UserArea
from groundqa_common.web.dependencies import CurrentUser, Page, PageRequest, Server
from groundqa_common.web.disk import Room, scratch_folder

FORMAT_VERSION = 1

# Lists read the first alone, so that they stay quick however much an entry holds.
_SUMMARY_FILE = "summary.json"
_DETAILS_FILE = "details.json"
_ID = re.compile("[0-9a-f]{24}")

Summary = TypeVar("Summary", bound=BaseModel)


class Shelf:
    """Each kind is a subclass, which routes ask for as a dependency."""

    kind: str  # its folder in the user's area

    def __init__(self, server: Server, user: CurrentUser) -> None:
        self.settings, self.user = server.settings, user
        self._area = UserArea(self.settings, user)
        self._root = self._area.root / self.kind

    def room(self) -> Room:
        return Room(self.settings, self.user)

    def locked(self) -> AbstractContextManager[object]:
        return self._area.locked()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder, which is removed afterwards unless it was given to `keep`."""
        for abandoned in self._root.glob(f".*{durable.PARTIAL_SUFFIX}"):  # by earlier releases
            shutil.rmtree(abandoned, ignore_errors=True)
        with scratch_folder(self._area) as folder:
            yield folder

    def keep(self, draft: Path, summary: dict[str, Any], details: dict[str, Any]) -> str:
        """Ids begin with the time, so that they sort by age."""
        id = f"{time.time_ns():016x}{secrets.token_hex(4)}"
        stamp = {"format_version": FORMAT_VERSION, "created_at": datetime.now(UTC).isoformat()}
        _write(draft, stamp | summary, details)
        self._root.mkdir(exist_ok=True)
        draft.rename(self._root / id)
        durable.sync_folder(self._root)
        return id

    def amend(self, id: str, changes: dict[str, Any], details: dict[str, Any]) -> None:
        """Change keys of an entry's summary, and replace its details. Hold `locked` meanwhile."""
        _write(self.folder(id), self._read(id, _SUMMARY_FILE) | changes, details)

    def page(self, paging: PageRequest, model: type[Summary]) -> Page[Summary]:
        """Summaries, newest first."""
        ids = sorted(filter(_ID.fullmatch, (p.name for p in self._root.glob("*"))), reverse=True)
        summaries = []
        for id in ids[paging.offset :][: paging.limit]:
            with suppress(NotFound):
                summaries.append(model.model_validate(self.summary(id)))
        return Page(items=summaries, total=len(ids))

    def summary(self, id: str) -> dict[str, Any]:
        summary = self._read(id, _SUMMARY_FILE)
        if summary["format_version"] > FORMAT_VERSION:
            raise Conflict(f"{id} was stored by a newer release; upgrade groundqa, or delete it")
        return summary | {"id": id}

    def details(self, id: str) -> dict[str, Any]:
        """With the summary's keys."""
        return self.summary(id) | self._read(id, _DETAILS_FILE)

    def folder(self, id: str) -> Path:
        if not _ID.fullmatch(id) or not (self._root / id).is_dir():
            raise self._not_found(id)
        return self._root / id

    def delete(self, id: str) -> None:
        self.remove(self.folder(id))

    def remove(self, folder: Path) -> None:
        """Remove a folder, which goes from view at once and whole."""
        with self.draft() as doomed, suppress(FileNotFoundError):
            folder.rename(doomed / folder.name)

    def _read(self, id: str, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder(id) / name).read_bytes()))
        except FileNotFoundError:
            raise self._not_found(id) from None

    def _not_found(self, id: str) -> NotFound:
        return NotFound(f"you have nothing with the id {id[:80]!r} in {self.kind}")


def _write(folder: Path, summary: dict[str, Any], details: dict[str, Any]) -> None:
    for name, document in ((_DETAILS_FILE, details), (_SUMMARY_FILE, summary)):
        # Uploads may hold half a surrogate pair, which no response could carry.
        content = json.dumps(document, ensure_ascii=False).encode(errors="replace")
        durable.write_bytes(folder / name, content)
