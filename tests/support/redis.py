"""A real Redis of one's own, on loopback. It saves nothing, so a restart empties it."""

import socket
import subprocess

from tests.support.ports import free_port
from tests.support.requirements import require_program
from tests.support.waiting import wait_for


class RedisServer:
    def __init__(self, folder, tls=None):
        """`tls` is the paths of a certificate and its key."""
        self._tls = tls
        self._program = require_program("redis-server", "valkey-server")
        self._folder = folder
        self._port = free_port()
        self.url = f"{'rediss' if tls else 'redis'}://127.0.0.1:{self._port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        if self._tls:
            options += ["--port", "0", "--tls-port", str(self._port), "--tls-auth-clients", "no"]
            options += ["--tls-cert-file", self._tls[0], "--tls-key-file", self._tls[1]]
        self.process = subprocess.Popen(
            [self._program, *options], cwd=self._folder, stdout=subprocess.DEVNULL
        )
        self.pid = self.process.pid
        wait_for(self._is_listening)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
