"""Gathering frames a block at a time, so that the end of a long run need not read them all.

A saved block is only a cache. It is named by the files that it was made from, so any process may
save one at any time, and one that is outdated or lost is gathered again.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from pydantic import BaseModel, ValidationError

from groundqa import __version__
from groundqa.dataset import layout
from groundqa.dataset.balance import Group, Labelled, grouped
from groundqa.dataset.cases import Case, rows_of
from groundqa.dataset.records import read_outcome
from groundqa.dataset.summary import FrameCounts
from groundqa.errors import InputError
from groundqa.files import durable

FOLDER = "audit/.blocks"
VERSION = 3  # raise it when a block's fields or rows change
INDICES_PER_BLOCK = 256
UNSAVED_FRAMES = 1024  # so few are gathered in about a second, and need no saved blocks


class Block(BaseModel):
    """All that the public files and the summary need of some frames."""

    counts: FrameCounts
    rows: dict[str, str]  # each list's lines, by its file name
    groups: list[Group]  # the distinct ones
    cases: list[tuple[list[str], int]]  # each group's ids, with its place in `groups`
    twin_images: list[str]


def block_indices(frame_index: int) -> range:
    """The frame indices that share a block with this one."""
    start = frame_index - frame_index % INDICES_PER_BLOCK
    return range(start, start + INDICES_PER_BLOCK)


def save_block(root: Path, recording: str, indices: range) -> None:
    """Gather one block's complete frames ahead of need. Damage is reported when they are needed."""
    frames = [index for index in indices if layout.is_complete(root, index)]
    if frames and not (path := _path(root, recording, frames)).exists():
        with suppress(InputError):
            _save(path, _gather(root, recording, frames))


def read_blocks(root: Path, recording: str, frames: list[int]) -> Iterator[Block]:
    """Every block in order. Saved blocks that were not needed are then removed."""
    unused = set((root / FOLDER).glob("*"))
    for _, together in groupby(frames, block_indices):
        path = _path(root, recording, members := list(together))
        unused.discard(path)
        if (block := _load(path)) is None:
            block = _gather(root, recording, members)
            if len(frames) > UNSAVED_FRAMES:
                _save(path, block)
        yield block
    for path in unused:
        path.unlink(missing_ok=True)


def _path(root: Path, recording: str, frames: list[int]) -> Path:
    files = (layout.record_path(index, layout.FRAME_GROUND_TRUTH) for index in frames)
    states = {file: layout.size_and_time(root, file) for file in files}
    made_from = durable.json_line([__version__, VERSION, recording, states])
    return root / FOLDER / f"{hashlib.sha256(made_from).hexdigest()[:32]}.json"


def _load(path: Path) -> Block | None:
    try:
        return Block.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def _save(path: Path, block: Block) -> None:
    with suppress(OSError):  # the dataset is whole without it
        path.parent.mkdir(exist_ok=True)
        durable.write_text(path, json.dumps(block.model_dump()))


def _gather(root: Path, recording: str, frames: Iterable[int]) -> Block:
    counts, cases = FrameCounts(), list[Case]()
    for index in frames:
        frame = read_outcome(root, index)
        counts.add(frame)
        cases += frame.cases(recording)
    rows: dict[str, list[bytes]] = {name: [] for name in layout.LISTS}
    for case in cases:
        for name, row in rows_of(case).items():
            rows[name].append(durable.json_line(row))
    places: dict[Group, int] = {}
    members = [
        (ids, places.setdefault(group, len(places)))
        for ids, group in grouped(map(Labelled.of, cases))
    ]
    return Block(
        counts=counts,
        rows={name: b"".join(lines).decode() for name, lines in rows.items()},
        groups=list(places),
        cases=members,
        twin_images=sorted({image for case in cases if case.twin_of for image in case.images}),
    )
