"""What Triton's own metrics say: batch size, and encodings when there are several servers.

    python -m benchmarks.perception_servers [--frames N | --all]

First, four worker slots make frames of `street.db` on one server with the real `cpu` models. Then
synthetic frames are spread over three servers with scripted models, which encode as the real ones
do but need no memory. The baseline for those takes the servers in turn.
"""

import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.street import SETTINGS, plan_of, street_spec
from groundqa.generation.frame_maker import FrameMaker
from groundqa.generation.local import plan_locally
from groundqa.perception.messages import ROLE_OF
from groundqa.perception.triton import TritonPerception
from groundqa.spec import RunSpec
from tests.support.scenes import BOXES, write_scene_recording
from tests.support.triton import TritonServer

SLOTS = 4
SERVERS = 3
SPREAD_FRAMES = 150


class WeighingMasks(TritonPerception):
    def __init__(self, urls):
        super().__init__(urls)
        self.masks = []

    def answer(self, jpeg, request):
        answers = super().answer(jpeg, request)
        if ROLE_OF[request.operation] == "segmenter":
            self.masks += answers
        return answers


class InTurn(TritonPerception):
    def __init__(self, urls):
        super().__init__(urls)
        self._turns = itertools.cycle([TritonPerception(url) for url in urls])

    def answer(self, jpeg, request):
        return next(self._turns).answer(jpeg, request)


def make_frames(plan, perception, servers):
    """The requests, batches and encodings that it took, for each server."""

    def counts():
        return [(*server.counts(), server.images_encoded()) for server in servers]

    before = counts()
    with ThreadPoolExecutor(SLOTS) as pool:
        list(pool.map(FrameMaker(plan, perception, SETTINGS).make, plan.frame_indices))
    return [
        [after - earlier for earlier, after in zip(*pair, strict=True)]
        for pair in zip(before, counts(), strict=True)
    ]


def print_batching(spec, folder):
    with TritonServer(folder / "real", scripted=False) as server:
        perception = WeighingMasks(server.url)
        plan = plan_of(spec, perception)
        [(requests, batches, encodings)] = make_frames(plan, perception, [server])
    frames, masks = len(plan.frame_indices), perception.masks
    print(f"a frame: {requests / frames:.1f} requests, {encodings / frames:.1f} encodings")
    print(f"mean batch size with {SLOTS} slots: {requests / batches:.2f} ({requests}/{batches})")
    sent = sum(len(json.dumps(mask)) for mask in masks)
    pixels = sum(mask["shape"][0] * mask["shape"][1] for mask in masks)
    print(f"a mask: {sent / len(masks):.0f} bytes, {pixels / sent:.0f} times under a byte a pixel")


def print_spreading(folder):
    recording = write_scene_recording(folder / "scene.db", frames=3 * SPREAD_FRAMES)
    with ExitStack() as stack:
        servers = [stack.enter_context(TritonServer(folder / str(n))) for n in range(SERVERS)]
        urls = [server.url for server in servers]
        clients = {
            "one server": TritonPerception(urls[:1]),
            f"{SERVERS} servers, by image": TritonPerception(urls),
            f"{SERVERS} servers, in turn": InTurn(urls),
        }
        # Each gets frames of its own, so that none meets another's embeddings.
        for start, (name, perception) in enumerate(clients.items()):
            spec = RunSpec(
                recording=str(recording), objects=list(BOXES), start_index=start, stride=3
            )
            plan = plan_locally(spec, SETTINGS, perception.models, None)
            requests, _, encodings = zip(*make_frames(plan, perception, servers), strict=True)
            shares = ", ".join(f"{count / sum(requests):.0%}" for count in requests)
            print(f"{name}: {sum(encodings) / SPREAD_FRAMES:.2f} encodings a frame; load {shares}")


def main():
    spec = street_spec(__doc__, default_frames=SLOTS)
    os.environ["GROUNDQA_PROFILE"] = "cpu"
    with TemporaryDirectory() as scratch:
        print_batching(spec, Path(scratch))
        print_spreading(Path(scratch))


if __name__ == "__main__":
    main()
