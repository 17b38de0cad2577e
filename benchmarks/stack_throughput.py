"""Frames a second through the API, Celery and Triton, against the engine alone in one process.

    OPENBLAS_NUM_THREADS=1 python -m benchmarks.stack_throughput [--frames N | --all]

Both sides run the real `cpu` models on `street.db` with no disk cache, after a warm-up, and must
write the same public files. The stack is `groundqa up`, timed from submission to success. The
sides take turns every few frames, because a shared machine's speed drifts by more than they differ.
The variable gives this process the setting that the `groundqa` command has.
"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.street import SETTINGS, plan_of, street_spec
from groundqa import Client
from groundqa.generation.local import generate
from groundqa.sample import SAMPLE_SPEC, write_sample_recording
from groundqa.spec import RunSpec
from groundqa_perception.connect import open_perception
from tests.support.cli import GROUNDQA
from tests.support.datasets import public_files

MIN_RATIO = 0.9
FRAMES_A_TURN = 3


@contextmanager
def running_stack(home, recordings):
    os.environ |= {
        "GROUNDQA_HOME": str(home),
        "GROUNDQA_PROFILE": "cpu",
        "GROUNDQA_PERCEPTION_CACHE_MB": "0",
        "GROUNDQA_RECORDING_DIRS": os.pathsep.join(str(Path(one).parent) for one in recordings),
    }
    with subprocess.Popen([*GROUNDQA, "up", "--port", "0"], stdout=subprocess.PIPE) as stack:
        try:
            stack.stdout.readline()
            with Client() as client:
                yield client
        finally:
            stack.terminate()


def turns_of(spec):
    span = spec.stride * FRAMES_A_TURN
    for start in range(spec.start_index, spec.stop_index, span):
        stop = min(start + span, spec.stop_index)
        yield spec.model_copy(update={"start_index": start, "stop_index": stop})


def take_turns(specs, client, engine):
    """The seconds through the stack and alone."""
    stack_s = alone_s = 0
    for spec in specs:
        started = time.perf_counter()
        run = client.wait(client.submit(spec.model_dump(exclude_unset=True))["id"])
        stack_s += (between := time.perf_counter()) - started
        generate(plan_of(spec, engine), engine, SETTINGS)
        alone_s += time.perf_counter() - between
    if public_files(Path(run["output"])) != public_files(Path(spec.output)):
        sys.exit("the two sides wrote different files")
    return stack_s, alone_s


def main():
    street = street_spec(__doc__, default_frames=9)
    with TemporaryDirectory() as scratch:
        folder, engine = Path(scratch), open_perception(SETTINGS)
        sample = write_sample_recording(folder / "recordings" / "sample.db", frames=3)
        warm_up = RunSpec(
            recording=str(sample),
            objects=list(SAMPLE_SPEC["objects"]),
            stop_index=2,
            output=str(folder / "warm-up"),
        )
        measured = street.model_copy(update={"output": str(folder / "measured")})
        with running_stack(folder / "home", (sample, street.recording)) as client:
            take_turns([warm_up], client, engine)
            stack_s, alone_s = take_turns(turns_of(measured), client, engine)
    print(f"alone {alone_s:.1f} s, through the stack {stack_s:.1f} s, with the same public files")
    print(f"ratio of frames a second: {alone_s / stack_s:.2f} (at least {MIN_RATIO})")
    sys.exit(alone_s / stack_s < MIN_RATIO)


if __name__ == "__main__":
    main()
