"""Writing files so that a crash or a power cut leaves either the old content or the new."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

PARTIAL_SUFFIX = ".partial"
_LINE_ENCODER = json.JSONEncoder(sort_keys=True, allow_nan=False)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def remove_partials(folder: Path) -> None:
    """Remove what killed writers left. Call it only while nobody else writes to the folder."""
    for partial in folder.glob(f".{'[0-9a-f]' * 16}{PARTIAL_SUFFIX}"):
        partial.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Make the folder's entries durable: a rename is not until this is done."""
    if os.name != "posix":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Durable once it returns, but a crash before then can leave half a file."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        opened = {name: stack.enter_context((folder / name).open("wb")) for name in files}
        for name, file in opened.items():
            file.write(files[name])
            file.flush()
        # Syncing last lets the filesystem's journal take all of them in one commit.
        for file in opened.values():
            os.fsync(file.fileno())
    sync_folder(folder)
    sync_folder(folder.parent)


def write_draft(root: Path, files: Iterable[tuple[str, Iterable[bytes]]]) -> None:
    """Write new files, given by path and in pieces, into a folder that nobody reads yet."""
    folders = {""}
    for path, pieces in files:
        if (folder := path.rpartition("/")[0]) not in folders:
            (root / folder).mkdir(parents=True, exist_ok=True)
            folders.add(folder)
        with open(f"{root}/{path}", "wb") as file:  # noqa: PTH123
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
    for made in {inner for one in folders for inner in (Path(one), *Path(one).parents)}:
        sync_folder(root / made)


def read_bytes(path: str | Path) -> bytes:
    """For loops over many small files, where pathlib and a buffer take most of the time."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.readall()


def copy_if_new(source: str, target: str) -> bool:
    """Copy a file into a draft, unless the name is taken. For small files, shutil is slow."""
    try:
        with open(source, "rb", buffering=0) as file, open(target, "xb") as copy:  # noqa: PTH123
            shutil.copyfileobj(file, copy)
    except FileExistsError:
        return False
    return True


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def json_line(row: Any) -> bytes:
    """One JSONL record. It is ASCII, so that no reader can take U+2028 for a line break."""
    return _LINE_ENCODER.encode(row).encode() + b"\n"


def write_jsonl(path: Path, rows: Iterable[Any]) -> None:
    with replacing(path) as file:
        file.writelines(map(json_line, rows))
