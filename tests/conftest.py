import os
import sys

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whatever source is imported, so even seeded examples would
# change with the tests that ran before, and with any edit. It has no setting for that.
providers.is_local_module_file = lambda _: False

# A developer's own server, keys and state must never reach a test.
for name in list(os.environ):
    if name.startswith(("GROUNDQA_", "OPENAI_", "XIAO_HEI_")) and name != "GROUNDQA_TEST_DATA":
        del os.environ[name]

# Tests start hundreds of processes, and each would compile the whole source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# The workers share the cores, and idle threads of torch, BLAS and OpenCV would spin on them.
if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    threads = str(max((os.cpu_count() or 1) // int(workers), 1))
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, threads)

COSTLY = ("models", "services", "browser")  # dearest first


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put the dearest files first, so that the workers end together."""
    cost_of_file = {}
    for item in items:
        costs = [at for at, marker in enumerate(COSTLY) if item.get_closest_marker(marker)]
        cost_of_file[item.path] = min([cost_of_file.get(item.path, len(COSTLY)), *costs])
    items.sort(key=lambda item: cost_of_file[item.path])


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A fresh GROUNDQA_HOME for every test."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("GROUNDQA_HOME", str(path))
    return path
