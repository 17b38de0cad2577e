"""Merging datasets into one, with their evidence, reviews and splits.

Each source keeps a folder of its own under `assets/`, `masks/` and `audit/`, and its name goes
before each of its ids.
"""

import gc
import os
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from groundqa import __version__, steps
from groundqa.dataset import layout, reviews, writers
from groundqa.dataset.balance import Labelled, balanced_ids
from groundqa.dataset.cases import Case, Point, iter_cases, split_names, write_cases
from groundqa.dataset.edits import TO_DROP_EDITS
from groundqa.dataset.label_accuracy import Judged, Stratum, samples_of, ticket
from groundqa.dataset.leaks import alike_in
from groundqa.dataset.partitions import HELD_OUT, PARTITIONS, TEST, TRAIN, read_partitions
from groundqa.dataset.paths import real_path_finder
from groundqa.dataset.provenance import MergeRecord, Source, origin_of, sources_of
from groundqa.dataset.validation import (
    Validation,
    check_audit,
    damaged_pictures,
    mask_problems,
    source_of,
    validate,
)
from groundqa.errors import InputError
from groundqa.files import durable
from groundqa.files.drafts import draft_folder
from groundqa.files.text import read_lines

MAX_SOURCES = 1000
BALANCED = "balanced"
_NUMBERED = re.compile(r"frame-([0-9]{1,10})\.\w+$")


def merge_datasets(
    datasets: Sequence[Path], output: Path, test: Sequence[Path] = ()
) -> MergeRecord:
    """Write the merge as a new folder, which appears whole and valid or not at all.

    With `test`, those datasets go into the split `test`, and the others into `train`. A case that
    its source holds out stays held out, and `train` loses the cases with a picture like theirs.
    """
    parts = _parts(datasets, test, output)
    with draft_folder(output.parent, output.name) as root:
        with writers.unchanged([part.root for part in parts]), _without_cycle_collection():
            record = _write_merge(root, parts)
        root.replace(output)
    durable.sync_folder(output.parent)
    return record


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """A merge keeps every case, and searching them for cycles again and again frees nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _write_merge(root: Path, parts: list["_Part"]) -> MergeRecord:
    write_cases(root, (case for part in parts for case in part.copy_into(root)))
    if not any(part.cases for part in parts):
        raise InputError("none of these datasets has a case; generate some first")
    _carry_reviews(root, parts)
    splits, leaked = _splits(root, parts)
    for name, ids in splits.items():
        durable.write_text(layout.split_path(root, name), "".join(f"{id}\n" for id in ids))
    cases = [case for part in parts for case in part.cases]
    record = MergeRecord(
        groundqa_version=__version__,
        sources=[source for part in parts for source in part.described()],
        case_count=len(cases),
        frame_count=len({layout.unmirrored(case.images[-1]) for case in cases}),
        splits={name: len(ids) for name, ids in splits.items()},
        leaked_images=len(set(map(layout.unmirrored, leaked.images))),
        leaked_cases=leaked.case_count,
    )
    durable.write_json(root / layout.MERGE_RECORD, record.model_dump())
    unchecked = {image for case in cases for image in case.images} - leaked.compared
    if not _is_sound(root, record, cases, unchecked):
        _refuse(parts)
    return record


def _is_sound(root: Path, record: MergeRecord, cases: list[Case], unchecked: set[str]) -> bool:
    """Check what `validate` would, except the lists and the splits, which were just made."""
    if damaged_pictures(root, unchecked) or mask_problems(root, cases):
        return False
    if differing := check_audit(root, cases, result := Validation()):
        # The lists are the truth, so a source's edits are carried over, and recorded.
        for source in filter(None, (source_of(image, record.sources) for image in differing)):
            source.edited = True
        durable.write_json(root / layout.MERGE_RECORD, record.model_dump())
        check_audit(root, cases, result := Validation())
    return not result.problems


@dataclass(frozen=True)
class _Leaked:
    """What was kept out of `train`."""

    images: set[str]
    case_count: int
    compared: set[str]  # the pictures that were decoded to find that out


@dataclass
class _Part:
    """One of the datasets to merge."""

    root: Path
    name: str
    split: str | None
    sources: list[Source]
    shares_recording_name: bool = False
    cases: list[Case] = field(default_factory=list)  # as the merge has them
    _copies: dict[tuple[str, str], str] = field(default_factory=dict)
    _made: set[str] = field(default_factory=set)  # the merge's folders

    def copy_into(self, merged: Path) -> Iterator[Case]:
        """Copy its files, and give its cases as the merge has them."""
        _copy_evidence(self.root, merged / layout.AUDIT / self.name)
        for case in iter_cases(self.root, generated=True):
            if case.id != case.id.rstrip() or "\n" in case.id or "\r" in case.id:
                raise InputError(
                    f"{self.root}: the id {case.id!r} cannot be a line of a split; "
                    "remove its line break or trailing space"
                )
            answer, frame_index = case.answer, case.frame_index
            if isinstance(answer, Point):
                answer = replace(answer, mask=self.copy(answer.mask, merged, "masks"))
            if frame_index is None and (numbered := _NUMBERED.search(case.image)):
                frame_index = int(numbered[1])
            case = replace(
                case,
                id=f"{self.name}-{case.id}",
                twin_of=case.twin_of and f"{self.name}-{case.twin_of}",
                images=tuple(self.copy(image, merged, "assets") for image in case.images),
                question=sys.intern(case.question),
                answer=answer,
                recording=self._recording(case),
                frame_index=frame_index,
            )
            self.cases.append(case)
            yield case

    def copy(self, path: str, merged: Path, folder: str) -> str:
        """Copy a file once, and give its path in the merge."""
        if (folder, path) not in self._copies:
            real = None
            with suppress(FileNotFoundError):
                real = self._real_path(path)
            if not real:
                raise InputError(f"{self.root / path} is missing; restore it")
            parent, name = posixpath.split(
                f"{folder}/{self.name}/{real.removeprefix(f'{folder}/')}"
            )
            if parent not in self._made:
                (merged / parent).mkdir(parents=True, exist_ok=True)
                self._made.add(parent)
            # A name may be taken, as with both a.png and assets/a.png.
            while not durable.copy_if_new(f"{self.root}/{real}", f"{merged}/{parent}/{name}"):
                name = f"_{name}"
            self._copies[folder, path] = f"{parent}/{name}"
        return self._copies[folder, path]

    @cached_property
    def _real_path(self) -> Callable[[str], str | None]:
        return real_path_finder(self.root)

    def partition(self, own: str | None) -> str | None:
        """Where the merge puts what this dataset has in the partition `own`."""
        return own if self.split != TEST and own else self.split

    def described(self) -> list[Source]:
        changes: list[dict[str, object]]
        if origin_of(self.root) == "merged":
            changes = [
                {"name": f"{self.name}/{source.name}", "split": self.partition(source.split)}
                for source in self.sources
            ]
        else:
            changes = [{"name": self.name, "case_count": len(self.cases), "split": self.split}]
        return [s.model_copy(update=c) for s, c in zip(self.sources, changes, strict=True)]

    def _recording(self, case: Case) -> str:
        recording = case.recording or self.sources[0].recording
        if recording and self.shares_recording_name:
            return f"{self.name}/{recording}"
        return recording or self.name


def _parts(datasets: Sequence[Path], test: Sequence[Path], output: Path) -> list[_Part]:
    if os.path.lexists(output) and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} already exists; remove it, or give another name")
    held_out = {path.resolve() for path in test}
    if len({path.resolve() for path in datasets}) < len(datasets):
        raise InputError("one of the datasets is given twice; give each once")
    roots = {path.resolve(): path for path in (*datasets, *test)}
    if not 1 <= len(roots) <= MAX_SOURCES:
        raise InputError(f"give from 1 to {MAX_SOURCES:,} datasets, not {len(roots):,}")
    if test and held_out == roots.keys():
        raise InputError("every dataset is in the test set; give at least one other to train on")
    parts: list[_Part] = []
    for real, root in roots.items():
        if not (root / layout.CASES).is_file():
            raise InputError(f"{root} has no {layout.CASES}; give the folder of a dataset")
        if output.resolve().is_relative_to(real):
            raise InputError(f"{output} lies inside {root}; give a folder outside it")
        split = (TEST if real in held_out else TRAIN) if test else None
        name = _unique_name(real.name, [part.name for part in parts])
        parts.append(_Part(root, name, split, sources_of(root)))
    fingerprints = defaultdict(set)
    for source in (source for part in parts for source in part.sources):
        fingerprints[source.recording].add(source.fingerprint)
    for part in parts:
        part.shares_recording_name = any(len(fingerprints[s.recording]) > 1 for s in part.sources)
    return parts


def _unique_name(folder: str, taken: list[str]) -> str:
    """A name with no hyphen, so that no two sources' ids can be the same."""
    name = stem = re.sub(r"\W+", "_", folder).strip("_")[:60] or "dataset"
    number = 1
    while name.casefold() in map(str.casefold, taken):
        number += 1
        name = f"{stem}_{number}"
    return name


def _copy_evidence(root: Path, target: Path) -> None:
    """Everything under `audit/` but hidden files and links."""

    def copy(entry: os.DirEntry[str], folder: str) -> None:
        if entry.name.startswith(".") or entry.is_symlink():
            return
        if entry.is_file():
            durable.copy_if_new(entry.path, f"{folder}/{entry.name}")
        elif entry.is_dir():
            Path(folder, entry.name).mkdir()
            for inner in list(os.scandir(entry)):
                copy(inner, f"{folder}/{entry.name}")

    if (source := root / layout.AUDIT).is_dir() and not source.is_symlink():
        target.mkdir(parents=True)
        for entry in steps.counted(
            f"Copying the evidence of {root.name}", list(os.scandir(source))
        ):
            copy(entry, str(target))


def _splits(root: Path, parts: list[_Part]) -> tuple[dict[str, list[str]], _Leaked]:
    """The ids in each split."""
    splits: defaultdict[str, list[str]] = defaultdict(list)
    sides: defaultdict[str | None, list[Case]] = defaultdict(list)
    for part in parts:
        known = {case.id for case in part.cases}
        for name in set(split_names(part.root)) - {BALANCED, reviews.SPLIT}:
            for line, case_id in read_lines(path := layout.split_path(part.root, name)):
                if (merged_id := f"{part.name}-{case_id}") in known:
                    if name not in PARTITIONS:
                        splits[name].append(merged_id)
                elif merged_id.removesuffix(layout.MIRRORED) not in known:
                    raise InputError(f"{path}:{line}: {case_id!r} is not a case; remove it")
        own = read_partitions(part.root)
        for case in part.cases:
            sides[part.partition(own.get(case.id.removeprefix(f"{part.name}-")))].append(case)
    try:
        leaked = _remove_leaks(root, sides)
    except InputError:  # a picture is damaged
        _refuse(parts)
    splits |= {name: [case.id for case in side] for name, side in sides.items() if name}
    steps.begin("Balancing the answers")
    # Each side is balanced alone, so that `test,balanced` is balanced too.
    splits[BALANCED] = [
        id for side in sides.values() for id in balanced_ids(map(Labelled.of, side))
    ]
    return dict(sorted(splits.items())), leaked


def _remove_leaks(root: Path, sides: dict[str | None, list[Case]]) -> _Leaked:
    """Take out of `train` each case with a picture like one that is held out."""
    train, held_out = sides.get(TRAIN), [case for name in HELD_OUT for case in sides.get(name, ())]
    if not (train and held_out):
        return _Leaked(set(), 0, set())
    shown = [{image for case in side for image in case.images} for side in (train, held_out)]
    alike = alike_in(*([f"{root}/{image}" for image in images] for images in shown))
    images = {path.removeprefix(f"{root}/") for path in alike}
    leaked = {case.twin_of or case.id for case in train if not images.isdisjoint(case.images)}
    sides[TRAIN] = [case for case in train if (case.twin_of or case.id) not in leaked]
    return _Leaked(images, len(train) - len(sides[TRAIN]), shown[0] | shown[1])


def _refuse(parts: list[_Part]) -> NoReturn:
    """Name the fault in the source that has it, since that is where it can be mended."""
    for part in parts:
        source = validate(part.root)
        faults = [
            problem
            for problem in source.problems
            if not re.search(f" leak into |{TO_DROP_EDITS}", problem)
        ]
        if faults:  # a merge mends leaks, and keeps edits
            raise InputError(f"{part.root} cannot be merged: {faults[0]}")
    raise InputError("a dataset changed while it was merged; merge again")


def _carry_reviews(root: Path, parts: list[_Part]) -> None:
    given = [(part, found) for part in parts if (found := list(reviews.read_reviews(part.root)))]
    drawn = _joint_sample(given)
    carried = []
    for part, found in given:
        for review in found:
            if review.mask and (part.root / layout.mirror_of(review.mask)).is_file():
                part.copy(layout.mirror_of(review.mask), root, reviews.MASKS)
            changes = {
                "id": f"{part.name}-{review.id}",
                "mask": review.mask and part.copy(review.mask, root, reviews.MASKS),
                "drawn_from": drawn.get((part.name, ticket(review.id))),
            }
            carried.append(review.model_copy(update=changes))
    if carried:
        reviews.add_reviews(root, carried)


def _joint_sample(given: list[tuple[_Part, list[reviews.Review]]]) -> dict[tuple[str, float], int]:
    """The verdicts that make a random sample of the reviewed sources together, with its base.

    Each source gives the same share of its cases, or a small one would count for too much.
    """
    by_family: defaultdict[str, list[tuple[str, int, list[Judged]]]] = defaultdict(list)
    for part, found in given:
        samples = samples_of(iter_cases(part.root, generated=True), reviews.standings(found))
        for family, (cases, sample) in samples.items():
            if sample:
                by_family[family].append(
                    (part.name, cases - Stratum.of(cases, sample).added, sample)
                )
    drawn: dict[tuple[str, float], int] = {}
    for sources in by_family.values():
        share = min(len(sample) / cases for _, cases, sample in sources)
        total = sum(cases for _, cases, _ in sources)
        for name, cases, sample in sources:
            drawn |= {(name, one.ticket): total for one in sorted(sample)[: round(share * cases)]}
    return drawn
