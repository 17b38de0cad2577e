"""What the eval service serves. `groundqa_api.app.create_app` makes an application of it."""

from groundqa_eval.evals import routes as evals
from groundqa_eval.reports import routes as reports

EVAL_ROUTERS = (evals.router, reports.router)
