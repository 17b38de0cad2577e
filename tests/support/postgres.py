"""A real PostgreSQL of one's own, on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.ports import free_port
from tests.support.requirements import unavailable


def _programs():
    """Debian keeps the server's programs off PATH."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=""
    )
    return Path(found).parent if found else unavailable("PostgreSQL is not installed")


class PostgresServer:
    """Without `fsync` it still outlasts being killed, and only a power cut would hurt it."""

    def __init__(self, fsync=False):
        self._fsync = fsync
        self._programs = _programs()
        self._port = free_port()
        self._numbers = itertools.count()
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="groundqa-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        options = (
            f"-p {self._port} -h 127.0.0.1 -k '' -c max_connections=200 -c fsync={self._fsync}"
        )
        self._run("pg_ctl", "start", "--wait", "--timeout=300", "--log=log", f"--options={options}")

    def kill(self):
        """With no checkpoint, so that the next start recovers from the log."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    @property
    def pid(self):
        return int((self._folder / "data" / "postmaster.pid").read_text().split()[0])

    def new_database(self):
        """The URL of an empty database."""
        server, name = f"postgresql://test@127.0.0.1:{self._port}", f"db{next(self._numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        result = subprocess.run(
            [self._programs / program, "--pgdata=data", *arguments],
            cwd=self._folder,
            user=self._user,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
