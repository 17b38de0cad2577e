"""The cases to export, divided by split, and copies of their images."""

import json
import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from operator import attrgetter
from pathlib import Path, PurePosixPath
from string import ascii_uppercase
from tempfile import TemporaryFile
from typing import IO

from groundqa import steps
from groundqa.chat.letters import letters_of
from groundqa.chat.points import CONVENTIONS, PointFormat
from groundqa.dataset import reviews
from groundqa.dataset.cases import Case, iter_cases
from groundqa.dataset.exports.worked import WorkedAnswers, WorkedCase
from groundqa.dataset.partitions import PARTITIONS, TRAIN, read_partitions
from groundqa.dataset.prompts import image_size, prompt_for_case
from groundqa.errors import InputError
from groundqa.files.durable import read_bytes

UNASSIGNED = "unassigned"  # the cases in no partition, where a dataset has any
_SPOOLED_TOGETHER = 64
_CASE_VALUES = attrgetter(*(one.name for one in fields(Case)))

# A file of an export: its path, and its content in pieces, to be read before the next file is
# asked for.
File = tuple[str, Iterable[bytes]]


class SpooledCases:
    """Cases in a scratch file, to be read one pass after another in flat memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0
        self._unwritten: list[Case] = []

    def append(self, case: Case) -> None:
        self._unwritten.append(case)
        self._count += 1
        if len(self._unwritten) == _SPOOLED_TOGETHER:
            pickler = pickle.Pickler(self._file)
            # Several times quicker than the way in which frozen dataclasses pickle themselves.
            pickler.dispatch_table = {Case: lambda one: (Case, _CASE_VALUES(one))}
            pickler.dump(self._unwritten)
            self._unwritten = []

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Case]:
        self._file.seek(0)
        for done in range(0, self._count, _SPOOLED_TOGETHER):
            steps.begin("Exporting the cases", done, self._count)
            is_written = done + _SPOOLED_TOGETHER <= self._count
            yield from pickle.load(self._file) if is_written else self._unwritten


# By the split's name. An export that needs no dividing has one split, whose name is empty.
Splits = dict[str, SpooledCases]


@dataclass
class Selection:
    root: Path
    split: str | None = None
    generated: bool = False
    licence: str | None = None
    points: PointFormat = "pixels"
    worked_answers: bool = False  # for the cases that may be trained on
    snapshot: Path | None = None  # copies of the dataset's lists, if it may change meanwhile
    left_out: Counter[str] = field(default_factory=Counter)  # cases, by the reason
    unassigned: int = 0
    worked: Counter[bool] = field(default_factory=Counter)  # of those cases, whether each has one

    @property
    def lists(self) -> Path:
        return self.snapshot or self.root

    def cases(self) -> Iterator[Case]:
        return iter_cases(self.root, self.split, generated=self.generated, snapshot=self.snapshot)

    @contextmanager
    def divided(self, unfit: Callable[[Case], str | None]) -> Iterator[Splits]:
        """Read and check every case, and keep those of different partitions apart.

        `unfit` says why the format cannot hold a case, if it cannot.
        """
        partitions = read_partitions(self.lists)
        chosen = {name.strip() for name in (self.split or "").split(",")} & set(PARTITIONS)
        if self.worked_answers and chosen - {TRAIN}:
            raise InputError(
                "worked answers are for training, and a held-out split gets none; export it "
                "without them",
                field="worked_answers",
            )
        splits: Splits = {}
        with ExitStack() as files:
            for case in self.cases():
                own = partitions.get(case.id, UNASSIGNED)
                if chosen == {TRAIN} and own != TRAIN:
                    self.left_out[f"they are in {own} too, and must not be trained on"] += 1
                elif why := unfit(case):
                    self.left_out[why] += 1
                else:
                    name = own if partitions and not chosen else ""
                    if name not in splits:
                        splits[name] = SpooledCases(files.enter_context(TemporaryFile()))
                    may_train = own == TRAIN or not partitions
                    splits[name].append(self._with_steps(case) if may_train else case)
            if not splits:
                why = "".join(f" ({why})" for why in self.left_out)
                raise InputError(
                    f"there are no cases to export{why}; choose another split, format or dataset"
                )
            if self.worked_answers and not self.worked[True]:
                why = "has evidence in the audit" if self.worked else f"is in the split {TRAIN}"
                raise InputError(
                    f"none of these cases {why}; export them without worked answers",
                    field="worked_answers",
                )
            self.unassigned = len(splits.get(UNASSIGNED, ()))
            yield {name: splits[name] for name in ("", *PARTITIONS, UNASSIGNED) if name in splits}

    def notes(self) -> list[str]:
        """What a user should know of the export, once it has been written."""
        notes = [f"Left out {n} of the cases: {why}." for why, n in self.left_out.items()]
        if self.unassigned:
            notes.append(
                f"{UNASSIGNED} holds the {self.unassigned} cases that are in none of train, "
                "validation and test. Their pictures may be like held-out ones, so do not train "
                "on them."
            )
        if self.worked_answers:
            notes.append(
                f"{self.worked[True]} of the {self.worked.total()} training cases have a worked "
                "answer. A case that is held out, corrected or without evidence has a plain one."
            )
        if not self.generated and (self.lists / reviews.REVIEWS).exists():
            notes.append("Reviews apply: a label found wrong is corrected, or else left out.")
        return notes

    def prompt(self, case: Case) -> str:
        prompt = prompt_for_case(self.root, case, points=self.points)
        return f"{prompt}\n{self._workings.instruction}" if isinstance(case, WorkedCase) else prompt

    def expected_reply(self, case: Case) -> str:
        """The reply that the case's prompt asks for."""
        if isinstance(case, WorkedCase):
            return "\n".join([*case.steps, f"Answer: {self._plain_reply(case)}"])
        return self._plain_reply(case)

    @cached_property
    def _workings(self) -> WorkedAnswers:
        return WorkedAnswers(self.root, CONVENTIONS[self.points])

    def _with_steps(self, case: Case) -> Case:
        if not self.worked_answers:
            return case
        worked = self._workings.worked(case)
        self.worked[worked is not None] += 1
        return worked or case

    def _plain_reply(self, case: Case) -> str:
        if isinstance(value := case.answer.value, tuple):
            size_wh = image_size(self.root / case.image)
            return json.dumps(CONVENTIONS[self.points].from_pixels(value, size_wh))
        return answer_letter(case) if letters_of(case.choices) else answer_text(case)


class Copies:
    """Names for the copies of a dataset's pictures in one folder of an export."""

    def __init__(self, root: Path, folder: str) -> None:
        self._root, self._folder = root, folder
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
                yield self._names[path], [read_bytes(f"{self._root}/{path}")]


def answer_letter(case: Case) -> str:
    return ascii_uppercase[case.choices.index(str(case.answer.value))]


def answer_text(case: Case) -> str:
    """A choice as it is spelled, a number as `1.5`, and a point as `[320, 240]`."""
    value = case.answer.value
    if isinstance(value, tuple):
        return json.dumps([int(coordinate) for coordinate in value])
    return value if isinstance(value, str) else f"{value:.15g}"
