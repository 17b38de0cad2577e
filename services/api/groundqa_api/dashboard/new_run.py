"""What only the new-run form asks for. These routes are no part of the public API."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from groundqa.errors import InputError
from groundqa.files.text import parse_json, parse_json_or_yaml
from groundqa.questions.registry import families, family_groups
from groundqa.sources.registry import FILE_KEYS, OPTIONS
from groundqa.spec import DEFAULT_FAMILIES, MAX_SPEC_CHARS, parse_spec, request_in
from groundqa_api.dashboard.forecast import Forecast, forecast
from groundqa_api.recordings.service import find_file, find_recording, names_and_paths
from groundqa_common.errors import NotFound
from groundqa_common.web.areas import UserArea
from groundqa_common.web.bodies import json_body
from groundqa_common.web.concurrency import LIMIT_PREVIEWS
from groundqa_common.web.dependencies import CurrentUser, Server

router = APIRouter(prefix="/dashboard")

MAX_PASTED_BYTES = 2 << 20


class Pasted(BaseModel):
    text: str


class Filled(BaseModel):
    spec: dict[str, Any]


@router.get("/form")
def describe_form(_: CurrentUser) -> dict[str, Any]:
    """The families to choose from, and what a spec means by each key that it leaves out."""
    defaults = parse_spec({"recording": "-"}).model_dump(exclude={"recording"})
    return {
        "families": [
            {
                "name": name,
                "template": family.template,
                "answer_type": family.answer_type,
                "needs": family.needs,
            }
            for name, family in families().items()
        ],
        "groups": family_groups(),
        "defaults": defaults | {"families": DEFAULT_FAMILIES},
    }


@router.get("/flags")
def list_flags(_: CurrentUser) -> dict[str, str]:
    """The form's label for each flag that a message about a recording may name."""
    return {option.flag: option.label for option in OPTIONS.values()}


@router.get("/files")
def list_files(server: Server, user: CurrentUser) -> list[dict[str, Any]]:
    """The user's uploads that are not recordings: calibrations and masks."""
    files = _option_files(UserArea(server.settings, user))
    return [{"name": name, "size_bytes": path.stat().st_size} for name, path in files.items()]


@router.get("/files/{name}")
def show_file(server: Server, user: CurrentUser, name: str) -> FileResponse:
    path = _option_files(UserArea(server.settings, user)).get(name)
    if path is None:
        raise NotFound(f"you have no upload named {name[:80]!r}")
    media_type = "image/png" if path.suffix.lower() == ".png" else "text/plain"
    return FileResponse(path, media_type=media_type, headers={"Content-Security-Policy": "sandbox"})


@router.post("/spec", dependencies=[LIMIT_PREVIEWS])
def read_pasted_spec(
    server: Server,
    user: CurrentUser,
    pasted: Annotated[Pasted, Depends(json_body(Pasted, MAX_PASTED_BYTES))],
) -> Response:
    """Give the keys of a spec or of a `run.json`, even if they are wrong.

    Its files are named as the form lists them, after being found as `POST /runs` finds them.
    """
    if len(pasted.text) > MAX_SPEC_CHARS:  # only run.json is so long, and YAML is slow to read
        fields = parse_json(pasted.text, "the text")
    else:
        fields = parse_json_or_yaml(pasted.text, "the text")
    if not (isinstance(fields, dict) and isinstance(spec := request_in(fields), dict)):
        raise InputError('give keys and values, such as {"recording": "run.db"}')
    area = UserArea(server.settings, user)
    for key in ("recording", "output", *FILE_KEYS):
        if isinstance(name := spec.get(key), str) and name:
            with suppress(InputError):  # the forecast says what is wrong with it
                spec[key] = _listed_name(area, key, name)
    # YAML also has values that JSON lacks, such as .nan, and the form shows them as text.
    plain = json.loads(json.dumps(spec, default=str, skipkeys=True), parse_constant=str)
    return Response(json.dumps({"spec": plain}), media_type="application/json")


@router.post("/forecast", dependencies=[LIMIT_PREVIEWS])
def forecast_run(
    server: Server,
    user: CurrentUser,
    filled: Annotated[Filled, Depends(json_body(Filled, MAX_SPEC_CHARS))],
) -> Forecast:
    return forecast(server, user, filled.spec)


def _listed_name(area: UserArea, key: str, name: str) -> str:
    """The shortest name that finds the same file. One that an upload hides keeps its path."""
    if key == "output":
        return area.dataset(name).name
    find = find_recording if key == "recording" else find_file
    path = find(area, name)
    folders = (folder.resolve() for folder in area.recording_folders)
    names = (path.relative_to(folder) for folder in folders if path.is_relative_to(folder))
    return str(next((short for short in names if find(area, str(short)) == path), path))


def _option_files(area: UserArea) -> dict[str, Path]:
    recordings = names_and_paths(area)
    paths = sorted(path for path in area.uploads.glob("[!.]*") if path.name not in recordings)
    return {path.name: path for path in paths if path.is_file() and not path.is_symlink()}
