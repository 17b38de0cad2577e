"""Under a dataset: /objects"""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Response
from fastapi.concurrency import run_in_threadpool

from groundqa.dataset import layout
from groundqa.files.images import decode_image
from groundqa.geometry.boxes import Box
from groundqa.spec import MAX_INDEX
from groundqa_api.objects import service
from groundqa_api.objects.crops import close_up
from groundqa_api.objects.schemas import NewVerdicts, ObjectMap
from groundqa_api.questions.routes import PICTURE_HEADERS, find_picture
from groundqa_common import datasets
from groundqa_common.web.bodies import documented_as, json_body
from groundqa_common.web.dependencies import CurrentUser, Server, VisibleDataset
from groundqa_common.web.tasks import Patience, unfinished

router = APIRouter(prefix="/objects", tags=["objects"])


def _page(
    offset: Annotated[int, Query(ge=0, le=MAX_INDEX)] = 0,
    limit: Annotated[int | None, Query(ge=1, le=MAX_INDEX, description="By default, all.")] = None,
) -> slice:
    return slice(offset, limit and offset + limit)


Paged = Annotated[slice, Depends(_page)]


@router.get("")
def list_objects(server: Server, dataset: VisibleDataset, page: Paged) -> ObjectMap:
    """The objects of the dataset's map, with the verdicts on them, or why it has no map."""
    return service.object_map(server, dataset, page)


@router.post(
    "",
    openapi_extra=documented_as(NewVerdicts),
    responses={202: {"model": ObjectMap, "description": "The labels are still being made."}},
)
async def judge_objects(
    server: Server,
    user: CurrentUser,
    dataset: VisibleDataset,
    given: Annotated[NewVerdicts, Depends(json_body(NewVerdicts))],
    response: Response,
    patience_s: Patience,
    page: Paged,
) -> ObjectMap:
    """Name, reject or join objects, and make the labels again. All who see a dataset may."""
    task = await run_in_threadpool(service.submit, server, user, dataset, given.verdicts)
    state = await unfinished(server, task, patience_s)
    response.status_code = 202 if state else 200
    view = await run_in_threadpool(service.object_map, server, dataset, page)
    return view.model_copy(update={"task": state})


@router.get(
    "/map.svg", response_class=Response, responses={200: {"content": {"image/svg+xml": {}}}}
)
def draw_map(server: Server, dataset: VisibleDataset) -> Response:
    """The map from above, with the robot's path."""
    headers = {"Cache-Control": "no-store", "Content-Security-Policy": "default-src 'none'"}
    svg = service.drawing(server, dataset).encode(errors="replace")
    return Response(svg, 200, headers, "image/svg+xml")


@router.get(
    "/crops/{frame}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def get_crop(
    dataset: VisibleDataset,
    frame: Annotated[int, Path(ge=0, le=MAX_INDEX)],
    box: Annotated[
        str,
        Query(
            pattern=r"^([0-9]{1,5},){3}[0-9]{1,5}$",
            description="Left, top, right and bottom, in pixels.",
        ),
    ],
) -> Response:
    """A close-up of a box in a frame. Each object's `crops` give such addresses."""
    picture = find_picture(datasets.folder(dataset), layout.image_path(frame))
    jpeg = close_up(decode_image(picture.read_bytes()), Box(*map(int, box.split(","))))
    return Response(jpeg, 200, PICTURE_HEADERS, "image/jpeg")
