"""Ports that stay free between being chosen and being used, while other tests run beside this one.

They lie below the range that the kernel hands out, and each of pytest's workers has its own.
"""

import itertools
import os
import random
import socket

_WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OURS = range(12_000 + _WORKER, 32_000, _WORKERS)
_START = random.SystemRandom().randrange(len(_OURS))  # apart from another checkout's run
_candidates = itertools.cycle([*_OURS[_START:], *_OURS[:_START]])


def free_port():
    return next(filter(_is_free, _candidates))


def free_ports(count):
    return [free_port() for _ in range(count)]


def _is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
