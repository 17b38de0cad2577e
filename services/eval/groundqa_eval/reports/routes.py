"""/reports"""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from groundqa.reports.leaderboard import render_leaderboard
from groundqa_common.errors import Conflict
from groundqa_common.queue import batches
from groundqa_common.queue.evaluations import EVALUATION
from groundqa_common.web.dependencies import CurrentUser, Server
from groundqa_eval.evals import service
from groundqa_eval.evals.work import report_path

router = APIRouter(prefix="/reports", tags=["reports"], default_response_class=HTMLResponse)


@router.get("/evals/{id}")
def get_evaluation_report(server: Server, user: CurrentUser, id: str) -> HTMLResponse:
    """One self-contained page: the scores, confusion tables and failures."""
    with server.database.read() as session:
        batch = batches.get_visible(session, user, EVALUATION, id)
    if batch.result is None:
        advice = "wait for it to end" if batch.is_active else "retry it"
        raise Conflict(f"this evaluation is {batch.status} and has no report; {advice}")
    try:
        return HTMLResponse(report_path(batch).read_bytes())
    except FileNotFoundError:
        raise Conflict("the report was removed; submit the evaluation again") from None


@router.get("/leaderboards/{run_id}")
def get_leaderboard_page(server: Server, user: CurrentUser, run_id: str) -> HTMLResponse:
    """`GET /evals/leaderboards/{run_id}` as a self-contained page."""
    leaderboard = service.leaderboard(server, user, run_id)
    return HTMLResponse(render_leaderboard(leaderboard.dataset, leaderboard.boards))
