"""The package in `examples/lab_plugin`, installed with pip into an environment of its own."""

import json
import os
import subprocess
import sys
import venv

import pytest

from groundqa_perception.launcher import why_triton_cannot_run
from tests.support.ports import free_ports
from tests.support.requirements import REPOSITORY, unavailable
from tests.support.scenes import BOXES, RANGES_M, write_scene_recording
from tests.support.triton import wait_until_ready


@pytest.fixture(scope="module")
def lab_python(tmp_path_factory):
    """A Python that has all that this one has, and the example too."""
    folder = tmp_path_factory.mktemp("lab")
    venv.create(folder, symlinks=True)
    [site_packages] = folder.glob("lib/*/site-packages")
    (site_packages / "inherited.pth").write_text("\n".join(sys.path))
    python = folder / "bin" / "python"
    offline = ["--no-index", "--no-build-isolation", "--quiet"]
    example = REPOSITORY / "examples" / "lab_plugin"
    subprocess.run([python, "-m", "pip", "install", *offline, example], check=True)
    return python


@pytest.fixture
def lab_server(lab_python, home):
    """`groundqa serve perception`, with the example's detector beside the usual models."""
    if reason := why_triton_cannot_run():
        unavailable(reason)
    (home / "perception.toml").write_text('[detector]\nadapter = "paint"\nmin_pixels = 100\n')
    port, metrics_port = free_ports(2)
    serve = ["serve", "perception", f"--port={port}", f"--metrics-port={metrics_port}"]
    with (home / "log").open("wb") as log:
        server = subprocess.Popen(
            [lab_python, "-m", "groundqa_cli", *serve],
            env=os.environ | {"GROUNDQA_PROFILE": "cpu"},
            stdout=log,
            stderr=log,
        )
    try:
        wait_until_ready(f"127.0.0.1:{port}", server, home / "log")
        yield f"127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@pytest.mark.models
@pytest.mark.services
def test_a_labs_own_family_is_answered_with_its_own_detector_under_triton(
    lab_python, lab_server, tmp_path
):
    recording, dataset = write_scene_recording(tmp_path / "boxes.db", frames=1), tmp_path / "out"
    generate = ["generate", f"--recording={recording}", f"--output={dataset}", "--gates=literal"]
    generate.append("--families=camera_range,vertical_position")
    subprocess.run(
        [lab_python, "-m", "groundqa_cli", *generate, f"--objects={','.join(BOXES)}"],
        env=os.environ | {"GROUNDQA_TRITON_URL": lab_server},
        check=True,
    )

    models = json.loads((dataset / "audit" / "run.json").read_text())["identity"]["models"]
    assert models["detector"] == "paint@1"
    assert '"min_pixels":100' in models["overrides"]
    [truth] = dataset.rglob("ground_truth.json")
    instances = json.loads(truth.read_text())["instances"]
    assert sorted(instance["name"] for instance in instances) == sorted(BOXES)
    for instance in instances:
        assert instance["box_xyxy"] == pytest.approx(BOXES[instance["name"]], abs=1)
        assert instance["range_m"] == pytest.approx(RANGES_M[instance["name"]], abs=0.01)
    questions = json.loads(truth.read_text())["questions"]
    own = {q["objects"][0]: q["answer"] for q in questions if q["family"] == "vertical_position"}
    assert own == {"red box": "lower", "green box": "upper", "blue box": "lower"}
