"""A case as an evaluation keeps it: with its pictures' hashes and its prompts."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from groundqa.dataset.cases import Case, Number, Point, answer_of, details_of
from groundqa.errors import InputError
from groundqa.questions.registry import family_of

_SHA256 = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Question(Case):
    """A case with all that asking and scoring it take, so an evaluation outlives its dataset."""

    image_sha256s: tuple[str, ...]  # one for each of `images`
    mask_sha256: str | None = None  # a point's target is kept in the evaluation, under this name
    size_wh: tuple[int, int] = (0, 0)  # of a point case's image
    prompts: tuple[str, ...] = ()  # one for each rotation of the choices; none for predictions
    prediction: str | None = None

    @property
    def hashed_images(self) -> list[tuple[str, str]]:
        return list(zip(self.images, self.image_sha256s, strict=True))

    @property
    def unit(self) -> str | None:
        return self.answer.unit if isinstance(self.answer, Number) else None

    def row(self) -> dict[str, Any]:
        """What a line of `questions.jsonl` and one of `results.jsonl` both say of the case."""
        return {
            **details_of(self),
            "question": self.question,
            "image": self.image,
            "image_sha256": self.image_sha256s[-1],
            "earlier_images": self.hashed_images[:-1],
            "choices": self.choices,
            "answer": self.answer.value,
            "answer_type": self.answer.type,
            "unit": self.unit,
            "mask_sha256": self.mask_sha256,
            "size_wh": self.size_wh,
        }


def question_of(case: Case, sha256: Callable[[str], str], **asked: Any) -> Question:
    """`sha256` hashes a file of the case's dataset."""
    return Question(
        **fields_of(case),
        image_sha256s=tuple(map(sha256, case.images)),
        mask_sha256=sha256(case.answer.mask) if isinstance(case.answer, Point) else None,
        **asked,
    )


def fields_of(case: Case) -> dict[str, Any]:
    return {name: getattr(case, name) for name in case.__dataclass_fields__}


def read_question(row: Mapping[str, Any]) -> Question:
    """The question on a line of either file, as any release wrote it."""
    earlier = row.get("earlier_images", ())
    images, hashes = zip(*earlier, (row["image"], row["image_sha256"]), strict=True)
    mask = row.get("mask_sha256")
    if not all(map(_SHA256.fullmatch, filter(None, (*hashes, mask)))):
        raise InputError(f"the case {row['id']!r} has a damaged hash; run `groundqa eval` again")
    return Question(
        id=row["id"],
        images=images,
        question=row["question"],
        answer=answer_of(row["answer"], row["choices"], row.get("unit"), mask),
        # The first release stored no family, and its datasets had none to store.
        family=row.get("family") or family_of(row["question"]),
        objects=tuple(row.get("objects", ())),
        recording=row.get("recording"),
        frame_index=row.get("frame_index"),
        range_m=row.get("range_m"),
        object_ids=tuple(row.get("object_ids", ())),
        ability=row.get("ability", "other"),
        frame_indices=tuple(row.get("frame_indices", ())),
        twin_of=row.get("twin_of"),
        image_sha256s=hashes,
        mask_sha256=mask,
        size_wh=tuple(row.get("size_wh", (0, 0))),
        prompts=tuple(row.get("prompts", ())),
        prediction=row.get("prediction"),
    )
