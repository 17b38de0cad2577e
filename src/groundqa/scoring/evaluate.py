"""A whole evaluation in one process, from the same steps that the eval service runs as jobs."""

from collections.abc import Callable
from pathlib import Path

from groundqa.chat.client import Unreachable
from groundqa.errors import Outage
from groundqa.scoring.answerers import Answerer
from groundqa.scoring.asking import answer_chunks
from groundqa.scoring.store import alone_in, read_manifest
from groundqa.scoring.summary import Summary, score_evaluation


def answer_and_score(
    folder: Path,
    answerer: Answerer,
    *,
    concurrency: int = 1,
    on_progress: Callable[[], None] = lambda: None,
) -> Summary:
    """Finish a planned evaluation. Raises Outage if the model could not be asked every case."""
    outage = None
    with alone_in(folder):
        try:
            answer_chunks(
                folder,
                read_manifest(folder).chunks,
                answerer,
                concurrency=concurrency,
                record_outages=True,
                on_progress=on_progress,
            )
        except Outage as error:
            outage = error
        summary = score_evaluation(folder)
    if outage and (summary.missing or isinstance(outage, Unreachable)):
        answered = summary.total - summary.missing - summary.errored
        raise Outage(
            f"{outage}; {answered} of {summary.total} cases are answered and kept, "
            "so run the same command again to go on",
            retry_after_s=outage.retry_after_s,
        )
    return summary
