import json
import shutil

import numpy as np
import pytest

import groundqa
from groundqa.reports.leaderboard import boards_in
from groundqa.scoring.comparison import compare_evaluations
from groundqa.scoring.planning import dataset_folder
from groundqa.scoring.ranking import Entrant, rank
from groundqa.scoring.summary import read_summary
from groundqa.settings import Settings
from tests.scoring.running import evaluate, perfect, score_predictions
from tests.support import cli
from tests.support.chat_server import ChatServer, Status, text_of
from tests.support.eval_datasets import (
    add_measured_cases,
    read_rows,
    review,
    write_dataset,
    write_rows,
)


def board_of(*summaries):
    [board] = rank(Entrant(summary, None) for summary in summaries)
    return board


def test_models_rank_by_what_they_get_from_the_image(tmp_path):
    random = np.random.default_rng(0)
    dataset = write_dataset(tmp_path / "street", 300, {"is": ("Is there a car?", ["yes", "no"])})
    truth = {f"go2-{frame}-is": random.random() < 0.85 for frame in range(300)}
    write_rows(
        dataset / "labels.jsonl",
        [{"id": i, "answer": "yes" if t else "no"} for i, t in truth.items()],
    )
    models = {
        "ignores": dict.fromkeys(truth, True),
        "seventy": {i: t == (random.random() < 0.7) for i, t in truth.items()},
        "ninety": {i: t == (random.random() < 0.9) for i, t in truth.items()},
        "half done": dict(list(truth.items())[:150]),
    }
    summaries = []
    for name, answers in models.items():
        rows = [{"id": i, "answer": answer} for i, answer in answers.items()]
        path = write_rows(tmp_path / f"{name}.jsonl", rows)
        summaries.append(score_predictions(tmp_path / name, dataset, path))
    assert summaries[0].accuracy == summaries[0].text_only_accuracy > summaries[1].accuracy

    board = board_of(*summaries)
    assert [(row.model, row.rank, row.incomplete) for row in board.standings] == [
        ("ninety", 1, False),
        ("seventy", 2, False),
        ("ignores", 3, False),
        ("half done", None, True),
    ]
    assert [row.behind for row in board.standings[2:]] == [True, False]
    comparison = compare_evaluations(tmp_path / "seventy", tmp_path / "ignores")
    [matchup] = [m for m in board.matchups if (m.a, m.b) == (1, 2)]
    assert (comparison.better, matchup.better, comparison.difference < 0) == ("a", "a", True)
    assert matchup.skill_interval == pytest.approx(comparison.skill_interval)


def test_rows_say_how_they_differ_and_carry_the_blind_score(tmp_path, dataset):
    sighted, _ = evaluate(tmp_path / "sighted", dataset, perfect)
    blind, _ = evaluate(tmp_path / "blind", dataset, ["A"], blind=True)
    brief = sighted.model_copy(update={"setup": sighted.setup.model_copy(update={"max_tokens": 8})})
    board = board_of(sighted, brief, blind, brief)
    assert [(row.title, row.blind_accuracy, row.rank) for row in board.standings] == [
        ("scripted, 1024 tokens", 5 / 12, None),
        ("scripted, 8 tokens", None, None),
        ("scripted, 8 tokens (2)", None, None),
        ("scripted, blind, 1024 tokens", 5 / 12, None),
    ]
    assert "Too few cases are informative to name a winner: 12" in board.caveat


def test_a_board_knows_when_the_labels_have_changed(folder, dataset):
    summary, _ = evaluate(folder, dataset, perfect)
    labels = read_rows(dataset / "labels.jsonl")
    write_rows(dataset / "labels.jsonl", reversed(labels))
    assert not board_of(summary).outdated
    write_rows(dataset / "labels.jsonl", [labels[0] | {"answer": "no"}, *labels[1:]])
    assert board_of(summary).outdated


def test_scores_by_object_distance_and_recording(folder, dataset):
    details = [
        {
            "id": f"go2-{frame}-presence",
            "objects": ["chair"],
            "range_m": 2.0 + 20 * (frame % 2),
            "recording": "a.db",
        }
        for frame in range(4)
    ]
    write_rows(dataset / "details.jsonl", details)
    summary, _ = evaluate(folder, dataset, ["A"])
    assert [(band.from_m, band.to_m, band.score) for band in summary.by_distance] == [
        (2, 3, 1),
        (16, 24, 0),
    ]
    assert (summary.by_object["chair"].score, summary.by_recording["a.db"].total) == (0.5, 4)


def test_a_summary_stored_without_skill_is_scored_again(folder, dataset):
    evaluate(folder, dataset, perfect)
    stored = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(
        json.dumps({k: v for k, v in stored.items() if "skill" not in k})
    )
    assert read_summary(folder).skill == 1


def local_boards(dataset):
    return boards_in(dataset_folder(Settings.from_env().home, dataset, None))


def test_generated_labels_are_an_earlier_state_once_one_is_corrected(tmp_path, dataset):
    groundqa.evaluate(dataset, lambda *_: "A", name="before")
    review(dataset, "go2-0-presence", "wrong")  # which removes the case
    groundqa.evaluate(dataset, lambda *_: "A", name="generated", generated_labels=True)
    page = groundqa.evaluate(dataset, lambda *_: "A", name="after").leaderboard
    current, earlier = local_boards(dataset)
    assert (current.total, current.outdated, earlier.total, earlier.outdated) == (
        11,
        False,
        12,
        True,
    )
    assert "earlier state of the dataset: its labels as generated" in page.read_text()


def test_an_evaluation_with_a_folder_of_its_own_is_on_the_board_while_it_lasts(tmp_path, dataset):
    for name in ("monday", "tuesday", "gone", "moved on"):
        done = groundqa.evaluate(dataset, lambda *_: "A", name="m", output=tmp_path / name)
    shutil.rmtree(tmp_path / "gone")
    other = write_dataset(tmp_path / "other", frames=5)
    groundqa.evaluate(other, lambda *_: "A", name="m", output=tmp_path / "moved on")
    [board] = json.loads(cli.groundqa("leaderboard", dataset, "--json").stdout)["boards"]
    assert [row["title"] for row in board["standings"]] == ["m (monday)", "m (tuesday)"]
    assert (done.leaderboard.parent / board["standings"][0]["report"]).is_file()


def test_an_incomplete_rerun_leaves_the_complete_result_on_the_board(dataset, monkeypatch):
    with ChatServer(perfect) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        groundqa.evaluate(dataset, "m")
        server.script = lambda body: Status(400) if "How many" in text_of(body) else "A"
        again = groundqa.evaluate(dataset, "m")
    [row] = local_boards(dataset)[0].standings
    assert (again.incomplete, row.skill, row.later_try_incomplete) == (True, 1, True)
    assert (again.leaderboard.parent / row.report).is_file()


def test_rows_give_their_prompts_words_their_point_convention_and_the_costs_unit(dataset):
    start = "You are the eyes of a small indoor robot. Answer {question}"
    for ending, points in (("briefly.", None), ("after thinking.", "thousand")):
        options = {"name": "m", "prompt": f"{start} {ending}", "points": points}
        done = groundqa.evaluate(
            add_measured_cases(dataset) if not points else dataset, lambda *_: "A", **options
        )
    first, second = local_boards(dataset)[0].standings
    assert (first.title, first.points) == ("m, prompt “…briefly.”", "pixels")
    assert second.title == "m, prompt “…after thinking.”, points as thousand"
    assert "points as x, y in pixels" in first.facts
    [priced] = board_of(done.model_copy(update={"cost_per_1000": 0.25})).standings
    assert "$0.25 for 1,000 questions" in priced.facts
