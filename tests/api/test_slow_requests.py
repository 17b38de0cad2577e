"""Requests that take long: their steps are streamed, and they stop when their client leaves."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest
import pytest_asyncio
from fastapi import Request
from fastapi.responses import HTMLResponse
from structlog.testing import CapturingLogger

from groundqa import Client, steps
from groundqa.dataset.cases import load_cases
from groundqa.steps import Follower
from groundqa_common.web import areas, slow_requests
from groundqa_common.web.concurrency import LIMIT_DOWNLOADS
from tests.support.cluster import scene_spec
from tests.support.eval_api import list_models
from tests.support.eval_datasets import read_rows, write_dataset, write_rows
from tests.support.held_reading import HeldReading
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio
WITH_STEPS = {"Accept": steps.MEDIA_TYPE}
CHANGES = {"merge": 201, "upload": 201, "evaluation": 202}


@pytest_asyncio.fixture
async def ada(connect, monkeypatch):
    monkeypatch.setattr(slow_requests, "LINE_EVERY_S", 0.02)
    return await connect("ada")


@pytest_asyncio.fixture
async def street(ada, home):
    """A dataset of 12 cases."""
    write_dataset(home / "users/ada/datasets/street")
    list_models(home, "http://127.0.0.1:9/v1", "vlm")
    [dataset] = (await ada.get("/datasets")).json()["items"]
    return dataset


@pytest.fixture
def reading(monkeypatch):
    yield (held := HeldReading(monkeypatch))
    held.release()


@pytest.fixture
def requests(ada, street, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "street", "zip", street["output"])).read_bytes()
    build = ada.build_request
    return {
        "merge": build("POST", "/datasets", json={"name": "new", "datasets": [street["id"]]}),
        "upload": build("POST", "/datasets/upload?name=new", content=archive),
        "evaluation": build("POST", "/evals", json={"run_id": street["id"], "model": "vlm"}),
        "overview": build("GET", f"/datasets/{street['id']}/overview"),
    }


@asynccontextmanager
async def streamed_until_held(client, request):
    """Gives the lines that follow the one about the held case. The client then leaves."""
    request.headers.update(WITH_STEPS)
    response = await client.send(request, stream=True)
    assert (response.status_code, response.headers["Content-Type"]) == (200, steps.MEDIA_TYPE)
    assert response.headers["Cache-Control"] == "no-store"
    lines = (json.loads(line) async for line in response.aiter_lines())
    async for line in lines:
        if line["step"].startswith("Reading the cases") and line["done"] == 2:
            break
    assert line["total"] == 12
    yield lines
    await response.aclose()


async def last_of(lines):
    return [line async for line in lines][-1]


@pytest.mark.parametrize(("kind", "status"), [*CHANGES.items(), ("overview", 200)])
async def test_a_slow_request_sends_its_steps_and_then_its_answer(
    ada, requests, reading, kind, status
):
    async with streamed_until_held(ada, requests[kind]) as lines:
        reading.release()
        last = await last_of(lines)
    assert last["status"] == status
    made = {"overview": requests[kind].url, "evaluation": f"/evals/{last['body'].get('id')}"}
    again = (await ada.get(made.get(kind, f"/datasets/{last['body'].get('id')}"))).json()
    assert last["body"] == again


@pytest.mark.parametrize("kind", CHANGES)
async def test_a_change_stops_and_leaves_nothing_when_its_client_leaves(
    ada, requests, reading, home, monkeypatch, kind
):
    def files():
        return {path for path in home.glob("users/ada/**/*") if path.name[0] != "."}

    before = files()
    async with streamed_until_held(ada, requests[kind]):
        monkeypatch.setattr("groundqa_common.web.app.log", log := CapturingLogger())
    await until(lambda: log.calls)
    assert [call.kwargs["status"] for call in log.calls] == [400]
    assert reading.lines_read == [1, 2, 3]
    assert files() == before
    assert (await ada.get("/evals")).json()["total"] == 0

    reading.release()
    del requests[kind].headers["Accept"]
    assert (await ada.send(requests[kind])).status_code == CHANGES[kind]


@pytest.mark.parametrize("has_begun", [False, True])
async def test_an_export_that_is_sending_nothing_stops_when_its_client_leaves(
    ada, street, reading, monkeypatch, caplog, has_begun
):
    def files(selection, target):
        if has_begun:
            yield "first.txt", [b"first"]
        yield "count.txt", [b"%d" % len(list(selection.cases()))]

    monkeypatch.setattr("groundqa_api.datasets.downloads.export_files", files)
    download = asyncio.create_task(ada.get(f"/datasets/{street['id']}/export"))
    await until(lambda: 3 in reading.lines_read)
    download.cancel()
    await until(lambda: not LIMIT_DOWNLOADS.dependency._open)
    assert reading.lines_read == [1, 2, 3]
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_a_slow_export_is_a_zip_even_if_steps_are_accepted(ada, street, reading):
    path = f"/datasets/{street['id']}/export"
    download = asyncio.create_task(ada.get(path, headers=WITH_STEPS))
    await until(lambda: 3 in reading.lines_read)
    await asyncio.sleep(10 * slow_requests.LINE_EVERY_S)
    reading.release()
    assert "README.md" in ZipFile(BytesIO((await download).content)).namelist()


async def test_a_read_finishes_its_index_for_the_next_client(ada, requests, reading):
    async with streamed_until_held(ada, requests["overview"]):
        pass
    await asyncio.sleep(10 * slow_requests.LINE_EVERY_S)
    reading.release()
    assert (await ada.get(requests["overview"].url)).status_code == 200
    assert reading.lines_read == list(range(1, 13))


async def test_a_client_that_does_not_ask_for_steps_gets_the_plain_answer(ada, requests, reading):
    merging = asyncio.create_task(ada.send(requests["merge"]))
    await until(lambda: 3 in reading.lines_read)
    await asyncio.sleep(10 * slow_requests.LINE_EVERY_S)
    reading.release()
    merged = await merging
    assert merged.status_code == 201
    assert merged.headers["Location"] == f"/datasets/{merged.json()['id']}"


async def test_a_request_with_no_steps_keeps_its_status_and_headers(ada):
    signed_in = await ada.post("/session", headers=WITH_STEPS)
    assert signed_in.is_success
    assert "Set-Cookie" in signed_in.headers
    assert (await ada.get("/datasets/none", headers=WITH_STEPS)).status_code == 404


async def test_an_empty_body_that_is_read_late_is_still_read(api, ada):
    async def late(request: Request):
        steps.begin("Waiting")
        await asyncio.sleep(10 * slow_requests.LINE_EVERY_S)
        return len(await request.body())

    api.app.post("/test/late")(late)
    answer = await ada.post("/test/late", headers=WITH_STEPS)
    assert json.loads(answer.text.splitlines()[-1]) == {"status": 200, "body": 0}


async def test_a_file_is_not_sent_after_steps(api, ada, street, reading):
    def page():
        return HTMLResponse(f"{len(load_cases(Path(street['output'])))} cases")

    api.app.get("/test/page")(page)
    async with streamed_until_held(ada, ada.build_request("GET", "/test/page")) as lines:
        reading.release()
        assert (await last_of(lines))["status"] == 406


async def test_planning_an_evaluation_holds_up_only_the_next_evaluation(
    ada, requests, reading, street, monkeypatch
):
    monkeypatch.setattr(areas, "_UNREMARKED_WAIT_S", 0)
    blind = {"run_id": street["id"], "model": "vlm", "blind": True}
    async with streamed_until_held(ada, requests["evaluation"]) as first:
        assert (await ada.post("/runs", json=scene_spec("scene", 1))).status_code == 202
        assert (await ada.get(f"/datasets/{street['id']}/dataset")).status_code == 200
        async with ada.stream("POST", "/evals", json=blind, headers=WITH_STEPS) as waiting:
            second = (json.loads(line) async for line in waiting.aiter_lines())
            assert (await anext(second))["step"] == "Waiting for an earlier request"
            reading.release()
            assert [(await last_of(lines))["status"] for lines in (first, second)] == [202, 202]


@pytest.mark.parametrize("kind", ["merge", "evaluation"])
async def test_work_on_a_dataset_that_is_deleted_meanwhile_says_so(
    ada, requests, reading, street, home, kind
):
    async with streamed_until_held(ada, requests[kind]) as lines:
        assert (await ada.delete(f"/datasets/{street['id']}")).status_code == 204
        reading.release()
        assert (await last_of(lines))["status"] == 404
    assert not any(home.glob("users/ada/*/*"))


async def test_of_requests_left_while_waiting_only_those_with_no_body_are_finished(
    ada, home, monkeypatch
):
    monkeypatch.setattr(areas, "_UNREMARKED_WAIT_S", 0)
    run = (await ada.post("/runs", json=scene_spec("scene", 1))).headers["Location"]
    await ada.post(f"{run}/cancel")
    monkeypatch.setattr("groundqa_common.web.app.log", log := CapturingLogger())
    followers = [Follower(), Follower()]
    monkeypatch.setattr(steps, "Follower", partial(next, iter(followers)))
    with areas.holding(home / "users/ada/.lock"):
        for method, path, body in (
            ("POST", f"{run}/retry", None),
            ("PUT", "/recordings/a.db", b"a"),
        ):
            async with ada.stream(method, path, content=body, headers=WITH_STEPS) as waiting:
                assert "Waiting for an earlier request" in await anext(waiting.aiter_lines())
        await until(lambda: followers[1].has_left)
    await until(lambda: len(log.calls) == 2)
    assert (await ada.get(run)).json()["status"] == "queued"
    assert not (home / "users/ada/recordings/a.db").exists()


@pytest.mark.parametrize("is_damaged", [False, True])
async def test_the_python_client_gives_the_answer_that_follows_the_steps(
    ada, street, reading, is_damaged
):
    labels = Path(street["output"], "labels.jsonl")
    write_rows(labels, read_rows(labels)[: 11 if is_damaged else 12])
    with Client(str(ada.base_url), ada.headers["Authorization"].split()[1]) as client:
        merging = asyncio.create_task(asyncio.to_thread(client.merge, "new", [street["id"]]))
        await until(lambda: 3 in reading.lines_read)
        await asyncio.sleep(10 * slow_requests.LINE_EVERY_S)
        reading.release()
        if is_damaged:
            with pytest.raises(Client.Refused, match="'go2-3-count' has no label"):
                await merging
        else:
            assert (await merging)["case_count"] == 12
