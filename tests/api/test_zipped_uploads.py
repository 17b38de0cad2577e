"""Zips as the `zip` program makes them."""

from pathlib import Path

import pytest

from groundqa.dataset.layout import complete_frames
from tests.support import zips
from tests.support.cluster import scene_spec
from tests.support.eval_datasets import write_dataset
from tests.support.panoramas import RING, Surroundings, as_tick_log
from tests.support.rooms import Room
from tests.support.tick_logs import zipped


@pytest.mark.parametrize("name", zips.RECORDINGS)
def test_a_zipped_recording_is_listed_as_one_upload_run_and_deleted(api, ada, tmp_path, name):
    path, frame_count = zips.zipped_recording(tmp_path, name)
    assert ada.put(f"/recordings/{name}", content=path.read_bytes()).json()["name"] == path.stem
    listed = [(one["name"], one["uploaded"]) for one in ada.get("/recordings").json()["items"]]
    assert listed == [(path.stem, True), ("scene.db", False)]
    run = ada.post("/runs", json=scene_spec("a", frame_count, recording=name)).json()
    api.work()
    assert ada.get(f"/runs/{run['id']}").json()["status"] == "succeeded"
    assert ada.delete(f"/recordings/{name}").status_code == 204


def test_a_stride_takes_whole_panoramas_of_an_uploaded_tick_log(api, ada, tmp_path):
    shots = [Surroundings(Room(RING, 0.8, 0, yaw_deg=9 * at), 360) for at in range(3)]
    ada.put("/recordings/ring.zip", content=zipped(as_tick_log(tmp_path / "logs", shots)[0]))
    spec = {"recording": "ring", "output": "a", "families": ["camera_turn"], "stride": 2}
    run = ada.post("/runs", json=spec | {"start_index": 6, "stop_index": 19}).json()
    api.work()
    assert ada.get(f"/runs/{run['id']}").json()["status"] == "succeeded"
    assert sorted(complete_frames(Path(run["output"]))) == [6, 7, 16, 17, 18]


def test_a_datasets_pictures_keep_their_umlauts(ada, tmp_path):
    root = write_dataset(tmp_path / "theirs")
    (root / "assets/frame-000000.jpg").rename(root / "assets/Küche.jpg")
    cases = (root / "cases.jsonl").read_text().replace("frame-000000", "Küche")
    (root / "cases.jsonl").write_text(cases, encoding="utf-8")
    content = zips.info_zip(tmp_path / "theirs.zip", root).read_bytes()
    assert ada.post("/datasets/upload?name=theirs", content=content).json()["status"] == "ready"
