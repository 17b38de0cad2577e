"""A twin over HTTP: its own picture and evidence, and its original's reviews."""

from io import BytesIO
from zipfile import ZipFile

import pytest

from groundqa.dataset.cases import load_cases
from groundqa.dataset.reviews import read_reviews
from groundqa.files.images import decode_image
from tests.support.walk_runs import WalkRun, walk_spec

POINT = "frame-000000-sofa-point"
TWIN = f"{POINT}-mirrored"


@pytest.fixture
def walked(api, ada, monkeypatch):
    run = WalkRun(api, ada, monkeypatch)
    api.work()
    return run


def shown(user, run, **query):
    page = user.get(f"{run.path}/questions", params={"limit": 100, **query}).json()
    return {one["id"]: one for one in page["items"]}


def test_a_twin_is_shown_and_judged_with_its_original_and_counted_once(api, ada, walked):
    def judge(case_id, verdict, **fields):
        body = {"id": case_id, "verdict": verdict, **fields}
        return ada.post(f"{walked.path}/reviews", json=body).raise_for_status().json()

    original, twin = map(shown(ada, walked).get, (POINT, TWIN))
    width = twin["width"]
    assert (twin["frame"], twin["twin_of"]) == (0, POINT)
    assert ada.get(twin["image_urls"][0]).content == (walked.root / twin["image"]).read_bytes()
    assert twin["image"] == "assets/frame-000000-mirrored.jpg"
    [box], [mirrored] = ([one["box_xyxy"] for one in q["instances"]] for q in (original, twin))
    assert mirrored == [width - box[2], box[1], width - box[0], box[3]]

    assert judge(TWIN, "wrong", correction=[10, 20], radius_px=3)["correction"] == [10, 20]
    assert {review.id for review in read_reviews(walked.root)} == {POINT}
    corrected = {id: one["correction"] for id, one in shown(ada, walked, review="wrong").items()}
    assert corrected == {POINT: [width - 11, 20], TWIN: [10, 20]}
    for case in load_cases(walked.root, "reviewed"):
        x, y = map(int, case.answer.value)
        assert [x, y] == corrected[case.id]
        assert decode_image((walked.root / case.answer.mask).read_bytes())[y, x].all()

    summary = ada.get(f"{walked.path}/reviews").json()
    assert (summary["verdicts"], summary["split_cases"]) == ({"wrong": 1}, 2)
    sample = ada.get(f"{walked.path}/reviews/sample", params={"per_family": 100}).json()["items"]
    originals = {case.id for case in load_cases(walked.root, generated=True) if not case.twin_of}
    assert {one["id"] for one in sample} == originals
    assert sum(family["cases"] for family in summary["families"].values()) == len(originals)

    judge(TWIN, "wrong", misnamed="sofa")
    assert "frame-000000-sofa-direction-mirrored" in shown(ada, walked, review="wrong")
    judge(TWIN, "withdrawn")
    assert shown(ada, walked, review="wrong").keys() == {POINT, TWIN}

    exported = ada.get(f"{walked.path}/export?format=llava&worked_answers=true")
    assert "walk-llava-worked.zip" in exported.headers["content-disposition"]
    assert b"There is a chair at [" in ZipFile(BytesIO(exported.content)).read("conversations.json")

    for twins, expected in ((False, {POINT}), (True, {POINT, TWIN})):
        ada.post("/runs", json=walk_spec("walk") | {"twins": twins}).raise_for_status()
        api.work()
        assert shown(ada, walked, review="wrong").keys() == expected
