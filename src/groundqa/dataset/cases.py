"""A dataset's cases, and the lists that hold them. Nothing under `audit/` is opened."""

import json
import posixpath
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from groundqa import steps
from groundqa.dataset import layout, reviews, writers
from groundqa.errors import InputError, describe_invalid
from groundqa.files.durable import json_line, replacing
from groundqa.files.text import read_jsonl, read_lines
from groundqa.questions.abilities import ABILITIES, Ability, is_spatial
from groundqa.questions.registry import ability_of, family_of
from groundqa.questions.wording import MAX_CHOICES, find_choice, normalise_choice

MAX_IMAGES = 16

_OUTSIDE = "lies outside the dataset; move it in and give a relative path"
# An id, with that of its twin or its original.
_PAIR = """
    SELECT ?1 UNION ALL SELECT id FROM details WHERE twin_of = ?1
    UNION ALL SELECT twin_of FROM details WHERE id = ?1 AND twin_of IS NOT NULL
"""
_PathCheck = Callable[[str], str | None]  # says what is wrong with a path in the dataset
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


def read_twins(root: Path) -> Iterator[tuple[str, str]]:
    """Each twin's id, with its original's."""
    rows = read_jsonl(path) if (path := root / layout.DETAILS).exists() else ()
    return ((str(row.get("id")), str(row["twin_of"])) for _, row in rows if row.get("twin_of"))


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
    fault_of = partial(_path_fault, root.resolve()) if files_checked else _spelling_fault
    checked = lru_cache(maxsize=64)(fault_of)
    # The files are joined in a scratch database that spills to disk, so memory stays flat.
    with closing(sqlite3.connect("", check_same_thread=False)) as index:
        index.executescript("""
            CREATE TABLE labels (id PRIMARY KEY, fields, line, case_line, splits) WITHOUT ROWID;
            CREATE TABLE details (id PRIMARY KEY, fields, twin_of) WITHOUT ROWID;
            CREATE INDEX twins ON details (twin_of) WHERE twin_of IS NOT NULL;
        """)
        _index_labels(index, lists / layout.LABELS)
        [total] = index.execute("SELECT count(*) FROM labels").fetchone()
        _index_details(index, lists / layout.DETAILS, total)
        for number, path in enumerate(listed):
            _mark_split(index, path, number)
        reviewed = reviews.standings(given, _originals(index, lists, {one.id for one in given}))
        rows = read_jsonl(lists / layout.CASES)
        for line, row in steps.counted(f"Reading the cases of {root.name}", rows, total):
            case = _join(index, lists, checked, line, row)
            splits = _note_found(index, lists, line, case.id)
            standing = reviewed.get(case.subject)
            if splits < len(listed) or (only_reviewed and not (standing and standing.answer)):
                continue
            if generated or not standing or standing.verdict in ("right", "unclear"):
                yield case
            elif (review := standing.corrected_by) and not _lacks_mirrored_mask(root, review):
                yield replace(case, answer=_corrected(case.answer, review, checked))
        orphan = index.execute("SELECT line, id FROM labels WHERE case_line IS NULL ORDER BY line")
        for line, case_id in orphan:  # a fault that shows only at the end
            raise InputError(
                f"{lists / layout.LABELS}:{line}: {case_id!r} is not in {layout.CASES}; "
                "remove the label or add its case"
            )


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
    details = {key: getattr(case, key) for key in _DETAIL_KEYS}
    for key in ("frame_indices", "object_ids", "twin_of"):
        if not details[key]:
            del details[key]
    return {layout.CASES: row, layout.LABELS: label, layout.DETAILS: details}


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


def _corrected(answer: Answer, review: reviews.Review, checked: _PathCheck) -> Answer:
    fields: dict[str, Any] = {"value": review.correction}
    if isinstance(answer, Point):
        fields["mask"] = _file(checked, str(review.mask), "mask", reviews.REVIEWS)
    return replace(answer, **fields)


def _text(row: dict[str, Any], key: str, place: str) -> str:
    value = row.get(key)
    if not _is_text(value):
        raise InputError(f'{place}: "{key}" must be a string that is not empty')
    return str(value)


def _is_text(value: object) -> bool:
    return (
        isinstance(value, str) and bool(value.strip()) and not re.search("[\ud800-\udfff]", value)
    )


def _index_labels(index: sqlite3.Connection, path: Path) -> None:
    for line, row in steps.counted("Reading the labels", read_jsonl(path)):
        place = f"{path}:{line}"
        case_id, fields = _text(row, "id", place), json.dumps(row)
        try:
            index.execute("INSERT INTO labels VALUES (?, ?, ?, NULL, 0)", (case_id, fields, line))
        except sqlite3.IntegrityError:
            raise InputError(f"{place}: the id {case_id!r} is repeated; keep one") from None


def _index_details(index: sqlite3.Connection, path: Path, cases: int) -> None:
    rows = read_jsonl(path) if path.exists() else ()
    for line, row in steps.counted("Reading the labels' details", rows, cases):
        place = f"{path}:{line}"
        try:
            details = _Details.model_validate(row)
            values = _text(row, "id", place), details.model_dump_json(exclude_none=True)
            index.execute("INSERT INTO details VALUES (?, ?, ?)", (*values, details.twin_of))
        except ValidationError as error:
            raise InputError(f"{place}: {describe_invalid(error)}") from None
        except sqlite3.IntegrityError:
            raise InputError(f"{place}: the id {row['id']!r} is repeated; keep one") from None


def _mark_split(index: sqlite3.Connection, path: Path, earlier_splits: int) -> None:
    """A label counts the splits that hold it, for as long as every one so far does."""
    mark = f"UPDATE labels SET splits = splits + (splits = ?2) WHERE id IN ({_PAIR})"
    for line, case_id in read_lines(path):
        if not index.execute(mark, (case_id, earlier_splits)).rowcount:
            original = case_id.removesuffix(layout.MIRRORED)  # twins may have been switched off
            if not index.execute("SELECT 1 FROM labels WHERE id = ?", (original,)).fetchone():
                raise InputError(
                    f"{path}:{line}: {case_id!r} is not a case of the dataset; remove it"
                )


def _originals(
    index: sqlite3.Connection, root: Path, ids: Iterable[str]
) -> dict[reviews.Subject, reviews.Subject]:
    """Each twin's original, for the pairs that have one of these ids."""
    pairs = ([id for (id,) in index.execute(_PAIR, (case_id,))] for case_id in ids)
    wanted = {id for pair in pairs if pair[1:] for id in pair}
    cases = {
        row["id"]: _join(index, root, _spelling_fault, line, row)
        for line, row in (read_jsonl(root / layout.CASES) if wanted else ())
        if str(row.get("id")) in wanted
    }
    return {c.subject: cases[c.twin_of].subject for c in cases.values() if c.twin_of in cases}


def _note_found(index: sqlite3.Connection, root: Path, line: int, case_id: str) -> int:
    """Note the line of a label's case, and give the number of splits that hold it."""
    query = "SELECT case_line, splits FROM labels WHERE id = ?"
    earlier_line, splits = index.execute(query, (case_id,)).fetchone()
    if earlier_line:
        raise InputError(
            f"{root / layout.CASES}:{line}: the id {case_id!r} is repeated from line {earlier_line}"
        )
    index.execute("UPDATE labels SET case_line = ? WHERE id = ?", (line, case_id))
    return int(splits)


def _join(
    index: sqlite3.Connection, root: Path, checked: _PathCheck, line: int, row: dict[str, Any]
) -> Case:
    place = f"{root / layout.CASES}:{line}"
    case_id, question = _text(row, "id", place), _text(row, "question", place)
    images = _images(checked, row, place)
    query = "SELECT fields, line FROM labels WHERE id = ?"
    if not (label := index.execute(query, (case_id,)).fetchone()):
        raise InputError(f"{place}: {case_id!r} has no label; add one to {layout.LABELS}")
    fields, label_line = label
    answer = _answer(
        checked, row, place, json.loads(fields), f"{root / layout.LABELS}:{label_line}"
    )
    stored = index.execute("SELECT fields FROM details WHERE id = ?", (case_id,)).fetchone()
    details = json.loads(stored[0]) if stored else {}
    details = {key: tuple(one) if isinstance(one, list) else one for key, one in details.items()}
    families = filter(_is_text, (details.get("family"), row.get("family")))
    details["family"] = next(families, None) or family_of(question)
    return Case(case_id, images, question, answer, **details)


def _images(checked: _PathCheck, row: dict[str, Any], place: str) -> tuple[str, ...]:
    if (listed := row.get("images")) is None:
        return (_file(checked, _text(row, "image", place), "image", place),)
    if not (isinstance(listed, list) and all(map(_is_text, listed))):
        raise InputError(f'{place}: "images" must be a list of paths')
    if not 1 <= len(listed) <= MAX_IMAGES:
        raise InputError(f"{place}: give from 1 to {MAX_IMAGES} images, not {len(listed)}")
    images = tuple(_file(checked, path, "image", place) for path in listed)
    if "image" in row and _file(checked, _text(row, "image", place), "image", place) != images[-1]:
        raise InputError(f'{place}: "image" must be the last of "images"')
    return images


def _answer(
    checked: _PathCheck, row: dict[str, Any], place: str, label: dict[str, Any], label_place: str
) -> Answer:
    value = label.get("answer")
    match str(row.get("answer_type") or "choice").strip().lower():
        case "choice":
            choices = _choices(row.get("choices"), place)
            if choice := find_choice(_text(label, "answer", label_place), choices):
                return Choice(choice, choices)
            raise InputError(
                f"{label_place}: the answer {value!r} is not among the choices of "
                f"{row['id']!r}; use one of: {', '.join(choices)}"
            )
        case "number":
            if not (number := _measure(value)):
                raise InputError(f'{label_place}: "answer" must be a number above zero, as in 1.5')
            return Number(number, _text({"unit": "m"} | row, "unit", place))
        case "point":
            x, y = map(_measure, value if isinstance(value, list) and len(value) == 2 else "??")
            if x is None or y is None:
                raise InputError(f'{label_place}: "answer" must be [x, y], in pixels')
            return Point(
                (x, y), _file(checked, _text(label, "mask", label_place), "mask", label_place)
            )
    raise InputError(f'{place}: "answer_type" must be "choice", "number" or "point"')


def _measure(value: Any) -> float | None:
    """The value as a finite number that is not negative, if it is one. Spreadsheets quote them."""
    try:
        is_usable = not isinstance(value, bool) and 0 <= float(value) <= reviews.MAX_MEASURE
        return float(value) if is_usable else None
    except (TypeError, ValueError, OverflowError):
        return None


def _choices(choices: object, place: str) -> tuple[str, ...]:
    if not isinstance(choices, list) or not all(map(_is_text, choices)):
        raise InputError(f'{place}: "choices" must be a list of strings that are not empty')
    if not 2 <= len(choices) <= MAX_CHOICES:
        raise InputError(f"{place}: give from 2 to {MAX_CHOICES} choices, not {len(choices)}")
    if len(set(map(normalise_choice, choices))) < len(choices):
        raise InputError(f"{place}: two choices are the same; make them differ")
    return tuple(choices)


def _file(checked: _PathCheck, path: str, kind: str, place: str) -> str:
    """The path with forward slashes, once it is known to lead to a file of the dataset."""
    path = path.replace("\\", "/")
    if fault := checked(path):
        raise InputError(f"{place}: the {kind} {path!r} {fault}")
    return path


def _spelling_fault(path: str) -> str | None:
    is_outside = posixpath.normpath(path).partition("/")[0] in ("", "..") or "\0" in path
    return _OUTSIDE if is_outside else None


def _path_fault(real_root: Path, path: str) -> str | None:
    try:
        found = (real_root / path).resolve()
        if Path(path).is_absolute() or not found.is_relative_to(real_root):
            return _OUTSIDE
        return None if found.is_file() else "is missing; restore it or remove the case"
    except (OSError, RuntimeError, ValueError):
        return "is not a usable path; correct it"
