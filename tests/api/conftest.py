import pytest

from tests.support.api import LocalApi


@pytest.fixture
def api(monkeypatch):
    return LocalApi(monkeypatch)


@pytest.fixture
def ada(api):
    return api.sign_in("ada")


@pytest.fixture
def bo(api):
    return api.sign_in("bo")
