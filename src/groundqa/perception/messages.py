"""Requests and answers as plain data. The engine, the wire and the disk cache all carry these."""

import base64
import zlib
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints, TypeAdapter

from groundqa.errors import FrameError
from groundqa.files.images import MAX_PIXELS
from groundqa.perception.protocol import DetectorTraits, Mask, ModelSet

# A longer call is sent in parts, so that no request holds a server for long.
MAX_ITEMS = 64
PROBE_SIDE_PX = 32  # of the readiness probe's image, whose embedding a server never keeps
MAX_SEARCHES = 512  # these share a few encoded views
MAX_IMAGE_BYTES = 64 << 20

ModelRole = Literal["detector", "segmenter", "verifier", "namer"]
Output = Any  # JSON, one for each item of a request
PackedMask = dict[str, Any]  # its `shape`, and its `bits` deflated and in base64

_Text = Annotated[str, StringConstraints(max_length=2000)]
_Pixel = Annotated[FiniteFloat, Field(ge=-1e6, le=1e6)]
_Box = tuple[_Pixel, _Pixel, _Pixel, _Pixel]
_Regions = Annotated[list[_Box | None], Field(max_length=MAX_ITEMS)]


class EngineIdentity(BaseModel):
    """Everything besides the request that decides an answer."""

    model_config = ConfigDict(frozen=True)

    models: ModelSet
    detector_traits: DetectorTraits
    precision: str
    recipes: dict[ModelRole, str]  # each model's prompt, thresholds and preprocessing version


class _Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    region: _Box | None = None


class TextRequest(_Request):
    operation: Literal["detect", "point", "verify", "embed_names"]
    items: list[_Text] = Field(max_length=MAX_ITEMS)


class BoxRequest(_Request):
    operation: Literal["segment_boxes", "embed_regions"]
    items: list[_Box] = Field(max_length=MAX_ITEMS)
    region: None = None


class PointRequest(_Request):
    operation: Literal["segment_points"]
    items: list[tuple[_Pixel, _Pixel]] = Field(max_length=MAX_ITEMS)
    region: None = None


class SearchRequest(_Request):
    operation: Literal["detect_in_regions"]
    items: list[tuple[_Text, _Box | None]] = Field(
        max_length=MAX_SEARCHES
    )  # a query and its region
    region: None = None


class CheckRequest(_Request):
    operation: Literal["verify_in_regions"]
    # Each is a `Check`.
    items: list[tuple[_Text, _Regions, FiniteFloat]] = Field(max_length=MAX_ITEMS)
    region: None = None


Request = TextRequest | BoxRequest | PointRequest | SearchRequest | CheckRequest
REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="operation")])
ROLE_OF: dict[str, ModelRole] = {
    "detect": "detector",
    "detect_in_regions": "detector",
    "point": "detector",
    "segment_boxes": "segmenter",
    "segment_points": "segmenter",
    "verify": "verifier",
    "verify_in_regions": "verifier",
    "embed_regions": "namer",
    "embed_names": "namer",
}


class Reply(BaseModel):
    identity: EngineIdentity
    answers: list[Output]


def pack_vector(vector: ArrayLike) -> Output:
    return base64.b64encode(np.asarray_chkfinite(vector, "<f4").tobytes()).decode()


def unpack_vector(packed: Output) -> NDArray[np.float32]:
    return np.frombuffer(base64.b64decode(packed), "<f4")


def pack_mask(mask: Mask) -> PackedMask:
    bits = zlib.compress(np.packbits(mask).tobytes(), level=1)
    return {"shape": list(mask.shape), "bits": base64.b64encode(bits).decode()}


def unpack_mask(packed: PackedMask) -> Mask:
    height, width = packed["shape"]
    if not 0 < height * width <= MAX_PIXELS:  # it may come from an uploaded dataset's observations
        raise FrameError(f"a mask is {width:,} by {height:,}; the limit is {MAX_PIXELS:,} pixels")
    content = zlib.decompressobj().decompress(base64.b64decode(packed["bits"]), height * width)
    bits = np.frombuffer(content, np.uint8)
    return np.unpackbits(bits, count=height * width).reshape(height, width).view(np.bool_)
