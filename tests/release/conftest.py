"""What a release stored, unpacked. Each test module says which in its `release` fixture.

`record.py` wrote the fixtures with that release. They are never written again to mend a test.
"""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from tests.release.stored import FIXTURES
from tests.support.eval_api import LocalEvalApi


@pytest.fixture
def root(release, tmp_path, monkeypatch):
    """A folder with the release's files, whose `home` is GROUNDQA_HOME."""
    with tarfile.open(FIXTURES / release / "stored.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    for path in tmp_path.rglob("*"):
        if path.is_file() and b"@ROOT@" in (content := path.read_bytes()):
            path.write_bytes(content.replace(b"@ROOT@", bytes(tmp_path)))
    with closing(sqlite3.connect(tmp_path / "home/groundqa.sqlite")) as database:
        database.executescript((tmp_path / "database.sql").read_text())
    monkeypatch.setenv("GROUNDQA_HOME", str(tmp_path / "home"))
    return tmp_path


@pytest.fixture
def recorded(root):
    return json.loads((root / "recorded.json").read_text())


@pytest.fixture
def api(root, monkeypatch):
    api = LocalEvalApi(monkeypatch)
    api.add_slots(1)
    return api


@pytest.fixture
def ada(api, recorded):
    return TestClient(api.app, headers={"Authorization": f"Bearer {recorded['tokens']['ada']}"})


@pytest.fixture
def bo(api, recorded):
    return TestClient(api.app, headers={"Authorization": f"Bearer {recorded['tokens']['bo']}"})
