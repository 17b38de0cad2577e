"""What the eval service serves. `groundqa_common.web.app.create_app` makes an application of it."""

from groundqa_common.queue.evaluations import EVALUATION
from groundqa_common.queue.tasks import work_kinds
from groundqa_common.queue.work import WorkKinds
from groundqa_eval.challenge import routes as challenge
from groundqa_eval.evals import routes as evals
from groundqa_eval.evals.planning import EvaluationPlanning
from groundqa_eval.evals.work import EvaluationWork
from groundqa_eval.replays import routes as replays
from groundqa_eval.replays.work import REPLAY, ReplayWork
from groundqa_eval.reports import routes as reports
from groundqa_eval.tick_logs import routes as tick_logs

EVAL_TASKS = work_kinds(EvaluationPlanning)
EVAL_WORK: WorkKinds = {EVALUATION: EvaluationWork, REPLAY: ReplayWork}
EVAL_ROUTERS = (
    evals.router,
    evals.under_dataset,
    reports.router,
    tick_logs.router,
    replays.router,
    challenge.router,
)
