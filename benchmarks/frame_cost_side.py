"""One side of `frame_cost`. It uses only what the commits that it compares have in common.

It reads a spec of one frame from each line, and prints that frame's processor seconds and labels.
"""

import json
import sys
import time
from collections import Counter

from groundqa.generation.local import generate, plan_locally
from groundqa.perception.messages import ROLE_OF
from groundqa.settings import Settings
from groundqa.spec import RunSpec
from groundqa_perception.connect import open_perception

SETTINGS = Settings(profile="cpu", triton_url=None, perception_cache_mb=0)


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
    print(json.dumps({"loading": time.process_time()}), flush=True)
    for line in sys.stdin:
        spec = RunSpec.model_validate_json(line)
        plan = plan_locally(spec, SETTINGS, engine.models, None)
        seconds.clear()
        started = time.process_time()
        summary = generate(plan, engine, SETTINGS).summary
        seconds["frame"] = time.process_time() - started - seconds["names"]
        seconds["labels"] = summary.accepted_question_count
        print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main()
