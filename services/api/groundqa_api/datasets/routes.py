"""/datasets"""

from typing import Annotated, Any, Literal

import structlog
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from groundqa.chat.points import PointFormat
from groundqa.dataset.exports.export import export_name
from groundqa.dataset.exports.selection import Selection
from groundqa_api.datasets import service
from groundqa_api.datasets.downloads import (
    ZipResponse,
    exported_files,
    folder_files,
    stop_with_its_client,
)
from groundqa_api.datasets.schemas import Dataset, MergeRequest, dataset_view
from groundqa_common import datasets
from groundqa_common.db import tables
from groundqa_common.web import uploads
from groundqa_common.web.areas import UserArea
from groundqa_common.web.bodies import BINARY_BODY, documented_as, json_body
from groundqa_common.web.concurrency import LIMIT_DOWNLOADS, LIMIT_UPLOADS
from groundqa_common.web.dependencies import (
    CurrentUser,
    Page,
    Paging,
    Resources,
    Server,
    VisibleDataset,
)
from groundqa_common.web.tasks import Patience, error_of, wait_for

router = APIRouter(prefix="/datasets", tags=["datasets"])
downloads = APIRouter(  # under a dataset
    tags=["datasets"], dependencies=[LIMIT_DOWNLOADS, Depends(stop_with_its_client)]
)
log = structlog.get_logger()

_BUILT: dict[str, Any] = {
    "status_code": 201,
    "responses": {202: {"model": Dataset, "description": "It is still being built."}},
}
_ZIP: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {"application/zip": {}}}},
}


@router.get("")
def list_datasets(
    server: Server,
    user: CurrentUser,
    paging: Paging,
    output: Annotated[
        str | None,
        Query(max_length=4096, description="Only the one that your run with this output extends."),
    ] = None,
) -> Page[Dataset]:
    """Your datasets and those shared with the lab, newest first. An admin sees all."""
    service.adopt_folders(server, user)
    with server.database.read() as session:
        if output is None:
            found, total = datasets.list_visible(session, user, paging.offset, paging.limit)
        else:
            extended = datasets.at_path(session, UserArea(server.settings, user).dataset(output))
            found, total = ([extended], 1) if extended else ([], 0)
        return Page(items=[dataset_view(session, dataset) for dataset in found], total=total)


@router.post("", **_BUILT, openapi_extra=documented_as(MergeRequest))
async def merge_datasets(
    server: Server,
    user: CurrentUser,
    request: Annotated[MergeRequest, Depends(json_body(MergeRequest))],
    response: Response,
    patience_s: Patience,
) -> Dataset:
    """Merge datasets into a new one of your own, as `groundqa merge` does."""
    task = await run_in_threadpool(service.start_merge, server, user, request)
    return await _built(server, task, patience_s, response)


@router.post("/upload", **_BUILT, dependencies=[LIMIT_UPLOADS], openapi_extra=BINARY_BODY)
async def upload_dataset(
    server: Server,
    user: CurrentUser,
    name: Annotated[str, Query(max_length=200)],
    request: Request,
    response: Response,
    patience_s: Patience,
) -> Dataset:
    """Add a dataset that was made elsewhere. The body is a zip of its folder."""
    await run_in_threadpool(service.check_may_start, server, user, name)
    async with uploads.received(server, user, request) as body:
        task = await run_in_threadpool(service.start_upload, server, user, name, body)
    return await _built(server, task, patience_s, response)


@router.get("/{id}")
def get_dataset(server: Server, dataset: VisibleDataset) -> Dataset:
    with server.database.read() as session:
        return dataset_view(session, dataset)


@router.put("/{id}/share")
def share_dataset(server: Server, user: CurrentUser, id: str) -> Dataset:
    """Let every user read, review and evaluate the dataset, its labels and its runs included."""
    return _set_shared(server, user, id, shared=True)


@router.delete("/{id}/share")
def unshare_dataset(server: Server, user: CurrentUser, id: str) -> Dataset:
    """Other members' evaluations under way are cancelled. Their merged copies stay theirs."""
    return _set_shared(server, user, id, shared=False)


@router.delete("/{id}", status_code=204)
async def delete_dataset(
    server: Server, user: CurrentUser, dataset: VisibleDataset, patience_s: Patience
) -> None:
    """Delete the folder, its reviews and its runs, or stop the merge or the upload that builds it.

    Evaluations under way are cancelled. Finished ones keep their reports and their leaderboard.
    """
    deletion = await run_in_threadpool(service.delete, server, user, dataset)
    await wait_for(server, deletion, patience_s)


@downloads.get("/dataset", **_ZIP)
def download_dataset(server: Server, dataset: VisibleDataset) -> StreamingResponse:
    """The dataset's folder as a zip, with its private labels and audit."""
    return ZipResponse(folder_files(server, dataset), dataset.name)


@downloads.get("/export", **_ZIP)
def export(
    server: Server,
    dataset: VisibleDataset,
    format: Literal["hf", "inspect", "vlmevalkit", "llava"] = "hf",
    split: Annotated[str | None, Query(max_length=200)] = None,
    license: Annotated[str | None, Query(max_length=500, description="For the card.")] = None,
    generated_labels: Annotated[bool, Query(description="Ignore the reviews.")] = False,
    points: Annotated[PointFormat, Query(description="How a point is written.")] = "pixels",
    worked_answers: Annotated[
        bool, Query(description="Begin each training reply with the boxes and the measurement.")
    ] = False,
) -> StreamingResponse:
    """What `groundqa export` writes, as a zip."""
    root = datasets.folder(dataset)
    selection = Selection(root, split, generated_labels, license, points, worked_answers)
    return ZipResponse(
        exported_files(server, dataset, format, selection),
        export_name(dataset.name, selection, format),
    )


async def _built(
    server: Resources, task: tables.Batch, patience_s: float, response: Response
) -> Dataset:
    def view() -> Dataset:
        with server.database.read() as session:
            dataset = session.get_one(tables.Dataset, task.dataset_id)
            datasets.check_not_deleted(session, dataset)
            return dataset_view(session, dataset)

    log.info("building", dataset_id=task.dataset_id, user=task.user.name)
    task = await wait_for(server, task, patience_s)
    if task.status == tables.Status.failed:
        await run_in_threadpool(service.forget_failed, server, task)
        raise error_of(task)
    dataset = await run_in_threadpool(view)
    response.status_code = 202 if dataset.task else 201
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


def _set_shared(server: Resources, user: tables.User, id: str, *, shared: bool) -> Dataset:
    with server.database.write() as session:
        dataset = datasets.get_controlled(session, user, id)
        datasets.set_shared(session, dataset, shared=shared)
    return get_dataset(server, dataset)
