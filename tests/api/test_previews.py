import pytest

from groundqa.files.images import decode_image
from tests.sources.test_distinct import source_of, view
from tests.support.cluster import scene_spec
from tests.support.scenes import WIDTH, write_scene_recording


def test_a_recording_is_summarised_and_drawn(ada):
    assert ada.get("/previews/recording?recording=scene").json()["frame_count"] == 6
    picture = decode_image(ada.get("/previews/overlay?recording=scene&frame=5").content)
    assert picture.shape[1] == WIDTH
    beyond = ada.get("/previews/overlay?recording=scene&frame=6")
    assert (beyond.status_code, "there are 6 frames" in beyond.json()["detail"]) == (422, True)


@pytest.mark.parametrize("route", ["/previews/recording", "/previews/overlay"])
def test_only_what_a_run_could_read_is_previewed(api, ada, bo, tmp_path, route):
    ada.put("/recordings/own.db", content=api.recording.read_bytes())
    outside = write_scene_recording(tmp_path / "outside.db")
    for name in ("own.db", "../users/ada/recordings/own.db", str(outside)):
        assert bo.get(route, params={"recording": name}).status_code == 422, name
    assert ada.get(route, params={"recording": "own.db"}).status_code == 200


@pytest.mark.parametrize("text", ['{"recording": "a", "stride": 2}', "recording: a\r\nstride: 2"])
def test_a_pasted_spec_gives_the_keys_that_it_sets(ada, text):
    assert ada.post("/previews/spec", json={"text": text}).json() == {"recording": "a", "stride": 2}
    assert ada.post("/previews/spec", json={"text": text.replace("2", "0")}).status_code == 422


@pytest.mark.parametrize("route", ["/previews/spec", "/dashboard/spec"])
def test_json_that_opens_with_a_comment_is_read_as_json_wherever_it_is_pasted(ada, route):
    refused = ada.post(route, json={"text": '// mine\n{"recording": "a"}'})
    assert (refused.status_code, "JSON" in refused.json()["detail"]) == (422, True)


def test_a_pasted_spec_finds_a_folder_by_the_name_of_its_zip(api, ada):
    source_of(api.recording.with_name("walk"), [view()])
    pasted = ada.post("/dashboard/spec", json={"text": "recording: walk.zip"}).json()
    assert pasted == {"spec": {"recording": "walk"}}


def test_the_form_and_the_run_agree_on_the_distinct_views(api, ada):
    source_of(api.recording.with_name("walk"), [view(), view(), view(200), view(200), view()])
    counted = ada.get("/previews/distinct-views?recording=walk&stop_index=4").json()
    assert counted == {"frame_count": 4, "distinct_count": 2, "is_estimate": False}
    spec = scene_spec("walk", 4, recording="walk", distinct_views=True)
    run = ada.post("/runs", json=spec).json()
    api.work()
    frames = ada.get(f"/runs/{run['id']}/frames").json()["items"]
    assert [(frame["index"], frame["status"]) for frame in frames] == [(0, "done"), (2, "done")]
