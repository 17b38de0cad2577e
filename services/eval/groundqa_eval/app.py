"""What the eval service serves. `groundqa_common.web.app.create_app` makes an application of it."""

from groundqa_common.queue.tasks import work_kinds
from groundqa_eval.challenge import routes as challenge
from groundqa_eval.evals import routes as evals
from groundqa_eval.evals.planning import EvaluationPlanning
from groundqa_eval.reports import routes as reports
from groundqa_eval.tick_logs import routes as tick_logs

EVAL_TASKS = work_kinds(EvaluationPlanning)
EVAL_ROUTERS = (
    evals.router,
    evals.under_dataset,
    reports.router,
    tick_logs.router,
    challenge.router,
)
