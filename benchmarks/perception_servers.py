"""What Triton's own metrics say: batch size, and encodings when there are several servers.

    python -m benchmarks.perception_servers [--frames N | --all]

First, four worker slots make frames of `street.db` on one server with the real `cpu` models. Then
their requests are replayed on three servers with scripted models, which keep embeddings as the real
ones do but need no memory. The baseline for those takes the servers in turn.
"""

import itertools
import json
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.street import SETTINGS, plan_of, street_spec
from groundqa.generation.observing import FrameObserver
from groundqa.perception.messages import ROLE_OF
from groundqa.perception.triton import TritonPerception
from tests.support.triton import TritonServer

SLOTS = 4
SERVERS = 3
REPLAYS = 15


class Recorded(TritonPerception):
    def __init__(self, urls):
        super().__init__(urls)
        self.calls, self.masks = [], []

    def answer(self, jpeg, request):
        answers = super().answer(jpeg, request)
        if jpeg:  # names are embedded once, and with no image
            self.calls.append((jpeg, request))
        if ROLE_OF[request.operation] == "segmenter":
            self.masks += answers
        return answers


class InTurn(TritonPerception):
    def __init__(self, urls):
        super().__init__(urls)
        self._turns = itertools.cycle([TritonPerception(url) for url in urls])

    def answer(self, jpeg, request):
        return next(self._turns).answer(jpeg, request)


def counts(servers):
    """The requests, batches and encodings so far, for each server."""
    return np.array([(*server.counts(), server.images_encoded()) for server in servers], int)


def make_frame(plan, url, index):
    """In a process of its own, as in a worker: threads would take turns in `cached_property`."""
    perception = Recorded(url)
    FrameObserver(plan, perception, SETTINGS).observe(index)
    return perception.calls, perception.masks


def print_batching(spec, folder):
    with TritonServer(folder / "real", scripted=False) as server:
        plan = plan_of(spec, TritonPerception(server.url))
        make, before = partial(make_frame, plan, server.url), counts([server])
        with ProcessPoolExecutor(SLOTS, get_context("spawn")) as pool:
            made = list(pool.map(make, plan.frame_indices))
        [(requests, batches, encodings)] = counts([server]) - before
    calls, masks = (list(itertools.chain(*parts)) for parts in zip(*made, strict=True))
    frames = len(made)
    print(f"a frame: {requests / frames:.1f} requests, {encodings / frames:.1f} encodings")
    print(f"mean batch size with {SLOTS} slots: {requests / batches:.2f} ({requests}/{batches})")
    sent = sum(len(json.dumps(mask)) for mask in masks)
    pixels = sum(mask["shape"][0] * mask["shape"][1] for mask in masks)
    print(f"a mask: {sent / len(masks):.0f} bytes, {pixels / sent:.0f} times under a byte a pixel")
    return calls


def print_spreading(calls, folder):
    calls.sort(key=lambda call: call[0])  # frame by frame: a scripted model keeps few embeddings
    frames = REPLAYS * len({jpeg for jpeg, _ in calls})
    with ExitStack() as stack:
        servers = [stack.enter_context(TritonServer(folder / str(n))) for n in range(SERVERS)]
        urls = [server.url for server in servers]
        clients = {
            "one server": TritonPerception(urls[:1]),
            f"{SERVERS} servers, by image": TritonPerception(urls),
            f"{SERVERS} servers, in turn": InTurn(urls),
        }
        for name, perception in clients.items():
            before = counts(servers)
            for replay, (jpeg, request) in itertools.product(range(REPLAYS), calls):
                # Bytes after a JPEG's end make it another image to a server.
                perception.answer(jpeg + f"{name} {replay}".encode(), request)
            requests, _, encodings = (counts(servers) - before).T
            shares = ", ".join(f"{count / sum(requests):.0%}" for count in requests)
            print(f"{name}: {sum(encodings) / frames:.1f} encodings a frame; load {shares}")


def main():
    spec = street_spec(__doc__, default_frames=SLOTS)
    os.environ["GROUNDQA_PROFILE"] = "cpu"
    with TemporaryDirectory() as scratch:
        calls = print_batching(spec, Path(scratch))
        print_spreading(calls, Path(scratch))


if __name__ == "__main__":
    main()
