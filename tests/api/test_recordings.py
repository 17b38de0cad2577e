import io
import zipfile
from pathlib import Path

import pytest

from groundqa.errors import InputError
from tests.support.api import LocalApi
from tests.support.bags import scene_events, write_bag
from tests.support.cluster import scene_spec
from tests.support.folders import write_rgbd_folder


def names(user):
    return [one["name"] for one in user.get("/recordings").json()["items"]]


def test_an_upload_can_be_run_and_is_kept_while_it_is_read(api, ada):
    content = api.recording.read_bytes()
    stored = ada.put("/recordings/my walk.db", content=iter([content[:999], content[999:]])).json()
    assert stored == {
        "name": "my walk.db",
        "size_bytes": len(content),
        "uploaded": True,
        "task": None,
    }
    assert names(ada) == ["my walk.db", "scene.db"]
    assert ada.put("/recordings/my walk.db", content=b"other").status_code == 409

    run = ada.post("/runs", json=scene_spec("a", 1, recording="my walk")).json()
    assert ada.delete("/recordings/my walk.db").status_code == 409
    api.work()
    assert ada.get(f"/runs/{run['id']}").json()["status"] == "succeeded"
    assert ada.delete("/recordings/my walk.db").status_code == 204
    assert ada.delete("/recordings/scene.db").status_code == 404


def test_uploads_are_private_even_inside_a_recording_folder(monkeypatch, home):
    api = LocalApi(monkeypatch, recording_dirs=(home,))
    ada, bo = api.sign_in("ada"), api.sign_in("bo")
    ada.put("/recordings/own.db", content=api.recording.read_bytes())
    assert names(bo) == ["scene.db"]
    for name in ("own.db", "users/ada/recordings/own.db", "../../ada/recordings/own.db"):
        assert bo.post("/runs", json={"recording": name}).status_code == 422


def test_a_link_out_of_the_recording_folders_is_not_followed(api, ada, tmp_path):
    api.recording.symlink_to(api.recording.rename(tmp_path / "elsewhere.db"))
    assert names(ada) == []
    for name in ("scene.db", str(tmp_path / "elsewhere.db")):
        assert ada.post("/runs", json={"recording": name}).status_code == 422


@pytest.mark.parametrize(
    ("name", "body", "status"),
    [
        ("big.db", lambda: {"content": bytes(2**20 + 1)}, 413),
        ("big.db", lambda: {"content": iter([bytes(2**19)] * 3)}, 413),
        ("empty.db", lambda: {"content": b""}, 422),
        ("form.db", lambda: {"files": {"file": b"x"}}, 415),
        ("script.py", lambda: {"content": b"x"}, 422),
        (".hidden.db", lambda: {"content": b"x"}, 422),
        ("..%5Cup.db", lambda: {"content": b"x"}, 422),
        ("nul%00.db", lambda: {"content": b"x"}, 422),
    ],
)
def test_a_refused_upload_leaves_no_file(monkeypatch, home, name, body, status):
    ada = LocalApi(monkeypatch, max_upload_mb=1).sign_in("ada")
    assert ada.put(f"/recordings/{name}", **body()).status_code == status
    assert not [path for path in home.glob("users/**/*") if path.is_file()]


def zipped(folder, inside=""):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("*"):
            archive.write(path, f"{inside}{path.relative_to(folder)}")
        archive.writestr("__MACOSX/._rgb", "")
    return content.getvalue()


@pytest.mark.parametrize(
    ("write", "inside"),
    [(write_rgbd_folder, ""), (lambda path: write_bag(path, scene_events(3)), "data/run/")],
)
def test_a_zipped_folder_is_unpacked_run_and_deleted(api, ada, home, tmp_path, write, inside):
    content = zipped(write(tmp_path / "run"), inside)
    assert ada.put("/recordings/walk.zip", content=content).json()["name"] == "walk"
    assert names(ada) == ["walk", "scene.db"]
    assert ada.put("/recordings/walk.zip", content=content).status_code == 409
    run = ada.post("/runs", json=scene_spec("a", 1, recording="walk.zip")).json()
    assert ada.delete("/recordings/walk").status_code == 409
    api.work()
    assert ada.get(f"/runs/{run['id']}").json()["status"] == "succeeded"
    assert ada.delete("/recordings/walk").status_code == 204
    assert not list(home.glob("users/ada/recordings/*"))


@pytest.mark.parametrize(
    ("folders", "inside", "message"),
    [("ab", "", "holds 2 recordings"), ("", "", "holds 0"), ("a", "../", "points outside")],
)
def test_a_zip_that_is_not_one_recording_leaves_nothing(
    ada, home, tmp_path, folders, inside, message
):
    for name in folders:
        write_rgbd_folder(tmp_path / "runs" / name, ["0"])
    response = ada.put("/recordings/walk.zip", content=zipped(tmp_path / "runs", inside))
    assert (response.status_code, message in response.json()["detail"]) == (422, True)
    assert not [path for path in home.glob("users/**/*") if path.is_file() and path.name != ".lock"]


@pytest.mark.parametrize("name", ["walk.db", "walk.zip"])
def test_replacing_keeps_the_old_upload_until_the_new_one_is_whole(api, ada, home, tmp_path, name):
    old, new = (zipped(write_rgbd_folder(tmp_path / text, list(text))) for text in ("0", "01"))
    stored = ada.put(f"/recordings/{name}", content=old).json()
    assert ada.put(f"/recordings/{name}", content=new).status_code == 409
    refused = b"no zip" if name == "walk.zip" else b""
    assert ada.put(f"/recordings/{name}?replace=true", content=refused).status_code == 422
    assert ada.get("/recordings").json()["items"][0] == stored

    replaced = ada.put(f"/recordings/{name}?replace=true", content=new).json()
    assert replaced["size_bytes"] > stored["size_bytes"]
    assert ada.get("/me/disk").json()["total_bytes"] == replaced["size_bytes"]


def test_an_upload_that_a_run_reads_is_not_replaced(api, ada, home):
    ada.put("/recordings/walk.db", content=(content := api.recording.read_bytes()))
    ada.post("/runs", json=scene_spec("a", 1, recording="walk.db")).raise_for_status()
    assert "is reading" in ada.put("/recordings/walk.db?replace=true", content=b"x").text
    assert (home / "users/ada/recordings/walk.db").read_bytes() == content


def test_a_folder_outlives_a_server_that_dies_while_replacing_it(ada, tmp_path, monkeypatch):
    content = zipped(write_rgbd_folder(tmp_path / "run"))
    stored, rename = ada.put("/recordings/walk.zip", content=content).json(), Path.rename

    def dying(source, target):
        if target.name == "walk":
            raise InputError("the server died")
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", dying)
        assert ada.put("/recordings/walk.zip?replace=true", content=content).is_error
    assert ada.get("/recordings").json()["items"][0] == stored
