import json
import subprocess
import sys

import lz4.frame
import pytest

from groundqa.errors import FrameError
from groundqa.sources.streams import compression
from tests.support.requirements import REPOSITORY


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is set through /proc")
@pytest.mark.parametrize(
    ("target", "rounds", "error"),
    [
        ("messages", 250, "FrameError"),
        ("memory2", 100, "InputError"),
        ("ros1", 80, "InputError"),
        ("mcap", 80, "InputError"),
        ("texts", 150, "InputError"),
        ("payloads", 30, "FrameError"),
    ],
)
def test_damage_gives_a_clear_error_under_a_memory_cap(tmp_path, target, rounds, error):
    command = [sys.executable, "-m", "tests.support.fuzz_recordings", target, tmp_path, str(rounds)]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    outcomes = json.loads(result.stdout)
    assert set(outcomes) >= {"read", error}


def test_unpacking_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(compression, "MAX_MESSAGE_BYTES", 3 << 20)
    assert compression.unpack(lz4.frame.compress(bytes(3 << 20)), "lz4") == bytes(3 << 20)
    with pytest.raises(FrameError, match="unpacks to more than the limit"):
        compression.unpack(lz4.frame.compress(bytes(4 << 20)), "lz4")
