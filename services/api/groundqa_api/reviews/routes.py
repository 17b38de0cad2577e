"""Under a dataset: /reviews"""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from groundqa_api.questions.indexing import open_index
from groundqa_api.questions.schemas import Question, questions_at
from groundqa_api.reviews import service, verdicts
from groundqa_api.reviews.schemas import Disagreements, NewReview, QueuedCase, ReviewSummary, Seed
from groundqa_common.queue import evaluations
from groundqa_common.web.bodies import documented_as, json_body
from groundqa_common.web.dependencies import CurrentUser, Page, Paging, Server, VisibleDataset

router = APIRouter(prefix="/reviews", tags=["reviews"])


@router.post("", openapi_extra=documented_as(NewReview))
def review_case(
    server: Server,
    user: CurrentUser,
    dataset: VisibleDataset,
    review: Annotated[NewReview, Depends(json_body(NewReview))],
) -> Question:
    """Give your verdict on a label, in place of your earlier one. All who see a dataset may."""
    with open_index(server, dataset) as indexed:
        entry = verdicts.record(indexed, user.name, review)
        return questions_at(dataset, indexed, [(entry.frame, entry.position)])[0]


@router.get("")
def summarise_reviews(server: Server, dataset: VisibleDataset, seed: Seed = 0) -> ReviewSummary:
    """The label accuracy that the reviewed random samples show, and how well reviewers agree."""
    with open_index(server, dataset) as indexed:
        return service.summarise(indexed, seed)


@router.get("/sample")
def draw_sample(
    server: Server,
    user: CurrentUser,
    dataset: VisibleDataset,
    seed: Seed = 0,
    per_family: Annotated[int, Query(ge=1, le=1000)] = 20,
    family: str | None = None,
) -> Page[QueuedCase]:
    """Random cases of each family. A larger sample begins with the smaller."""
    with open_index(server, dataset) as indexed:
        cases = service.queue(indexed, user.name, service.sample(indexed, seed, per_family, family))
    return Page(items=cases, total=len(cases))


@router.get("/disagreements")
def list_disagreements(
    server: Server,
    user: CurrentUser,
    dataset: VisibleDataset,
    paging: Paging,
    family: str | None = None,
) -> Disagreements:
    """The cases that only one of the two best models got right, which decide their ranking."""
    with server.database.read() as session:
        finished = evaluations.finished_on(session, user, dataset)
    models, ids = service.disagreements(finished)
    with open_index(server, dataset) as indexed:
        found = filter(None, map(indexed.questions.find, ids))
        pairs = {one.twin_of or one.id: one for one in found}  # one verdict settles both
        entries = [entry for entry in pairs.values() if family in (None, entry.family)]
        page = service.queue(indexed, user.name, entries[paging.offset :][: paging.limit])
    return Disagreements(models=models, items=page, total=len(entries))
