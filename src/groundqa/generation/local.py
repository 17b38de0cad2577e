"""A whole run in this process."""

import os
import warnings
from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundqa.dataset import layout
from groundqa.dataset.opening import Dataset, open_dataset
from groundqa.dataset.summary import RunSummary
from groundqa.errors import FrameError, GroundQAError
from groundqa.generation.plan import RunPlan, default_dataset_name, plan_run
from groundqa.generation.progress import Stage
from groundqa.generation.stages import Stages
from groundqa.perception.protocol import ModelSet, Perception
from groundqa.providers import provider
from groundqa.settings import Settings
from groundqa.sources.locate import locate_file, locate_recording, with_files_located
from groundqa.spec import RunSpec, load_spec, parse_spec

_ATTEMPT = "local"
_UNMADE = "its observation could not be read back, or one that it borrows from; run it again"

OnProgress = Callable[[Stage, int, int], None]  # how many of the stage's jobs are done, of how many


@dataclass(frozen=True)
class LocalOutcome:
    summary: RunSummary
    made: int
    resumed: int


def generate_dataset(spec: Mapping[str, Any] | str | os.PathLike[str]) -> Dataset:
    """Turn a recording into a dataset in this process, as `groundqa generate` does, and open it.

    `spec` is a spec's keys and values, or the path of a spec file. A second call resumes.
    """
    if isinstance(spec, Mapping):
        fields = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in spec.items()}
        request, folder = parse_spec(fields), None
    else:
        request, folder = load_spec(Path(spec)), Path(spec).parent
    settings = Settings.from_env()
    perception: Perception = provider("open_perception")(settings)
    plan = plan_locally(request, settings, perception.models, folder).with_names(perception)
    for warning in plan.warnings:
        warnings.warn(warning, stacklevel=2)
    summary = generate(plan, perception, settings).summary
    if not summary.frame_count:
        raise GroundQAError(str(summary.why_no_questions))
    if failed := summary.failed_frames:
        warnings.warn(f"{len(failed)} frames failed; {layout.RUN_RECORD} lists them", stacklevel=2)
    if lapsed := summary.lapsed_verdicts:
        warnings.warn(f"{lapsed} verdicts no longer apply; see `groundqa objects`", stacklevel=2)
    return open_dataset(plan.output)


def plan_locally(
    spec: RunSpec, settings: Settings, models: Callable[[], ModelSet], spec_folder: Path | None
) -> RunPlan:
    """Names are looked up in the working folder, beside the spec, then in the recording folders."""
    folders = [*([spec_folder] if spec_folder else []), *settings.recording_folders]
    recording = locate_recording(spec.recording, folders)
    spec = with_files_located(spec, lambda name: locate_file(name, folders))
    default_output = settings.home / "datasets" / default_dataset_name(recording)
    output = Path(os.path.expanduser(spec.output or default_output)).absolute()  # noqa: PTH111
    return plan_run(spec, settings, models(), recording=recording, output=output)


def generate(
    plan: RunPlan,
    perception: Perception,
    settings: Settings,
    on_progress: OnProgress = lambda *_: None,
) -> LocalOutcome:
    """Make the frames that are missing. Whatever stops the run, observed frames are published."""
    plan = plan.with_names(perception)
    stages = Stages(plan, settings, lambda: perception)
    run = _LocalRun(plan, stages, on_progress)
    with stages.store.exclusive(plan.identity):
        stages.recall_stranded(failed=())
        resumed = len(plan.frame_indices) - len(stages.unfinished(plan.frame_indices))
        try:
            run.make_frames()
        finally:
            stages.store.sweep_staging()
            summary = plan.finalise(run.failures)
    return LocalOutcome(summary, len(plan.frame_indices) - resumed - len(run.failures), resumed)


class _LocalRun:
    def __init__(self, plan: RunPlan, stages: Stages, on_progress: OnProgress) -> None:
        self.failures: dict[int, str] = {}
        self._plan, self._stages, self._on_progress = plan, stages, on_progress

    def make_frames(self) -> None:
        self._go_through_stages()
        if self._unmade():  # their stored observations were damaged, or lack their lenders
            self._go_through_stages()
        self.failures |= dict.fromkeys(self._unmade(), _UNMADE)

    def _unmade(self) -> list[int]:
        return self._stages.unfinished(self._unfailed())

    def _unfailed(self) -> list[int]:
        return [index for index in self._plan.frame_indices if index not in self.failures]

    def _go_through_stages(self) -> None:
        try:
            self._each(Stage.observe, self._observe)
        except BaseException:  # Ctrl-C too. A second one stops the asking.
            if not self._plan.spec.oracle_model:
                with suppress(GroundQAError):  # the first cause is the one to report
                    self._map_and_ask()
            raise
        self._map_and_ask()

    def _map_and_ask(self) -> None:
        self._on_progress(Stage.map, 0, 1)
        self._stages.make_map()
        self._stages.recall_stranded(self.failures)
        self._each(Stage.ask, self._ask)

    def _each(self, stage: Stage, do: Callable[[int], None]) -> None:
        indices = self._unfailed()
        for done, index in enumerate(indices):
            self._on_progress(stage, done, len(indices))
            try:
                do(index)
            except FrameError as error:
                self.failures[index] = str(error)
        self._on_progress(stage, len(indices), len(indices))

    def _observe(self, index: int) -> None:
        if not self._stages.is_observed(index):
            self._stages.observe(index, _ATTEMPT)
            self._stages.store.observations.publish(index, _ATTEMPT)

    def _ask(self, index: int) -> None:
        self._plan.cache_finished_block(bisect_left(self._plan.frame_indices, index))
        if self._stages.awaits_asking(index):
            self._stages.ask(index, _ATTEMPT)
            self._stages.store.publish(index, _ATTEMPT)
