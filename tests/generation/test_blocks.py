import shutil

import pytest

from groundqa.dataset import blocks, layout
from groundqa.dataset.cases import load_cases
from groundqa.errors import InputError
from tests.support.datasets import generate_scripted, public_files
from tests.support.scenes import damage_image, write_scene_recording
from tests.support.scripted_perception import ScriptedPerception

FRAMES, INDICES_PER_BLOCK, UNSAVED_FRAMES = 20, 4, 3


@pytest.fixture
def recording(tmp_path):
    return write_scene_recording(tmp_path / "scene.db", frames=FRAMES)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "INDICES_PER_BLOCK", INDICES_PER_BLOCK)
    monkeypatch.setattr(blocks, "UNSAVED_FRAMES", UNSAVED_FRAMES)


@pytest.fixture
def frames_read(monkeypatch):
    read, read_outcome = [], blocks.read_outcome
    monkeypatch.setattr(
        blocks, "read_outcome", lambda root, index: read.append(index) or read_outcome(root, index)
    )
    return read


def saved(output):
    return sorted((output / blocks.FOLDER).glob("*"))


@pytest.mark.parametrize("fields", [{}, {"stride": 3}, {"families": ["all"], "start_index": 2}])
def test_saved_blocks_give_the_files_that_the_frames_give(recording, output, fields, request):
    damage_image(recording, 6)
    whole = generate_scripted(recording, output, **fields).summary
    files = public_files(output)
    assert saved(output) == []
    shutil.rmtree(output)
    request.getfixturevalue("small_blocks")
    for _ in ("gathered on the way", "read back"):
        summary = generate_scripted(recording, output, **fields).summary
        assert (summary.model_dump_json(), public_files(output)) == (whole.model_dump_json(), files)
        assert saved(output)


def test_the_end_of_a_run_reads_only_its_last_frames(
    recording, output, small_blocks, frames_read, monkeypatch
):
    read_before_the_end = []
    complete_frames = layout.complete_frames

    def listing(root):
        read_before_the_end[:] = frames_read
        return complete_frames(root)

    monkeypatch.setattr(layout, "complete_frames", listing)
    generate_scripted(recording, output)
    assert frames_read == list(range(FRAMES))
    assert FRAMES - len(read_before_the_end) <= UNSAVED_FRAMES + INDICES_PER_BLOCK


def test_a_frame_that_is_made_again_replaces_its_block(recording, output, small_blocks):
    class Blind(ScriptedPerception):
        def detect(self, jpeg, queries, region=None):
            return [[] for _ in queries]

    generate_scripted(recording, output)
    shutil.rmtree(layout.frame_folder(output, 5))
    (output / layout.observation_path(5)).unlink()
    generate_scripted(recording, output, Blind())
    with_range = {case.frame_index for case in load_cases(output) if case.family == "camera_range"}
    assert with_range == set(range(FRAMES)) - {5}
    assert len(saved(output)) == FRAMES / INDICES_PER_BLOCK


def test_a_damaged_block_is_gathered_again(recording, output, small_blocks):
    generate_scripted(recording, output)
    files = public_files(output)
    for block in saved(output):
        block.write_bytes(block.read_bytes()[:100])
    generate_scripted(recording, output)
    assert public_files(output) == files


def test_a_block_does_not_hide_a_damaged_frame(recording, output, small_blocks):
    generate_scripted(recording, output, stop_index=10)
    (output / layout.record_path(1, layout.FRAME_GROUND_TRUTH)).write_text('{"format_version": 2}')
    with pytest.raises(InputError, match=r"frame-000001.*is damaged"):
        generate_scripted(recording, output)
    assert layout.complete_frames(output) == list(range(FRAMES))
