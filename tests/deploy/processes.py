"""Each service's command and health check, as Compose resolved them, run as plain processes.

Only what a container provides is replaced: its host name and ports become free ports on loopback,
and its own files become files here.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from tests.support.ports import free_ports
from tests.support.postgres import _programs as postgres_programs
from tests.support.requirements import REPOSITORY, require_program
from tests.support.waiting import wait_for

PORTS = ("5432", "6379", "8000", "8001", "8002", "8003", "8080", "8081")
_HOST = re.compile(
    r"(?<![\d.])0\.0\.0\.0|^(?:api|eval)$|(?<![\w/])(?:postgres|redis|perception)(?=:\d)"
)
_PORT = re.compile(rf"(?:^|(?<=[: ]))(?:{'|'.join(PORTS)})\b")

# The user's own cache and the hub's settings, so that the models are not downloaded again.
MACHINE = os.environ | {"HF_HUB_CACHE": HF_HUB_CACHE, "no_proxy": "*"}


class Processes:
    def __init__(self, project, folder):
        self.ports = dict(zip(PORTS, map(str, free_ports(len(PORTS))), strict=True))
        self.running = {}
        self.project, self._folder = project, folder
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        self._postgres_user = "nobody" if os.geteuid() == 0 else None
        self._postgres_folder = Path(tempfile.mkdtemp(prefix="groundqa-postgres-"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.running)):
            self.stop(name)
        shutil.rmtree(self._postgres_folder)

    def start(self, *names):
        """Returns once each passes its own health check."""
        for name in names:
            if name == "postgres":
                self._set_up_postgres()
            with self.log(name).open("ab") as log:
                self.running[name] = subprocess.Popen(
                    **self._invocation(name, self.project["services"][name]["command"]),
                    stdout=log,
                    stderr=log,
                )
        for name in names:
            # Most checks start a Python, which would take a core from the service that is starting.
            wait_for(lambda name=name: self._has_come_up(name), timeout_s=600, interval_s=3)

    def stop(self, name):
        """As Docker does, and returns the exit code."""
        process = self.running.pop(name)
        process.terminate()
        try:
            return process.wait(120)
        finally:
            process.kill()

    def is_healthy(self, name):
        kind, *command = self.project["services"][name]["healthcheck"]["test"]
        assert kind == "CMD"
        return self.exec(name, *command).returncode == 0

    def exec(self, name, *command):
        return subprocess.run(**self._invocation(name, command), capture_output=True, text=True)

    def log(self, name):
        return self._folder / f"{name}.log"

    def _has_come_up(self, name):
        assert self.running[name].poll() is None, self.log(name).read_text()[-3000:]
        return self.is_healthy(name)

    def _invocation(self, name, command):
        files = self._files_of(name)

        def translated(text):
            for inside, outside in files.items():
                text = text.replace(inside, str(outside))
            return text if text.startswith("/") else self._on_loopback(text)

        is_postgres = name == "postgres"
        environment = self.project["services"][name].get("environment", {})
        own = self._postgres_folder if is_postgres else self._folder
        path = [Path(sys.executable).parent, postgres_programs(), os.environ["PATH"]]
        env = MACHINE | {"PATH": os.pathsep.join(map(str, path)), "LC_ALL": "C.UTF-8"}
        env |= {f"XDG_{kind}_HOME": str(own) for kind in ("CONFIG", "DATA", "STATE")}
        env |= {key: translated(value) for key, value in environment.items()}
        program = shutil.which(command[0], path=env["PATH"]) or require_program(command[0])
        # In `groundqa serve api`, the last word is no host name.
        words = [word if word == name else translated(word) for word in command[1:]]
        user = self._postgres_user if is_postgres else None
        return {"args": [program, *words], "env": env, "cwd": own, "user": user}

    def _on_loopback(self, text):
        return _PORT.sub(lambda port: self.ports[port[0]], _HOST.sub("127.0.0.1", text))

    def _files_of(self, name):
        """Where each path inside the container is here."""
        service = self.project["services"][name]
        dockerfile = (REPOSITORY / "deploy" / "Dockerfile").read_text()
        copies = re.findall(r"^COPY .*(deploy/\S+) (\S+)$", dockerfile, re.MULTILINE)
        files = {target: REPOSITORY / source for source, target in copies}
        for mount in service.get("volumes", []):
            is_folder_of_host = mount["type"] == "bind"
            files[mount["target"]] = mount["source"] if is_folder_of_host else "data"
        for secret in service.get("secrets", []):
            files[secret["target"]] = self.project["secrets"][secret["source"]]["file"]
        for config in service.get("configs", []):
            path = files[config["target"]] = self._folder / f"{config['source']}.conf"
            if not path.exists():
                content = self.project["configs"][config["source"]]["content"]
                path.write_text(self._on_loopback(content))
        return files

    def _set_up_postgres(self):
        """What the image's entry point does on an empty volume."""
        if self._postgres_user:
            shutil.chown(self._postgres_folder, self._postgres_user)
        script = """
            initdb --no-sync --auth=scram-sha-256 --username="$POSTGRES_USER" \
                --pwfile=<(echo "$POSTGRES_PASSWORD") --pgdata="$PGDATA"
            echo "unix_socket_directories = ''" >>"$PGDATA/postgresql.conf"
            echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
        """
        result = self.exec("postgres", "bash", "-ec", script)
        assert result.returncode == 0, result.stderr
