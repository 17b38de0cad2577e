"""Requests that overlap or are cut short, against Uvicorn on a real socket."""

import asyncio
import errno
import itertools
import threading

import pytest
import pytest_asyncio
from fastapi.responses import StreamingResponse

from groundqa_api.previews import routes as previews
from groundqa_common.accounts import users
from groundqa_common.web.concurrency import LIMIT_DOWNLOADS
from tests.support.api import LocalApi
from tests.support.eval_datasets import write_dataset
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio
MB = 1 << 20


@pytest.fixture
def api(monkeypatch):
    return LocalApi(monkeypatch, user_quota_mb=3)


@pytest_asyncio.fixture
async def ada(connect):
    return await connect("ada")


def unfinished_uploads(home):
    return list(home.glob("users/ada/.incoming/*/body"))


async def upload_together(client, home, uploads):
    """Each (name, body) is half sent before any is finished. Returns the statuses."""
    all_begun = asyncio.Event()

    async def halves(body):
        yield body[:1]
        await all_begun.wait()
        yield body[1:]

    requests = [client.put(f"/recordings/{name}", content=halves(body)) for name, body in uploads]
    responses = asyncio.gather(*requests)
    await until(lambda: len(unfinished_uploads(home)) == len(uploads))
    all_begun.set()
    return [response.status_code for response in await responses]


async def test_of_uploads_with_one_name_one_is_kept_and_the_others_are_told(ada, home):
    bodies = [b"first", b"second", b"third"]
    statuses = await upload_together(ada, home, [("a.db", body) for body in bodies])
    assert sorted(statuses) == [201, 409, 409]
    assert (home / "users/ada/recordings/a.db").read_bytes() == bodies[statuses.index(201)]


async def test_uploads_cannot_pass_the_quota_together_or_alone(api, ada, home):
    statuses = await upload_together(ada, home, [(f"{name}.db", bytes(2 * MB)) for name in "ab"])
    assert 507 in statuses
    assert (await ada.get("/me/disk")).json()["total_bytes"] <= 2 * MB

    refused = await ada.put("/recordings/c.db", content=bytes(4 * MB))
    assert (refused.status_code, "quota of 3 MB" in refused.json()["detail"]) == (507, True)
    api.do(lambda session: setattr(users.get_user(session, "ada"), "quota_mb", 10))
    assert (await ada.put("/recordings/c.db", content=bytes(4 * MB))).status_code == 201
    assert (await ada.get("/me/disk")).json()["quota_bytes"] == 10 * MB


async def test_an_upload_counts_while_it_lasts_and_leaves_nothing_if_dropped(ada, home):
    async def stalling():
        yield bytes(MB)
        await asyncio.Event().wait()

    upload = asyncio.create_task(ada.put("/recordings/a.db", content=stalling()))
    await until(lambda: any(body.stat().st_size > MB / 2 for body in unfinished_uploads(home)))
    assert (await ada.get("/me/disk")).json()["total_bytes"] > MB / 2
    upload.cancel()
    await until(lambda: not any(home.glob("users/ada/.incoming/*")))
    assert (await ada.put("/recordings/a.db", content=b"again")).status_code == 201


async def test_what_a_killed_server_left_of_an_upload_is_removed(ada, home):
    for name in (".incoming/0123456789abcdef/body", "recordings/.0123456789abcdef.partial"):
        (left := home / "users/ada" / name).parent.mkdir(parents=True)
        left.write_bytes(bytes(MB))
    assert (await ada.get("/me/disk")).json()["total_bytes"] == 0


async def test_one_users_previews_take_turns_and_hold_up_no_one(connect, ada, monkeypatch):
    begun, may_end = [], threading.Event()

    def listed_models(_):
        begun.append(True)
        may_end.wait(60)
        return []

    monkeypatch.setattr(previews, "listed_models", listed_models)
    requests = [asyncio.create_task(ada.get("/previews/authors")) for _ in range(18)]
    await until(lambda: sum(request.done() for request in requests) == 2 == len(begun))
    assert (await (await connect("bo")).get("/previews/options")).status_code == 200
    assert len(begun) == 2
    may_end.set()
    statuses = sorted(response.status_code for response in await asyncio.gather(*requests))
    assert statuses == [200] * 16 + [429] * 2


async def test_a_dropped_download_stops_and_gives_up_its_place(api, ada):
    def endless():
        return StreamingResponse(iter(lambda: bytes(MB), None))

    api.app.get("/test/endless", dependencies=[LIMIT_DOWNLOADS])(endless)
    request = ada.build_request("GET", "/test/endless")
    downloads = [await ada.send(request, stream=True) for _ in range(5)]
    assert [download.status_code for download in downloads] == [200] * 4 + [429]
    for download in downloads:
        await download.aclose()
    await until(lambda: not LIMIT_DOWNLOADS.dependency._open)


@pytest.mark.parametrize("piece", [bytes(MB), b""], ids=["sending", "preparing"])
async def test_an_export_is_no_longer_made_once_its_client_leaves(
    api, ada, home, monkeypatch, piece
):
    snapshots = []

    def endless(selection, target):
        snapshots.append(selection.snapshot)
        yield "endless.jpg", itertools.repeat(piece)

    monkeypatch.setattr("groundqa_api.datasets.downloads.export_files", endless)
    write_dataset(home / "users/ada/datasets/large")
    [dataset] = (await ada.get("/datasets")).json()["items"]
    async with ada.stream("GET", f"/datasets/{dataset['id']}/export") as download:
        assert snapshots[0].exists()
        assert (await anext(download.aiter_bytes())).startswith(b"PK")
    await until(lambda: not snapshots[0].exists())


@pytest.mark.parametrize(("error", "status"), [(KeyError(), 500), (OSError(errno.ENOSPC, ""), 507)])
async def test_a_connection_outlives_a_failed_request(api, ada, error, status):
    def failing():
        raise error

    api.app.post("/test/failing")(failing)
    responses = [await ada.post("/test/failing", content=bytes(MB)), await ada.get("/healthz")]
    assert [response.status_code for response in responses] == [status, 200]
    assert len({id(response.extensions["network_stream"]) for response in responses}) == 1
