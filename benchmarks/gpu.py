"""A profile's models on a GPU: whether they compute what a processor does, and how fast.

    GROUNDQA_PROFILE=cpu|gpu python -m benchmarks.gpu [--seconds S] [--no-triton]

It needs no test data, and follows `perception.toml`. First worker slots send Triton the requests of
a typical indoor frame, over and over, and one caller sends them to models in its own process. Then
each model encodes eight crops of the sample photograph in its largest batches, and the result is
compared with the processor's in fp32. Last, its encoding is timed at each batch size. "Busy" is
nvidia-smi's utilisation: the share of time with a kernel running, however little of the GPU that
kernel fills.
"""

import argparse
import dataclasses
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import torch
from skimage.data import stereo_motorcycle

from benchmarks.label_accuracy import HOMES
from groundqa.files.images import encode_jpeg
from groundqa.geometry.boxes import Box
from groundqa.perception.triton import TritonPerception
from groundqa.settings import Settings
from groundqa_perception.configuration import configure
from groundqa_perception.engine import Engine
from tests.support.triton import TritonServer

BATCH_SIZES = (1, 2, 4, 8)
SLOTS = (1, 2, 4, 8)
PHOTOGRAPH = stereo_motorcycle()[0][:480, :640]
BOXES = [Box(40 * step, 20 * step, 300 + 40 * step, 300 + 20 * step) for step in range(8)]
CROPS = [PHOTOGRAPH[box.y_min : box.y_max, box.x_min : box.x_max] for box in BOXES]


def repeat(work, seconds, threads=1):
    """Calls a second, and the GPU's mean utilisation in percent and peak memory in GB."""

    def until(deadline):
        calls = 0
        while not calls or time.monotonic() <= deadline:
            work()
            calls += 1
        return calls

    query = ["--query-gpu=utilization.gpu,memory.used", "--format=csv,noheader,nounits"]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(until, [time.monotonic() + 1] * threads))  # a new shape is slow at first
        with subprocess.Popen(["nvidia-smi", *query, "-lms", "100"], stdout=subprocess.PIPE) as smi:
            started = time.monotonic()
            try:
                calls = sum(pool.map(until, [started + seconds] * threads))
            finally:
                smi.terminate()
            rate = calls / (time.monotonic() - started)
            busy, megabytes = np.loadtxt(smi.stdout, delimiter=",").T
    return rate, busy.mean(), megabytes.max() / 1024


def flat(embedding):
    """Every number of an embedding, however its model nests them."""
    if dataclasses.is_dataclass(embedding):
        embedding = list(vars(embedding).values())
    if isinstance(embedding, list | tuple):
        return torch.cat([flat(part) for part in embedding])
    return torch.as_tensor(embedding).flatten().float().cpu()


def print_model(role, on_gpu, exact, seconds):
    model = on_gpu.load(role)
    batches = (CROPS[at : at + model.batch_size] for at in range(0, len(CROPS), model.batch_size))
    found = [embedding for batch in batches for embedding in model.encode(batch)]
    reference = exact.load(role)
    first, last = (flat(*reference.encode([CROPS[index]])) for index in (0, -1))
    worst = max((flat(found[0]) - first).norm(), (flat(found[-1]) - last).norm())
    error = worst / (first - last).norm()
    print(
        f"{type(on_gpu.adapters[role]).__name__}: off by {error:.2g} of the gap between two crops"
    )

    def encode(size):
        model.encode([PHOTOGRAPH] * size)
        torch.cuda.synchronize()

    for size in (size for size in BATCH_SIZES if size <= model.batch_size):
        rate, busy, _ = repeat(partial(encode, size), seconds)
        print(f"  batches of {size}: {rate * size:.0f} images a second, {busy:.0f}% busy")


def ask_about_a_frame(perception, photograph):
    # Bytes after a JPEG's end make it another image to a server.
    jpeg = photograph + os.urandom(8)
    perception.detect(jpeg, HOMES["objects"])
    for box in BOXES[:5]:
        perception.score_names(jpeg, [box], HOMES["objects"])
    perception.segment_boxes(jpeg, BOXES[:3])
    for name in HOMES["objects"][:2]:
        perception.verify(jpeg, [f"Is there a {name} in the image?"])


def print_server(seconds):
    with TemporaryDirectory() as folder, TritonServer(folder, scripted=False) as server:
        frame = partial(ask_about_a_frame, TritonPerception(server.url), encode_jpeg(PHOTOGRAPH))
        for slots in SLOTS:
            before = server.counts()
            rate, busy, gigabytes = repeat(frame, seconds, slots)
            requests, batches = np.subtract(server.counts(), before)
            print(
                f"{slots} slots: {rate:.2f} frames a second, mean batch {requests / batches:.1f}, "
                f"{busy:.0f}% busy, {gigabytes:.1f} GB"
            )


def print_engine(on_gpu, seconds):
    engine = Engine(on_gpu.identity, on_gpu.load)
    frame = partial(ask_about_a_frame, engine, encode_jpeg(PHOTOGRAPH))
    rate, busy, gigabytes = repeat(frame, seconds)
    print(f"without Triton: {rate:.2f} frames a second, {busy:.0f}% busy, {gigabytes:.1f} GB")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=10, help="for each number of slots")
    parser.add_argument("--no-triton", action="store_true", help="where Triton cannot run")
    options = parser.parse_args()
    os.environ["GROUNDQA_DEVICE"] = "cuda"
    on_gpu = configure(Settings.from_env())
    in_fp32 = on_gpu.identity.model_copy(update={"precision": "fp32"})
    exact = dataclasses.replace(on_gpu, device="cpu", identity=in_fp32)
    if not options.no_triton:
        print_server(options.seconds)  # first, while this process holds none of the GPU's memory
    print_engine(on_gpu, options.seconds)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {on_gpu.identity.precision}")
    for role in on_gpu.adapters:
        print_model(role, on_gpu, exact, options.seconds / 5)


if __name__ == "__main__":
    main()
