"""/recordings"""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from groundqa_api.recordings import service
from groundqa_common.web.areas import UserArea, size_on_disk
from groundqa_common.web.bodies import BINARY_BODY
from groundqa_common.web.concurrency import LIMIT_UPLOADS
from groundqa_common.web.dependencies import CurrentUser, Page, Paging, Server
from groundqa_common.web.tasks import Patience, TaskState, unfinished, wait_for

router = APIRouter(prefix="/recordings", tags=["recordings"])


class Recording(BaseModel):
    name: str = Field(description="What to give as a spec's `recording`.")
    size_bytes: int
    uploaded: bool = Field(description="Whether it is your own upload, which no one else sees.")
    task: TaskState | None = Field(default=None, description="That is still unpacking it.")


@router.get("")
def list_recordings(server: Server, user: CurrentUser, paging: Paging) -> Page[Recording]:
    area = UserArea(server.settings, user)
    found = list(service.names_and_paths(area).items())
    items = [
        Recording(
            name=name, size_bytes=size_on_disk(path.resolve()), uploaded=path.parent == area.uploads
        )
        for name, path in found[paging.offset :][: paging.limit]
    ]
    return Page(items=items, total=len(found))


@router.put("/{name}", status_code=201, dependencies=[LIMIT_UPLOADS], openapi_extra=BINARY_BODY)
async def upload_recording(
    server: Server,
    user: CurrentUser,
    name: str,
    request: Request,
    response: Response,
    patience_s: Patience,
    replace: Annotated[
        bool, Query(description="Take the place of your upload of this name, once this is whole.")
    ] = False,
) -> Recording:
    """The body is the file itself: a recording, a zip of a folder, a calibration or a mask.

    A zip that is not unpacked in time is answered with 202.
    """
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the file itself, as `curl -T FILE` does, not a form")
    path, task = await service.store_upload(server, user, name, request, replace=replace)
    unpacking = task and await unfinished(server, task, patience_s)
    if unpacking:
        response.status_code = 202
    size_bytes = await run_in_threadpool(size_on_disk, path)
    return Recording(name=path.name, size_bytes=size_bytes, uploaded=True, task=unpacking)


@router.delete("/{name}", status_code=204)
async def delete_recording(
    server: Server, user: CurrentUser, name: str, patience_s: Patience
) -> None:
    """Delete one of your uploads."""
    deletion = await run_in_threadpool(service.delete_upload, server, user, name)
    await wait_for(server, deletion, patience_s)
