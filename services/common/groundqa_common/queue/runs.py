"""What the API and the workers both know about batches that generate a dataset."""

from groundqa.sources.stepping import frame_at
from groundqa_common.db.tables import Batch, User

RUN = "run"  # their kind. The payload is a RunPlan, and the result a RunSummary.


def frame_index(run: Batch, position: int) -> int:
    """The frame that a run's job makes."""
    spec, kept = run.payload["spec"], run.payload.get("distinct_frames")
    steps = spec["start_index"], spec["stride"], run.payload.get("views_per_image", 1)
    return int(kept[position] if kept else frame_at(position, *steps))


def writer_name(owner: User) -> str:
    """What a dataset's writer note says while one of this user's runs holds it."""
    return f"for {owner.name}"
