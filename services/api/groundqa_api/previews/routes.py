"""/previews"""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from groundqa.chat.catalog import default_author, is_local, listed_hosts, listed_models
from groundqa.errors import InputError
from groundqa.files.images import encode_jpeg
from groundqa.files.text import parse_json_or_yaml
from groundqa.observation.vocabulary import findable
from groundqa.sources.contents import RecordingSummary
from groundqa.sources.distinct import count_distinct
from groundqa.sources.overlay import draw_overlay
from groundqa.sources.registry import OPTIONS, Option, RecordingOptions, open_source
from groundqa.sources.stepping import frames_between
from groundqa.sources.summary import summarise
from groundqa.spec import MAX_INDEX, MAX_SPEC_CHARS, PathText, parse_spec
from groundqa_api.previews import names
from groundqa_api.recordings.service import find_recording, with_files_found
from groundqa_common.queue import tasks
from groundqa_common.web.areas import UserArea
from groundqa_common.web.bodies import documented_as, json_body
from groundqa_common.web.concurrency import LIMIT_PREVIEWS
from groundqa_common.web.dependencies import CurrentUser, Server

router = APIRouter(prefix="/previews", tags=["previews"], dependencies=[LIMIT_PREVIEWS])


class Reading(RecordingOptions):
    """The keys of a spec that say how its recording is read."""

    model_config = ConfigDict(strict=False)  # a query has only text

    recording: PathText


class FrameReading(Reading):
    frame: int = Field(default=0, ge=0, le=MAX_INDEX)


class RangeReading(Reading):
    start_index: int = Field(default=0, ge=0, le=MAX_INDEX)
    stop_index: int = Field(default=MAX_INDEX, ge=1, le=MAX_INDEX)
    stride: int = Field(default=1, ge=1, le=MAX_INDEX)


class DistinctViews(BaseModel):
    frame_count: int
    distinct_count: int = Field(description="How many of them `distinct_views` keeps.")
    is_estimate: bool = Field(description="Of a long recording, only samples are compared.")


class Authors(BaseModel):
    models: list[str] = Field(description="What a spec may give as `author_model`.")
    picture_hosts: dict[str, str] = Field(description="Where each of them gets the frames.")
    default_author: str | None = Field(description="Of a spec with no `objects` or `author_model`.")
    default_objects: list[str] = Field(description="The names that a run with no author tries.")


class SpecText(BaseModel):
    text: str = Field(max_length=MAX_SPEC_CHARS, description="JSON or YAML.")


@router.get("/options")
def list_options(_: CurrentUser) -> list[Option]:
    """The keys of a spec that say how its recording is read, and the formats that take each."""
    return list(OPTIONS.values())


@router.get("/recording")
def inspect_recording(
    server: Server, user: CurrentUser, reading: Annotated[Reading, Query()]
) -> RecordingSummary:
    """What `groundqa inspect` says."""
    return summarise(*_located(UserArea(server.settings, user), reading), confined=True)


@router.get("/overlay", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def overlay(
    server: Server, user: CurrentUser, reading: Annotated[FrameReading, Query()]
) -> Response:
    """A frame with its point cloud drawn on it, to check the calibration by."""
    frames = open_source(*_located(UserArea(server.settings, user), reading), confined=True)
    if reading.frame >= frames.frame_count:
        raise InputError(f"there are {frames.frame_count} frames; give an index below that")
    picture = draw_overlay(frames.load_without_pose(reading.frame))
    return Response(encode_jpeg(picture, quality=85), media_type="image/jpeg")


@router.get("/distinct-views")
def distinct_views(
    server: Server, user: CurrentUser, reading: Annotated[RangeReading, Query()]
) -> DistinctViews:
    source = open_source(*_located(UserArea(server.settings, user), reading), confined=True)
    chosen = range(source.frame_count)[reading.start_index : reading.stop_index]
    indices = frames_between(chosen.start, chosen.stop, reading.stride, source.views_per_image)
    count, is_estimate = count_distinct(source, indices)
    return DistinctViews(frame_count=len(indices), distinct_count=count, is_estimate=is_estimate)


@router.post("/names", status_code=202)
def find_names(
    server: Server, user: CurrentUser, reading: Annotated[Reading, Query()], response: Response
) -> names.Names:
    """Start to find the names that a run with no `objects` would ask about."""
    area = UserArea(server.settings, user)
    with area.locked():
        recording, options = _located(area, reading)
    preview = names.NamePreview(recording=recording, options=options)
    with server.database.write() as session:
        task = names.submit(session, user, preview)
        response.headers["Location"] = f"/previews/names/{task.id}"
        return names.names_view(session, task)


@router.get("/names/{id}")
def get_names(server: Server, user: CurrentUser, id: str) -> names.Names:
    """How far the search has come, and then each name with a crop."""
    with server.database.read() as session:
        return names.names_view(session, tasks.get_own(session, user, id))


@router.get("/authors")
def list_authors(server: Server, _: CurrentUser) -> Authors:
    models = [name for name in listed_models(server.settings) if not is_local(name)]
    return Authors(
        models=models,
        picture_hosts=listed_hosts(server.settings),
        default_author=default_author(server.settings),
        default_objects=list(findable()),
    )


@router.post("/spec", openapi_extra=documented_as(SpecText))
def read_spec(spec: Annotated[SpecText, Depends(json_body(SpecText))]) -> dict[str, Any]:
    """Check the text of a spec file, and give the keys that it sets."""
    return parse_spec(parse_json_or_yaml(spec.text, "spec")).model_dump(exclude_unset=True)


def _located(area: UserArea, reading: Reading) -> tuple[Path, RecordingOptions]:
    options = RecordingOptions(**reading.model_dump(include=set(OPTIONS)))
    return find_recording(area, reading.recording), with_files_found(area, options)
