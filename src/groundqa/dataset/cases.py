"""A dataset's cases, and the lists that hold them. Nothing under `audit/` is opened."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from groundqa.dataset import layout, reviews, writers
from groundqa.dataset.joining import Lists, Row, read_twins
from groundqa.dataset.paths import PathCheck, file_check, spelling_fault
from groundqa.errors import InputError, describe_invalid
from groundqa.files.durable import json_line, replacing
from groundqa.files.text import is_text
from groundqa.questions.abilities import ABILITIES, Ability, is_spatial
from groundqa.questions.registry import ability_of, family_of
from groundqa.questions.wording import MAX_CHOICES, normalise_choice

MAX_IMAGES = 16

AnswerType = Literal["choice", "number", "point"]


@dataclass(frozen=True, slots=True)
class Choice:
    type: ClassVar[AnswerType] = "choice"
    value: str  # spelled as in `choices`
    choices: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Number:
    type: ClassVar[AnswerType] = "number"
    value: float  # above zero, since replies are scored by their relative error
    unit: str = "m"


@dataclass(frozen=True, slots=True)
class Point:
    type: ClassVar[AnswerType] = "point"
    value: tuple[float, float]  # x and y in pixels, in the case's last image
    mask: str  # a picture, relative to the dataset, that is not black where a point is right


Answer = Choice | Number | Point


def answer_of(value: Any, choices: Iterable[str], unit: str | None, mask: str | None) -> Answer:
    """The answer in a record that GroundQA wrote, whose value shows its type."""
    match value:
        case [x, y]:
            return Point((x, y), str(mask))
        case float() | int():
            return Number(float(value), unit or "m")
    return Choice(str(value), tuple(choices))


@dataclass(frozen=True, slots=True)
class Case:
    """A question about one or more images, with its label and where it came from."""

    id: str
    images: tuple[str, ...]  # in order, relative to the dataset, with forward slashes
    question: str
    answer: Answer  # private
    family: str = "other"
    objects: tuple[str, ...] = ()  # names, in the question's order
    recording: str | None = None
    frame_index: int | None = None
    range_m: float | None = None
    object_ids: tuple[int | None, ...] = ()  # in the recording's map, one for each name
    ability: Ability = "other"  # by default, its family's
    frame_indices: tuple[int, ...] = ()  # one for each image, where all are known
    twin_of: str | None = None  # the id of the case that this one mirrors

    def __post_init__(self) -> None:
        """Work out what older and foreign datasets do not state."""
        if self.ability == "other":
            object.__setattr__(self, "ability", ability_of(self.family))
        if len(self.frame_indices) != len(self.images):
            indices = (*map(layout.earlier_index_of, self.images[:-1]), self.frame_index)
            object.__setattr__(self, "frame_indices", () if None in indices else indices)

    @property
    def is_spatial(self) -> bool:
        return is_spatial(self.ability)

    @property
    def image(self) -> str:
        """The last image, which is the frame's own."""
        return self.images[-1]

    @property
    def frame_image(self) -> str:
        """The picture that its evidence is filed under. A twin's is its original's."""
        return layout.unmirrored(self.image) if self.twin_of else self.image

    @property
    def choices(self) -> tuple[str, ...]:
        """Empty unless the answer is a choice."""
        return self.answer.choices if isinstance(self.answer, Choice) else ()

    @property
    def subject(self) -> reviews.Subject:
        """What a review of this case is about."""
        return self.id, self.question, self.choices, self.answer.value


_FrameIndex = Annotated[int, Field(ge=0, lt=1 << 63)]


class _Details(BaseModel):
    family: str | None = None
    ability: Ability | None = None
    objects: tuple[str, ...] | None = None
    recording: str | None = None
    frame_index: _FrameIndex | None = None
    frame_indices: tuple[_FrameIndex, ...] | None = None
    range_m: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    object_ids: tuple[int | None, ...] | None = None
    twin_of: str | None = None

    @field_validator("ability", mode="before")
    @classmethod
    def _if_known(cls, ability: object) -> str | None:
        """Another program may use this key for words of its own, and then the family decides."""
        return word if (word := str(ability).strip().lower()) in ABILITIES else None


_DETAIL_KEYS = ("id", *_Details.model_fields)


def split_names(root: Path) -> list[str]:
    names = {path.stem for path in root.glob("splits/*.txt")}
    return sorted(names | {reviews.SPLIT} if (root / reviews.REVIEWS).exists() else names)


def split_files(root: Path, split: str | None, *, generated: bool = False) -> list[Path]:
    """The files that choose and correct the cases: each split's list of ids, and the reviews."""
    names = _named_splits(root, split)
    files = [layout.split_path(root, name) for name in names if name != reviews.SPLIT]
    if (root / reviews.REVIEWS).exists():
        if reviews.SPLIT in names and (listed := layout.split_path(root, reviews.SPLIT)).exists():
            raise InputError(f"{listed} has the name of the split that reviews make; rename it")
        return files + [root / reviews.REVIEWS] * (reviews.SPLIT in names or not generated)
    return [layout.split_path(root, name) for name in names]


def _named_splits(root: Path, split: str | None) -> list[str]:
    if split is None:
        return []
    known = split_names(root)
    names = [split] if split in known else sorted({name.strip() for name in split.split(",")})
    for name in names:
        if name not in known:
            hint = "; review some cases in the dashboard first" if name == reviews.SPLIT else ""
            raise InputError(
                f"the dataset has no split {name!r}; it has: {', '.join(known) or 'none'}{hint}"
            )
    return names


def load_cases(root: Path, split: str | None = None, *, generated: bool = False) -> list[Case]:
    return list(iter_cases(root, split, generated=generated))


def iter_cases(
    root: Path,
    split: str | None = None,
    *,
    generated: bool = False,
    snapshot: Path | None = None,
    files_checked: bool = True,
) -> Iterator[Case]:
    """Stream the cases in file order, raising `InputError` with the file and line of a fault.

    `split` may name several splits, as in "test,balanced", for the cases that are in all of them.
    Reviewers' corrections take the place of labels, and a label that one of them found wrong is
    otherwise left out, unless `generated` asks for the labels as they were made. `snapshot` is a
    folder with copies of the dataset's lists, which are read in place of its own. Without
    `files_checked`, a case's pictures need not exist. A twin and its original share their splits
    and their reviews.
    """
    lists = snapshot or root
    if not (lists / layout.CASES).is_file():
        raise InputError(f"{root} has no {layout.CASES}; give the folder that `generate` wrote")
    if files_checked:
        writers.check_relabelled(lists)
    files = split_files(lists, split, generated=generated)
    listed = [path for path in files if path != lists / reviews.REVIEWS]
    given = list(reviews.read_reviews(lists)) if listed != files else []
    only_reviewed = len(_named_splits(lists, split)) > len(listed)
    checked = lru_cache(maxsize=64)(file_check(root) if files_checked else spelling_fault)
    reviewed = reviews.standings(given, _originals(lists, {one.id for one in given}))
    with closing(Lists(lists, listed)) as reading:
        for rows in reading.rows(f"Reading the cases of {root.name}"):
            case = _case_of(lists, checked, *rows)
            standing = reviewed.get(case.subject) if reviewed else None
            is_left_out = only_reviewed and not (standing and standing.answer)
            if is_left_out or not reading.is_chosen(case.id):
                continue
            if generated or not standing or standing.verdict in ("right", "unclear"):
                yield case
            elif (review := standing.corrected_by) and not _lacks_mirrored_mask(root, review):
                yield replace(case, answer=_corrected(case.answer, review, checked))


def rows_of(case: Case) -> dict[str, dict[str, Any]]:
    """The case's row in each of the three lists, by the list's name. Nothing else writes one."""
    row: dict[str, Any] = {"id": case.id, "image": case.image, "question": case.question}
    label: dict[str, Any] = {"id": case.id, "answer": case.answer.value}
    match case.answer:
        case Choice(choices=choices):
            row["choices"] = choices
        case Number(unit=unit):
            row |= {"answer_type": "number", "unit": unit}
        case Point(mask=mask):
            row["answer_type"], label["mask"] = "point", mask
    if case.images[1:]:
        row["images"] = case.images
    return {layout.CASES: row, layout.LABELS: label, layout.DETAILS: details_of(case)}


def details_of(case: Case) -> dict[str, Any]:
    details = {key: getattr(case, key) for key in _DETAIL_KEYS}
    for key in ("frame_indices", "object_ids", "twin_of"):
        if not details[key]:
            del details[key]
    return details


def write_cases(root: Path, cases: Iterable[Case]) -> None:
    """Write the three lists that `iter_cases` reads."""
    with ExitStack() as stack:
        files = {name: stack.enter_context(replacing(root / name)) for name in layout.LISTS}
        for case in cases:
            for name, row in rows_of(case).items():
                files[name].write(json_line(row))


def _lacks_mirrored_mask(root: Path, review: reviews.Review) -> bool:
    """The server stores a corrected point's mask both ways round. Other programs may not."""
    mask = review.mask or ""
    return Path(mask).stem.endswith(layout.MIRRORED) and not layout.size_and_time(root, mask)


def _corrected(answer: Answer, review: reviews.Review, checked: PathCheck) -> Answer:
    fields: dict[str, Any] = {"value": review.correction}
    if isinstance(answer, Point):
        try:
            fields["mask"] = _file(checked, str(review.mask), "mask")
        except _Fault as fault:
            raise InputError(f"{reviews.REVIEWS}: {fault}") from None
    return replace(answer, **fields)


def _originals(root: Path, ids: set[str]) -> dict[reviews.Subject, reviews.Subject]:
    """Each twin's original, for the pairs that have one of these ids."""
    pairs = (pair for pair in (read_twins(root) if ids else ()) if not ids.isdisjoint(pair))
    if not (wanted := {id for pair in pairs for id in pair}):
        return {}
    with closing(Lists(root)) as reading:
        rows = (one for one in reading.rows("Reading the twins") if one[0][1]["id"] in wanted)
        cases = {case.id: case for case in (_case_of(root, spelling_fault, *one) for one in rows)}
    return {c.subject: cases[c.twin_of].subject for c in cases.values() if c.twin_of in cases}


class _Fault(Exception):
    """What is wrong with a row. Whoever catches it adds the file and the line."""

    def __init__(self, message: str, list_name: str = layout.CASES) -> None:
        super().__init__(message)
        self.list_name = list_name


def _case_of(root: Path, checked: PathCheck, case: Row, label: Row, details: Row | None) -> Case:
    row = case[1]
    try:
        question, images = _text(row, "question"), _images(checked, row)
        answer, stated = _answer(checked, row, label[1]), _details(details[1] if details else {})
    except _Fault as fault:
        line, _ = (
            dict(zip(layout.LISTS, (case, label, details), strict=True))[fault.list_name] or case
        )
        raise InputError(f"{root / fault.list_name}:{line}: {fault}") from None
    if not (is_text(family := stated.family) or is_text(family := row.get("family"))):
        family = family_of(question)
    return Case(
        row["id"],
        images,
        question,
        answer,
        family,
        objects=stated.objects or (),
        recording=stated.recording,
        frame_index=stated.frame_index,
        range_m=stated.range_m,
        object_ids=stated.object_ids or (),
        ability=stated.ability or "other",
        frame_indices=stated.frame_indices or (),
        twin_of=stated.twin_of,
    )


def _details(row: dict[str, Any]) -> _Details:
    try:
        return _Details.model_validate(row)
    except ValidationError as error:
        raise _Fault(describe_invalid(error), layout.DETAILS) from None


def _text(row: dict[str, Any], key: str, list_name: str = layout.CASES) -> str:
    if not is_text(value := row.get(key)):
        raise _Fault(f'"{key}" must be a string that is not empty', list_name)
    return value


def _images(checked: PathCheck, row: dict[str, Any]) -> tuple[str, ...]:
    if (listed := row.get("images")) is None:
        return (_file(checked, _text(row, "image"), "image"),)
    if not (isinstance(listed, list) and all(map(is_text, listed))):
        raise _Fault('"images" must be a list of paths')
    if not 1 <= len(listed) <= MAX_IMAGES:
        raise _Fault(f"give from 1 to {MAX_IMAGES} images, not {len(listed)}")
    images = tuple(_file(checked, path, "image") for path in listed)
    if "image" in row and _file(checked, _text(row, "image"), "image") != images[-1]:
        raise _Fault('"image" must be the last of "images"')
    return images


def _answer(checked: PathCheck, row: dict[str, Any], label: dict[str, Any]) -> Answer:
    value = label.get("answer")
    match str(row.get("answer_type") or "choice").strip().lower():
        case "choice":
            listed = row.get("choices")
            if not isinstance(listed, list) or not all(map(is_text, listed)):
                raise _Fault('"choices" must be a list of strings that are not empty')
            by_spelling = _choice_answers(*listed)
            spelling = _text(label, "answer", layout.LABELS)
            if answer := by_spelling.get(spelling) or by_spelling.get(normalise_choice(spelling)):
                return answer
            raise _Fault(
                f"the answer {value!r} is not among the choices of {row['id']!r}; "
                f"use one of: {', '.join(listed)}",
                layout.LABELS,
            )
        case "number":
            if not (number := _measure(value)):
                raise _Fault('"answer" must be a number above zero, as in 1.5', layout.LABELS)
            return Number(number, _text(row, "unit") if "unit" in row else "m")
        case "point":
            x, y = map(_measure, value if isinstance(value, list) and len(value) == 2 else "??")
            if x is None or y is None:
                raise _Fault('"answer" must be [x, y], in pixels', layout.LABELS)
            mask = _text(label, "mask", layout.LABELS)
            return Point((x, y), _file(checked, mask, "mask", layout.LABELS))
    raise _Fault('"answer_type" must be "choice", "number" or "point"')


def _measure(value: Any) -> float | None:
    """The value as a finite number that is not negative, if it is one. Spreadsheets quote them."""
    try:
        is_usable = not isinstance(value, bool) and 0 <= float(value) <= reviews.MAX_MEASURE
        return float(value) if is_usable else None
    except (TypeError, ValueError, OverflowError):
        return None


@lru_cache(maxsize=256)
def _choice_answers(*choices: str) -> dict[str, Choice]:
    """Each possible answer, by the form in which answers are compared."""
    if not 2 <= len(choices) <= MAX_CHOICES:
        raise _Fault(f"give from 2 to {MAX_CHOICES} choices, not {len(choices)}")
    answers = {normalise_choice(choice): Choice(choice, choices) for choice in choices}
    if len(answers) < len(choices):
        raise _Fault("two choices are the same; make them differ")
    return answers


def _file(checked: PathCheck, path: str, kind: str, list_name: str = layout.CASES) -> str:
    """The path with forward slashes, once it is known to lead to a file of the dataset."""
    path = path.replace("\\", "/")
    if fault := checked(path):
        raise _Fault(f"the {kind} {path!r} {fault}", list_name)
    return path
