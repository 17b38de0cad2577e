"""An `Observation` and its parts: all that the vision models saw in one frame, frozen."""

import math
from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from groundqa.errors import FrameError
from groundqa.geometry.boxes import Box
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.masks import outline_path
from groundqa.observation.doubts import Doubt, DoubtKind
from groundqa.observation.gates import VERIFIER_SAYS_NO
from groundqa.observation.range_grid import RangeGrid
from groundqa.perception.messages import PackedMask, unpack_mask
from groundqa.perception.protocol import Mask, Point

MAX_MASKS = 1000  # in one frame

_SAME_SPOT_SHARE = 0.6
_OTHER_OUTLINE_SCORE, _NOISE_SCORE = 1 / 2, 1 / 3  # of a sure box's score
# The box is on a sure object, or was sure in its own frame, so it is no stray.
_DOUBTS_OF_KNOWN_OBJECTS = (Doubt(DoubtKind.PARTLY_SEEN), Doubt(DoubtKind.OBJECT_IN_DOUBT))


class Span(NamedTuple):
    """The values that a quantity may have. A gate passes when all of them give one answer."""

    low: float
    high: float


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Measurement(_Frozen):
    """Where the cloud's points on a mask lie."""

    point_count: int
    points_uvr: tuple[tuple[int, int, float], ...]  # a sample: column, row and range in metres
    range_m: float
    range_span_m: Span
    camera_x_m: float
    camera_x_span_m: Span
    column_px: float


class InstanceRecord(BaseModel):
    """A sighting as a dataset's audit shows it."""

    id: str
    name: str
    box_xyxy: tuple[float, float, float, float]
    confidence: float | None
    doubt: str | None = None  # why it may not be what it is called, in words
    doubt_kind: DoubtKind | None = None  # datasets from before there were kinds have only words
    object_id: int | None = None  # in the map
    mask_path: str | None = None  # SVG path data in image pixels, to be filled even-odd
    point_count: int | None = None
    support_uvr: list[tuple[int, int, float]] = []  # a sample: column, row and range in metres
    range_m: float | None = None
    range_bounds_m: tuple[float, float] | None = None
    camera_x_m: float | None = None
    at_least_m: float | None = None  # for an object that the cloud does not reach


class Sighting(_Frozen):
    """One object under one name in one frame."""

    id: str
    name: str
    box_xyxy: Box
    confidence: float | None  # the detector's score
    logits: dict[str, float] = {}  # the namer's, for the observed names and its own favourites
    doubt: Doubt | None = None
    ruled_out: bool = False  # it is something else, and is kept for the audit only
    suits_namer: bool = False  # the namer saw its crop, and clearly preferred no other name
    is_pointed: bool = False  # the detector gave a point and no box
    packed_mask: PackedMask | None = None
    overlapping_name: str | None = None  # of another object that covers much of its mask
    measurement: Measurement | None = None
    at_least_m: float | None = None  # with no measurement: how far it must be
    object_id: int | None = None  # in the map, once that has settled the frame

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def is_sure(self) -> bool:
        return self.doubt is None

    @cached_property
    def mask(self) -> Mask | None:
        if self.packed_mask is None:
            return None
        mask = unpack_mask(self.packed_mask)
        mask.flags.writeable = False  # or one family could change another's labels
        return mask

    @property
    def range_span_m(self) -> Span:
        if self.measurement:
            return self.measurement.range_span_m
        return Span(self.at_least_m or 0.0, math.inf)

    def shares_spot_with(self, other: "Sighting") -> bool:
        """Whether one of the two boxes lies mostly inside the other."""
        return self.box_xyxy.nesting(other.box_xyxy) >= _SAME_SPOT_SHARE

    def casts_doubt_on(self, sure: "Sighting") -> bool:
        """Whether this doubtful box may be a second object, beside the only sure one.

        The sure box shows what the name scores in this picture. Far below that, a box on the same
        spot is another outline of the same object, and one elsewhere must suit the namer.
        """
        is_known_object = self.doubt in _DOUBTS_OF_KNOWN_OBJECTS
        if is_known_object or self.confidence is None or sure.confidence is None:
            return True
        if self.shares_spot_with(sure):
            return self.confidence >= _OTHER_OUTLINE_SCORE * sure.confidence
        return self.suits_namer or self.confidence >= _NOISE_SCORE * sure.confidence

    def record(self) -> InstanceRecord:
        x_min, y_min, x_max, y_max = (round(edge, 1) for edge in self.box_xyxy)
        record = InstanceRecord(
            id=self.id,
            name=self.name,
            box_xyxy=(x_min, y_min, x_max, y_max),
            object_id=self.object_id,
            confidence=self.confidence and round(self.confidence, 3),
            mask_path=None if self.mask is None else outline_path(self.mask),
            at_least_m=self.at_least_m and round(self.at_least_m, 3),
        )
        if self.doubt:
            record.doubt, record.doubt_kind = str(self.doubt), self.doubt.kind
        if measured := self.measurement:
            record.support_uvr = list(measured.points_uvr)
            record.point_count = measured.point_count
            record.range_m = round(measured.range_m, 3)
            low_m, high_m = measured.range_span_m
            record.range_bounds_m = (round(low_m, 3), round(high_m, 3))
            record.camera_x_m = round(measured.camera_x_m, 3)
        return record


class Absence(_Frozen):
    """The evidence that a name with no box is not in the image."""

    lookalike: str | None = None  # the name of an object in view that it fits nearly as well
    yes_probabilities: tuple[float, ...] = ()  # the verifier's, tile by tile until one is high
    is_borrowed: bool = False  # the verifier looked at the frames around this one instead

    @property
    def is_verified(self) -> bool:
        return max(self.yes_probabilities, default=1) <= VERIFIER_SAYS_NO


class Observation(_Frozen):
    """What the vision models saw of some names in one frame."""

    camera: Pinhole
    world_from_camera: tuple[tuple[float, ...], ...] | None = None  # (4, 4)
    image_ts: float = 0
    up: tuple[float, float, float] | None = None  # in the camera's frame, if it was recorded
    range_grid: RangeGrid | None = None  # of a frame that the map will place
    around: tuple[int, ...] = ()  # frames that show what the models were not asked here
    is_carried: bool = False  # no model saw it, so its sightings are those frames'
    names: tuple[str, ...] = ()  # those that were looked for
    sightings: tuple[Sighting, ...] = ()  # name by name, the surest first
    absences: dict[str, Absence] = {}  # for the names whose absence was checked
    pointed_at: dict[str, tuple[Point, ...]] = {}  # where the detector was asked to point

    @property
    def sure_names(self) -> frozenset[str]:
        return frozenset(one.name.casefold() for one in self.sightings if one.is_sure)

    def check_masks_fit(self, camera: Pinhole) -> None:
        """An uploaded dataset may bring any observation, and a mask packs a thousand to one."""
        masks = [one.packed_mask for one in self.sightings if one.packed_mask]
        if len(masks) > MAX_MASKS:
            raise FrameError(f"it has over {MAX_MASKS:,} masks; look for fewer objects")
        if any(mask.get("shape") != [camera.height, camera.width] for mask in masks):
            raise FrameError(
                "its stored masks are not of its picture; delete its file in audit/observations/"
            )
