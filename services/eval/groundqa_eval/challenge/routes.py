"""/challenge"""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse

from groundqa.errors import InputError
from groundqa.reports.rendering import render
from groundqa_common.web.bodies import FILE_SCHEMA, body_of_types
from groundqa_common.web.concurrency import LIMIT_UPLOADS
from groundqa_common.web.dependencies import Page, Paging
from groundqa_eval.challenge import service
from groundqa_eval.challenge.schemas import ChallengeScore, ChallengeScoreSummary
from groundqa_eval.tick_logs import transfer
from groundqa_eval.tick_logs.routes import Logs
from groundqa_eval.tick_logs.service import LOG_FOLDER

router = APIRouter(prefix="/challenge/scores", tags=["challenge"])
Scores = Annotated[service.ScoreShelf, Depends()]

_FORM = {
    "type": "object",
    "required": ["gt"],
    "properties": {
        "gt": FILE_SCHEMA,
        "pred": {"type": "array", "items": FILE_SCHEMA},
        "tick_log": {"type": "string"},
        "name": {"type": "string"},
    },
}
_BODY = body_of_types({"multipart/form-data": _FORM})


@router.post("", status_code=201, dependencies=[LIMIT_UPLOADS], openapi_extra=_BODY)
async def score_challenge_run(
    shelf: Scores, log_shelf: Logs, request: Request, response: Response
) -> ChallengeScore:
    """Score a run against the ground truth in `gt`, and keep the score.

    Give predictions as `pred` (`predictions.jsonl` files or zipped logs), or give the id of one
    of your tick logs as `tick_log`. Limits: 256 MiB and 500 files.
    """
    async with transfer.form_of(request, shelf, service.MAX_FORM_BYTES) as form:
        gt, pred = transfer.file_in(form, "gt"), transfer.files_in(form, "pred")
        log_id = transfer.text_in(form, "tick_log")
        if gt is None or not (pred or log_id):
            raise InputError(
                "the form needs the truth as gt, and predictions as pred or tick_log; "
                "with curl, write -F gt=@challenge_gt.jsonl -F pred=@predictions.jsonl"
            )
        logs, names = [], [transfer.text_in(form, "name")]
        if log_id:
            names.append(log_shelf.summary(log_id)["name"])
            logs.append(log_shelf.folder(log_id) / LOG_FOLDER)
        name = next(filter(None, names), "")
        score = await transfer.in_turn(service.store, shelf, name, gt, pred, logs)
    response.headers["Location"] = f"/challenge/scores/{score.id}"
    return score


@router.get("")
def list_challenge_scores(shelf: Scores, paging: Paging) -> Page[ChallengeScoreSummary]:
    """Your scores, newest first."""
    return shelf.page(paging, ChallengeScoreSummary)


@router.get("/{id}")
def get_challenge_score(shelf: Scores, id: str) -> ChallengeScore:
    return service.show(shelf, id)


@router.delete("/{id}", status_code=204)
def delete_challenge_score(shelf: Scores, id: str) -> None:
    shelf.delete(id)


@router.get("/{id}/report", response_class=HTMLResponse)
def get_challenge_report(shelf: Scores, id: str) -> HTMLResponse:
    kept = service.show(shelf, id)
    page = render("challenge.html", title=f"Challenge score: {kept.name}", score=kept.score)
    return transfer.report_page(page)
