"""Child processes that are restarted when they crash and never outlive their parent."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from groundqa_cli.stack import guard
from groundqa_cli.terminal import warn

LONGEST_RESTART_DELAY_S = 30
HEALTHY_AFTER_S = 60
MAX_LOG_BYTES = 50 << 20


@dataclass
class Child:
    name: str
    argv: Sequence[str]
    env: Mapping[str, str]
    stop_patience_s: float = 5
    process: "subprocess.Popen[bytes] | None" = field(default=None, init=False)
    crashes: int = field(default=0, init=False)  # in a row
    started_at: float = field(default=0, init=False)
    restart_at: float = field(default=0, init=False)


class Supervisor:
    """Each child leads a process group, so Ctrl-C reaches only us and we stop them in order."""

    def __init__(self, logs: Path, scratch: Path) -> None:
        self.children: list[Child] = []
        self._logs = logs
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        logs.mkdir(mode=0o700, exist_ok=True)
        self._guard = subprocess.Popen(
            [sys.executable, "-I", guard.__file__, str(scratch)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def start(self, child: Child) -> Child:
        with self._lock:
            self.children.append(child)
            self._spawn(child)
        return child

    def remove(self, child: Child) -> None:
        with self._lock:
            self._stop(child)
            self.children.remove(child)

    def close(self) -> None:
        """Stop the last to start first. Whatever an interruption leaves, the guard ends."""
        self._stopping.set()
        try:
            self._watcher.join()
            for child in reversed(self.children):
                self._stop(child)
        finally:
            self._guard.communicate()

    def log_of(self, child: Child) -> Path:
        return self._logs / f"{child.name}.log"

    def last_error(self, child: Child) -> str:
        lines = self.log_of(child).read_bytes()[-8000:].decode(errors="replace").splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        return (errors or lines or ["it wrote nothing"])[-1][:400]

    def _watch(self) -> None:
        while not self._stopping.wait(0.2):
            with self._lock:
                for child in self.children:
                    with suppress(OSError):  # such as a full disk; the next round tries again
                        self._tend(child)

    def _tend(self, child: Child) -> None:
        now = time.monotonic()
        if child.process is None:
            if now >= child.restart_at:
                self._spawn(child)
        elif (code := child.process.poll()) is not None:
            self._kill_group(child)
            child.crashes = 1 if now - child.started_at > HEALTHY_AFTER_S else child.crashes + 1
            child.restart_at = now + min(2 ** (child.crashes - 1), LONGEST_RESTART_DELAY_S)
            warn(f"{child.name} ended with code {code}; see {self.log_of(child)}")
        elif self.log_of(child).stat().st_size > MAX_LOG_BYTES:
            log = self.log_of(child)
            log.with_suffix(".log.1").write_bytes(log.read_bytes())
            log.write_bytes(b"")  # the child appends, so it goes on at the new end

    def _spawn(self, child: Child) -> None:
        with self.log_of(child).open("ab") as log:
            child.process = subprocess.Popen(
                child.argv,
                env=child.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        child.started_at = time.monotonic()
        self._tell_guard(f"+{child.process.pid}")

    def _stop(self, child: Child) -> None:
        """Ask the child, then its whole group, so that a worker's slots hand their jobs back."""
        if process := child.process:
            process.terminate()
            try:
                process.wait(child.stop_patience_s)
            except subprocess.TimeoutExpired:
                guard.signal_group(process.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(guard.GRACE_S)
            self._kill_group(child)

    def _kill_group(self, child: Child) -> None:
        """Kill the child and what it leaves behind, such as a worker's slots."""
        if child.process:
            guard.signal_group(child.process.pid, signal.SIGKILL)
            child.process.wait()
            self._tell_guard(f"-{child.process.pid}")
            child.process = None

    def _tell_guard(self, line: str) -> None:
        assert self._guard.stdin
        with suppress(BrokenPipeError):
            self._guard.stdin.write(f"{line}\n".encode())
