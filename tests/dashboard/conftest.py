"""A browser, and an API that runs in this process, each shared by the tests of one file."""

import itertools
import socket
import threading

import pytest
import uvicorn

from groundqa_common.db.tables import UserRole
from groundqa_common.web.tasks import asked_patience_s
from tests.support.browser import chromium
from tests.support.eval_api import LocalEvalApi
from tests.support.scenes import write_scene_recording

_user_numbers = itertools.count()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Its recordings are `scene.db` and `day2/run.db`."""
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as listener:
        api = LocalEvalApi(patch, home=tmp_path_factory.mktemp("server"))
        # The page waits only seconds for work to end, which is too few on a busy machine.
        api.app.dependency_overrides[asked_patience_s] = lambda: 600
        write_scene_recording(api.recording.parent / "day2/run.db", 4)
        api.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(api.app, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield api
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_user(api):
    def new_user(role=UserRole.member):
        client = api.sign_in(name := f"user{next(_user_numbers)}", role)
        client.name, client.token = name, client.headers["Authorization"].split()[1]
        return client

    return new_user


@pytest.fixture
def user(new_user):
    return new_user()
