"""A picture leaves the machine only for a model that someone named, and its host is said first."""

import pytest

import groundqa
from groundqa.chat.catalog import resolve_model
from groundqa.errors import InputError
from groundqa.generation.plan import plan_run
from groundqa.settings import Settings
from groundqa.spec import RunSpec
from tests.support.chat_server import ChatServer
from tests.support.eval_datasets import write_dataset
from tests.support.scenes import write_scene_recording
from tests.support.scripted_perception import SCRIPTED_MODELS

DEFAULT_AUTHOR = 'default_author = "lab"\n[models.lab]\nendpoint = "http://localhost:8000/v1"'


@pytest.fixture
def plan(tmp_path):
    paths = {"recording": write_scene_recording(tmp_path / "scene.db"), "output": tmp_path / "out"}
    return lambda on_server=False, **keys: plan_run(
        RunSpec(recording="-", **keys), Settings(), SCRIPTED_MODELS, on_server=on_server, **paths
    )


@pytest.mark.parametrize("on_server", [False, True])
@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "OPENAI_BASE_URL"])
def test_the_environment_chooses_no_author(plan, monkeypatch, variable, on_server):
    monkeypatch.setenv(variable, "http://localhost:8000/v1")
    assert plan(on_server).spec.author_model is None
    with pytest.raises(InputError, match="default_author"):
        plan(on_server, question_mode="agentic")


def test_the_operators_default_author_serves_a_spec_that_names_none(plan, home):
    (home / "models.toml").write_text(DEFAULT_AUTHOR)
    agentic = plan(on_server=True, question_mode="agentic")
    assert (agentic.spec.author_model, agentic.spec.oracle_model) == ("lab", "lab")
    assert plan().picture_hosts == agentic.picture_hosts == {"lab": "localhost:8000"}
    assert plan(objects=["chair"]).picture_hosts == {}


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("HuggingFaceTB/SmolVLM-500M-Instruct", "hf:HuggingFaceTB/SmolVLM-500M-Instruct"),
        ("HF:org/model", "hf:org/model"),
        ("./runs/last", "hf:./runs/last"),
        ("checkpoint-500", "hf:checkpoint-500"),
    ],
)
def test_a_forgotten_prefix_sends_nothing_to_openai(name, meant, tmp_path, monkeypatch):
    (tmp_path / "checkpoint-500").mkdir()
    (tmp_path / "checkpoint-500/config.json").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hosted")
    with pytest.raises(InputError, match=f"write {meant},"):
        resolve_model(name, Settings())
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:8000/v1")
    assert resolve_model(name, Settings()).model == name


def test_the_host_is_said_once_before_the_first_picture(tmp_path, monkeypatch, caplog):
    dataset, heard = write_dataset(tmp_path / "office"), []
    with ChatServer(lambda _: heard.append(caplog.messages) or "A") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        groundqa.evaluate(dataset, "announced", blind=True)
        groundqa.evaluate(dataset, "announced")
    said = f"Pictures are sent to {server.url.split('/')[2]}, for the model announced."
    assert heard == [[]] * 12 + [[said]] * 12
