"""Latency comes only from requests that had the model to themselves."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import groundqa
from groundqa.chat.reply import Reply
from groundqa.scoring import latency
from groundqa.scoring.answerers import ChatAnswerer
from groundqa.scoring.latency import Turns, sample_cases
from groundqa.scoring.summary import read_summary, score_evaluation
from groundqa_perception.local_model import LocalAnswerer
from tests.support.eval_datasets import write_dataset


class QueueingServer:
    """Takes 0.2 s for each request that is open at once, by its own account."""

    def __init__(self):
        self.open, self.busiest, self._changed = [], 0, threading.Condition()

    def answer(self, *_):
        company = set()
        with self._changed:
            self.open.append(company)
            for other in self.open:
                other.update(map(id, self.open))
            self.busiest = max(self.busiest, len(self.open))
            self._changed.notify_all()
            self._changed.wait_for(lambda: len(company) > 2, timeout=0.02)
            self.open[:] = [other for other in self.open if other is not company]
        return [Reply("A", latency_s=0.2 * len(company))]


def test_latency_leaves_out_our_queue_even_from_another_evaluation(tmp_path, monkeypatch):
    server, dataset = QueueingServer(), write_dataset(tmp_path / "office", frames=20)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setattr(ChatAnswerer, "answer", server.answer)
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda blind: groundqa.evaluate(dataset, "m", blind=blind), (0, 1)))
    assert server.busiest > 1
    for scores in both:
        assert (scores.median_latency_s, scores.p95_latency_s) == (0.2, 0.2)
        assert scores.latency_samples >= 5


def test_a_local_model_is_timed_on_one_prompt_about_a_new_image(dataset, tmp_path, monkeypatch):
    seen = []

    def answer(self, prompts, images, _):
        took_s = 3 * (images not in seen) + len(prompts)
        seen.append(images)
        return [Reply("A", latency_s=took_s)] * len(prompts)

    monkeypatch.setattr(LocalAnswerer, "answer", answer)
    scores = groundqa.evaluate(dataset, f"hf:{tmp_path}")
    assert (scores.mean_latency_s, len(seen)) == (4, 8)  # the others still share a batch


def test_an_earlier_releases_latency_is_not_shown(dataset, folder):
    assert groundqa.evaluate(dataset, lambda *_: "A", output=folder).latency_samples
    for path in (folder / "summary.json", *folder.glob("replies/*/*")):
        fields = json.loads(path.read_text())
        older = {k: v for k, v in fields.items() if k not in ("timed_alone", "latency_samples")}
        path.write_text(json.dumps(older | {"latency_s": 0.8}))
    assert read_summary(folder).median_latency_s is None
    assert score_evaluation(folder).median_latency_s is None


def test_a_frozen_process_costs_the_timing_and_not_the_evaluation(tmp_path, monkeypatch):
    monkeypatch.setattr(latency, "_LEAST_PATIENCE_S", 0.01)
    monkeypatch.setattr(latency, "DEFAULT_TIMEOUT_S", 0.01)
    for frozen_alone in (False, True):
        frozen, other = Turns(tmp_path / "lock"), Turns(tmp_path / "lock")
        with frozen.take(alone=frozen_alone), other.take(alone=True) as is_alone:
            assert not is_alone


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 60), min_size=1, max_size=500), st.sampled_from([8, 32]))
def test_the_sample_is_of_distinct_images_in_the_chunk_that_first_shows_them(images, chunk):
    cases = [(str(number), str(image)) for number, image in enumerate(images)]
    sample = list(map(int, sample_cases(cases, len(cases), chunk)))
    assert len(sample) == min(len(set(images)), np.clip(round(0.1 * len(images)), 5, 32))
    assert len({images[number] for number in sample}) == len(sample)
    assert all(number // chunk == images.index(images[number]) // chunk for number in sample)
