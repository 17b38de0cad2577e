import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import groundqa
from tests.support.requirements import REPOSITORY
from tests.support.tick_logs import QUESTION, count, go_to, record, write_lines, write_original_log


@pytest.fixture
def session(tmp_path):
    pillows = [record(0, output=go_to(1, 2)), record(1, output=None), record(5)]
    cup = [record(6, question_text="Find the [b]cup\x1b[2J", output=count(1, "a\nb"))]
    questions = {"q_001_how_many": pillows, "q_002_find": cup}
    return write_original_log(tmp_path / "session_1", questions, [(QUESTION, count(4))])


def test_replay_prints_a_table_and_the_latency(session):
    assert groundqa("replay", session, "-q", "Pillows").stdout.splitlines() == [
        "session_1, qwen, qwen-vl, 2 Hz",
        "",
        f"q_001_how_many: {QUESTION}",
        "tick  time (s)  kind           output              latency (ms)  rationale",
        "   0    100.00  waypoint_path  go to (1.00, 2.00)         100.0  a better view",
        "   1    100.50  none           -                          101.0",
        "   5    102.50  numerical      4                          105.0  four in view",
        "Latency: min 100.0 ms, mean 102.0 ms, max 105.0 ms",
        "Final answer: 4",
        "",
    ]


def test_replay_notes_damage_and_keeps_logged_text_inert(session):
    (session / "session.json").unlink()
    with (session / "q_002_find/ticks.jsonl").open("a") as file:
        file.write('{"tick_id": 7, "tick')
    result = groundqa("replay", session)
    assert result.returncode == 0
    for expected in ("session.json is missing", "skipped line 2", "Find the [b]cup [2J", "  a b\n"):
        assert expected in result.stdout


def test_report_prints_the_files_it_writes(session):
    truth = [{"scene": "a", "type": "numerical", "question": QUESTION, "answer": 4}]
    gt = write_lines(session.parent / "gt.jsonl", truth) / "gt.jsonl"
    printed = groundqa("report", session, "-q", "pillows", "--gt", gt).stdout.splitlines()
    assert printed == [str(session / "q_001_how_many/report.html")]
    assert ">Correct<" in Path(printed[0]).read_text()

    printed = groundqa("report", session.parent).stdout.splitlines()
    assert sorted(map(Path, printed)) == sorted(session.parent.rglob("*.html"))
    assert 'href="./session_1/q_002_find/report.html"' in Path(printed[-1]).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["replay", "absent"], "does not exist"),
        (["replay", "log.zip"], "unzip it first"),
        (["report", "empty"], "not a dataset, an evaluation or a tick log"),
        (["report", "dataset", "--gt", "gt.jsonl"], "--gt is for tick logs"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, message):
    (tmp_path / "log.zip").touch()
    (tmp_path / "empty").mkdir()
    (tmp_path / "dataset/audit").mkdir(parents=True)
    result = groundqa(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


def test_the_example_writes_a_log_that_replays(tmp_path):
    example = [sys.executable, REPOSITORY / "examples/tick_responder.py"]
    subprocess.run(example, env=os.environ | {"GROUNDQA_VLM_LOG_DIR": str(tmp_path)}, check=True)
    replayed = groundqa("replay", tmp_path).stdout
    assert "Final answer: 3\n" in replayed
    assert "note:" not in replayed


def test_the_sessions_of_a_shell_pattern_are_read_as_one_log(tmp_path):
    sessions = [
        write_original_log(tmp_path / "session_1", {"q_001_a": [record(0)]}),
        write_original_log(tmp_path / "session_2", {}),
        write_original_log(tmp_path / "session_3", {"q_001_b": [record(0, question_text="Cups?")]}),
    ]
    written = groundqa("report", *sessions, "-q", "cups").stdout
    assert written == f"{sessions[2] / 'q_001_b/report.html'}\n"
    assert groundqa("replay", *sessions, tmp_path).stdout.count("Latency:") == 2
