"""A run is killed before each of its disk operations in turn, and then started again."""

import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.datasets import generate_scripted, public_files
from tests.support.requirements import REPOSITORY


def _finished_frames(root):
    folders = [marker.parent for marker in root.glob("audit/frame-*/frame.json")]
    files = [path for f in folders for path in (*f.iterdir(), root / f"assets/{f.name}.jpg")]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def _killed_at(step, recording, output):
    """Whether a forked run died by SIGKILL at that rename or sync, rather than finishing."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == signal.SIGKILL
    steps = itertools.count()

    def deadly(operation):
        def wrapped(*arguments):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return operation(*arguments)

        return wrapped

    os.replace, os.fsync = deadly(os.replace), deadly(os.fsync)
    generate_scripted(recording, output, stop_index=2)
    return os._exit(0)


def _kill_at_every_step(recording, folder):
    generate_scripted(recording, folder / "undisturbed", stop_index=2)
    for step in itertools.count():
        output = shutil.copytree(folder / "start", folder / str(step))
        if not _killed_at(step, recording, output):
            break
        finished = _finished_frames(output)
        generate_scripted(recording, output, stop_index=2)
        assert finished.items() <= _finished_frames(output).items(), step
        assert public_files(output) == public_files(folder / "undisturbed"), step
        assert not [*output.rglob("*.partial"), *output.glob("audit/.staging")], step
    return step


@pytest.mark.parametrize(("has_remains", "steps"), [(False, 34), (True, 46)])
def test_a_run_killed_at_any_step_resumes_to_the_same_files(
    recording, tmp_path, has_remains, steps
):
    (tmp_path / "start").mkdir()
    for index in range(2) if has_remains else ():
        remains = tmp_path / f"start/audit/frame-00000{index}"
        remains.mkdir(parents=True)
        (remains / "ground_truth.json").write_text('{"format_ver')
    # In a process of its own: forking beside other tests' threads and gRPC channels is unsafe.
    command = [sys.executable, "-m", "tests.generation.test_crashes", recording, tmp_path]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) >= steps  # every sync and rename of two frames and the closing


if __name__ == "__main__":
    from pathlib import Path

    import cv2

    cv2.setNumThreads(0)
    print(_kill_at_every_step(*map(Path, sys.argv[1:])))
