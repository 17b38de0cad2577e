"""Planning an evaluation as a task: it reads every case and every picture."""

from pathlib import Path

from groundqa.chat.catalog import Prices
from groundqa.scoring.planning import plan_evaluation
from groundqa_common import datasets
from groundqa_common.queue import tasks
from groundqa_common.queue.evaluations import EvaluationPlan
from groundqa_common.queue.tasks import Attempt, Task, TaskKind
from groundqa_common.web.areas import UserArea, leaving_no_folder

CASES_PER_JOB = 8  # few, so that a slot soon passes to whoever's turn it is


class EvaluationPlanning(Task):
    kind = TaskKind.evaluation_planning

    folder: Path
    generated_labels: bool
    prices: Prices | None
    weights: str | None

    def run(self, attempt: Attempt) -> None:
        owner = attempt.batch.user
        # Throughout, so that an attempt that lost its lease never writes beside a later one.
        with UserArea(attempt.settings, owner).evaluation_locked(self.folder):
            with attempt.fenced() as session:
                evaluation = tasks.unplanned_parent(session, attempt)
            request = EvaluationPlan.model_validate(evaluation.payload)
            with leaving_no_folder(self.folder):
                with datasets.reading(attempt.database, owner, [str(evaluation.dataset_id)]):
                    manifest = plan_evaluation(
                        self.folder,
                        request.dataset,
                        request.setup,
                        split=request.split,
                        generated_labels=self.generated_labels,
                        prices=self.prices,
                        weights=self.weights,
                        chunk_cases=CASES_PER_JOB,
                    )
                found = manifest.model_dump(
                    include={"case_count", "chunk_cases", "questions_sha256"}
                )
                with attempt.fenced() as session:
                    plan = request.model_copy(update=found | {"cases": manifest.dataset})
                    tasks.record_plan(session, attempt, plan, len(manifest.chunks))
