"""`groundqa objects`: a dataset's map, and reviewers' verdicts on it."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from groundqa.errors import InputError
from groundqa_cli.terminal import JsonFlag, print_columns, print_json, say, warn

app = typer.Typer()

_HEADINGS = ("Id", "Name", "State", "Views", "Labels", "Blocked", "Why")


@app.command()
def objects(
    dataset: Annotated[Path, typer.Argument(help="The dataset's folder.")],
    apply: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help='Verdicts, one on each line: {"id", "name"} (null if it is none of the names), '
            '{"id", "same_as"} or {"id", "withdraw": true}. The labels are then made again.',
        ),
    ] = None,
    relabel: Annotated[
        bool,
        Option(
            "--relabel", help="Follow the stored verdicts, as after an --apply that was cut short."
        ),
    ] = False,
    recording: Annotated[
        Path | None, Option(help="For relabelling: where the recording is, if it has moved.")
    ] = None,
    object_list: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the sure objects as a challenge's object_list.txt."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the objects of a dataset's map, those that most labels hang on first, or judge them."""
    from groundqa.dataset import layout
    from groundqa.dataset.object_listing import listed_objects, why_no_map
    from groundqa.dataset.object_map import read_map

    root = dataset.expanduser().absolute()
    if not (root / layout.CASES).is_file():
        raise InputError(f"{root} has no {layout.CASES}; give the folder that `generate` wrote")
    if not read_map(root).path:
        raise InputError(f"{root.name} has no map: {why_no_map(root)}")
    relabelled = (apply or relabel) and _apply(root, apply, recording)
    recording_map = read_map(root)
    if object_list:
        _write_object_list(root, object_list.expanduser())
    listed = listed_objects(root, recording_map)
    lapsed = _warn_of_lapsed(root)
    if as_json:
        rows = [one.model_dump() | {"labels": n, "blocked": held} for one, n, held in listed]
        print_json({"objects": rows, "lapsed_verdicts": lapsed})
    elif relabelled:
        say(relabelled)
    elif not object_list:
        cells = [
            (
                one.id,
                one.name + " (moves)" * one.moves,
                one.state,
                len(one.frames),
                *counts,
                one.reason,
            )
            for one, *counts in listed
        ]
        print_columns([_HEADINGS, *(list(map(str, row)) for row in cells)], "><<>>>")


def _warn_of_lapsed(root: Path) -> list[dict[str, object]]:
    from groundqa.dataset.object_map import lapsed_verdicts

    try:
        lapsed = lapsed_verdicts(root)
    except InputError as damage:
        warn(f"The map follows the verdicts as they were last read: {damage}")
        return []
    for one in lapsed:
        row = json.dumps({"id": one.verdict.id, "withdraw": "lapsed"})
        warn(
            f"A verdict is kept, and no longer applies: {one}. "
            f"To withdraw it, give --apply a file with {row}"
        )
    return [{"id": one.verdict.id, "text": str(one)} for one in lapsed]


def _write_object_list(root: Path, path: Path) -> None:
    from groundqa.challenge.mapped.building import scene_of_dataset
    from groundqa.challenge.mapped.scene import write_object_list
    from groundqa.challenge.scene import doubts_path
    from groundqa_cli.progress import showing_steps

    with showing_steps():
        count = write_object_list(scene_of_dataset(root), path)
    warn(
        f"Wrote {count} sure objects to {path}. Keep {doubts_path(path).name} beside it: "
        "it has the doubtful objects and the unseen space, which the list cannot hold."
    )


def _apply(root: Path, verdicts: Path | None, recording: Path | None) -> str:
    from groundqa.dataset.object_verdicts import read_verdict_rows
    from groundqa.generation.relabelling import plan_of, relabel
    from groundqa.settings import Settings

    rows = read_verdict_rows(verdicts.expanduser()) if verdicts else []
    plan = plan_of(root, recording and recording.expanduser().absolute())
    frames, summary = relabel(plan, rows, Settings.from_env())
    if failed := summary.failed_frames:
        first = min(failed)
        warn(f"{len(failed)} frames failed and are left out; frame {first}: {failed[first]}")
    return (
        f"Applied {len(rows)} verdicts and asked {frames} frames again; "
        f"{root.name} now has {summary.accepted_question_count} cases"
    )
