"""Starting the API, the scheduler, a worker, Triton and a broker, all on loopback."""

import os
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from groundqa.client import ADMIN_TOKEN_FILE, SERVER_URL_FILE
from groundqa.errors import GroundQAError, InputError
from groundqa.files import durable
from groundqa_cli.stack.supervisor import Child, Supervisor
from groundqa_cli.terminal import stderr, warn
from groundqa_common.accounts import users
from groundqa_common.db.database import Database
from groundqa_common.db.tables import UserRole
from groundqa_common.settings import ClusterSettings
from groundqa_perception.launcher import clear_shared_memory, why_triton_cannot_run
from groundqa_worker.broker import FILESYSTEM, celery_app, check_broker

HOST = "127.0.0.1"
ADMIN = "admin"  # the first user
# -P: a file in the working directory must not stand in for a package.
_SERVE = (sys.executable, "-P", "-m", "groundqa_cli", "serve")
_MAX_SOCKET_FOLDER_CHARS = 60  # a Unix socket's whole path has about 100


@dataclass(frozen=True)
class Stack:
    url: str
    admin_token: str
    logs: Path
    triton_url: str | None = None  # None if the worker runs the models itself


@contextmanager
def running_stack(
    settings: ClusterSettings, port: int, slots: int | None, remote_slots: int = 4
) -> Iterator[Stack]:
    """Yields once a run could advance, or once all that is lacking is someone else's to start.

    The children read the environment, which must therefore say what `settings` says.
    """
    with ExitStack() as cleanup:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, signal.default_int_handler)
        cleanup.enter_context(only_stack_of(settings.home))
        url = f"http://{HOST}:{free_port(port)}"
        stack = Stack(url, _ensure_admin(settings), settings.home / "logs")
        scratch = _private_folder()
        supervisor = Supervisor(stack.logs, scratch)
        cleanup.callback(clear_shared_memory, scratch / "triton")
        cleanup.callback(supervisor.close)
        with stderr.status("Starting. The first start also downloads the models."):
            triton_url = _start(supervisor, settings, scratch, stack, slots, remote_slots)
        durable.write_text(settings.home / SERVER_URL_FILE, f"{url}\n")
        yield replace(stack, triton_url=triton_url)


def free_port(port: int = 0) -> int:
    """That port if it is free, or any free port for 0."""
    try:
        with socket.create_server((HOST, port)) as held:
            return int(held.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise InputError(f"cannot listen on port {port}: {reason}; choose another --port") from None


def _ensure_admin(settings: ClusterSettings) -> str:
    """The admin's token, kept from one start to the next unless it was revoked or lost."""
    path = settings.home / ADMIN_TOKEN_FILE
    token = path.read_text(errors="replace").strip() if path.exists() else ""
    with closing(Database.migrated(settings)) as database, database.write() as session:
        if users.authenticate(session, token) is None:
            if not users.find_user(session, ADMIN):
                users.add_user(session, ADMIN, UserRole.admin)
            token = users.issue_token(session, users.restore_user(session, ADMIN))
    umask = os.umask(0o077)  # private from the moment it exists
    try:
        durable.write_text(path, f"{token}\n")
    finally:
        os.umask(umask)
    return token


def _start(
    supervisor: Supervisor,
    settings: ClusterSettings,
    scratch: Path,
    stack: Stack,
    slots: int | None,
    remote_slots: int,
) -> str | None:
    """Start every child, and return Triton's address if there is one."""
    env = dict(os.environ)
    if settings.broker_url:
        check_broker(celery_app(settings))
    else:
        env["GROUNDQA_BROKER_URL"] = _start_broker(supervisor, scratch)
    triton = None
    if not settings.triton_url:
        if reason := why_triton_cannot_run():
            warn(f"{reason}, so the worker runs the models itself.")
        else:
            triton = _start_triton(supervisor, scratch, env)
    services = _start_services(supervisor, env, stack.url, slots, remote_slots)
    crashed = _wait_until_ready(supervisor, stack, triton)
    if triton and crashed is triton:
        warn(f"Triton cannot start: {supervisor.last_error(triton)}")
        warn("The worker runs the models itself.")
        for child in (*reversed(services), triton):
            supervisor.remove(child)
        del env["GROUNDQA_TRITON_URL"]
        _start_services(supervisor, env, stack.url, slots, remote_slots)
        crashed = _wait_until_ready(supervisor, stack, None)
    if crashed:
        raise GroundQAError(f"{crashed.name} cannot start: {supervisor.last_error(crashed)}")
    return env.get("GROUNDQA_TRITON_URL")


def _start_broker(supervisor: Supervisor, scratch: Path) -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        warn("No redis-server or valkey-server is on PATH, so jobs are queued in files.")
        return f"{FILESYSTEM}{scratch / 'queue'}"
    # No TCP port, and a socket in a folder that only this user can enter. Nothing is saved,
    # because the queue is rebuilt from the database.
    address = scratch / "redis.sock"
    options = ["--port", "0", "--unixsocket", str(address), "--unixsocketperm", "600"]
    options += ["--dir", str(scratch), "--save", "", "--maxmemory-policy", "noeviction"]
    supervisor.start(Child("redis", [program, *options], os.environ))
    return f"redis+socket://{address}"


def _start_triton(supervisor: Supervisor, scratch: Path, env: dict[str, str]) -> Child:
    port = str(free_port())
    options = ["--port", port, "--metrics-port", str(free_port())]
    env["GROUNDQA_TRITON_URL"] = f"{HOST}:{port}"
    argv = [*_SERVE, "perception", *options, "--run-dir", str(scratch / "triton")]
    return supervisor.start(Child("perception", argv, os.environ, stop_patience_s=8))


def _start_services(
    supervisor: Supervisor, env: Mapping[str, str], url: str, slots: int | None, remote_slots: int
) -> list[Child]:
    # Two slots keep a perception server busy. Without one, each slot would load every model.
    slots = slots or (2 if env.get("GROUNDQA_TRITON_URL") else 1)
    children = (
        Child("api", [*_SERVE, "api", "--with-eval", "--port", url.rpartition(":")[2]], env),
        Child(
            "worker", [*_SERVE, "worker", f"--slots={slots}", f"--remote-slots={remote_slots}"], env
        ),
        Child("scheduler", [*_SERVE, "scheduler"], env),
    )
    return [supervisor.start(child) for child in children]


def _wait_until_ready(supervisor: Supervisor, stack: Stack, triton: Child | None) -> Child | None:
    """Returns the child that crashed first, if one did."""
    headers = {"Authorization": f"Bearer {stack.admin_token}"}
    with httpx.Client(headers=headers, timeout=60, trust_env=False) as http:
        while not (crashed := [child for child in supervisor.children if child.crashes]):
            with suppress(httpx.HTTPError):
                cluster = http.get(f"{stack.url}/cluster").raise_for_status().json()
                down = [server["problem"] for server in cluster["perception"] if server["problem"]]
                if not cluster["problem"] and not (down and triton):
                    for problem in down:  # someone else's to start
                        warn(f"Runs may have to wait: {problem}")
                    return None
            time.sleep(0.25)
    return crashed[0]


def only_stack_of(home: Path) -> AbstractContextManager[object]:
    """Take the home's lock, which the end of a `with` block gives back."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return FileLock(home / "up.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"GroundQA is already running on {home}; use it, stop it, or set another GROUNDQA_HOME"
        ) from None


def _private_folder() -> Path:
    is_short = len(tempfile.gettempdir()) <= _MAX_SOCKET_FOLDER_CHARS
    return Path(tempfile.mkdtemp(prefix="groundqa-", dir=None if is_short else "/tmp"))
