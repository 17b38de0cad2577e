import pytest

from groundqa.errors import InputError
from groundqa.settings import Settings
from groundqa_perception import hardware, launcher
from groundqa_perception.configuration import configure
from groundqa_perception.connect import configured_models
from tests.support.requirements import unavailable

COMMIT = "0123456789" * 4


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Pretend to be a machine whose nvidia-smi prints `gpus`, or that has none."""

    def pretend(gpus, has_extra=True):
        if gpus is not None:
            names = "GPU 0: NVIDIA" if gpus[:1] not in ("", "N") else gpus
            script = f"#!/bin/sh\n[ $1 = --list-gpus ] && echo '{names}' || echo '{gpus}'\n"
            (tmp_path / "nvidia-smi").write_text(script)
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(hardware, "_has_gpu_extra", lambda: has_extra)
        hardware._nvidia_smi.cache_clear()

    yield pretend
    hardware._nvidia_smi.cache_clear()


@pytest.mark.parametrize(
    ("gpus", "has_extra", "profile"),
    [
        ("9.0\n9.0", True, "gpu"),
        ("Field compute_cap is not a valid field", True, "gpu"),  # a very old driver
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
    assert configure(Settings()).identity.precision == precision


def test_precision_follows_the_processor_unless_it_is_set(monkeypatch):
    for flags, precision in ((["avx2", "amx_bf16"], "bf16"), (["avx2"], "int8"), ([], "fp32")):
        monkeypatch.setattr(hardware, "cpu_has", flags.__contains__)
        assert configure(Settings(profile="cpu")).identity.precision == precision
    monkeypatch.setenv("GROUNDQA_PRECISION", "bf16")
    assert configure(Settings(profile="cpu")).identity.precision == "bf16"


@pytest.mark.parametrize("verifier", [f"lab/smol@{COMMIT}", "/models/smol@tuned-2"])
def test_a_pinned_verifier_is_taken_as_given(verifier):
    assert configured_models(Settings(verifier=verifier)).verifier == verifier


@pytest.mark.parametrize("verifier", ["lab/smol", "lab/smol@main", f"@{COMMIT}", "/models/smol@"])
def test_a_verifier_whose_weights_could_change_is_refused(verifier):
    with pytest.raises(InputError, match="NAME@COMMIT"):
        configured_models(Settings(verifier=verifier))


@pytest.fixture
def configured(home):
    def from_file(text, **settings):
        home.mkdir(parents=True, exist_ok=True)
        (home / "perception.toml").write_text(text)
        return configure(Settings(**{"profile": "cpu"} | settings))

    return from_file


def test_a_file_that_repeats_the_preset_changes_nothing(configured):
    preset = configured("").identity
    assert preset.models.overrides is None
    assert configured('version = 1\n[detector]\nadapter = "owlvit"').identity == preset


def test_answers_cached_by_earlier_releases_keep_their_keys(configured):
    assert configured("").identity.recipes["detector"] == (
        "OwlVitRecipe(version=1, prompt='a photo of {article} {name}', min_score=0.03, "
        "min_point_score=0.2, duplicate_iou=0.5, max_boxes=50)"
    )


def test_a_threshold_changes_the_dataset_but_keeps_the_cached_boxes(configured):
    before, after = (configured(text).identity for text in ("", "detector.sure_confidence = 0.4"))
    assert after.detector_traits.sure_confidence == 0.4
    assert after.models != before.models
    assert after.recipes == before.recipes


def test_a_prompt_changes_the_dataset_and_the_cache_of_its_own_model(configured):
    before, after = (configured(text).identity for text in ("", 'namer.prompt = "{name}"'))
    assert after.models != before.models
    assert [role for role in after.recipes if after.recipes[role] != before.recipes[role]] == [
        "namer"
    ]


def test_models_and_the_device_are_chosen_apart(configured, monkeypatch):
    text = f'[detector]\nadapter = "owlvit"\nweights = "lab/owl@{COMMIT}"'
    mixed = configured(text, profile="gpu")
    assert mixed.identity.models.detector == f"lab/owl@{COMMIT}"
    assert (mixed.identity.models.segmenter[:18], mixed.device) == ("yonigozlan/EdgeTAM", "cuda")
    monkeypatch.setenv("GROUNDQA_DEVICE", "cuda")
    assert configured("").device == "cuda"
    assert configured("").identity.models.detector.startswith("google/owlvit")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[detector", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("version = 2", "version"),
        ("[detectors]", "detectors: unknown key"),
        ('detector = "owlvit"', r"under \[detector\]"),
        ('detector.adapter = "yolo"', "no adapter 'yolo'; install its package, or .* owlvit"),
        ('detector.adapter = "sam2"', "sam2 is a segmenter"),
        ("detector.threshold = 0.3", "threshold: unknown key.*sure_confidence"),
        ("detector.sure_confidence = 30", "give 1.* or less"),
        ("detector.sure_confidence = nan", "sure_confidence"),
        ("detector.sure_confidence = 0.05", "doubtful_confidence is above"),
        ("detector.doubtful_confidence = 0.01", "min_score hides"),
        ('detector.prompt = "a {thing}"', "must hold {name}"),
        ('detector.weights = "lab/owl@main"', "NAME@COMMIT"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_in_the_file_is_named(configured, text, cause):
    with pytest.raises(InputError, match=f"perception.toml.*{cause}"):
        configured(text)


@pytest.mark.services
@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("version", lambda package: "2.3.0", "NumPy 2"),
        ("_libpython", lambda: None, "shared library"),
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
