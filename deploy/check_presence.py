"""The health check of a worker or scheduler, which have no port: is this host's heartbeat fresh?"""

import socket
import sys

from sqlalchemy import select

from groundqa.errors import GroundQAError
from groundqa_common.db.database import Database, Now
from groundqa_common.db.tables import Process
from groundqa_common.settings import ClusterSettings


def problem(service: str) -> str | None:
    alive_here = select(Process.name).where(
        Process.name.startswith(f"{socket.gethostname()}:", autoescape=True),
        Process.worker.is_not(None) if service == "worker" else Process.worker.is_(None),
        Process.expires_at >= Now(),
    )
    try:
        with Database(ClusterSettings.from_env()).read() as session:
            return None if session.scalar(alive_here) else f"no {service} is alive on this host"
    except GroundQAError as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(problem(sys.argv[1]))
