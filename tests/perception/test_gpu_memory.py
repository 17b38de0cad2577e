"""A GPU that is too small, played by a model whose embeddings take up a pretended memory."""

import os
import weakref
from pathlib import Path

import pytest

from groundqa.errors import Outage
from groundqa.perception import triton
from groundqa_cli import host_checks
from groundqa_perception import hardware, launcher
from groundqa_perception.engine import Call, Engine
from tests.perception.fixtures import BLUE, IDENTITY, RED, picture
from tests.support.requirements import unavailable
from tests.support.scripted_perception import ScriptedModel, ScriptedPerception

GB = 1 << 30


class Gpu:
    def __init__(self, gigabytes):
        self.total_bytes = gigabytes * GB
        self.embeddings = weakref.WeakSet()
        self.failures = 0

    def spare_bytes(self):
        return self.total_bytes - len(self.embeddings) * GB // 4


class Embedding:
    def __init__(self, colours):
        self.colours = colours


class LargeModel(ScriptedModel):
    """An embedding takes a quarter of a gigabyte, and encoding it as much again."""

    embeddings_kept = 32

    def __init__(self, gpu):
        self.gpu, self.encoded = gpu, 0

    def encode(self, images):
        if self.gpu.spare_bytes() < len(images) * GB // 2:
            self.gpu.failures += 1
            raise RuntimeError("CUDA out of memory. Tried to allocate 256.00 MiB")
        embeddings = list(map(Embedding, super().encode(images)))
        self.gpu.embeddings.update(embeddings)
        self.encoded += len(images)
        return embeddings

    def detect(self, embedding, query):
        return super().detect(embedding.colours, query)

    def verify(self, embedding, question):
        return super().verify(embedding.colours, question)


def engine_on(gpu):
    models = {"detector": LargeModel(gpu), "verifier": LargeModel(gpu)}
    return Engine(IDENTITY, models.get), models


def finds_red(engine, shade):
    return engine.detect(picture(shade), ["red box"])[0][0].box_xyxy == RED


def test_the_cache_fits_the_free_memory_and_the_models_share_it(monkeypatch):
    gpu = Gpu(2)
    monkeypatch.setattr(hardware, "spare_gpu_bytes", gpu.spare_bytes)
    engine, models = engine_on(gpu)
    assert all(finds_red(engine, shade) for shade in range(20))
    for shade in [19, 18, 19, 18]:
        assert engine.verify(picture(shade), ["Is there a red box?"]) == [0.98]
    assert finds_red(engine, 19)
    assert (models["detector"].encoded, models["verifier"].encoded, gpu.failures) == (20, 2, 0)


def test_a_request_keeps_its_own_crops_however_little_is_free(monkeypatch):
    monkeypatch.setattr(hardware, "spare_gpu_bytes", lambda: 0)
    engine, models = engine_on(Gpu(8))
    models["detector"].batch_size = 1
    assert finds_red(engine, 0)
    found = engine.detect_in_regions(picture(), ["red box"], [BLUE, None, RED])
    assert [len(boxes) for [boxes] in found] == [0, 1, 1]


def test_out_of_memory_drops_the_cache_and_the_frame_is_answered():
    gpu = Gpu(2)
    engine, _ = engine_on(gpu)
    assert all(finds_red(engine, shade) for shade in range(20))
    assert gpu.failures == 2


def test_a_batch_that_does_not_fit_is_encoded_one_crop_at_a_time():
    engine, _ = engine_on(Gpu(1))
    found = engine.detect_in_regions(picture(), ["red box"], [BLUE, None, RED])
    assert [len(boxes) for [boxes] in found] == [0, 1, 1]


def test_it_is_retried_only_once():
    gpu = Gpu(0)
    with pytest.raises(Outage, match=r"detector failed .* out of memory"):
        finds_red(engine_on(gpu)[0], 0)
    assert gpu.failures == 2


def test_the_readiness_probe_fails_once_no_image_can_be_encoded():
    gpu = Gpu(2)
    engine, _ = engine_on(gpu)
    probe = Call(triton._PROBE_JPEG, triton._PROBE)
    assert engine.answer_batch([probe]) == [[[]]]
    gpu.total_bytes = 0
    assert isinstance(engine.answer_batch([probe])[0], Outage)


@pytest.mark.parametrize(
    ("profile", "precision", "free_gb", "has_bf16", "failed"),
    [
        ("gpu", "bf16", 8, True, []),
        ("gpu", "bf16", 6, True, ["GPU memory"]),
        ("gpu", "fp32", 16, False, ["bf16"]),
        ("cpu", "fp32", 6, False, []),
        ("cpu", "bf16", 2, False, ["GPU memory", "bf16"]),
    ],
)
def test_doctor_checks_memory_and_bf16(monkeypatch, profile, precision, free_gb, has_bf16, failed):
    for name, value in {"PROFILE": profile, "DEVICE": "cuda", "PRECISION": precision}.items():
        monkeypatch.setenv(f"GROUNDQA_{name}", value)
    monkeypatch.setattr(hardware, "start_device", lambda device: "a GPU")
    monkeypatch.setattr(hardware, "spare_gpu_bytes", lambda: free_gb * 1e9)
    monkeypatch.setattr(hardware, "gpu_has_bf16", lambda: has_bf16)
    monkeypatch.setattr(host_checks, "open_engine", lambda settings: ScriptedPerception())
    found = {finding.check: finding for finding in host_checks.check_models()}
    assert [name for name in ("GPU memory", "bf16") if found[name].status == "failed"] == failed
    assert all("set GROUNDQA_" in found[name].detail for name in failed)


def test_triton_is_shown_libpython_and_none_of_its_neighbours(tmp_path, monkeypatch):
    if reason := launcher.why_triton_cannot_run():
        unavailable(reason)
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    for _ in range(2):  # a restart finds the folder as the last start left it
        folders = launcher.triton_command(tmp_path, 1, 2).env["LD_LIBRARY_PATH"].split(os.pathsep)
    [library] = Path(folders[0]).iterdir()
    assert library.name.startswith("libpython")
    assert library.is_file()
    assert [Path(folder).name for folder in folders[1:]] == ["nvidia_pytriton.libs"]
