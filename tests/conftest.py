import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# A developer's own server, keys and state must never reach a test.
for name in list(os.environ):
    if name.startswith(("GROUNDQA_", "OPENAI_", "XIAO_HEI_")) and name != "GROUNDQA_TEST_DATA":
        del os.environ[name]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A fresh GROUNDQA_HOME for every test."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("GROUNDQA_HOME", str(path))
    return path
