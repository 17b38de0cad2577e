"""Finding the questions under a path: one question, a session, or a folder of sessions."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from groundqa.errors import InputError
from groundqa.ticks import layout

MAX_DEPTH = 6

_QUESTION_NAME = re.compile(rf"q_\d+(_|$)|{layout.EXPLORATION_FOLDER}$")


class NotATickLog(InputError):
    pass


def _in_counting_order(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def log_folder(path: Path) -> Path:
    """The folder that `path` stands for, which may be given as one of the log's own files."""
    if path.is_dir():
        return path.resolve()
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if path.name in (layout.TICKS_FILE, layout.SESSION_FILE, layout.PREDICTIONS_FILE):
        return path.parent.resolve()
    fix = "unzip it first" if path.suffix.lower() == ".zip" else "give the folder that holds it"
    raise InputError(f"{path} is a file; {fix}")


def question_folders(session: Path) -> list[Path]:
    """The session's folders that have records, in the order in which they were opened."""
    folders = (file.parent for file in session.glob(f"q_*/{layout.TICKS_FILE}") if file.is_file())
    return sorted(folders, key=lambda folder: _in_counting_order(folder.name))


def _walk(roots: Iterable[Path]) -> Iterator[tuple[Path, Path, list[str]]]:
    """Each folder once, with the root that it was found under and its files."""
    seen = set()
    for root in roots:
        for name, subfolders, files in os.walk(root):
            folder = Path(name)
            deeper = subfolders if len(folder.parts) - len(root.parts) < MAX_DEPTH else []
            wanted = set(deeper) - {layout.IMAGES_FOLDER, layout.CLOUDS_FOLDER, "__MACOSX"}
            subfolders[:] = sorted((n for n in wanted if n[0] != "."), key=_in_counting_order)
            if folder not in seen:
                seen.add(folder)
                yield root, folder, files


def find_sessions(paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """Session folders, each with those of its record folders that lie under the paths."""
    sessions = defaultdict(list)
    saw_session = False
    for root, folder, files in _walk(map(log_folder, paths)):
        saw_session = saw_session or layout.SESSION_FILE in files
        if layout.TICKS_FILE in files and (folder / layout.TICKS_FILE).is_file():
            # Early logs are flat: the session's own folder holds the records.
            in_session = _QUESTION_NAME.match(folder.name) or (
                folder != root and (folder.parent / layout.SESSION_FILE).is_file()
            )
            is_flat = layout.SESSION_FILE in files or not in_session
            sessions[folder if is_flat else folder.parent].append(folder)
    if sessions:
        return sessions
    path = paths[0]
    if saw_session:
        raise InputError(f"{path} holds a session that logged no ticks; choose another session")
    raise NotATickLog(f"{path} holds no {layout.TICKS_FILE}; give a question or session folder")
