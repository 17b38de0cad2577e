"""Labels from the real `cpu` models on a few public frames, against the annotators' truth."""

import pytest

from benchmarks.label_accuracy import LABELLED, Benchmark
from groundqa.errors import Outage
from tests.support.requirements import public_data, unavailable

pytestmark = pytest.mark.models

# The labels that release c14e040 gave each frame, all of them right. Processors round differently,
# so most of these frames were chosen for having no score near a threshold.
LABELS_OF_FRAME = {
    "homes-even": {4: 7, 18: 7, 30: 6},
    "homes-odd": {17: 7, 25: 7, 27: 6},
    "street": {0: 7, 26: 7},
}


def test_labels_are_as_many_and_as_right_as_in_the_last_release(tmp_path):
    for name in LABELS_OF_FRAME:
        public_data(LABELLED[name][1])
    benchmark, labels = Benchmark(public_data("."), tmp_path), []
    try:
        for name, frames in LABELS_OF_FRAME.items():
            for index in frames:  # each extends the dataset
                _, judged = benchmark.judged(
                    name, "careful", start_index=index, stop_index=index + 1
                )
            labels += judged
    except Outage as outage:
        unavailable(str(outage))
    assert [question.id for question, _, verdict in labels if verdict is False] == []
    expected = sum(sum(frames.values()) for frames in LABELS_OF_FRAME.values())
    assert len(labels) == pytest.approx(expected, rel=0.1)
    assert sum(verdict is True for *_, verdict in labels) >= 0.8 * expected
