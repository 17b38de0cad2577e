import json
from collections import Counter
from pathlib import Path

import pytest

from groundqa.dataset.cases import load_cases
from groundqa.files.images import decode_image
from tests.support.chat_server import ChatServer
from tests.support.cluster import scene_spec
from tests.support.eval_api import list_models
from tests.support.eval_datasets import add_measured_cases, write_dataset

RANGE = "frame-000000-red-box-range"
PRESENCE = "frame-000001-red-box-presence"


@pytest.fixture
def folder(ada, run):
    return Path(ada.get(run).json()["output"])


def judge(user, run, case_id, verdict, **fields):
    return user.post(f"{run}/reviews", json={"id": case_id, "verdict": verdict, **fields})


def sample(user, run, **query):
    return user.get(f"{run}/reviews/sample", params=query).json()["items"]


def reviewed(folder):
    return {case.id: case.answer.value for case in load_cases(folder, "reviewed")}


def test_reviews_make_a_split_alter_nothing_and_survive_a_resume(api, ada, run, folder):
    generated = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    judge(ada, run, PRESENCE, "right")
    judge(ada, run, RANGE, "wrong", correction="under 1 m")
    judge(ada, run, "frame-000002-red-box-range", "unclear")
    judge(ada, run, "frame-000001-red-box-range", "wrong")
    assert {path: path.read_bytes() for path in generated} == generated
    first = json.loads((folder / "reviews/reviews.jsonl").read_text().splitlines()[0])
    assert (first["format_version"], first["reviewer"]) == (1, "ada")
    assert first["reviewed_at"].endswith("Z")

    ada.post("/runs", json=scene_spec("scene", 6))
    api.work()
    assert len(list(folder.glob("assets/frame-??????.jpg"))) == 6
    assert reviewed(folder) == {RANGE: "under 1 m", PRESENCE: "yes"}
    assert ada.get(f"{run}/export", params={"split": "reviewed"}).status_code == 200


def test_a_disputed_case_leaves_the_split_until_one_side_withdraws(ada, bo, run, folder):
    ada.put(f"{run}/share")
    judge(ada, run, RANGE, "right")
    judge(ada, run, PRESENCE, "right")
    assert judge(bo, run, PRESENCE, "wrong").json()["review"]["verdict"] == "disputed"
    assert list(reviewed(folder)) == [RANGE]
    judge(bo, run, PRESENCE, "withdrawn")
    assert list(reviewed(folder)) == [RANGE, PRESENCE]


def test_a_sample_is_seeded_by_family_and_begins_with_any_smaller_one(ada, run):
    small, large = (sample(ada, run, per_family=size) for size in (2, 5))
    assert set(Counter(case["family"] for case in small).values()) == {2}
    assert large[: len(small)] == small != sample(ada, run, per_family=2, seed=1)


def test_the_estimate_counts_the_random_sample_and_not_picked_cases(ada, run):
    order = sample(ada, run, family="presence")
    for case, verdict in zip(order, ["right", "right", "right", "wrong"], strict=False):
        judge(ada, run, case["id"], verdict)
    judge(ada, run, order[-1]["id"], "wrong")
    summary = ada.get(f"{run}/reviews").json()
    assert summary["verdicts"] == {"right": 3, "wrong": 2}
    assert summary["families"]["presence"]["accuracy"]["estimate"] == 0.75
    low, high = summary["accuracy"]["interval"]
    assert low < 0.2 < 0.95 < high  # the other families have not been looked at


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"id": "frame-000009-red-box-range"}, 404, "no answered question"),
        ({"id": "../../labels"}, 404, "no answered question"),
        ({"verdict": "fine"}, 422, "verdict"),
        ({"correction": "9 m"}, 422, "must be one of: under 1 m"),
        ({"verdict": "right", "correction": "under 1 m"}, 422, "only with the verdict wrong"),
    ],
)
def test_a_bad_review_is_refused_and_not_stored(ada, run, folder, fields, status, cause):
    response = ada.post(f"{run}/reviews", json={"id": RANGE, "verdict": "wrong"} | fields)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert not (folder / "reviews/reviews.jsonl").exists()


def estimate(user, run, **query):
    return user.get(f"{run}/reviews", params=query).json()["families"]["presence"]["accuracy"]


def test_each_reviewer_has_a_blind_queue_and_no_dispute_raises_the_estimate(ada, bo, run):
    ada.put(f"{run}/share")
    order = sample(ada, run, family="presence", per_family=4)
    for case, verdict in zip(order, ["right", "right", "right", "wrong"], strict=True):
        judge(ada, run, case["id"], verdict)
    assert {case["verdict"] for case in sample(bo, run, family="presence")} == {None}
    blind = {"start": order[3]["start"], "limit": 1, "blind": True}
    assert bo.get(f"{run}/questions", params=blind).json()["items"][0]["review"] is None

    judge(bo, run, order[0]["id"], "right")
    judge(bo, run, order[3]["id"], "right")
    assert (
        bo.get(f"{run}/questions", params=blind).json()["items"][0]["review"]["verdict"]
        == "disputed"
    )
    assert estimate(bo, run)["estimate"] == 0.75
    assert bo.get(f"{run}/reviews").json()["agreement"] == {"cases": 2, "agreed": 1, "share": 0.5}
    [disputed] = bo.get(f"{run}/questions?review=disputed").json()["items"]
    assert disputed["id"] == order[3]["id"]


def test_the_estimate_outlasts_another_seed_and_more_frames(api, ada, run):
    order = sample(ada, run, family="presence", per_family=4, seed=7)
    for case, verdict in zip(order, ["right", "wrong", "right", "right"], strict=True):
        judge(ada, run, case["id"], verdict, seed=7)
    before = estimate(ada, run, seed=7)
    assert estimate(ada, run) == before
    ada.post("/runs", json=scene_spec("scene", 6))
    api.work()
    after = estimate(ada, run)
    assert after["estimate"] == before["estimate"] == 0.75
    assert after["interval"][0] < before["interval"][0]


def test_a_wrongly_named_object_takes_its_questions_with_it(ada, run, folder):
    about = {c.id for c in load_cases(folder) if c.frame_index == 1 and "red box" in c.objects}
    everything = {case.id for case in load_cases(folder)}
    assert judge(ada, run, PRESENCE, "wrong", misnamed="sofa").status_code == 422
    judge(ada, run, PRESENCE, "wrong", misnamed="red box")
    assert len(about) > 3
    assert {case.id for case in load_cases(folder)} == everything - about
    judge(ada, run, PRESENCE, "withdrawn", misnamed="red box")
    assert ada.get(f"{run}/reviews").json()["verdicts"] == {}


def test_numbers_and_points_are_corrected(ada, home):
    root = add_measured_cases(write_dataset(home / "users/ada/datasets/theirs"))
    dataset = f"/datasets/{ada.get('/datasets').json()['items'][0]['id']}"
    for case_id, bad in [("number", 0), ("number", "far"), ("point", [40, 2]), ("point", 3)]:
        assert judge(ada, dataset, case_id, "wrong", correction=bad).status_code == 422
    judge(ada, dataset, "number", "wrong", correction=4)
    judge(ada, dataset, "point", "wrong", correction=[25, 18], radius_px=3)
    number, point = load_cases(root, "reviewed")
    assert (number.answer.value, point.answer.value) == (4, (25, 18))
    mask = decode_image((root / point.answer.mask).read_bytes())
    assert (mask[18, 27].all(), mask[8, 12].any()) == (True, False)


def test_only_new_reviews_are_read_unless_the_file_is_rewritten(ada, run, folder, monkeypatch):
    judge(ada, run, RANGE, "right")
    with monkeypatch.context() as patch:
        patch.delattr("groundqa.dataset.reviews.read_reviews")
        judge(ada, run, PRESENCE, "wrong")
        assert ada.get(f"{run}/reviews").json()["verdicts"] == {"right": 1, "wrong": 1}
    path = folder / "reviews/reviews.jsonl"
    path.write_text(path.read_text().splitlines()[1], "utf-16")
    assert ada.get(f"{run}/reviews").json()["verdicts"] == {"wrong": 1}


def test_the_cases_that_decide_the_ranking_have_a_queue(api, ada, home):
    write_dataset(home / "users/ada/datasets/theirs", frames=2)
    dataset = f"/datasets/{ada.get('/datasets').json()['items'][0]['id']}"
    assert ada.get(f"{dataset}/reviews/disagreements").json()["models"] == []
    for model, reply in [("first", "A"), ("mute", "I cannot tell."), ("second", "B")]:
        with ChatServer([reply]) as chat:
            list_models(home, chat.url, model)
            ada.post(f"{dataset}/evals", json={"model": model})
            api.work()
    queue = ada.get(f"{dataset}/reviews/disagreements?family=presence").json()
    assert sorted(queue["models"]) == ["first", "second"]
    assert [case["id"] for case in queue["items"]] == ["go2-0-presence", "go2-1-presence"]
