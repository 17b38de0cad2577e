"""How commands print. Results go to standard output; progress and errors to standard error."""

import json
import re
from typing import Annotated, Any

import typer
from rich.console import Console

# Markup is off because file names, questions and model replies may hold square brackets.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def printable(text: object) -> str:
    """Someone else's text on one line, with nothing in it that a terminal would act on."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", str(text))


def say(text: object) -> None:
    """Print one unwrapped line, so that paths and tokens can be copied."""
    stdout.print(printable(text), soft_wrap=True)


def warn(text: object) -> None:
    stderr.print(printable(text), style="yellow", soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
