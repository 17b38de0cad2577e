import io
import zipfile

import pytest

from groundqa.errors import InputError
from groundqa.files.zips import open_zip
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.summary import summarise
from tests.support import bags, folders, scenes, zips
from tests.support.walks import walk


@pytest.mark.parametrize("name", zips.RECORDINGS)
def test_a_zip_on_this_machine_opens_as_its_recording(tmp_path, name):
    path, frame_count = zips.zipped_recording(tmp_path, name)
    summary = summarise(path, RecordingOptions())
    assert (summary.recording, summary.frame_count, summary.problems) == (
        str(path),
        frame_count,
        [],
    )
    ranges_m = folders.box_ranges_m(open_source(path).load(frame_count - 1))
    is_walk = name == "session.zip"  # a tick needs a pose, which the scene lacks
    true_m = folders.box_ranges_m(walk(2)[-1].frame()) if is_walk else scenes.RANGES_M
    assert ranges_m == pytest.approx(true_m, abs=0.01)
    with pytest.raises(InputError, match="is a zip archive"):
        open_source(path, confined=True)


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_with_no_stated_encoding_are_read_as_they_were_meant(encoding):
    name = "Küche.jpg".encode(encoding)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("x" * len(name), "picture")
    stream = io.BytesIO(content.getvalue().replace(b"x" * len(name), name))
    with open_zip(stream, 10, InputError("too many")) as archive:
        assert archive.read("Küche.jpg") == b"picture"


def test_a_zip_that_is_not_one_recording_says_why(tmp_path):
    folders.write_image(tmp_path / "a/scan/color/0.png", scenes.scene_image())
    with pytest.raises(InputError, match=r"holds 0 recordings \(it has color/ but no depth"):
        open_source(zips.info_zip(tmp_path / "a.zip", tmp_path / "a"))
    for name in ("lab", "street"):
        bags.write_bag(tmp_path / "a" / name, bags.scene_events(1), "ros1")
    with pytest.raises(InputError, match=r"holds 2 recordings, such as lab\.bag and street\.bag"):
        open_source(zips.info_zip(tmp_path / "b.zip", tmp_path / "a"))
