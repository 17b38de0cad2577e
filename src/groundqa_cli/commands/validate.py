"""`groundqa validate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from groundqa.errors import InputError
from groundqa_cli.terminal import JsonFlag, print_json, say

app = typer.Typer()


@app.command()
def validate(
    dataset: Annotated[Path, typer.Argument(help="The dataset's folder.")],
    as_json: JsonFlag = False,
) -> None:
    """Check a dataset's cases, labels, images and splits, and their agreement with its audit."""
    from groundqa.dataset import validation

    result = validation.validate(dataset)
    if as_json:
        print_json(asdict(result))
    if result.problems:
        first, *others = result.problems
        raise InputError(first + (f" ({len(others)} more: see --json)" if others else ""))
    if not as_json:
        say(
            f"{dataset} is valid: {result.case_count} cases on {result.image_count} images, "
            f"with the audit of {result.audited_frame_count} frames"
        )
