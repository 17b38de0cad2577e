"""What each release stored opens whole, and what programs used of it still works."""

import io
import json
import re
import zipfile

import pytest

from tests.release.interface import describe, differences
from tests.release.stored import DATASET, FIXTURES, contents, run
from tests.support.datasets import public_files

# The keys whose values were stored, or follow from what was. Others need only keep their type.
FACTS = {
    *("id", "name", "owner", "status", "model", "split", "family", "dataset_id"),
    *("total", "done", "case_count", "frame_count", "correct", "errored", "accuracy", "skill"),
    *("question", "choices", "answer", "verdict", "verdicts", "correction", "split_cases"),
    *("difference", "points", "max_points", "valid"),
}
# Taken out on purpose. The changelog gives the upgrade step for each.
REMOVED = set()
# These included the time spent in our own queue, so they are withheld.
LATENCIES = re.compile(r"\.(mean|median|p95)_latency_s is no longer float: None$")
# The stored frames all show one scene, which is one cluster and so gives no interval.
SPREADS = re.compile(r"\.(interval is no longer list|standard_error is no longer float): None$")


@pytest.fixture(params=["5f00e1a", "c14e040"])
def release(request):
    return request.param


def assert_nothing_lost(found):
    if lost := [line for line in found if not (LATENCIES.search(line) or SPREADS.search(line))]:
        pytest.fail("\n".join(lost), pytrace=False)


def test_no_command_flag_route_setting_or_python_name_is_lost(release, api):
    released = set((FIXTURES / release / "interface.txt").read_text().splitlines())
    assert sorted(released - describe(api) - REMOVED) == []


def test_routes_give_all_that_was_stored_and_change_none_of_it(root, ada, recorded):
    stored = contents(root / "home/users/ada/datasets")
    found = []
    for path, old in recorded["routes"].items():
        new = ada.get(path).raise_for_status().json()
        if path.endswith("/questions"):  # their order within a frame is not promised
            new["items"] = ada.get(f"{path}?limit=100").json()["items"]
        found += differences(old, new, path, FACTS)
    assert_nothing_lost(found)
    assert stored.items() <= contents(root / "home/users/ada/datasets").items()


def test_commands_keep_their_keys_and_figures(release, root, recorded):
    found = []
    for command, old in recorded["commands"].items():
        if release == "5f00e1a" and command.startswith("eval"):
            command += " --generated-labels"  # it applied no corrections
        found += differences(old, json.loads(run(root, command)), command, FACTS)
    assert_nothing_lost(found)


def test_a_shared_run_downloads_whole(root, bo, recorded):
    download = bo.get(f"{recorded['made']['shared']}/dataset").raise_for_status()
    archive = zipfile.ZipFile(io.BytesIO(download.content))
    downloaded = {archive.read(name) for name in archive.namelist()}
    assert set(public_files(root / DATASET).values()) <= downloaded


def test_a_queued_run_fails_with_advice_since_the_rules_have_changed(api, ada, bo, recorded):
    queued = recorded["made"]["queued"]
    assert (bo.get(queued).json()["status"], ada.get(queued).status_code) == ("queued", 404)
    api.work()
    ended = bo.get(queued).json()
    assert (ended["status"], ended["frames"]["done"]) == ("failed", 0)
    assert "an earlier release's rules; submit its spec again" in ended["error"]


def test_stored_folders_give_reports(root):
    for source, expected in [
        (DATASET, "Is there a red box in the image?"),
        ("evals/a", "100.0%"),
        ("answers --gt truth.jsonl", "The truth is 2."),
    ]:
        page = run(root, f"report {source}").splitlines()[0]
        assert expected in (root / page).read_text(), source
    assert "Final answer: 2" in run(root, "replay answers")


def test_uploaded_logs_and_scores_keep_their_reports(ada, recorded):
    (question,) = ada.get(recorded["made"]["tick_log"]).json()["questions"]
    assert (question["answer"], question["verdict"]["label"]) == ("2", "Correct")
    score = ada.get(recorded["made"]["score"]).json()
    assert (score["points"], score["max_points"]) == (1, 5)
    for report in (question["report_url"], score["report_url"]):
        assert "How many mugs" in ada.get(report).raise_for_status().text


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"id": "a", "rows": [{"n": 1.5}, {"n": 3}], "added": 1}, None),
        ({"id": "a"}, ".rows is gone"),
        ({"id": "a", "rows": None}, ".rows is no longer list"),
        ({"id": "a", "rows": []}, ".rows has 0 items of 2"),
        ({"id": "a", "rows": [{"n": 1}, {"n": None}]}, ".rows[1].n is no longer float"),
        ({"id": "b", "rows": [{"n": 1}, {"n": 2}]}, ".id was 'a' and is 'b'"),
        ({"id": None, "rows": [{"n": 1}, {"n": 2}]}, ".id was 'a' and is None"),
    ],
)
def test_the_comparison_sees_each_kind_of_loss(new, expected):
    found = differences({"id": "a", "rows": [{"n": 1}, {"n": 2}]}, new, facts={"id"})
    assert [line.partition(":")[0] for line in found] == ([expected] if expected else [])


def test_a_stored_tick_log_is_a_recording(root):
    [session] = (root / "answers").iterdir()
    (session / "calibration.yaml").write_text("camera_model: equirectangular\nvfov: 90")
    found = json.loads(run(root, f"inspect {session} --frame 0 --json"))
    images = len(list(session.glob("*/images/*.jpg")))
    assert (found["format"], found["frame_count"]) == ("tick log", 8 * images)
