"""Real CUDA memory, of which this process may use 3 GB. Skipped where there is no GPU."""

import pytest

from groundqa.errors import Outage
from groundqa.perception import triton
from groundqa_perception import embedding_cache, hardware
from groundqa_perception.engine import Call, Engine
from tests.perception.fixtures import IDENTITY, RED, picture
from tests.support.scripted_perception import ScriptedModel

MB = 1 << 20
pytestmark = pytest.mark.skipif(not hardware._gpu_capability(), reason="there is no NVIDIA GPU")


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this build of torch cannot use the GPU")
    torch.cuda.set_per_process_memory_fraction(3000 * MB / torch.cuda.mem_get_info()[1])
    torch.cuda.reset_accumulated_memory_stats()
    yield torch
    torch.cuda.set_per_process_memory_fraction(1.0)
    hardware.release_gpu_memory()


class LikeMoonDream(ScriptedModel):
    """Its embeddings take 140 MB each, and encoding one takes 400 MB more."""

    embeddings_kept = 32

    def __init__(self, torch):
        self.allocate = lambda size_mb: torch.ones(size_mb * MB, dtype=torch.uint8, device="cuda")

    def encode(self, images):
        activations = self.allocate(400)
        return [(one, self.allocate(140) * activations[0]) for one in super().encode(images)]

    def detect(self, embedding, query):
        return super().detect(embedding[0], query)


def answer_frames(engine, shades):
    return [engine.detect(picture(shade), ["red box"])[0][0].box_xyxy for shade in shades]


def test_the_cache_stays_within_the_memory(torch):
    engine = Engine(IDENTITY, lambda role: LikeMoonDream(torch))
    assert answer_frames(engine, [*range(60), *range(50, 60)]) == [RED] * 70
    assert engine.crops_encoded() == {"detector": 60}
    assert torch.cuda.memory_stats()["num_ooms"] == 0


def test_running_out_drops_the_cache_and_loses_no_frame(torch, monkeypatch):
    monkeypatch.setattr(embedding_cache, "WORKING_BYTES", 0)
    engine = Engine(IDENTITY, lambda role: LikeMoonDream(torch))
    assert answer_frames(engine, range(60)) == [RED] * 60
    assert torch.cuda.memory_stats()["num_ooms"] >= 2


def test_the_probe_fails_while_the_memory_is_taken(torch):
    engine = Engine(IDENTITY, lambda role: LikeMoonDream(torch))
    probe = [Call(triton._PROBE_JPEG, triton._PROBE)]
    assert engine.answer_batch(probe) == [[[]]]
    taken = LikeMoonDream(torch).allocate(2700)
    assert isinstance(engine.answer_batch(probe)[0], Outage)
    del taken
    assert engine.answer_batch(probe) == [[[]]]
