"""Checking that a dataset is whole, that its labels are the measured ones, and that none leak."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from groundqa import steps
from groundqa.dataset import layout, reviews
from groundqa.dataset.cases import Case, Point, iter_cases, load_cases, split_names
from groundqa.dataset.edits import TO_DROP_EDITS, cases_by_image, frame_edits
from groundqa.dataset.evidence import read_audit
from groundqa.dataset.identity import first_difference
from groundqa.dataset.leaks import alike_in
from groundqa.dataset.partitions import HELD_OUT
from groundqa.dataset.prompts import image_size
from groundqa.dataset.provenance import Source, audit_of, origin_of, sources_of
from groundqa.dataset.records import FrameMarker, read_record
from groundqa.errors import FrameError, InputError
from groundqa.files.durable import read_bytes
from groundqa.files.images import decode_image, decode_mask

_REMAKE = "delete that frame's frame.json and generate again"


@dataclass
class Validation:
    case_count: int = 0
    image_count: int = 0
    audited_frame_count: int = 0
    problems: list[str] = field(default_factory=list)
    leaks: dict[str, list[str]] = field(default_factory=dict)  # train's pictures, by other split


def validate(root: Path) -> Validation:
    """A fault in the public files is raised. Others are listed, since they are independent."""
    cases = load_cases(root, generated=True)
    images = sorted({image for case in cases for image in case.images})
    result = Validation(case_count=len(cases), image_count=len(images))
    damaged = damaged_pictures(root, images)
    result.problems += [*damaged.values(), *mask_problems(root, cases)]
    pictures: dict[str, set[Path]] = {}
    for split in split_names(root):
        try:
            chosen = iter_cases(root, split, generated=split != reviews.SPLIT)
            shown = {image for case in chosen for image in case.images}
            pictures[split] = {root / image for image in shown - damaged.keys()}
        except InputError as error:
            result.problems.append(str(error))
    for split in HELD_OUT if "train" in pictures else ():
        if leaked := sorted(alike_in(pictures["train"], pictures.get(split, ()))):
            result.leaks[split] = [path.relative_to(root).as_posix() for path in leaked]
            result.problems.append(
                f"{len(leaked)} of the pictures in train leak into {split}: they are the same or "
                f"nearly the same as one there, such as {result.leaks[split][0]}; take their "
                "cases out of splits/train.txt, or split with `groundqa merge --test`"
            )
    check_audit(root, cases, result)
    return result


def damaged_pictures(root: Path, images: Collection[str]) -> dict[str, str]:
    """The problem of each picture that cannot be decoded."""
    damaged = {}
    for image in steps.counted("Checking the pictures", images):
        try:
            decode_image(read_bytes(f"{root}/{image}"), halved=True)
        except FrameError as error:
            damaged[image] = f"{root / image}: {error}; restore it, or {_REMAKE}"
    return damaged


def mask_problems(root: Path, cases: Iterable[Case]) -> list[str]:
    points = [(case, case.answer) for case in cases if isinstance(case.answer, Point)]
    problems = (_mask_problem(root, *one) for one in steps.counted("Checking the masks", points))
    return list(filter(None, problems))


def _mask_problem(root: Path, case: Case, answer: Point) -> str | None:
    path, (x, y) = root / answer.mask, map(int, answer.value)
    try:
        size = image_size(root / case.image)[::-1]
        mask = decode_mask(path.read_bytes())
    except InputError:
        return None  # its image is damaged, which is a problem of its own
    except FrameError as error:
        return f"{path}: {error}; restore it"
    if mask.shape != size:
        return f"{path} is not the size of its image, {size[1]} by {size[0]} pixels; resize it"
    if not mask[y : y + 1, x : x + 1].any():
        return f"the answer of {case.id!r} lies outside its mask; give [x, y] in pixels, x first"
    return None


def source_of(image: str, sources: list[Source]) -> Source | None:
    """The generated source that a merge's picture is from."""
    ours = (source for source in sources if source.fingerprint)
    return next((source for source in ours if image.startswith(f"assets/{source.name}/")), None)


def check_audit(root: Path, cases: Iterable[Case], result: Validation) -> set[str]:
    """Add to the result, and give the pictures whose cases are not those of their audits.

    That is no problem in a merge's source that is known to have been edited.
    """
    origin, by_image = origin_of(root), cases_by_image(cases)
    may_differ: dict[str, bool] = {}  # by each picture that should have an audit
    if origin == "generated" and (frames := layout.complete_frames(root)):
        may_differ = dict.fromkeys([*map(layout.image_path, frames), *by_image], False)
    elif origin == "merged":
        sources = sources_of(root)
        may_differ = {i: source.edited for i in by_image if (source := source_of(i, sources))}
    identities: dict[Path, dict[str, Any]] = {}
    unmatched, differing = [], set()
    for image, is_excused in steps.counted("Checking the audit", may_differ.items()):
        if not (found := audit_of(root, image)):
            differing.add(image)
            unmatched += [] if is_excused else by_image[image]
            continue
        result.audited_frame_count += 1
        try:
            result.problems += _marker_problems(root, image, found[0], identities)
        except InputError as error:
            result.problems.append(str(error))
        audit, damage = read_audit(root, image)
        if audit is None:
            result.problems.append(str(damage))
        elif edits := list(frame_edits(by_image[image], audit)):
            differing.add(image)
            result.problems += [f"{edit}; {TO_DROP_EDITS}" for edit in edits if not is_excused]
    if unmatched:
        result.problems.append(
            f"no complete frame accounts for {len(unmatched)} of the cases, such as "
            f"{unmatched[0].id!r}; {TO_DROP_EDITS}"
        )
    return differing


def _marker_problems(
    root: Path, image: str, folder: Path, identities: dict[Path, dict[str, Any]]
) -> Iterator[str]:
    marker = read_record(FrameMarker, folder / layout.FRAME_MARKER)
    identity = marker.identity.model_dump()
    if difference := first_difference(identities.setdefault(folder.parent, identity), identity):
        yield f"frame {marker.frame_index} is not like the others: {difference}; {_REMAKE}"
    hashes = {image: marker.image_sha256, layout.mirror_of(image): marker.mirrored_sha256}
    for path, sha256 in ((root / name, sha256) for name, sha256 in hashes.items() if sha256):
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            yield f"{path} is not the image that was measured; restore it, or {_REMAKE}"
