"""`groundqa choose` and `groundqa leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer

from groundqa.errors import InputError
from groundqa_cli.terminal import JsonFlag, print_json, say

app = typer.Typer()

MaxLatency = Annotated[
    float | None, typer.Option(metavar="S", help="Seconds a reply, at the 95th percentile.")
]
MaxCost = Annotated[
    float | None, typer.Option(metavar="USD_PER_1000", help="US dollars for 1,000 questions.")
]
Require = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ABILITY=SKILL", help="The least skill, such as distance=0.5. Repeatable."
    ),
]


@app.command()
def choose(
    evaluations: Annotated[list[str], typer.Argument(help="Evaluations of one dataset.")],
    max_latency: MaxLatency = None,
    max_cost: MaxCost = None,
    require: Require = None,
    as_json: JsonFlag = False,
) -> None:
    """Pick the model with the most spatial skill within limits, and say why each other is out."""
    from groundqa.scoring.choosing import decide, read_candidates
    from groundqa.scoring.limits import limits_of
    from groundqa_cli.decisions import print_decision

    limits = limits_of(max_latency, max_cost, require)
    candidates = read_candidates(evaluations)
    decision = decide(candidates, limits)
    if as_json:
        print_json(decision.model_dump(mode="json"))
    else:
        print_decision(decision, candidates, {name: name for name in candidates})


@app.command()
def leaderboard(
    dataset: Annotated[Path, typer.Argument(help="The dataset's folder.")],
    split: Annotated[str | None, typer.Option(help="The split that was evaluated.")] = None,
    max_latency: MaxLatency = None,
    max_cost: MaxCost = None,
    require: Require = None,
    as_json: JsonFlag = False,
) -> None:
    """Rank all of a dataset's evaluations, choose within limits, and write the page."""
    from groundqa.reports.leaderboard import boards_in, write_leaderboard
    from groundqa.scoring.limits import limits_of
    from groundqa.scoring.planning import dataset_folder
    from groundqa.settings import Settings
    from groundqa_cli.decisions import print_board

    limits, dataset = limits_of(max_latency, max_cost, require), dataset.expanduser().resolve()
    folder = dataset_folder(Settings.from_env().home, dataset, split)
    if not (boards := boards_in(folder, limits)):
        raise InputError(
            f"nothing has been evaluated on {f'the split {split}' if split else 'all'} of "
            f"{dataset}; run `groundqa eval`, or give the --split that it was given"
        )
    page = write_leaderboard(folder, dataset.name, boards)
    if as_json:
        print_json({"boards": [one.model_dump(mode="json") for one in boards], "page": str(page)})
        return
    for board in boards:
        print_board(board)
        say("")
    say(f"leaderboard: {page}")
