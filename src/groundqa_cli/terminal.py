"""How commands print. Results go to standard output; progress and errors to standard error."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Column, Table

# Markup is off because file names, questions and model replies may hold square brackets.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def printable(text: object) -> str:
    """Someone else's text on one line, with nothing in it that a terminal would act on."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", str(text))


def say(text: object, style: str | None = None) -> None:
    """Print one unwrapped line, so that paths and tokens can be copied."""
    stdout.print(printable(text), style=style, soft_wrap=True)


def warn(text: object) -> None:
    stderr.print(printable(text), style="yellow", soft_wrap=True)


def print_table(columns: Iterable[Column | str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    stdout.print(table)


def print_columns(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Plain columns that never wrap. `alignments` has < or > for each column but the last."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join([*map("{:{}{}}".format, row[:-1], alignments, widths), row[-1]]) for row in rows
    )
    stdout.file.writelines(f"{printable(line.rstrip())}\n" for line in lines)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
