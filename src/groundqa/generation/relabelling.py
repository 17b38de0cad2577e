"""Applying reviewers' verdicts on objects, and asking the frames again. No model runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from groundqa.dataset import layout
from groundqa.dataset.object_map import read_voted_map, write_map
from groundqa.dataset.object_verdicts import VerdictRow, add_verdicts, as_verdicts
from groundqa.dataset.records import read_record
from groundqa.dataset.summary import RunRecord, RunSummary
from groundqa.errors import InputError
from groundqa.generation.plan import RunPlan
from groundqa.generation.stages import Stages
from groundqa.settings import Settings
from groundqa.spec import parse_spec


class Relabelled(NamedTuple):
    frames: int  # that were asked again
    summary: RunSummary


def plan_of(root: Path, recording: Path | None = None) -> RunPlan:
    """The plan of the run that last wrote a dataset, with the recording where it is now.

    The paths in it are the dataset's own word, so a server must check that its user may read them.
    """
    if not layout.size_and_time(root, layout.RUN_RECORD):
        raise InputError(
            f"{root} has no {layout.RUN_RECORD}; judge objects in the dataset that `generate` "
            "wrote, and merge again afterwards"
        )
    record = read_record(RunRecord, root / layout.RUN_RECORD)
    placed = {"output": str(root)} | ({"recording": str(recording)} if recording else {})
    spec = parse_spec(record.generation | placed, root / layout.RUN_RECORD)
    return RunPlan(spec=spec, identity=record.identity, on_server=False, warnings=record.warnings)


def relabel(
    plan: RunPlan, rows: Sequence[VerdictRow], settings: Settings, reviewer: str | None = None
) -> Relabelled:
    """Store the verdicts and bring every label into line. If it is cut short, call it again."""
    root, stages = plan.output, Stages(plan, settings, _no_models)
    if plan.spec.oracle_model:
        raise InputError(
            f"an oracle answered the questions of {root.name}, so they cannot be asked again "
            "without it; review its cases instead"
        )
    if not Path(plan.spec.recording).exists():
        raise InputError(
            f"relabelling measures again in {plan.spec.recording}, which is not there; put it "
            "back, or name it with --recording"
        )
    plan.open_unchanged()
    with stages.store.exclusive(plan.identity):
        add_verdicts(root, as_verdicts(root, rows, plan.identity.objects, reviewer))
        write_map(root, read_voted_map(root))
        failures = read_record(RunRecord, root / layout.RUN_RECORD).summary.failed_frames
        try:
            frames = stages.relabel()
        finally:
            stages.store.sweep_staging()
            summary = plan.finalise(failures)
    return Relabelled(frames, summary)


def _no_models() -> NoReturn:
    raise AssertionError("asking calls no vision model")
