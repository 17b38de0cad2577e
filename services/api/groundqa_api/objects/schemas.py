"""A dataset's objects and the verdicts on them, as the API takes and shows them."""

from pydantic import BaseModel, ConfigDict, Field

from groundqa.dataset.object_listing import ListedObject
from groundqa.dataset.object_verdicts import VerdictRow
from groundqa.mapping.objects import State, Vector, View
from groundqa_common.web.tasks import TaskState

CROPS_PER_OBJECT = 4


class NewVerdicts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    verdicts: list[VerdictRow] = Field(
        fail_fast=True, description="In order. With none, a relabelling that failed is finished."
    )


class ObjectVerdict(BaseModel):
    id: int
    name: str | None = Field(description="Null, with no `same_as`, if it is none of the names.")
    same_as: int | None
    reviewer: str | None = Field(description="Null if it came from `groundqa objects`.")


class LapsedVerdict(BaseModel):
    id: int = Field(description='Of an earlier map. It goes with `"withdraw": "lapsed"`.')
    text: str


class Crop(BaseModel):
    frame_index: int
    url: str


class MapObject(BaseModel):
    id: int
    name: str
    state: State
    reason: str
    moves: bool
    is_reviewed: bool
    centre_m: Vector
    size_m: Vector
    frames: list[int] = Field(description="Those in which it was sighted.")
    labels: int = Field(description="How many rest on it.")
    blocked: int = Field(description="About how many a verdict on it could unlock.")
    crops: list[Crop] = Field(description="Its best view, then good ones from other moments.")

    @classmethod
    def of(cls, listed: ListedObject, dataset_id: str) -> "MapObject":
        def crop(view: View) -> Crop:
            box = ",".join(str(max(round(edge), 0)) for edge in view.box_xyxy)
            url = f"/datasets/{dataset_id}/objects/crops/{view.frame_index}?box={box}"
            return Crop(frame_index=view.frame_index, url=url)

        return cls(
            **listed.object.model_dump(exclude={"views"}),
            labels=listed.labels,
            blocked=listed.blocked,
            crops=list(map(crop, listed.object.good_views(CROPS_PER_OBJECT))),
        )


class ObjectMap(BaseModel):
    objects: list[MapObject] = Field(
        default=[], description="Unjudged ones first, by how many labels a verdict would touch."
    )
    total: int = Field(default=0, description="Of objects, whatever `offset` and `limit` are.")
    verdicts: list[ObjectVerdict] = Field(
        default=[], description="Those in force, and those that `task` is about to store."
    )
    lapsed_verdicts: list[LapsedVerdict] = Field(
        default=[], description="Each that is kept but has no effect on this map, and why."
    )
    names: list[str] = Field(default=[], description="What an object may be called.")
    why_no_map: str | None = None
    why_no_verdicts: str | None = Field(default=None, description="Why none is taken now.")
    task: TaskState | None = Field(
        default=None, description="The relabelling under way, or the last one if it failed."
    )
    is_half_relabelled: bool = Field(
        default=False, description="Whether a relabelling was cut short, and must be finished."
    )
