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
) -> None:
    """Run the whole stack on a built-in sample, then stop. It needs no key and no GPU."""
    from groundqa.settings import Settings
    from groundqa_cli.stack.demo import make_demo_dataset
    from groundqa_cli.summary import print_summary

    output = (output or Settings.from_env().home / "datasets" / "demo").expanduser().absolute()
    print_summary(make_demo_dataset(output), output)
