"""`groundqa up`"""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from groundqa_cli.terminal import say, stderr, stdout

app = typer.Typer()


@app.command()
def up(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    slots: Annotated[
        int | None, typer.Option(min=1, max=256, help="Frames to work on at once. [default: 2]")
    ] = None,
    remote_slots: Annotated[
        int, typer.Option(min=1, max=256, help="Further slots, for evaluations over an endpoint.")
    ] = 4,
) -> None:
    """Run the whole stack on this machine until Ctrl-C."""
    from groundqa.client import ADMIN_TOKEN_FILE
    from groundqa_cli.stack.local import running_stack
    from groundqa_common.settings import ClusterSettings

    settings = ClusterSettings.from_env()
    if not settings.recording_dirs:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings.recording_folders[0].mkdir(exist_ok=True)
    with suppress(KeyboardInterrupt), running_stack(settings, port, slots, remote_slots) as stack:
        say(f"GroundQA is ready at {stack.url}")
        if stdout.is_terminal:  # so that the token reaches no log file
            say(f"  Dashboard      {stack.url}/#token={stack.admin_token}")
        say(f"  API reference  {stack.url}/docs")
        say(f"  Admin's token  {settings.home / ADMIN_TOKEN_FILE}")
        say(f"  Recordings     {', '.join(map(str, settings.recording_folders))}")
        say(f"  Logs           {stack.logs}")
        with suppress(KeyboardInterrupt):
            while True:
                signal.pause()
        stderr.print("Stopping. Unfinished runs go on at the next start.")
