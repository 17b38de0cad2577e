"""The request for a dataset, as a spec file, flags or the body of `POST /runs` give it."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
)

from groundqa.errors import InputError, refusing_invalid
from groundqa.files.text import parse_json_or_yaml, parse_yaml, read_text
from groundqa.sources.registry import RecordingOptions

MAX_SPEC_CHARS = 64 << 10
MAX_RUN_RECORD_BYTES = 16 << 20
MAX_OBJECTS = 64
MAX_NAME_CHARS = 80
MAX_INDEX = 2**31 - 1
DEFAULT_FAMILIES = (
    "presence",
    "visible_count",
    "horizontal_direction",
    "camera_range",
    "within_distance",
    "compare_nearest_by_side",
    "compare_left_right",
)


def _plain_text(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    if any(ord(character) < 32 or 0xD800 <= ord(character) <= 0xDFFF for character in text):
        raise ValueError("must not hold control characters; in JSON, write \\\\ for a backslash")
    return text


def single_spaced(text: str) -> str:
    return _plain_text(" ".join(text.split()))


def _without_point(value: object) -> object:
    """Scripts and spreadsheets write 20 as 20.0, which JSON Schema too counts as an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Index = Annotated[int, Field(ge=0, le=MAX_INDEX), BeforeValidator(_without_point)]
Count = Annotated[int, Field(ge=1, le=MAX_INDEX), BeforeValidator(_without_point)]
PathText = Annotated[str, Field(max_length=4096), AfterValidator(_plain_text)]
ModelName = Annotated[str, Field(max_length=200), AfterValidator(_plain_text)]
ObjectName = Annotated[str, Field(max_length=MAX_NAME_CHARS), AfterValidator(single_spaced)]
Families = Annotated[
    list[ObjectName],
    Field(min_length=1, max_length=MAX_OBJECTS),
    BeforeValidator(lambda value: [value] if value == "all" else value),
]
Metres = Annotated[float, Field(ge=0.001, le=10_000, allow_inf_nan=False)]


class Grounding(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    min_mask_area_px: Count = 128
    min_foreground_points: Count = 3


class Robot(BaseModel):
    """The size of the robot that `clear_path` asks about."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    width_m: float = Field(default=0.6, ge=0.2, le=10)
    height_m: float = Field(default=0.5, ge=0.2, le=10)


class RunSpec(RecordingOptions):
    """A reproducible request for a dataset. Only `recording` is required."""

    recording: PathText
    start_index: Index = 0
    stop_index: Count | None = None
    stride: Count = 1
    distinct_views: bool = False
    observe_all: bool = False
    map: bool = True
    twins: bool = True
    test_share: float | None = Field(default=None, ge=0.01, le=0.99, allow_inf_nan=False)
    question_mode: Literal["constrained", "agentic"] = "constrained"
    grounding: Grounding = Grounding()
    output: PathText | None = None
    objects: list[ObjectName] | None = Field(default=None, min_length=1, max_length=MAX_OBJECTS)
    families: Families | None = None
    robot: Robot = Robot()
    author_model: ModelName | None = None
    oracle_model: ModelName | None = None
    range_edges_m: list[Metres] | None = Field(default=None, min_length=1, max_length=9)
    gates: Literal["careful", "literal"] = "careful"

    @property
    def recording_options(self) -> RecordingOptions:
        return RecordingOptions(**self.model_dump(include=set(RecordingOptions.model_fields)))

    @field_validator("objects")
    @classmethod
    def _without_repeats(cls, objects: list[str] | None) -> list[str] | None:
        first_spellings: dict[str, str] = {}
        for name in objects or ():
            first_spellings.setdefault(name.casefold(), name)
        return list(first_spellings.values()) or None

    @field_validator("range_edges_m")
    @classmethod
    def _rising(cls, edges_m: list[float] | None) -> list[float] | None:
        if any(far - near < 0.001 for near, far in pairwise(edges_m or ())):
            raise ValueError("the edges must rise, as in 1, 2, 4")
        return edges_m

    @field_validator("stop_index")
    @classmethod
    def _after_start(cls, stop_index: int | None, earlier: ValidationInfo) -> int | None:
        if stop_index is not None and stop_index <= earlier.data.get("start_index", 0):
            raise ValueError("it is exclusive, so it must be greater than `start_index`")
        return stop_index

    @field_validator("objects")
    @classmethod
    def _not_agentic(cls, objects: list[str] | None, earlier: ValidationInfo) -> list[str] | None:
        if objects and earlier.data.get("question_mode") == "agentic":
            raise ValueError("agentic questions are written by a language model; remove `objects`")
        return objects

    @field_validator("author_model")
    @classmethod
    def _only_author(cls, model: str | None, earlier: ValidationInfo) -> str | None:
        if model and earlier.data.get("objects"):
            raise ValueError("give `objects` or `author_model`, not both: each chooses the author")
        return model

    @field_validator("oracle_model")
    @classmethod
    def _only_agentic(cls, model: str | None, earlier: ValidationInfo) -> str | None:
        if model and earlier.data.get("question_mode") == "constrained":
            raise ValueError("it is used only when `question_mode` is agentic")
        return model


def parse_spec(fields: Any, source: object = "spec") -> RunSpec:
    if not isinstance(fields, dict):
        raise InputError(f'{source}: expected keys and values, such as {{"recording": "run.db"}}')
    with refusing_invalid(source):
        return RunSpec.model_validate(request_in(fields))


def request_in(fields: dict[str, Any]) -> Any:
    """The request in a dataset's `audit/run.json`. Any other fields are the request itself."""
    return fields["generation"] if {"generation", "identity"} <= fields.keys() else fields


def load_spec(path: Path) -> RunSpec:
    """Read a JSON or YAML spec file, or the request in a dataset's `audit/run.json`."""
    text = read_text(path, MAX_RUN_RECORD_BYTES if path.name == "run.json" else MAX_SPEC_CHARS)
    parse = parse_yaml if path.suffix.lower() in (".yaml", ".yml") else parse_json_or_yaml
    return parse_spec(parse(text, path), path)
