"""A walk that has a map, as a run of an API in this process."""

from pathlib import Path

from groundqa_worker import frames
from tests.support.walks import NAMES, WEAK, record_walk, walk

FAMILIES = ["presence", "visible_count", "horizontal_direction", "point_to_object"]


def walk_spec(output):
    return {"recording": "walk", "output": output, "objects": list(NAMES), "families": FAMILIES}


def record_in(folder, count=4):
    """A sofa and two chairs, of which one is never sure. Returns the models that see them."""
    return record_walk(folder / "walk", walk(count, scores=lambda _: {"chair left": WEAK}))


class WalkRun:
    def __init__(self, api, user, monkeypatch):
        self.perception = record_in(api.recording.parent)
        monkeypatch.setattr(frames, "_perception", lambda _: self.perception)
        run = user.post("/runs", json=walk_spec("walk")).raise_for_status().json()
        self.id, self.dataset_id, self.root = run["id"], run["dataset_id"], Path(run["output"])
        self.path = f"/datasets/{self.dataset_id}"
