"""The second release's numbers, points, reviews, merges, evaluations, settings and examples."""

import io
import json
import os
import runpy
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

from groundqa.chat.catalog import declared_points, resolve_model
from groundqa.errors import InputError
from groundqa.settings import Settings
from groundqa_perception.configuration import configure
from tests.release.interface import read_dataset
from tests.release.stored import DATASET, contents, pick, run
from tests.support.datasets import generate_scripted
from tests.support.requirements import REPOSITORY


@pytest.fixture
def release():
    return "c14e040"


def test_every_case_reads_as_it_did_with_its_reviews_and_splits(root, recorded):
    for stored in recorded["datasets"]:
        path, split, generated_labels = stored["view"]
        assert read_dataset(root / path, split, generated_labels) == stored["cases"], stored["view"]
    kinds = {
        (case["type"], len(case["images"])) for one in recorded["datasets"] for case in one["cases"]
    }
    assert kinds >= {("choice", 1), ("choice", 2), ("number", 1), ("number", 2), ("point", 1)}


def test_a_merge_can_be_merged_again_and_exported(root, ada, recorded):
    run(root, "merge merged foreign --output again")
    run(root, "validate again")
    count = sum(len(read_dataset(root / name)) for name in ("merged", "foreign"))
    assert len(read_dataset(root / "again")) == count

    export = ada.get(f"{recorded['made']['merged']}/export?format=hf").raise_for_status()
    archive = zipfile.ZipFile(io.BytesIO(export.content))
    lists = [name for name in archive.namelist() if name.endswith("metadata.jsonl")]
    assert sum(archive.read(name).count(b"\n") for name in lists) == len(
        read_dataset(root / "merged")
    )


def test_a_local_evaluation_is_scored_again_from_its_stored_replies(root):
    scores = ("total", "correct", "errored", "accuracy", "skill")
    old = json.loads((root / "evals/asked/summary.json").read_text())
    # Nothing listens at the stored endpoint, so every reply must come from the folder.
    again = f"eval --dataset {DATASET} --model always-a --output evals/asked --reuse --json"
    assert pick(json.loads(run(root, again)), *scores) == pytest.approx(pick(old, *scores))


def test_the_servers_evaluation_keeps_its_report(ada, recorded):
    evaluation = ada.get(recorded["made"]["evaluation"]).json()
    assert "always-a" in ada.get(evaluation["report"]).raise_for_status().text


def test_a_dataset_is_not_extended_under_other_rules_and_keeps_its_frames(root):
    before = contents(root / "unfinished")
    with pytest.raises(InputError, match=r"cannot resume .* another"):
        generate_scripted(root / "home/recordings/scene.db", root / "unfinished", stop_index=4)
    assert contents(root / "unfinished") == before


def test_a_cancelled_run_is_not_retried_under_other_rules_and_keeps_its_frames(root, bo, recorded):
    cancelled, folder = recorded["made"]["cancelled"], root / "home/users/bo/datasets/cancelled"
    before = contents(folder)
    refusal = bo.post(f"{cancelled}/retry")
    assert refusal.status_code == 409
    assert "an earlier release's rules; submit its spec again" in refusal.json()["detail"]
    after = bo.get(cancelled).json()
    assert (after["status"], after["frames"]["done"]) == ("cancelled", 2)
    assert contents(folder) == before
    assert {case["frame_index"] for case in read_dataset(folder)} == {0, 1}


def test_models_toml_means_what_it_did(root):
    model = resolve_model("priced", Settings())
    assert (model.url, model.model) == ("http://127.0.0.1:9/v1", "lab/priced-7b")
    assert (model.key.get_secret_value(), model.timeout_s) == ("stored-key", 60)
    assert (model.max_tokens, model.request) == (8000, {"reasoning_effort": "low"})
    assert (model.prices.input, model.prices.output) == (0.15, 0.6)
    assert declared_points("priced", Settings()) == "thousand-yx"
    assert declared_points("hf:HuggingFaceTB/SmolVLM-256M-Instruct", Settings()) == "unit"


def test_perception_toml_means_what_it_did(root):
    shutil.copy(root / "perception.toml", root / "home")
    tables = tomllib.loads((root / "perception.toml").read_text())
    adapters = configure(Settings(profile="cpu")).adapters
    del tables["version"], tables["detector"]["adapter"]
    assert adapters["verifier"].weights.startswith(tables["verifier"].pop("weights") + "@")
    for role, table in tables.items():
        assert pick(adapters[role].model_dump(mode="json"), *table) == table


def test_the_example_that_scores_a_function_runs(root, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["score_a_function.py", str(root / DATASET)])
    scores = runpy.run_path(root / "examples/score_a_function.py", run_name="__main__")["scores"]
    assert (scores.total, scores.errored) == (len(read_dataset(root / DATASET)), 0)


def test_the_example_plugin_still_asks_its_question(root):
    package = root / "examples/lab_plugin"
    (package / "groundqa_lab-1.0.dist-info").mkdir()
    (package / "groundqa_lab-1.0.dist-info/entry_points.txt").write_text(
        "[groundqa.families]\nvertical_position = groundqa_lab.vertical_position:VerticalPosition"
    )
    program = (
        "import sys, groundqa_lab.paint; from tests.support.datasets import generate_scripted; "
        "generate_scripted(*sys.argv[1:], stop_index=1, families=['vertical_position'])"
    )
    subprocess.run(
        [sys.executable, "-c", program, root / "home/recordings/scene.db", root / "own"],
        env=os.environ | {"PYTHONPATH": f"{package}{os.pathsep}{REPOSITORY}"},
        check=True,
    )
    answers = {case["objects"][0]: case["value"] for case in read_dataset(root / "own")}
    assert answers == {"red box": "lower", "green box": "upper", "blue box": "lower"}
