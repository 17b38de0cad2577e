import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import groundqa as library
from groundqa.dataset.cases import load_cases
from groundqa.dataset.object_map import read_map
from groundqa.files.images import encode_jpeg
from groundqa.questions.registry import families
from groundqa.sample import SAMPLE_SPEC
from groundqa_cli.demo.baselines import answer_by_boxes
from tests.support.browser import chromium, watched_page
from tests.support.cli import GROUNDQA, groundqa
from tests.support.dashboard import expect_text
from tests.support.ports import free_port
from tests.support.scripted_perception import ScriptedPerception
from tests.support.triton import TritonServer
from tests.support.waiting import wait_for


def test_the_baseline_answers_each_of_the_demos_families_from_the_picture(tmp_path):
    image = np.full((200, 300, 3), 120, np.uint8)
    image[80:120, 20:70], image[80:120, 220:280] = (220, 20, 20), (20, 20, 220)

    def answers(picture):
        (path := tmp_path / "picture.jpg").write_bytes(encode_jpeg(np.ascontiguousarray(picture)))
        templates = (families()[name].template for name in SAMPLE_SPEC["families"])
        questions = (template.format(name="red box", other="blue box") for template in templates)
        return [answer_by_boxes(question, path, ScriptedPerception()) for question in questions]

    distance_m = pytest.approx(3, rel=0.1)  # a sixth of the picture's width is half a metre
    assert answers(image) == ["left", "left", distance_m, pytest.approx((45, 100), abs=2)]
    mirrored = answers(image[:, ::-1])
    assert mirrored == ["right", "right", distance_m, pytest.approx((255, 100), abs=2)]
    assert answers(np.zeros_like(image)) == ["center", "right", 0.5, (150, 100)]


@pytest.mark.services
def test_the_demo_needs_no_key_runs_twice_and_replaces_only_its_own_dataset(tmp_path):
    (tmp_path / "celery.py").write_text("raise SystemExit('imported from the working directory')")
    (tmp_path / "triton").mkdir()
    command = [Path(sys.executable).with_name("groundqa"), "demo", "--output", "demo"]
    with TritonServer(tmp_path / "triton") as triton:
        env = {"GROUNDQA_TRITON_URL": triton.url, "OPENAI_BASE_URL": "not even a URL"}
        for _ in range(2):
            subprocess.run(command, env=os.environ | env, cwd=tmp_path, check=True)
    summary = json.loads((tmp_path / "demo/audit/run.json").read_text())["summary"]
    assert summary["frame_count"] == 5

    (tmp_path / "cases.jsonl").write_text("mine")
    result = groundqa("demo", "--output", tmp_path, env=env)
    assert (result.returncode, (tmp_path / "cases.jsonl").read_text()) == (2, "mine")


@pytest.mark.models
@pytest.mark.services
@pytest.mark.browser
def test_the_demo_ends_on_a_choice_with_real_models_through_triton(home, tmp_path):
    result = groundqa("demo", "--output", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "runs the models itself" not in result.stderr
    assert "Choose detector-and-rules." in result.stdout
    assert f"Open this page: {tmp_path / 'demo.html'}" in result.stdout
    check_labels(tmp_path)
    check_choice(home / "demo" / "candidates")
    with chromium() as browser:
        check_page(browser, tmp_path)
        check_dashboard(browser, home / "demo")


def check_labels(dataset):
    assert groundqa("validate", dataset).returncode == 0
    cases = load_cases(dataset)
    assert {case.answer.type for case in cases} == {"choice", "number", "point"}
    closest = "How far is the closest point of the motorcycle headlight from the camera, in meters?"
    ranges_m = {case.frame_index: case.answer.value for case in cases if case.question == closest}
    assert len(ranges_m) >= 3
    assert ranges_m == pytest.approx({index: 2.2 - 0.1 * index for index in ranges_m}, abs=0.05)
    sure = [one.name for one in read_map(dataset).objects if one.state == "sure"]
    assert [sure.count(name) for name in ("motorcycle", "motorcycle headlight")] == [1, 1]
    summary = json.loads((dataset / "audit/run.json").read_text())["summary"]
    assert summary["full"]["informative"] >= 30


def check_choice(evals):
    """The page's choice is the product's own, and so is the answer to the question that it asks."""
    decision = library.choose(evals.iterdir())
    assert (Path(decision.choice).name, decision.tied_with) == ("detector-and-rules", [])
    assert "its spatial skill is 0.00" in decision.excluded[str(evals / "commonest-answer")]
    assert library.choose(evals.iterdir(), require={"distance": 0.5}).choice is None


def check_page(browser, dataset):
    with watched_page(browser, 390, 800) as page:
        page.goto((dataset / "demo.html").as_uri())
        expect(page.locator(".decision.is-clear")).to_contain_text("Choose detector-and-rules.")
        expect_text(page, "This holds for these objects")
        expect_text(page, "detector-and-rules has a head start")
        for part in (".finding", ".map polygon.good", ".walk img"):
            expect(page.locator(part).first).to_be_visible()
        for ability in ("direction", "distance", "pointing"):
            expect(page.locator(".abilities")).to_contain_text(ability)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        links = {link.get_attribute("href") for link in page.get_by_role("link").all()}
        assert len(links) == 4  # the labels, and each model's report
        for link in links:
            page.goto((dataset / link).as_uri())
            expect(page.locator("h1")).to_be_visible()


def check_dashboard(browser, home):
    token = (home / "admin.token").read_text().strip()
    with api_of(home) as url, library.Client(url, token) as client, watched_page(browser) as page:
        [dataset] = client.datasets()
        page.goto(f"{url}/#token={token}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        page.goto(f"{url}/#/datasets/{dataset['id']}/objects")
        expect(page.locator(".plan polygon").first).to_be_visible()
        expect(page.locator(".tile", has_text="motorcycle headlight").first).to_be_visible()
        page.goto(f"{url}/#/datasets/{dataset['id']}/evals")
        expect_text(page, "SmolVLM-500M-Instruct")


@contextmanager
def api_of(home):
    """The API alone, since `groundqa up` would load the models again."""
    port = free_port()
    command = [*GROUNDQA, "serve", "api", "--with-eval", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"GROUNDQA_HOME": str(home)}) as process:
        try:
            wait_for(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
