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
        bool, typer.Option("--eval/--no-eval", help="Go on to evaluate SmolVLM on the dataset.")
    ] = True,
) -> None:
    """Run the whole stack on a built-in sample, then stop. It needs no key and no GPU."""
    from groundqa.settings import Settings
    from groundqa_cli.stack.demo import run_demo

    output = (output or Settings.from_env().home / "datasets" / "demo").expanduser().absolute()
    run_demo(output, evaluate=evaluate)
