"""Frames a second through the API, Celery and Triton, against the engine alone in one process.

    python -m benchmarks.stack_throughput [--frames N | --all]

Both sides run the real `cpu` models on `street.db` with no disk cache, after a warm-up, and must
write the same public files. The stack is `groundqa up`, timed from submission to success.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.street import SETTINGS, plan_of, street_spec
from groundqa import Client
from groundqa.generation.local import generate
from groundqa.sample import SAMPLE_OBJECTS, write_sample_recording
from groundqa.spec import RunSpec
from groundqa_perception.connect import open_perception
from tests.support.cli import GROUNDQA
from tests.support.datasets import public_files

MIN_RATIO = 0.9


def in_one_process(specs):
    engine = open_perception(SETTINGS)
    for spec in specs:
        started = time.perf_counter()
        generate(plan_of(spec, engine), engine, SETTINGS)
    return time.perf_counter() - started, Path(spec.output)


def through_the_stack(specs, home):
    os.environ |= {
        "GROUNDQA_HOME": str(home),
        "GROUNDQA_PROFILE": "cpu",
        "GROUNDQA_PERCEPTION_CACHE_MB": "0",
        "GROUNDQA_RECORDING_DIRS": os.pathsep.join(str(Path(s.recording).parent) for s in specs),
    }
    with subprocess.Popen([*GROUNDQA, "up", "--port", "0"], stdout=subprocess.PIPE) as stack:
        try:
            stack.stdout.readline()
            with Client() as client:
                for spec in specs:
                    started = time.perf_counter()
                    run = client.wait(client.submit(spec.model_dump(exclude_unset=True))["id"])
                return time.perf_counter() - started, Path(run["output"])
        finally:
            stack.terminate()


def main():
    measured = street_spec(__doc__, default_frames=9)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sample = write_sample_recording(folder / "recordings" / "sample.db")
        warm_up = RunSpec(recording=str(sample), objects=list(SAMPLE_OBJECTS), stop_index=2)
        specs = [
            spec.model_copy(update={"output": str(folder / name)})
            for name, spec in (("warm-up", warm_up), ("measured", measured))
        ]
        stack_s, served = through_the_stack(specs, folder / "home")
        alone_s, local = in_one_process(specs)
        if public_files(served) != public_files(local):
            sys.exit("the two sides wrote different files")
    print(f"alone {alone_s:.1f} s, through the stack {stack_s:.1f} s, with the same public files")
    print(f"ratio of frames a second: {alone_s / stack_s:.2f} (at least {MIN_RATIO})")
    sys.exit(alone_s / stack_s < MIN_RATIO)


if __name__ == "__main__":
    main()
