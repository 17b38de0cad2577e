"""/evals, /datasets/{id}/evals and /datasets/{id}/leaderboard"""

from typing import Annotated

import structlog
from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool

from groundqa.chat.catalog import listed_hosts, listed_models
from groundqa.scoring.limits import Limits, limits_of
from groundqa_common.db.tables import Batch
from groundqa_common.queue import batches, evaluations
from groundqa_common.queue.evaluations import EVALUATION
from groundqa_common.web.bodies import documented_as, json_body
from groundqa_common.web.dependencies import (
    CurrentUser,
    IdempotencyKey,
    Page,
    Paging,
    Resources,
    Server,
    VisibleDataset,
)
from groundqa_common.web.tasks import Patience, once_planned, wait_for
from groundqa_eval.evals import service
from groundqa_eval.evals.schemas import (
    DatasetEvaluationRequest,
    Evaluation,
    EvaluationRequest,
    Leaderboard,
    ListedModel,
    evaluation_view,
)

router = APIRouter(prefix="/evals", tags=["evals"])
under_dataset = APIRouter(prefix="/datasets/{id}", tags=["evals"])
log = structlog.get_logger()

OptionalId = Annotated[str | None, Query(pattern=r"^[0-9A-Za-z]{1,64}$")]


def _limits(
    max_latency: Annotated[
        float | None, Query(description="Seconds a reply, at the 95th percentile.")
    ] = None,
    max_cost: Annotated[float | None, Query(description="US dollars for 1,000 questions.")] = None,
    require: Annotated[
        list[str] | None, Query(description="The least skill, such as `distance=0.5`.")
    ] = None,
) -> Limits:
    return limits_of(max_latency, max_cost, require)


AskedLimits = Annotated[Limits, Depends(_limits)]


@router.post("", status_code=202, openapi_extra=documented_as(EvaluationRequest))
async def submit_evaluation(
    server: Server,
    user: CurrentUser,
    request: Annotated[EvaluationRequest, Depends(json_body(EvaluationRequest))],
    response: Response,
    patience_s: Patience,
    idempotency_key: IdempotencyKey = None,
) -> Evaluation:
    """Queue an evaluation. An unfinished one of the same request resumes."""
    batch = await run_in_threadpool(service.submit, server, user, request, idempotency_key)
    batch = await once_planned(server, batch, patience_s, service.withdraw)
    log.info("submitted", evaluation_id=batch.id, user=user.name, model=request.model)
    response.headers["Location"] = f"/evals/{batch.id}"
    return await run_in_threadpool(_view, server, batch)


@router.get("")
def list_evaluations(
    server: Server,
    user: CurrentUser,
    paging: Paging,
    run_id: OptionalId = None,
    dataset_id: OptionalId = None,
) -> Page[Evaluation]:
    """Your evaluations, newest first. An admin sees all."""
    with server.database.read() as session:
        of = dataset_id or run_id
        page, total = evaluations.list_own(session, user, of, paging.offset, paging.limit)
        return Page(items=[evaluation_view(session, batch) for batch in page], total=total)


@router.get("/models")
def list_models(server: Server, _: CurrentUser, paging: Paging) -> Page[ListedModel]:
    """The models that the operator has listed. No other can be evaluated here."""
    names, hosts = listed_models(server.settings), listed_hosts(server.settings)
    page = names[paging.offset : paging.offset + paging.limit]
    items = [ListedModel(name=name, picture_host=hosts.get(name)) for name in page]
    return Page(items=items, total=len(names))


@router.get("/leaderboards/{run_id}")
def get_leaderboard(
    server: Server, user: CurrentUser, run_id: str, limits: AskedLimits
) -> Leaderboard:
    """Your finished evaluations of a dataset or a run's, ranked. If it is shared, everyone's."""
    return service.leaderboard(server, user, run_id, limits)


@router.get("/{id}")
def get_evaluation(server: Server, user: CurrentUser, id: str) -> Evaluation:
    with server.database.read() as session:
        return evaluation_view(session, batches.get_visible(session, user, EVALUATION, id))


@router.post("/{id}/cancel")
def cancel_evaluation(server: Server, user: CurrentUser, id: str) -> Evaluation:
    """Stop asking. The replies so far are kept and scored, and the other cases are `missing`."""
    return _view(server, service.cancel(server, user, id))


@router.post("/{id}/retry")
def retry_evaluation(server: Server, user: CurrentUser, id: str) -> Evaluation:
    """Ask the cases that are errored or missing."""
    return _view(server, service.retry(server, user, id))


@router.delete("/{id}", status_code=204)
async def delete_evaluation(
    server: Server, user: CurrentUser, id: str, patience_s: Patience
) -> None:
    """Delete an evaluation that has ended, and its replies unless another one uses them."""
    if deletion := await run_in_threadpool(service.delete, server, user, id):
        await wait_for(server, deletion, patience_s)


@under_dataset.post(
    "/evals", status_code=202, openapi_extra=documented_as(DatasetEvaluationRequest)
)
async def evaluate_on_dataset(
    server: Server,
    user: CurrentUser,
    dataset: VisibleDataset,
    request: Annotated[EvaluationRequest, Depends(json_body(DatasetEvaluationRequest))],
    response: Response,
    patience_s: Patience,
    idempotency_key: IdempotencyKey = None,
) -> Evaluation:
    """Queue an evaluation of this dataset, as `POST /evals` does."""
    request = request.model_copy(update={"run_id": dataset.id})
    return await submit_evaluation(server, user, request, response, patience_s, idempotency_key)


@under_dataset.get("/evals")
def list_evaluations_of_dataset(
    server: Server, user: CurrentUser, dataset: VisibleDataset, paging: Paging
) -> Page[Evaluation]:
    """Your evaluations of this dataset, newest first."""
    return list_evaluations(server, user, paging, dataset_id=dataset.id)


@under_dataset.get("/leaderboard")
def get_leaderboard_of_dataset(
    server: Server, user: CurrentUser, id: str, limits: AskedLimits
) -> Leaderboard:
    """Your finished evaluations of this dataset, ranked. If it is shared, everyone's."""
    return get_leaderboard(server, user, id, limits)


def _view(server: Resources, batch: Batch) -> Evaluation:
    with server.database.read() as session:
        return evaluation_view(session, batch)
