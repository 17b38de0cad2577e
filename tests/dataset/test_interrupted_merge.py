"""`groundqa merge` when it is killed, or a source changes under it."""

import subprocess
import sys

import pytest

from groundqa.dataset import merge
from groundqa.dataset.writers import BeingWritten
from groundqa.files.drafts import draft_folder
from tests.support.datasets import generate_scripted
from tests.support.eval_datasets import write_dataset
from tests.support.scenes import write_scene_recording

KILLED_MERGE = """
import os, sys
from pathlib import Path
from groundqa.dataset import merge
merge._carry_reviews = lambda *_: os.kill(os.getpid(), 9)
merge.merge_datasets([Path(sys.argv[1])], Path(sys.argv[2]))
"""


def test_a_killed_merge_hides_nothing_and_the_next_one_removes_its_draft(tmp_path):
    source, folder = write_dataset(tmp_path / "street"), tmp_path / "merges"
    assert subprocess.run([sys.executable, "-c", KILLED_MERGE, source, folder / "a"]).returncode
    [left] = folder.iterdir()
    assert left.match("a-*.partial")
    (folder / "theirs.partial").mkdir()
    with draft_folder(folder, "live") as live:
        merge.merge_datasets([source], folder / "b")
        assert live.is_dir()
    assert sorted(path.name for path in folder.iterdir()) == ["b", "theirs.partial"]


def test_a_source_that_is_extended_meanwhile_is_refused(tmp_path, monkeypatch):
    recording, source = write_scene_recording(tmp_path / "scene.db", 3), tmp_path / "scene"
    generate_scripted(recording, source, stop_index=2)
    monkeypatch.setattr(merge, "_carry_reviews", lambda *_: generate_scripted(recording, source))
    with pytest.raises(BeingWritten, match="scene changed while it was read"):
        merge.merge_datasets([source], tmp_path / "merges/a")
    assert not any((tmp_path / "merges").iterdir())
