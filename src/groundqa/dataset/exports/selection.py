"""The cases to export, copies of their images, and a count of what was left out."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from string import ascii_uppercase

from groundqa.dataset import reviews
from groundqa.dataset.cases import Case, iter_cases
from groundqa.errors import InputError

# A file of an export: its path, and its content in pieces, to be read before the next file is
# asked for.
File = tuple[str, Iterable[bytes]]


@dataclass
class Selection:
    root: Path
    split: str | None = None
    generated: bool = False
    licence: str | None = None
    snapshot: Path | None = None  # copies of the dataset's lists, if it may change meanwhile
    left_out: Counter[str] = field(default_factory=Counter)  # cases, by the reason

    @property
    def lists(self) -> Path:
        return self.snapshot or self.root

    def cases(self) -> Iterator[Case]:
        case = None
        for case in iter_cases(
            self.root, self.split, generated=self.generated, snapshot=self.snapshot
        ):
            yield case
        if case is None:
            raise InputError("there are no cases to export; choose another split or dataset")

    def notes(self) -> list[str]:
        """What the export lacks, once it has been written."""
        notes = [f"Left out {n} of the cases: {why}." for why, n in self.left_out.items()]
        if not self.generated and (self.lists / reviews.REVIEWS).exists():
            notes.append("Reviews apply: a label found wrong is corrected, or else left out.")
        return notes


class Copies:
    """Names for the copies of a dataset's pictures in one folder of an export."""

    def __init__(self, root: Path, folder: str, inside: str = "") -> None:
        self._root, self._folder, self._inside = root, folder, inside
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()

    def __getitem__(self, path: str) -> str:
        return self._names[path]

    def add(self, paths: Iterable[str]) -> Iterator[File]:
        """The files that have no copy yet."""
        for path in paths:
            if path not in self._names:
                name = re.sub(r"[^\w.-]+", "-", PurePosixPath(path).name)
                while name.casefold() in self._taken or name.startswith("."):
                    name = f"{len(self._names)}-{name}"
                self._taken.add(name.casefold())
                self._names[path] = f"{self._folder}/{name}"
                yield self._inside + self._names[path], [(self._root / path).read_bytes()]


def answer_letter(case: Case) -> str:
    return ascii_uppercase[case.choices.index(str(case.answer.value))]


def answer_text(case: Case) -> str:
    """A choice as it is spelled, a number as `1.5`, and a point as `[320, 240]`."""
    value = case.answer.value
    if isinstance(value, tuple):
        return json.dumps([int(coordinate) for coordinate in value])
    return value if isinstance(value, str) else f"{value:.15g}"
