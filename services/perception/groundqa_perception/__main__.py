"""`python -m groundqa_perception`: Triton in the foreground, for containers and service units."""

import platform
from pathlib import Path
from typing import Annotated

import typer

from groundqa.errors import GroundQAError
from groundqa.settings import Settings
from groundqa_perception.launcher import clear_shared_memory, triton_command
from groundqa_perception.profiles import configured_identity
from groundqa_perception.watchdog import run_watched


def serve(
    host: Annotated[str, typer.Option(help="Triton has no login: keep it private.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="For gRPC.")] = 8001,
    metrics_port: Annotated[int, typer.Option(min=1, max=65535)] = 8002,
) -> None:
    """Serve the perception models that the GROUNDQA_* settings choose."""
    try:
        settings = Settings.from_env()
        configured_identity(settings)  # a bad setting gets one line here, not a log of Triton's
        # The host's name is in it because machines may share a home.
        run_dir = Path(settings.home, "triton", f"{platform.node()}-{port}")
        command = triton_command(run_dir, port, metrics_port, host=host)
    except (GroundQAError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None
    exit_code = run_watched(command, host, port)
    clear_shared_memory(run_dir)
    raise typer.Exit(exit_code)


if __name__ == "__main__":
    typer.run(serve)
