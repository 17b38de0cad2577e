"""Running Triton so that it ends when its models do."""

import logging
import signal
import socket
import subprocess
from contextlib import suppress

from groundqa.errors import Outage
from groundqa.perception.triton import TritonPerception
from groundqa_perception.launcher import TritonCommand

_log = logging.getLogger(__name__)

_FAILURES_IN_A_ROW = 3
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def run_watched(command: TritonCommand, host: str, port: int, interval_s: float = 15) -> int:
    """Run Triton until it ends or is told to, and return an exit code.

    Triton lives on, and reports health, after its Python backend has been killed or has lost its
    GPU. Ending it lets a restart policy bring the models back.
    """
    host = _LOOPBACK_OF.get(host, host)
    client = TritonPerception(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    with subprocess.Popen(command.argv, env=command.env, cwd=command.cwd) as triton:
        is_stopping = False

        def stop(*_: object) -> None:
            nonlocal is_stopping
            is_stopping = True
            triton.terminate()

        for request in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(request, stop)
        failures = 0
        while failures < _FAILURES_IN_A_ROW:
            with suppress(subprocess.TimeoutExpired):
                return 1 if triton.wait(interval_s) else 0
            # Triton does not listen while the models download and load.
            if not is_stopping and _is_listening(host, port):
                try:
                    client.check_ready()
                    failures = 0
                except Outage as outage:
                    _log.error("%s", outage)
                    failures += 1
        triton.kill()
        return 1


def _is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=5):
        return True
    return False
