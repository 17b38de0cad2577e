import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.errors import InputError
from groundqa.files import text

WORDS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1)


@given(st.lists(WORDS), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_lines_read_the_same_in_every_unicode_encoding(tmp_path, lines, encoding):
    path = tmp_path / "list.txt"
    path.write_text("".join(f"{line}\n\n" for line in ["first", *lines]), encoding, newline="\r\n")
    expected = [(2 * at + 1, line) for at, line in enumerate(["first", *lines])]
    assert list(text.read_lines(path)) == expected


def test_windows_1252_is_read():
    assert text.decode_text("Küche “café” 3 €\r\n".encode("cp1252"), "a") == "Küche “café” 3 €\n"


def test_an_empty_file_is_read_without_a_warning(caplog):
    assert (text.decode_text(b"", "a"), caplog.text) == ("", "")


def test_a_file_over_its_limit_is_refused(tmp_path):
    (tmp_path / "spec").write_text("x" * 11)
    assert text.read_text(tmp_path / "spec", 11) == "x" * 11
    with pytest.raises(InputError, match="over the limit of 10 bytes"):
        text.read_text(tmp_path / "spec", 10)


def test_a_long_list_streams_in_flat_memory(tmp_path):
    path = tmp_path / "cases.jsonl"
    count = text.MAX_HAND_SAVED_BYTES // 4000 + 1
    path.write_text(f'{{"id": "{"é" * 2000}"}}\n' * count, "utf-8-sig")
    tracemalloc.start()
    try:
        assert sum(row == {"id": "é" * 2000} for _, row in text.read_jsonl(path)) == count
        assert tracemalloc.get_traced_memory()[1] < text.MAX_HAND_SAVED_BYTES // 10
    finally:
        tracemalloc.stop()


def test_a_long_list_that_is_not_utf8_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_HAND_SAVED_BYTES", 4)
    (tmp_path / "cases.jsonl").write_text("{}\n{}\n", "utf-16")
    with pytest.raises(InputError, match="is not UTF-8"):
        list(text.read_jsonl(tmp_path / "cases.jsonl"))
