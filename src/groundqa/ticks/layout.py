"""The names in a tick log, which are those of the xiao-hei-vln logger."""

import re

FORMAT_VERSION = 1

SESSION_FILE = "session.json"
PREDICTIONS_FILE = "predictions.jsonl"
TICKS_FILE = "ticks.jsonl"
IMAGES_FOLDER = "images"
CLOUDS_FOLDER = "pointclouds"
# Not named q_*, so that tools which look for questions pass over it.
EXPLORATION_FOLDER = "exploration"

# The name in a record -> the attribute of a snapshot.
CLOUD_FIELDS = {
    "registered": "registered_scan",
    "sensor": "sensor_scan",
    "terrain_local": "terrain_local",
    "terrain_ext": "terrain_ext",
}


def slugify(text: str) -> str:
    return re.sub("[^a-z0-9]+", "_", text.lower()).strip("_")[:40].rstrip("_") or "untitled"


def question_folder_name(number: int, text: str) -> str:
    return f"q_{number:03d}_{slugify(text)}"


def question_type_of(text: str) -> str:
    start = text.lstrip().lower()
    if start.startswith(("how many", "count ")):
        return "numerical"
    return "object_reference" if start.startswith(("find", "the ")) else "instruction_following"
