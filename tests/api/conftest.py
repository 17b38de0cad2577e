import asyncio
import socket
from contextlib import AsyncExitStack

import httpx
import pytest
import pytest_asyncio
import uvicorn

from groundqa_common.accounts import users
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


@pytest_asyncio.fixture
async def connect(api):
    """Makes a client for a new user, of Uvicorn on a real socket."""
    server = uvicorn.Server(uvicorn.Config(api.app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        async with AsyncExitStack() as clients:

            async def connect(name):
                token = api.do(lambda s: users.issue_token(s, users.add_user(s, name)))
                options = {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False}
                client = httpx.AsyncClient(base_url=url, timeout=60, **options)
                return await clients.enter_async_context(client)

            yield connect
        server.should_exit = True
        await serving
