"""A whole run in this process."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from groundqa.dataset import layout
from groundqa.dataset.opening import Dataset, open_dataset
from groundqa.dataset.store import DatasetStore
from groundqa.dataset.summary import RunSummary
from groundqa.errors import FrameError, GroundQAError
from groundqa.generation.asking import FrameAsker
from groundqa.generation.observing import FrameObserver
from groundqa.generation.plan import RunPlan, default_dataset_name, plan_run
from groundqa.perception.protocol import ModelSet, Perception
from groundqa.settings import Settings
from groundqa.sources.locate import locate_file, locate_recording, with_files_located
from groundqa.spec import RunSpec, load_spec, parse_spec

# By name, because the library does not depend on the package that runs the models.
_OPEN_PERCEPTION = "groundqa_perception.connect:open_perception"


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
    perception: Perception = resolve_name(_OPEN_PERCEPTION)(settings)
    plan = plan_locally(request, settings, perception.models, folder)
    for warning in plan.warnings:
        warnings.warn(warning, stacklevel=2)
    summary = generate(plan, perception, settings).summary
    if not summary.frame_count:
        raise GroundQAError(summary.why_no_questions)
    if failed := summary.failed_frames:
        warnings.warn(f"{len(failed)} frames failed; {layout.RUN_RECORD} lists them", stacklevel=2)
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
    on_frame: Callable[[], None] = lambda: None,
) -> LocalOutcome:
    """Make the frames that are missing. Whatever stops the run, finished frames are published."""
    store, observer = DatasetStore(plan.output), FrameObserver(plan, perception, settings)
    asker = FrameAsker(plan, settings, lambda: perception)
    failures: dict[int, str] = {}
    resumed = 0
    with store.exclusive(plan.identity):
        try:
            for position, index in enumerate(plan.frame_indices):
                plan.gather_behind(position)
                if store.is_complete(index):
                    resumed += 1
                else:
                    try:
                        observed = observer.observe(index)
                        store.stage(asker.ask(observed, observed.sure_names), "local")
                        store.publish(index, "local")
                    except FrameError as error:
                        failures[index] = str(error)
                on_frame()
        finally:
            store.sweep_staging()
            summary = plan.finalise(failures)
    return LocalOutcome(summary, len(plan.frame_indices) - resumed - len(failures), resumed)
