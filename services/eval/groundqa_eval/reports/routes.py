"""/reports"""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from groundqa.reports.leaderboard import render_leaderboard
from groundqa_common.errors import Conflict, NotFound
from groundqa_common.queue import batches
from groundqa_common.queue.evaluations import EVALUATION
from groundqa_common.web.dependencies import CurrentUser, Server
from groundqa_eval.evals import service
from groundqa_eval.evals.routes import AskedLimits
from groundqa_eval.evals.work import report_path

router = APIRouter(prefix="/reports", tags=["reports"], default_response_class=HTMLResponse)


@router.get("/evals/{id}")
def get_evaluation_report(server: Server, user: CurrentUser, id: str) -> HTMLResponse:
    """One self-contained page: the scores, confusion tables and failures."""
    try:
        with server.database.read() as session:
            batch = batches.get_visible(session, user, EVALUATION, id)
    except NotFound:
        raise NotFound(
            "this report was deleted, or is private: only whoever ran the evaluation, or an "
            "admin, can open it"
        ) from None
    if batch.result is None:
        if batch.is_active:
            raise Conflict(f"this evaluation is still {batch.status}; reload once it has ended")
        cause = f" ({batch.error})" if batch.error else ""
        raise Conflict(f"this evaluation ended as {batch.status}{cause}, with no report; retry it")
    try:
        return HTMLResponse(report_path(batch).read_bytes())
    except FileNotFoundError:
        raise Conflict("the report was removed; submit the evaluation again") from None


@router.get("/leaderboards/{run_id}")
def get_leaderboard_page(
    server: Server, user: CurrentUser, run_id: str, limits: AskedLimits
) -> HTMLResponse:
    """`GET /evals/leaderboards/{run_id}` as a self-contained page."""
    leaderboard = service.leaderboard(server, user, run_id, limits)
    return HTMLResponse(render_leaderboard(leaderboard.dataset, leaderboard.boards))
