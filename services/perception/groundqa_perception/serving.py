"""One perception server in the foreground, as `groundqa serve perception` runs it."""

import platform
from pathlib import Path

from groundqa.settings import Settings
from groundqa_perception.launcher import clear_shared_memory, triton_command
from groundqa_perception.profiles import configured_identity
from groundqa_perception.watchdog import run_watched


def serve(host: str, port: int, metrics_port: int, run_dir: Path | None) -> int:
    """Serve the models that the settings choose, until SIGTERM. Returns the exit code."""
    settings = Settings.from_env()
    configured_identity(settings)  # a bad setting gets one line here, not a log of Triton's
    # The host's name is in it because machines may share a home.
    run_dir = run_dir or settings.home / "triton" / f"{platform.node()}-{port}"
    exit_code = run_watched(triton_command(run_dir, port, metrics_port, host=host), host, port)
    clear_shared_memory(run_dir)
    return exit_code
