"""The Objects tab, in Chromium."""

import io
import json
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from groundqa.dataset.cases import load_cases
from groundqa.dataset.object_map import lapsed_verdicts, read_map
from groundqa.dataset.object_verdicts import add_verdicts
from groundqa.mapping.anchors import Anchor
from groundqa.mapping.verdicts import Verdict
from tests.dashboard.test_datasets import generate, signed_in
from tests.support.chat_server import ChatServer
from tests.support.dashboard import expect_text, follow, press
from tests.support.eval_api import list_models
from tests.support.walk_runs import WalkRun

pytestmark = pytest.mark.browser


def labels(root):
    return {case.id: case.answer.value for case in load_cases(root)}


def test_a_member_renames_one_object_and_rejects_another_and_everything_follows(
    api, browser, user, new_user, monkeypatch
):
    run, member = WalkRun(api, user, monkeypatch), new_user()
    api.work()
    user.put(f"{run.path}/share")
    before, calls = labels(run.root), run.perception.calls

    def evaluate():
        member.post("/evals", json={"dataset_id": run.dataset_id, "model": "m"}).raise_for_status()
        api.work()

    def boards():
        found = member.get(f"/evals/leaderboards/{run.dataset_id}").json()["boards"]
        return [(board["total"], board["outdated"]) for board in found]

    def judge(tile, key):
        page.locator(".tile", has_text=tile).get_by_role("button").click()
        expect(page.locator(".object")).to_contain_text(tile)
        with page.expect_response(lambda answer: answer.request.method == "POST"):
            page.keyboard.press(key)
        expect(page.locator("[aria-busy]")).to_have_count(0)

    with (
        ChatServer(lambda _: "A") as chat,
        signed_in(api, browser, member, f"datasets/{run.dataset_id}/objects") as page,
    ):
        list_models(api.settings.home, chat.url, "m")
        evaluate()
        expect(page.locator(".plan polygon")).to_have_count(3)
        judge("Sofa", "j")
        expect(page.locator(".plan polygon")).to_have_count(2)
        page.keyboard.press("x")
        expect_text(page, "3 objects, 0 judged")
        assert (labels(run.root), boards()) == (before, [(len(before), False)])

        judge("Sofa", "4")  # chair, person, sofa, table
        judge("Doubtful", "n")
        expect_text(page, "3 objects, 2 judged")
        expect(page.locator(".plan text", has_text="table")).to_have_count(1)
        after = labels(run.root)
        for frame in range(4):
            assert after[f"frame-00000{frame}-table-presence"] == "yes"
            assert after.get(f"frame-00000{frame}-sofa-presence") != "yes"
        directions = [c for c in load_cases(run.root) if c.family == "horizontal_direction"]
        assert {case.objects for case in directions} == {("chair",), ("table",)}
        assert not {case.id for case in directions} & before.keys()
        assert run.perception.calls == calls

        follow(page, "Questions")
        expect_text(page, next(c.question for c in directions if c.objects == ("table",)))
        follow(page, "Evaluate")
        expect(page.locator(".board .notice", has_text="changed")).to_be_visible()
        evaluate()
    assert boards() == [(len(after), False), (len(before), True)]
    export = ZipFile(io.BytesIO(member.get(f"{run.path}/export?format=inspect").content))
    [rows] = (export.read(name) for name in export.namelist() if name.endswith(".jsonl"))
    chosen = {case.id for case in load_cases(run.root) if case.choices}
    assert chosen <= {json.loads(row)["id"] for row in rows.splitlines()} <= after.keys()
    download = ZipFile(io.BytesIO(member.get(f"{run.path}/dataset").content))
    assert download.read("labels.jsonl") == (run.root / "labels.jsonl").read_bytes()
    assert member.name in download.read("reviews/objects.jsonl").decode()


def test_a_dataset_with_no_map_says_why(api, browser, user):
    path, _ = generate(api, user, "scene", 1, map=False)
    with signed_in(api, browser, user, f"{path}/objects") as page:
        expect_text(page, "This dataset has no map")
        expect_text(page, "generate it again with the defaults")


def test_a_verdict_that_fits_no_object_is_listed_and_can_be_withdrawn(
    api, browser, user, monkeypatch
):
    run = WalkRun(api, user, monkeypatch)
    api.work()
    gone = Anchor.of(read_map(run.root).objects[0]).model_copy(update={"name": "table"})
    add_verdicts(run.root, [Verdict(id=9, anchor=gone, name="sofa")])
    with signed_in(api, browser, user, f"datasets/{run.dataset_id}/objects") as page:
        page.get_by_text("1 verdict kept, but with no effect").click()
        expect_text(page, "was judged to be sofa, but the map has no such object now")
        expect_text(page, "3 objects, 0 judged")
        press(page, "Withdraw")
        expect(page.get_by_text("with no effect")).to_have_count(0)
        api.work()
    assert lapsed_verdicts(run.root) == []
