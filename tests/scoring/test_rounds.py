"""An unfinished evaluation resumes, and a finished one asks again."""

import os
import shutil
from itertools import count
from pathlib import Path

import pytest

import groundqa
from groundqa.chat import client
from groundqa.chat.reply import Reply
from groundqa.errors import InputError, Outage
from groundqa.scoring.summary import score_evaluation
from groundqa_perception.local_model import LocalAnswerer
from tests.scoring.running import frame_of, perfect
from tests.support.chat_server import ChatServer, Status, text_of
from tests.support.eval_datasets import write_dataset

CASES = 12


@pytest.fixture
def chat(monkeypatch):
    monkeypatch.setattr(client, "_BACKOFF", lambda _: 0)
    with ChatServer(perfect) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def stopping_at_frame_2(body):
    return Status(401) if frame_of(body) >= 2 else "A"


def test_a_swapped_checkpoint_gets_its_own_score(dataset, chat):
    first = groundqa.evaluate(dataset, "m")
    chat.script = ["A"]
    assert (groundqa.evaluate(dataset, "m", reuse=True).skill, len(chat.requests)) == (1, CASES)
    second = groundqa.evaluate(dataset, "m")
    assert (first.skill, second.skill, second.reused) == (1, 0, 0)
    assert (second.evaluation, score_evaluation(first.evaluation).skill) == (first.evaluation, 0)
    assert [score_evaluation(path).skill for path in first.evaluation.glob("earlier/*")] == [1]


def test_an_interrupted_round_leaves_the_last_result_and_resumes_unmixed(dataset, folder, chat):
    report = groundqa.evaluate(dataset, "m", output=folder).report.read_text()
    chat.script = stopping_at_frame_2
    with pytest.raises(InputError, match="refused the key"):
        groundqa.evaluate(dataset, "m", output=folder, concurrency=1)
    assert ((folder / "report.html").read_text(), score_evaluation(folder).skill) == (report, 1)
    assert groundqa.evaluate(dataset, "m", output=folder, reuse=True).skill == 1

    chat.script = ["A"]
    resumed = groundqa.evaluate(dataset, "m", output=folder)
    assert (resumed.skill, resumed.reused, resumed.evaluation) == (0, 6, folder)


def test_a_round_that_answers_nothing_replaces_nothing(dataset, chat):
    first = groundqa.evaluate(dataset, "m")
    chat.script = [Status(400)]
    assert groundqa.evaluate(dataset, "m").errored == CASES
    chat.script = [Status(503)]
    with pytest.raises(Outage):
        groundqa.evaluate(dataset, "m", fresh=True)
    assert score_evaluation(first.evaluation).skill == 1


def test_fresh_resumes_nothing(dataset, chat):
    for _ in range(2):
        chat.script = stopping_at_frame_2
        with pytest.raises(InputError):
            groundqa.evaluate(dataset, "m", fresh=True)
    chat.script = perfect
    assert groundqa.evaluate(dataset, "m", fresh=True).skill == 1


@pytest.mark.slow
def test_a_case_that_is_always_refused_does_not_keep_old_replies_alive(tmp_path, chat):
    dataset = write_dataset(tmp_path / "long", frames=34)
    chat.script = lambda b: Status(400) if (frame_of(b), "many" in text_of(b)) == (0, True) else "A"
    rounds = [groundqa.evaluate(dataset, "m") for _ in range(2)]
    assert [(scores.errored, scores.reused) for scores in rounds] == [(1, 0), (1, 0)]


@pytest.mark.parametrize(("refused_frame", "reused"), [(0, [0, 0]), (3, [0, 9, 0])])
def test_nor_do_so_many_that_it_is_incomplete(dataset, chat, refused_frame, reused):
    """Refusals at the very end may be the endpoint's stopping, so they are tried once more."""
    chat.script = lambda body: Status(400) if frame_of(body) == refused_frame else "A"
    rounds = [groundqa.evaluate(dataset, "m", concurrency=1) for _ in reused]
    assert [(one.incomplete, one.reused) for one in rounds] == [(True, n) for n in reused]


def test_another_models_result_is_not_replaced(dataset, folder, chat):
    groundqa.evaluate(dataset, "m", output=folder)
    with pytest.raises(InputError, match="model is 'm', not 'other'"):
        groundqa.evaluate(dataset, "other", output=folder)


@pytest.mark.slow
def test_a_crash_while_a_round_moves_in_loses_and_mixes_nothing(dataset, tmp_path, monkeypatch):
    def evaluate(folder, reply, **options):
        return groundqa.evaluate(dataset, lambda *_: reply, name="m", output=folder, **options)

    def replies(folder):
        return {path.read_text().split('"')[7] for path in folder.glob("replies/*/*")}

    rename = Path.rename
    evaluate(tmp_path / "first", "old")
    for step in count():
        folder, renames = shutil.copytree(tmp_path / "first", tmp_path / str(step)), count()

        def crashing(*paths, step=step, renames=renames):
            if next(renames) == step:
                raise KeyboardInterrupt
            return rename(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", crashing)
            try:
                evaluate(folder, "new")
                break
            except KeyboardInterrupt:
                pass
        evaluate(folder, "newer", fresh=False)
        kept = [folder, *(path.parent for path in folder.glob("earlier/*/evaluation.json"))]
        assert sorted(map(sorted, map(replies, kept))) == [["new"], ["newer"], ["old"]]
        assert [score_evaluation(path).missing for path in kept] == [0] * 3
    assert step > 5


def test_local_weights_are_asked_again_only_once_they_change(dataset, tmp_path, monkeypatch):
    weights = tmp_path / "checkpoint/pytorch_model.bin"
    weights.parent.mkdir()
    weights.write_text("A")

    def answer(self, prompts, *_):
        return [Reply(weights.read_text(), model=self.weights) for _ in prompts]

    monkeypatch.setattr(LocalAnswerer, "answer", answer)
    name, before = f"hf:{weights.parent}", weights.stat()
    assert [groundqa.evaluate(dataset, name).reused for _ in range(2)] == [0, CASES]
    weights.write_text("B")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert groundqa.evaluate(dataset, name, reuse=True).reused == CASES
    assert groundqa.evaluate(dataset, name).reused == 0
