"""/datasets/{id}/evals and /datasets/{id}/leaderboard"""

from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic.json_schema import SkipJsonSchema

from groundqa_common.web.bodies import documented_as, json_body
from groundqa_common.web.dependencies import (
    CurrentUser,
    IdempotencyKey,
    Page,
    Paging,
    Server,
    VisibleDataset,
)
from groundqa_eval.evals import routes as evals
from groundqa_eval.evals.schemas import Evaluation, EvaluationRequest, Leaderboard

router = APIRouter(prefix="/datasets/{id}", tags=["evals"])


class DatasetEvaluationRequest(EvaluationRequest):
    run_id: SkipJsonSchema[str] = ""  # the path names the dataset


@router.post("/evals", status_code=202, openapi_extra=documented_as(DatasetEvaluationRequest))
def evaluate_on_dataset(
    server: Server,
    user: CurrentUser,
    dataset: VisibleDataset,
    request: Annotated[EvaluationRequest, Depends(json_body(DatasetEvaluationRequest))],
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Evaluation:
    """Queue an evaluation of this dataset, as `POST /evals` does."""
    request = request.model_copy(update={"run_id": dataset.id})
    return evals.submit_evaluation(server, user, request, response, idempotency_key)


@router.get("/evals")
def list_evaluations_of_dataset(
    server: Server, user: CurrentUser, dataset: VisibleDataset, paging: Paging
) -> Page[Evaluation]:
    """Your evaluations of this dataset, newest first."""
    return evals.list_evaluations(server, user, paging, dataset_id=dataset.id)


@router.get("/leaderboard")
def get_leaderboard_of_dataset(server: Server, user: CurrentUser, id: str) -> Leaderboard:
    """Your finished evaluations of this dataset, ranked. If it is shared, everyone's."""
    return evals.get_leaderboard(server, user, id)
