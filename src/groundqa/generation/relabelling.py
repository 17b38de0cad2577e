"""Applying reviewers' verdicts on objects, and asking the frames again. No model runs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, NoReturn

from groundqa.dataset import layout, writers
from groundqa.dataset.object_map import read_verdicts, read_voted_map, write_map
from groundqa.dataset.object_verdicts import VerdictRow, add_verdicts, as_verdicts
from groundqa.dataset.observations import ObservationStore
from groundqa.dataset.records import read_record
from groundqa.dataset.summary import RunRecord, RunSummary
from groundqa.errors import InputError
from groundqa.files import durable
from groundqa.generation.plan import RunPlan, versions_for
from groundqa.generation.run_setup import RunSetup
from groundqa.generation.stages import Stages
from groundqa.mapping.verdicts import Verdict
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


def check_relabellable(plan: RunPlan) -> None:
    """Refuse, without opening the recording, a dataset whose labels could not follow a verdict."""
    root = plan.output
    if plan.spec.oracle_model or plan.spec.question_mode == "agentic":
        raise InputError(
            f"an oracle answered the questions of {root.name}, so they cannot be asked again "
            "without it; review its cases instead"
        )
    if not plan.identity.map:
        raise InputError(f"the labels of {root.name} rest on no map; review its cases instead")
    versions = versions_for(plan.identity.families)
    if any(getattr(plan.identity, key) != version for key, version in versions.items()):
        raise InputError(
            f"another release's rules labelled {root.name}, and new labels would not match the "
            "rest; generate it again with another output, or review its cases instead"
        )
    if not Path(plan.spec.recording).exists():
        raise InputError(
            f"relabelling measures again in {plan.spec.recording}, which is not there; put it "
            "back, or name it with --recording"
        )
    lost = set(layout.complete_frames(root)) - set(ObservationStore(root).indices())
    if lost and not writers.is_half_relabelled(root):
        raise InputError(
            f"{root.name} lacks {layout.observation_path(min(lost))}, which its frame is "
            "relabelled from; restore it, or generate the dataset again with another output"
        )


class Relabeller:
    """The steps of a relabelling, in order. Take the last three while the dataset is `held`.

    From `store` until `publish` ends, the dataset's labels are refused to those who would use
    them. If that is cut short, taking the steps again finishes it.
    """

    def __init__(self, plan: RunPlan, settings: Settings) -> None:
        check_relabellable(plan)
        RunSetup(plan, settings).open_recording()
        self._plan, self._root = plan, plan.output
        self._stages = Stages(plan, settings, _no_models)

    def held(self) -> AbstractContextManager[None]:
        return self._stages.store.exclusive(self._plan.identity)

    def store(self, verdicts: Sequence[Verdict]) -> None:
        voted = read_voted_map(self._root)
        read_verdicts(self._root)  # damage is refused before anything has changed
        durable.write_bytes(self._root / layout.RELABELLING, b"")
        add_verdicts(self._root, verdicts)
        write_map(self._root, voted)

    def ask_again(self) -> int:
        """Label each frame that the verdicts concern, and count them."""
        return self._stages.relabel()

    def publish(self) -> RunSummary:
        """Write the lists. A frame that could not be asked about again has failed, and leaves."""
        root = self._root
        failures = read_record(RunRecord, root / layout.RUN_RECORD).summary.failed_frames
        for index in layout.frame_indices_in(root / layout.AUDIT):
            if self._stages.is_outdated(index):
                (root / layout.record_path(index, layout.FRAME_MARKER)).unlink(missing_ok=True)
                failures.setdefault(index, "it could not be labelled again; run its spec again")
        self._stages.store.sweep_staging()
        summary = self._plan.finalise(failures)
        (root / layout.RELABELLING).unlink(missing_ok=True)
        return summary


def relabel(
    plan: RunPlan, rows: Sequence[VerdictRow], settings: Settings, reviewer: str | None = None
) -> Relabelled:
    """Store the verdicts and bring every label into line. If it is cut short, call it again."""
    relabeller = Relabeller(plan, settings)
    with relabeller.held():
        relabeller.store(as_verdicts(plan.output, rows, plan.identity.objects, reviewer))
        return Relabelled(relabeller.ask_again(), relabeller.publish())


def _no_models() -> NoReturn:
    raise AssertionError("asking calls no vision model")
