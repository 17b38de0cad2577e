"""Under a dataset: /overview, /balance, /questions, /images and /pictures"""

import pathlib
from collections import Counter
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from fastapi.responses import FileResponse

from groundqa.dataset import layout, reviews
from groundqa.dataset.cases import split_names
from groundqa.dataset.provenance import origin_of
from groundqa.dataset.summary import Guessability
from groundqa.files.text import read_lines
from groundqa.questions.registry import rejection_reasons
from groundqa.spec import MAX_INDEX
from groundqa_api.questions.index import ReviewState, Status
from groundqa_api.questions.indexing import open_index
from groundqa_api.questions.schemas import (
    Balance,
    Count,
    Overview,
    PageStart,
    QuestionPage,
    ReviewedCount,
    questions_at,
)
from groundqa_common import datasets
from groundqa_common.errors import NotFound
from groundqa_common.web.dependencies import CurrentUser, Server, VisibleDataset

router = APIRouter(tags=["questions"])

PICTURE_HEADERS = {"Cache-Control": "private, max-age=3600"}
_PICTURE: dict[str, Any] = {
    "response_class": FileResponse,
    "responses": {200: {"content": {"image/jpeg": {}, "image/png": {}}}},
}


@router.get("/overview")
def get_overview(server: Server, dataset: VisibleDataset) -> Overview:
    """What the dataset holds so far, whichever run made it."""
    with open_index(server, dataset, needs_reviews=False) as indexed:
        outcomes: Counter[tuple[str, Status, str]] = Counter()
        reviewed: Counter[str] = Counter()
        corrected: Counter[tuple[str, Status, str, ReviewState]] = Counter()
        for kind in indexed.questions.kinds().values():
            outcomes[kind.family, kind.status, kind.outcome] += kind.count
            if not indexed.reviews_problem:
                corrected[kind.family, kind.status, kind.corrected, kind.review] += kind.count
                reviewed[kind.review] += kind.count * (kind.status == "answered")
        rejected = {outcome for _, status, outcome in outcomes if status == "rejected"}
        splits = split_names(indexed.root)
        return Overview(
            kinds=[
                Count(family=family, status=status, outcome=outcome, count=count)
                for (family, status, outcome), count in outcomes.items()
            ],
            reviewed_kinds=[
                ReviewedCount(family=family, status=status, outcome=outcome, review=review, count=n)
                for (family, status, outcome, review), n in corrected.items()
            ],
            reviews=+reviewed,
            sources=indexed.sources,
            reasons={code: text for code, text in rejection_reasons().items() if code in rejected},
            latest_frames=indexed.latest_frames,
            frames_pending=indexed.frames_pending,
            problem=indexed.problem,
            reviews_problem=indexed.reviews_problem,
            splits=splits,
            empty_splits=[name for name in splits if _is_empty(indexed.root, name, reviewed)],
        )


@router.get("/balance")
def get_balance(server: Server, dataset: VisibleDataset) -> Balance:
    """What a guesser with no image would score on the generated labels that the folder holds."""
    with open_index(server, dataset, needs_reviews=False) as indexed:
        tally, pending = indexed.questions.tally(), indexed.frames_pending
        split, balanced = layout.split_path(indexed.root, "balanced"), None
        if split.exists():
            balanced = sum(indexed.is_listed(case_id) for _, case_id in read_lines(split))
    families = sorted({prompt.family for prompt in tally.answers})
    return Balance(
        full=Guessability.of(tally),
        families={family: Guessability.of(tally, family) for family in families},
        balanced_cases=balanced,
        frames_pending=pending,
    )


@router.get("/questions")
def list_questions(
    server: Server,
    user: CurrentUser,
    dataset: VisibleDataset,
    family: str | None = None,
    status: Status | None = None,
    answer: Annotated[str | None, Query(description="As reviewers corrected it.")] = None,
    reason: str | None = None,
    review: Annotated[
        ReviewState | None, Query(description="`wrong` includes the cases that are `corrected`.")
    ] = None,
    blind: Annotated[
        bool, Query(description="Hide the reviews of cases you have not judged.")
    ] = False,
    start: Annotated[
        str, Query(pattern=r"^[0-9]{1,10}(\.[0-9]{1,6})?$", description="A frame, or a `next`.")
    ] = "0",
    limit: Annotated[int, Query(ge=1, le=100)] = 24,
) -> QuestionPage:
    """Questions in the order of their frames, with their evidence and their private labels."""
    frame, _, position = start.partition(".")
    states = ("wrong", "corrected") if review == "wrong" else (review,)
    with open_index(server, dataset) as indexed:
        kinds = {
            number: kind
            for number, kind in indexed.questions.kinds().items()
            if family in (None, kind.family)
            and status in (None, kind.status)
            and (answer is None or (kind.status, kind.corrected) == ("answered", answer))
            and (reason is None or (kind.status, kind.outcome) == ("rejected", reason))
            and (review is None or (kind.status == "answered" and kind.review in states))
        }
        places = indexed.questions.page(list(kinds), (int(frame), int(position or 0)), limit + 1)
        reviewer = user.name if blind else None
        return QuestionPage(
            items=questions_at(dataset, indexed, places[:limit], blind_for=reviewer),
            total=sum(kind.count for kind in kinds.values()),
            next="{}.{}".format(*places[limit]) if places[limit:] else None,
            frames_pending=indexed.frames_pending,
        )


@router.get("/questions/start")
def find_start(
    server: Server,
    dataset: VisibleDataset,
    frame: Annotated[int, Query(ge=0, le=MAX_INDEX, description="As in the picture's name.")] = 0,
    source: Annotated[str, Query(max_length=4096, description="One of `sources`.")] = "",
) -> PageStart:
    """The `start` of the page that begins at this frame, or at the next that the dataset has."""
    with open_index(server, dataset, needs_reviews=False) as indexed:
        return PageStart(start=str(indexed.place_of(source, frame)))


@router.get("/images/{frame}", **_PICTURE)
def get_image(
    server: Server, dataset: VisibleDataset, frame: Annotated[int, Path(ge=0, le=MAX_INDEX)]
) -> FileResponse:
    """A finished frame's image. The evidence is in its pixels."""
    root = datasets.folder(dataset)
    if layout.is_complete(root, frame) and origin_of(root) == "generated":
        return _picture(root, layout.image_path(frame))
    with open_index(server, dataset, needs_reviews=False) as indexed:
        return _picture(root, indexed.image(frame))


@router.get("/pictures/{path:path}", **_PICTURE)
def get_picture(dataset: VisibleDataset, path: str) -> FileResponse:
    """An image or a mask, by its path in the dataset."""
    return _picture(datasets.folder(dataset), path)


def _picture(root: pathlib.Path, path: str) -> FileResponse:
    found = find_picture(root, path)
    # Whatever the file holds, a browser will only ever take it for a picture.
    kind = "image/png" if found.suffix.lower() == ".png" else "image/jpeg"
    return FileResponse(found, 200, PICTURE_HEADERS, kind)


def find_picture(root: pathlib.Path, path: str) -> pathlib.Path:
    with suppress(OSError, RuntimeError, ValueError):
        found = (root / path).resolve()
        if found.is_relative_to(root.resolve()) and found.is_file():
            return found
    raise NotFound(f"this dataset has no picture {path[:200]!r}")


def _is_empty(root: pathlib.Path, split: str, reviewed: Counter[str]) -> bool:
    if split == reviews.SPLIT and (root / reviews.REVIEWS).exists():
        return not reviewed["right"] + reviewed["corrected"]
    return not any(read_lines(layout.split_path(root, split)))
