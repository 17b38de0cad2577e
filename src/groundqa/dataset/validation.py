"""Checking that a dataset is whole, that its labels are the measured ones, and that none leak."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from groundqa import steps
from groundqa.dataset import layout, reviews
from groundqa.dataset.cases import Case, Point, iter_cases, load_cases, split_names
from groundqa.dataset.identity import first_difference
from groundqa.dataset.leaks import alike_in
from groundqa.dataset.partitions import HELD_OUT
from groundqa.dataset.provenance import audit_of, origin_of, sources_of
from groundqa.dataset.records import FrameMarker, GroundTruth, read_record
from groundqa.errors import FrameError, InputError
from groundqa.files.images import decode_image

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
    sizes = {}
    for image in steps.counted("Checking the pictures", images):
        try:
            sizes[image] = decode_image((root / image).read_bytes()).shape[:2]
        except FrameError:
            result.problems.append(f"{root / image} cannot be decoded; restore it, or {_REMAKE}")
    result.problems += [p for c in cases if (p := _mask_problem(root, c, sizes.get(c.image)))]
    pictures: dict[str, set[Path]] = {}
    for split in split_names(root):
        try:
            chosen = iter_cases(root, split, generated=split != reviews.SPLIT)
            pictures[split] = {root / i for case in chosen for i in case.images if i in sizes}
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
    _check_audit(root, cases, result)
    return result


def _mask_problem(root: Path, case: Case, size: tuple[int, ...] | None) -> str | None:
    if not isinstance(case.answer, Point) or size is None:
        return None
    path, (x, y) = root / case.answer.mask, map(int, case.answer.value)
    try:
        mask = decode_image(path.read_bytes())
    except FrameError:
        return f"{path} cannot be decoded; restore it"
    if mask.shape[:2] != size:
        return f"{path} is not the size of its image, {size[1]} by {size[0]} pixels; resize it"
    if not mask[y : y + 1, x : x + 1].any():
        return f"the answer of {case.id!r} lies outside its mask; give [x, y] in pixels, x first"
    return None


def _check_audit(root: Path, cases: list[Case], result: Validation) -> None:
    origin = origin_of(root)
    by_image: defaultdict[str, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        by_image[case.image][case.id] = case
    images = []
    if origin == "generated":
        images = [layout.image_path(index) for index in layout.complete_frames(root)]
    elif origin == "merged":
        ours = tuple(f"assets/{source.name}/" for source in sources_of(root) if source.fingerprint)
        images = [image for image in by_image if image.startswith(ours)]
    identities: dict[Path, dict[str, Any]] = {}
    for image in images:
        if audit := audit_of(root, image):
            result.audited_frame_count += 1
            try:
                result.problems += _frame_problems(root, image, *audit, by_image[image], identities)
            except InputError as error:
                result.problems.append(str(error))
    audited = by_image if origin == "generated" and images else images
    if unmatched := [case_id for image in audited for case_id in by_image[image]]:
        result.problems.append(
            f"no complete frame accounts for {len(unmatched)} of the cases, such as "
            f"{unmatched[0]!r}; generate again to rebuild the public files"
        )


def _frame_problems(
    root: Path,
    image: str,
    folder: Path,
    id_prefix: str,
    unmatched: dict[str, Case],
    identities: dict[Path, dict[str, Any]],
) -> Iterator[str]:
    """Each case that the frame accounts for is taken out of `unmatched`."""
    marker = read_record(FrameMarker, folder / layout.FRAME_MARKER)
    identity = marker.identity.model_dump()
    if difference := first_difference(identities.setdefault(folder.parent, identity), identity):
        yield f"frame {marker.frame_index} is not like the others: {difference}; {_REMAKE}"
    path = root / image
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != marker.image_sha256:
        yield f"{path} is not the image that was measured; restore it, or {_REMAKE}"
    for record in read_record(GroundTruth, folder / layout.FRAME_GROUND_TRUTH).answered:
        case = unmatched.pop(case_id := id_prefix + record.id, None)
        if not case or case.subject[1:] != reviews.subject_of(record)[1:]:
            fault = "differs from its audit record" if case else f"is missing from {layout.CASES}"
            yield f"{case_id!r} {fault}; generate again to rebuild the public files"
