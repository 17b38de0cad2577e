import pytest

from tests.support.cluster import scene_spec
from tests.support.eval_api import LocalEvalApi


@pytest.fixture
def api(monkeypatch):
    return LocalEvalApi(monkeypatch)


@pytest.fixture
def ada(api):
    return api.sign_in("ada")


@pytest.fixture
def bo(api):
    return api.sign_in("bo")


@pytest.fixture
def run(api, ada):
    """The path of ada's finished run of three frames."""
    path = ada.post("/runs", json=scene_spec("scene", 3)).headers["Location"]
    api.work()
    return path
