"""One attempt at a task, and what comes of each way that it can end."""

import errno

import structlog

from groundqa import steps
from groundqa.dataset.writers import BeingWritten
from groundqa.errors import GroundQAError, Outage
from groundqa_common.db.database import DatabaseDown
from groundqa_common.errors import NoRoom
from groundqa_common.queue import leases, tasks
from groundqa_common.queue.tasks import Attempt, Task
from groundqa_common.web.disk import DISK_IS_FULL
from groundqa_worker.database_writer import DatabaseWriter
from groundqa_worker.heartbeat import Heartbeat

log = structlog.get_logger()


def run_task(task: Task, attempt: Attempt, heartbeat: Heartbeat, writer: DatabaseWriter) -> None:
    """What is raised from here is a crash, which uses an attempt."""
    try:
        with steps.following() as follower, heartbeat.reporting(follower):
            task.run(attempt)
    except steps.Abandoned:
        log.warning("stopped: the task was cancelled or given to another worker")
        writer.transaction(tasks.settle_planning)
    except (Outage, BeingWritten) as cause:
        log.warning("waiting", cause=str(cause))
        reason = "the database was unavailable" if isinstance(cause, DatabaseDown) else cause
        writer.transaction(leases.wait, attempt.claim, reason, attempt.settings)
    except GroundQAError as refusal:
        log.warning("failed", cause=str(refusal))
        writer.transaction(tasks.refuse, attempt.claim, refusal)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        writer.transaction(tasks.refuse, attempt.claim, NoRoom(DISK_IS_FULL))
    else:
        writer.transaction(leases.close, attempt.claim, {})
        log.info("done", kind=task.kind)
