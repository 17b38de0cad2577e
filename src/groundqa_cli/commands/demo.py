"""`groundqa demo`"""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    output: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The dataset.  [default: $GROUNDQA_HOME/datasets/demo]"),
    ] = None,
    evaluate: Annotated[
        bool, typer.Option("--eval/--no-eval", help="Go on to evaluate three models.")
    ] = True,
) -> None:
    """Map a built-in walk and choose among three models on it, with no key or GPU."""
    from groundqa.settings import Settings
    from groundqa_cli.demo.run import run_demo

    home = Settings.from_env().home
    output = (output or home / "datasets" / "demo").expanduser().absolute()
    run_demo(output, home / "demo", evaluate=evaluate)
