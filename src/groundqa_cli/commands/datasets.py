"""`groundqa validate`, `merge`, `split` and `export`: what can be done with a dataset's folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from groundqa.chat.points import PointFormat
from groundqa.errors import InputError
from groundqa_cli.terminal import JsonFlag, print_json, say, warn

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(help="The dataset's folder.")]


@app.command()
def validate(dataset: Folder, as_json: JsonFlag = False) -> None:
    """Check that a dataset is whole, that its labels are the measured ones, and that no picture
    of its train split is also in its test split."""
    from groundqa.dataset import validation
    from groundqa_cli.progress import showing_steps

    with showing_steps():
        result = validation.validate(dataset.expanduser())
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


@app.command()
def merge(
    datasets: Annotated[list[Path], typer.Argument(help="The folders of the datasets to merge.")],
    output: Annotated[Path, typer.Option(help="A new folder for the merged dataset.")],
    test: Annotated[
        list[Path] | None,
        typer.Option(
            help="A dataset to hold out as the split `test`. Repeat the flag for several. "
            "The others make the split `train`."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Combine datasets into one, with their evidence and reviews."""
    from groundqa.dataset.merge import merge_datasets
    from groundqa_cli.progress import showing_steps

    output = output.expanduser().absolute()
    sources, held_out = ([path.expanduser() for path in paths] for paths in (datasets, test or ()))
    with showing_steps():
        merged = merge_datasets(sources, output, held_out)
    if as_json:
        print_json({"output": str(output), **merged.model_dump()})
        return
    say(f"Merged {merged.case_count} cases on {merged.frame_count} frames into {output}")
    say("Splits: " + ", ".join(f"{name} has {size}" for name, size in merged.splits.items()))
    if test or merged.leaked_images:
        say(
            f"Left out of train: {merged.leaked_images} pictures ({merged.leaked_cases} cases) "
            "that are the same or nearly the same as one that is held out"
        )


@app.command()
def split(
    dataset: Folder,
    test_share: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="About how much of it is held out.")
    ] = 0.2,
    as_json: JsonFlag = False,
) -> None:
    """Split a dataset into `train` and `test` by place, so that no object shows in both."""
    from groundqa.dataset import writers
    from groundqa.dataset.place_split import split_by_place
    from groundqa.errors import refusing_invalid
    from groundqa_cli.progress import showing_steps
    from groundqa_cli.summary import print_split

    root = dataset.expanduser()
    writers.check_relabelled(root)
    with writers.excluded(root), refusing_invalid(), showing_steps():
        made = split_by_place(root, test_share)
    if made.problem:
        raise InputError(f"{dataset} cannot be split by place: {made.problem}")
    if as_json:
        print_json(made.model_dump())
    else:
        print_split(made)


@app.command()
def export(
    dataset: Folder,
    target: Annotated[
        Literal["hf", "inspect", "vlmevalkit", "llava"],
        typer.Option("--format", help="The tool that will read it. lmms-eval reads hf."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            help="A new folder, or a .jsonl, .tsv or .json file.",
            show_default="DATASET-SPLIT-FORMAT",
        ),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="Only the cases in this split, or in all of A,B.")
    ] = None,
    licence: Annotated[
        str | None,
        typer.Option(
            "--license", "--licence", help="The licence for the dataset card, such as cc-by-4.0."
        ),
    ] = None,
    generated_labels: Annotated[
        bool,
        typer.Option("--generated-labels", help="Ignore reviews, and give the generated labels."),
    ] = False,
    points: Annotated[
        PointFormat, typer.Option(help="How prompts ask for a point, and replies give it.")
    ] = "pixels",
    worked_answers: Annotated[
        bool,
        typer.Option(
            "--worked-answers", help="Begin each training reply with the boxes and the measurement."
        ),
    ] = False,
) -> None:
    """Write a dataset's images, questions and labels for another tool."""
    from groundqa.dataset.exports.export import export_dataset, export_name
    from groundqa.dataset.exports.selection import Selection
    from groundqa_cli.progress import showing_steps

    root = dataset.expanduser()
    selection = Selection(root, split, generated_labels, licence, points, worked_answers)
    output = output or Path(export_name(root.resolve().name, selection, target))
    with showing_steps():
        paths = export_dataset(selection, target, output.expanduser().absolute())
    for note in selection.notes():
        warn(note)
    for path in paths:
        say(path)
