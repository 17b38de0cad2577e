"""Starting and ending evaluations: the steps that touch both the database and a folder.

Each round of a request has a folder in its owner's area, shared by the evaluations that resume it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from groundqa.chat.catalog import is_local, require_listed
from groundqa.errors import InputError
from groundqa.reports.plots import tradeoff_plots
from groundqa.scoring import store
from groundqa.scoring.answerers import open_answerer, setup_of
from groundqa.scoring.limits import Limits
from groundqa.scoring.planning import default_folder, is_current
from groundqa.scoring.ranking import Entrant, rank
from groundqa.scoring.rounds import ReusePolicy, choose_numbered_round, numbered_rounds, round_of
from groundqa.scoring.summary import Summary, summarise
from groundqa_common import datasets, deletions
from groundqa_common.db.database import take_control
from groundqa_common.db.tables import Batch, Pool, Status, User
from groundqa_common.errors import Conflict, NotFound
from groundqa_common.queue import batches, evaluations, tasks
from groundqa_common.queue.evaluations import EVALUATION, EvaluationPlan
from groundqa_common.web.areas import UserArea
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.disk import Room
from groundqa_eval.evals.planning import EvaluationPlanning
from groundqa_eval.evals.schemas import EvaluationRequest, Leaderboard, PlottedBoard, report_url
from groundqa_eval.evals.work import report_path


def submit(
    server: Resources, user: User, request: EvaluationRequest, idempotency_key: str | None
) -> Batch:
    """Queue an evaluation, and the task that plans it. What needs no case read is checked here."""
    idempotency = batches.Idempotency.of(idempotency_key, request)
    with server.database.read() as session:
        if earlier := batches.submitted_before(session, user, idempotency):
            return earlier
        dataset = datasets.finished_folder(
            session, datasets.get_visible(session, user, request.run_id)
        )
    require_listed(request.model, server.settings)
    answerer = open_answerer(request.model, server.settings)
    asked = {"blind", "circular", "max_tokens", "prompt", "points", "max_pixels"}
    setup = setup_of(answerer, **request.model_dump(include=asked))
    plan = EvaluationPlan(
        run_id=request.run_id,
        dataset=dataset,
        split=request.split,
        source=answerer.source,
        setup=setup,
    )
    area, weights = UserArea(server.settings, user), answerer.weights
    first = default_folder(area.root, dataset, request.split, setup, answerer.source)
    Room(server.settings, user).check_quota()
    with area.locked():
        planning = EvaluationPlanning(
            folder=choose_numbered_round(first, ReusePolicy(request.fresh, request.reuse), weights),
            generated_labels=request.generated_labels,
            prices=answerer.prices,
            weights=weights,
        )
        with server.database.write() as session:
            take_control(session)  # so that the dataset cannot be deleted once it is found
            if earlier := batches.submitted_before(session, user, idempotency):
                return earlier
            for other in numbered_rounds(first):
                batches.check_not_being_written(session, str(other))
            batch = batches.submit(
                session,
                user,
                EVALUATION,
                payload=plan.model_dump(mode="json"),
                total=0,
                output=planning.folder,
                max_active=server.settings.max_active_runs,
                idempotency=idempotency,
                dataset_id=datasets.get_visible(session, user, request.run_id).id,
                pool=Pool.compute if is_local(request.model) else Pool.remote,
            )
            tasks.submit_planning(session, batch, planning)
    return batch


def withdraw(server: Resources, batch: Batch) -> None:
    """Forget an evaluation whose planning was refused, so that the refusal leaves nothing."""
    with server.database.write() as session:
        tasks.withdraw(session, batch)


def cancel(server: Resources, user: User, evaluation_id: str) -> Batch:
    with server.database.write() as session:
        batch = batches.get_controlled(session, user, EVALUATION, evaluation_id)
        batches.stop(session, batch, Status.cancelled)
        tasks.settle_planning(session)
    return batch


def retry(server: Resources, user: User, evaluation_id: str) -> Batch:
    with _changing(server, user, evaluation_id) as batch:
        planning = _planning_again(batch)
        with server.database.write() as session:
            batch = batches.get_controlled(session, user, EVALUATION, evaluation_id)
            dataset = datasets.get_visible(session, user, str(batch.dataset_id))
            datasets.finished_folder(session, dataset)
            evaluations.retry(session, batch, server.settings.max_active_runs)
            if planning:
                tasks.submit_planning(session, batch, planning)
    return batch


def _planning_again(batch: Batch) -> EvaluationPlanning | None:
    """Return the task that restores its questions, if a later evaluation has replaced them.

    Evaluations that differ only in their point convention or labels share a folder of replies.
    """
    plan, folder = EvaluationPlan.model_validate(batch.payload), Path(batch.output)
    if not batch.planned:
        return None
    manifest = store.read_manifest(folder)
    if (manifest.questions_sha256, manifest.setup) == (plan.questions_sha256, plan.setup):
        return None
    cases = plan.cases or (batch.result and Summary.model_validate(batch.result).dataset)
    if not cases:
        raise Conflict("a later evaluation has taken over its replies; submit it again")
    if not is_current(cases):
        raise Conflict("the dataset has changed since; submit the evaluation again")
    return EvaluationPlanning(
        folder=folder,
        generated_labels=cases.generated_labels,
        prices=manifest.prices,
        weights=manifest.weights,
    )


def delete(server: Resources, user: User, evaluation_id: str) -> Batch | None:
    """Delete it, and return the task that deletes its replies unless another one uses them."""
    with _changing(server, user, evaluation_id):
        with server.database.write() as session:
            batch = batches.get_controlled(session, user, EVALUATION, evaluation_id)
            was_last = batches.delete(session, batch)
            task = deletions.queue(session, batch.user, Path(batch.output)) if was_last else None
        report_path(batch).unlink(missing_ok=True)
        if task:
            deletions.move_aside(server.settings, server.database, task)
    return task


def leaderboard(server: Resources, user: User, run_id: str, limits: Limits) -> Leaderboard:
    with server.database.read() as session:
        dataset = datasets.get_visible(session, user, run_id, deleted_too=True)
        finished = evaluations.finished_on(session, user, dataset)
    if not dataset.path and not finished:
        raise NotFound(f"you have no run or dataset with the id {run_id!r}")
    entrants = (
        Entrant(
            _summary_of(batch),
            report_url(batch) if user.is_admin or batch.user_id == user.id else None,
            batch.user.name,
            # Rounds of one request share a folder's name, whatever their point convention.
            series=f"{round_of(Path(batch.output))[0]} {batch.payload['setup'].get('points')}",
        )
        for batch in sorted(finished, key=lambda batch: round_of(Path(batch.output))[1])
    )
    boards = [
        PlottedBoard(**dict(one), plots=tradeoff_plots(one)) for one in rank(entrants, limits)
    ]
    return Leaderboard(run_id=run_id, dataset_id=dataset.id, dataset=dataset.name, boards=boards)


def _summary_of(batch: Batch) -> Summary:
    stored = Summary.model_validate(batch.result)
    if not stored.is_by_older_rules:
        return stored
    return (
        _scored_again(Path(batch.output), stored.dataset.fingerprint, batch.finished_at) or stored
    )


@lru_cache(maxsize=256)
def _scored_again(folder: Path, fingerprint: str, finished_at: float | None) -> Summary | None:
    """An earlier release's evaluation by today's rules, if its folder has the same cases."""
    try:
        is_same = store.read_manifest(folder).dataset.fingerprint == fingerprint
        return summarise(folder) if is_same else None
    except (InputError, OSError):
        return None


@contextmanager
def _changing(server: Resources, user: User, evaluation_id: str) -> Iterator[Batch]:
    with server.database.read() as session:
        batch = batches.get_controlled(session, user, EVALUATION, evaluation_id)
    with UserArea(server.settings, batch.user).locked():
        yield batch
