"""Starting and ending replays. Their replies lie beside the log on the shelf, and go with it."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import ColumnElement, and_, select
from sqlalchemy.orm import Session

from groundqa.chat.catalog import resolve_model
from groundqa.errors import blaming
from groundqa.ticks.replay.comparison import compare
from groundqa.ticks.replay.store import ReplaySetup, open_folder
from groundqa_common.db.database import newest_first, take_control
from groundqa_common.db.tables import Batch, Pool, Status, User
from groundqa_common.errors import Conflict, NotFound
from groundqa_common.queue import batches
from groundqa_common.web.dependencies import PageRequest, Resources
from groundqa_eval.replays.schemas import ReplayRequest
from groundqa_eval.replays.work import REPLAY, ReplayPlan
from groundqa_eval.tick_logs import service as tick_logs
from groundqa_eval.tick_logs.shelf import Shelf


def submit(
    server: Resources,
    shelf: Shelf,
    log_id: str,
    request: ReplayRequest,
    idempotency_key: str | None,
) -> Batch:
    """Queue a replay. It takes up the replies of earlier ones with the same model."""
    with blaming("model"):
        endpoint = resolve_model(request.model, server.settings, listed_only=True)
    setup, user = ReplaySetup.of(endpoint, server.settings), shelf.user
    shelf.room().check_quota()
    with shelf.locked():
        questions = shelf.details(log_id)["questions"]
        plan = ReplayPlan(log_id=log_id, log=shelf.folder(log_id), setup=setup, questions=questions)
        if not plan.jobs:
            raise Conflict("this log has no ticks, so there is nothing to replay")
        open_folder(folder := plan.log / "replays" / setup.folder_name, setup)
        with server.database.write() as session:
            return batches.submit(
                session,
                user,
                REPLAY,
                payload=plan.model_dump(mode="json"),
                total=len(plan.jobs),
                output=folder,
                max_active=server.settings.max_active_runs,
                idempotency=batches.Idempotency.of(idempotency_key, plan),
                pool=Pool.remote,
            )


def page(
    session: Session, user: User, log_id: str, paging: PageRequest
) -> tuple[Sequence[Batch], int]:
    return newest_first(session, Batch, _of_log(user, log_id), paging.offset, paging.limit)


def get(session: Session, user: User, log_id: str, replay_id: str) -> Batch:
    batch = batches.get_visible(session, user, REPLAY, replay_id)
    if batch.payload["log_id"] != log_id:
        raise NotFound(f"this log has no replay with the id {replay_id!r}")
    return batch


def cancel(server: Resources, user: User, log_id: str, replay_id: str) -> Batch:
    with server.database.write() as session:
        take_control(session)
        batches.stop(session, batch := get(session, user, log_id, replay_id), Status.cancelled)
    return batch


def retry(server: Resources, user: User, log_id: str, replay_id: str) -> Batch:
    """Queue every job again, since one that is done may still hold a tick that failed."""
    with server.database.write() as session:
        take_control(session)
        batch = get(session, user, log_id, replay_id)
        has_gaps = batch.result and (batch.result["errored"] or batch.result["missing"])
        batches.retry_all(session, batch, server.settings.max_active_runs, has_gaps=bool(has_gaps))
    return batch


def delete(server: Resources, shelf: Shelf, log_id: str, replay_id: str) -> None:
    with shelf.locked():
        shelf.folder(log_id)
        with server.database.write() as session:
            take_control(session)
            was_last = batches.delete(session, batch := get(session, shelf.user, log_id, replay_id))
        if was_last:
            shelf.remove(Path(batch.output))


def delete_log(server: Resources, shelf: Shelf, log_id: str) -> None:
    """Delete a log with its replays. One that is under way refuses."""
    with shelf.locked():
        shelf.folder(log_id)
        with server.database.write() as session:
            take_control(session)
            for batch in session.scalars(select(Batch).where(_of_log(shelf.user, log_id))).all():
                batches.delete(session, batch)
        shelf.delete(log_id)


def report(server: Resources, shelf: Shelf, log_id: str, replay_id: str, number: int) -> bytes:
    """The player with the replies so far. It is kept once the replay has ended."""
    with server.database.read() as session:
        batch = get(session, shelf.user, log_id, replay_id)
    folder, model = Path(batch.output), batch.payload["setup"]["model"]
    kept_in = None if batch.is_active else folder / f"pages-{batch.id}-{batch.finished_at}"
    return tick_logs.report(shelf, log_id, number, kept_in, lambda one: compare(one, folder, model))


def _of_log(user: User, log_id: str) -> ColumnElement[bool]:
    is_of_it = Batch.payload["log_id"].as_string() == log_id
    return and_(Batch.kind == REPLAY, Batch.user_id == user.id, is_of_it)
