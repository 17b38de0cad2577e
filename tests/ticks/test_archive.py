import io
import json
import shutil
import stat
import struct
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.errors import InputError
from groundqa.ticks.archive import ArchiveLimits, ArchiveTooLarge, unpack_log
from groundqa.ticks.report.pages import write_reports
from tests.support.tick_logs import QUESTION, log, record, snapshot, solid

TICKS = ("q_001_a/ticks.jsonl", json.dumps(record(0)))


def zipped(*members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return stream


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def test_a_zipped_session_gives_its_reports(logger, tmp_path):
    log(logger, snapshot(image=solid((1, 2, 3))))
    archive = shutil.make_archive(tmp_path / "upload", "zip", logger.session_dir.parent)
    with Path(archive).open("rb") as file:
        unpack_log(file, tmp_path / "area/log")
    (report,) = write_reports(tmp_path / "area/log")
    assert (report.question, report.tick_count, report.notes) == (QUESTION, 1, [])
    assert report.path.is_relative_to(tmp_path / "area/log")
    assert [path.name for path in (tmp_path / "area").iterdir()] == ["log"]


def test_only_the_log_is_unpacked(tmp_path):
    extras = ["q_001_a/report.html", "__MACOSX/q_001_a/._ticks.jsonl", "q_001_a\\images\\a.jpg"]
    unpack_log(zipped(TICKS, *((name, "x") for name in extras)), tmp_path / "log")
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == ["a.jpg", "ticks.jsonl"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (zipped(TICKS, ("../x.jpg", "")), "points outside"),
        (zipped(TICKS, ("a\\..\\..\\x.jpg", "")), "points outside"),
        (zipped(TICKS, ("/x.jpg", "")), "points outside"),
        (zipped(TICKS, ("C:/x.jpg", "")), "points outside"),
        (zipped(TICKS, (link("q_001_a/images"), "..")), "is a link"),
        (zipped(TICKS, ("a/" * 20 + "x.jpg", "")), "too deep"),
        (zipped(TICKS, ("a" * 300 + ".jpg", "")), "too long"),
        (zipped(TICKS, ("./" + TICKS[0], "")), "clashes"),
        (zipped(TICKS, (TICKS[0] + "/x.jpg", "")), "clashes"),
        (zipped(TICKS, compression=zipfile.ZIP_BZIP2), "use deflate"),
        (zipped(("notes.txt", "")), "holds no ticks.jsonl"),
        (io.BytesIO(b""), "is no zip"),
        (io.BytesIO(zipped(TICKS).getvalue()[:-30]), "damaged"),
    ],
)
def test_a_bad_zip_is_refused_and_leaves_nothing(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        unpack_log(source, tmp_path / "area/log")
    assert [path.name for path in tmp_path.rglob("*")] == ["area"]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (ArchiveLimits(zip_bytes=100), "100 bytes"),
        (ArchiveLimits(expanded_bytes=50_000), "50,000 bytes when unpacked"),
        (ArchiveLimits(members=1), "1 members"),
    ],
)
def test_limits(tmp_path, limits, message):
    content = zipped(TICKS, ("zeros.npy", bytes(100_000))).getvalue()
    with pytest.raises(ArchiveTooLarge, match=message):
        unpack_log(io.BytesIO(content), tmp_path / "log", limits)
    assert list(tmp_path.iterdir()) == []


def test_a_huge_list_of_members_is_refused_before_it_is_parsed(tmp_path):
    size = 2 << 20
    end_record = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, size, 0, 0)
    with pytest.raises(ArchiveTooLarge, match="10 members"):
        unpack_log(
            io.BytesIO(bytes(size) + end_record), tmp_path / "log", ArchiveLimits(members=10)
        )


def test_a_member_cannot_understate_its_size(tmp_path):
    content = zipped((TICKS[0], bytes(100_000))).getvalue()
    understated = content.replace(struct.pack("<L", 100_000), struct.pack("<L", 10))
    with pytest.raises(InputError, match="damaged"):
        unpack_log(io.BytesIO(understated), tmp_path / "log", ArchiveLimits(expanded_bytes=100))


@given(st.data())
def test_a_damaged_zip_is_unpacked_whole_or_refused(tmp_path_factory, data):
    content = bytearray(zipped(TICKS).getvalue())
    content[-data.draw(st.integers(1, len(content)))] = data.draw(st.integers(0, 255))
    destination = tmp_path_factory.mktemp("area") / "log"
    try:
        unpack_log(io.BytesIO(content), destination)
    except InputError:
        assert list(destination.parent.iterdir()) == []
    else:
        assert next(destination.rglob("ticks.jsonl")).read_text() == TICKS[1]
