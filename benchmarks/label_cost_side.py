"""One side of `label_cost`. It uses only what the commits that it compares have in common.

It runs each spec of a JSON list, and prints a line with its processor seconds and labels.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from groundqa.generation.local import generate, plan_locally
from groundqa.perception.messages import ROLE_OF
from groundqa.settings import Settings
from groundqa.spec import RunSpec
from groundqa_perception.connect import open_perception

SETTINGS = Settings(profile="cpu", triton_url=None, perception_cache_mb=0)
RECOGNITION = ("presence", "visible_count", "appearance_order")


def spatial_labels(root):
    rows = map(json.loads, Path(root, "details.jsonl").read_text().splitlines())
    return sum(
        bool(row.get("objects")) and row["family"] not in RECOGNITION and not row.get("twin_of")
        for row in rows
    )


def main():
    engine, seconds = open_perception(SETTINGS), Counter()
    answer = engine.answer

    def timed(jpeg, request):
        started = time.process_time()
        outputs = answer(jpeg, request)
        # The namer reads each name once for a whole lab, and keeps it on disk.
        part = "names" if request.operation == "embed_names" else ROLE_OF[request.operation]
        seconds[part] += time.process_time() - started
        return outputs

    engine.answer = timed
    engine.load_all()
    loading_s = time.process_time()
    for fields in json.loads(sys.argv[1]):
        with TemporaryDirectory() as output:
            seconds.clear()
            started = time.process_time()
            plan = plan_locally(RunSpec(**fields, output=output), SETTINGS, engine.models, None)
            frames = generate(plan, engine, SETTINGS).summary.frame_count
            seconds["rest"] = time.process_time() - started - seconds.total()
            made = {"frames": frames, "labels": spatial_labels(output), "loading": loading_s}
        print(json.dumps({**seconds, **made}), flush=True)


if __name__ == "__main__":
    main()
