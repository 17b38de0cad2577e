"""What an author may ask for in constrained mode."""

from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from groundqa.spec import Metres, ObjectName


class Family(StrEnum):
    PRESENCE = "presence"
    HORIZONTAL_DIRECTION = "horizontal_direction"
    WITHIN_DISTANCE = "within_distance"
    VISIBLE_COUNT = "visible_count"
    CAMERA_RANGE = "camera_range"
    NEAREST_BY_SIDE = "compare_nearest_by_side"
    LEFT_RIGHT = "compare_left_right"


class Intent(BaseModel):
    """A question to try. It holds no answer: evidence settles it or rejects it."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    kind: Family
    object_query: ObjectName
    threshold_m: Metres | None = None
    comparison_query: ObjectName | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.object_query, self.comparison_query) if name]

    @model_validator(mode="after")
    def _has_its_familys_fields(self) -> Self:
        if (self.threshold_m is None) == (self.kind is Family.WITHIN_DISTANCE):
            raise ValueError("threshold_m belongs to within_distance, and only to it")
        if (self.comparison_query is None) == (self.kind is Family.LEFT_RIGHT):
            raise ValueError("comparison_query belongs to compare_left_right, and only to it")
        if len({name.casefold() for name in self.names}) < len(self.names):
            raise ValueError("comparison_query must differ from object_query")
        return self
