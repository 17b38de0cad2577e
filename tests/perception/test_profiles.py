import pytest

from groundqa.errors import InputError
from groundqa.settings import Settings
from groundqa_perception import launcher, profiles
from groundqa_perception.connect import configured_models
from tests.support.requirements import unavailable

COMMIT = "0123456789" * 4


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Pretend to be a machine whose nvidia-smi prints `gpus`, or that has none."""

    def pretend(gpus, has_extra=True):
        if gpus is not None:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{gpus}'\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(profiles, "_has_gpu_extra", lambda: has_extra)
        profiles._gpu_capability.cache_clear()

    yield pretend
    profiles._gpu_capability.cache_clear()


@pytest.mark.parametrize(
    ("gpus", "has_extra", "profile"),
    [
        ("9.0\n9.0", True, "gpu"),
        ("9.0", False, "cpu"),
        (None, True, "cpu"),
        ("", True, "cpu"),
        ("No devices were found", True, "cpu"),
    ],
)
def test_gpu_is_chosen_only_where_it_is_usable(machine, gpus, has_extra, profile):
    machine(gpus, has_extra)
    assert configured_models(Settings()).profile == profile


def test_a_hidden_gpu_is_not_chosen_but_a_set_profile_always_is(machine, monkeypatch):
    machine("9.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert configured_models(Settings()).profile == "cpu"
    assert configured_models(Settings(profile="gpu")).detector.startswith("vikhyatk/moondream2@")


@pytest.mark.parametrize(("gpus", "precision"), [("9.0", "bf16"), ("9.0\n7.5", "fp32")])
def test_precision_follows_the_gpu(machine, gpus, precision):
    machine(gpus)
    assert profiles.configured_identity(Settings()).precision == precision


def test_precision_follows_the_processor_unless_it_is_set(monkeypatch):
    monkeypatch.setattr(profiles, "cpu_has_bf16", lambda: True)
    assert profiles.configured_identity(Settings(profile="cpu")).precision == "bf16"
    monkeypatch.setenv("GROUNDQA_PRECISION", "fp32")
    assert profiles.configured_identity(Settings(profile="cpu")).precision == "fp32"


@pytest.mark.parametrize("verifier", [f"lab/smol@{COMMIT}", "/models/smol@tuned-2"])
def test_a_pinned_verifier_is_taken_as_given(verifier):
    assert configured_models(Settings(verifier=verifier)).verifier == verifier


@pytest.mark.parametrize("verifier", ["lab/smol", "lab/smol@main", f"@{COMMIT}", "/models/smol@"])
def test_a_verifier_whose_weights_could_change_is_refused(verifier):
    with pytest.raises(InputError, match="NAME@COMMIT"):
        configured_models(Settings(verifier=verifier))


@pytest.mark.services
@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("version", lambda package: "2.3.0", "NumPy 2"),
        ("_libpython_folder", lambda: None, "shared library"),
        ("_wheel_triton", lambda: None, "nvidia-pytriton"),
        ("_PYTHON", "3.99", "no backend for Python 3.99"),
    ],
)
def test_the_launcher_says_why_triton_cannot_run(monkeypatch, tmp_path, name, fault, cause):
    if reason := launcher.why_triton_cannot_run():
        unavailable(reason)
    monkeypatch.setattr(launcher, name, fault)
    with pytest.raises(InputError, match=cause):
        launcher.triton_command(tmp_path, 1, 2)
