import json

import pytest

from groundqa.errors import InputError
from groundqa.spec import load_spec, parse_spec

FIELDS = {"recording": "café run.db", "stride": 2, "objects": ["chair"], "range_edges_m": [1, 2.5]}
YAML = "recording: café run.db\n\nstride: 2  # half\nobjects: [chair]\nrange_edges_m: [1, 2.5]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("spec.json", json.dumps(FIELDS, indent=1, ensure_ascii=False)),
        ("spec.yml", YAML),
        ("spec", YAML),
    ],
)
def test_a_spec_reads_the_same_however_it_was_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding))
    assert load_spec(tmp_path / name) == parse_spec(FIELDS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected keys and values"),
        ("{}", "recording: this is needed"),
        ('{"recording": "a",\n}', ":2: not valid JSON"),
        ('{"recording": "a", "recording": "b"}', "given twice"),
        ('{"recording": "C:\\new.db"}', "for a backslash"),
        ("recording: a\nstride: '2'", "stride: give a whole number"),
        ("recording: a\nstride: 1\nstride: 2", "duplicate key"),
        ("recording: a\nstart_index: 3\nstop_index: 3", "stop_index: .*greater than `start_index`"),
        ("recording: a\ngrounding: {min_points: 3}", "grounding.min_points: unknown key"),
        ("recording: a\nrange_edges_m: [2, 1]", "must rise"),
        ("recording: a\nrange_edges_m: [.nan]", "range_edges_m.0"),
        ("recording: a\nobjects: [a]\nauthor_model: b", "not both"),
        ('{"recording": "a", "stride": 1.5}', "stride: give a whole number"),
        ('{"recording": "a", "objects": ["b",]}', "(remove the|trailing) comma"),
        ('// mine\n{"recording": "a"}', ":1: not valid JSON.*remove the comment"),
        ('{"recording": "C:\\data.db"}', "for a backslash"),
        ('recording: "C:\\data.db"', "for a backslash"),
        ("{\u201crecording\u201d: 1}", "curly quotes"),
        ("```yaml\nrecording: a\n```", "remove the Markdown fence"),
        ("recording: &a x\noutput: *a", "aliases"),
        ("recording: a\n\tstride: 1", ":2: not valid YAML"),
        pytest.param("[" * 60_000, "nested too deeply", id="deep"),
        pytest.param(" " * 70_000, "over the limit", id="large"),
    ],
)
def test_a_bad_spec_names_the_cause(tmp_path, text, message):
    (tmp_path / "spec").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load_spec(tmp_path / "spec")


def test_names_are_trimmed_and_merged():
    spec = parse_spec({"recording": "a", "objects": [" night  stand", "Night Stand", "bed"]})
    assert spec.objects == ["night stand", "bed"]


@pytest.mark.parametrize(("written", "meant"), [("040", 40), ("08", 8), ("1_000", 1000)])
def test_yaml_numbers_are_decimal(tmp_path, written, meant):
    (tmp_path / "spec.yaml").write_text(
        f"recording: a\nstart_index: {written}\nsync_tolerance_s: 1e-1"
    )
    spec = load_spec(tmp_path / "spec.yaml")
    assert (spec.start_index, spec.sync_tolerance_s) == (meant, 0.1)


@pytest.mark.parametrize("space", ["  ", "\t", "\N{NO-BREAK SPACE}"])
def test_yaml_may_be_spaced_as_editors_and_web_pages_do(tmp_path, space):
    text = "recording:~2026-03-01\ngrounding:\n~min_mask_area_px:~20.0\nobjects:\n~-~bed"
    (tmp_path / "spec.yaml").write_text(text.replace("~", space), encoding="utf-8")
    meant = {"recording": "2026-03-01", "grounding": {"min_mask_area_px": 20}, "objects": ["bed"]}
    assert load_spec(tmp_path / "spec.yaml") == parse_spec(meant)


@pytest.mark.parametrize("name", ["Küche −1", "ñ × °", "椅子", "no"])  # noqa: RUF001
def test_short_utf8_is_never_taken_for_another_encoding(tmp_path, name):
    (tmp_path / "spec.yaml").write_text(f"recording: a\nobjects: [{name}]", encoding="utf-8")
    assert load_spec(tmp_path / "spec.yaml").objects == [name]
