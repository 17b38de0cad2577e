"""Running the `groundqa` command as a user does."""

import os
import subprocess
import sys

GROUNDQA = [sys.executable, "-m", "groundqa_cli"]


def groundqa(*arguments, env=None, cwd=None):
    result = subprocess.run(
        [*GROUNDQA, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result
