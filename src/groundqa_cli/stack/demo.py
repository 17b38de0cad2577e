"""The built-in sample through a stack of its own, which shares no state with `groundqa up`."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from groundqa import durable
from groundqa.client import Client
from groundqa.dataset import layout
from groundqa.dataset.summary import RunSummary
from groundqa.errors import InputError
from groundqa.jobs.settings import ClusterSettings
from groundqa.sample import SAMPLE_OBJECTS, SAMPLE_RANGE_EDGES_M, write_sample_recording
from groundqa_cli.remote import check_succeeded, follow
from groundqa_cli.stack.local import running_stack
from groundqa_cli.terminal import stderr

_MARK = ".groundqa-demo"  # in a folder whose dataset the next demo may replace
_SHARED_STATE = ("DATABASE_URL", "BROKER_URL", "RECORDING_DIRS", "SERVER", "TOKEN")


def make_demo_dataset(output: Path) -> RunSummary:
    _prepare(output)
    with _own_environment() as settings:
        recording = write_sample_recording(settings.recording_folders[0] / "sample.db")
        spec = {
            "recording": recording.name,
            "objects": SAMPLE_OBJECTS,
            "range_edges_m": SAMPLE_RANGE_EDGES_M,
        }
        with (
            running_stack(settings, port=0, slots=None) as stack,
            Client(stack.url, stack.admin_token) as client,
        ):
            stderr.print(f"POST {stack.url}/runs: {', '.join(SAMPLE_OBJECTS)}")
            run = follow(client, client.submit(spec)["id"])
        check_succeeded(run)
        for made in Path(run["output"]).iterdir():
            shutil.rmtree(output / made.name, ignore_errors=True)
            shutil.move(made, output / made.name)
    return RunSummary.model_validate(run["summary"])


def _prepare(output: Path) -> None:
    taken = [
        name
        for name in (layout.CASES, layout.LABELS, layout.AUDIT, "assets", "splits")
        if (output / name).exists()
    ]
    if taken and not (output / _MARK).exists():
        raise InputError(f"the demo would replace {output / taken[0]}; choose another --output")
    durable.write_text(output / _MARK, "`groundqa demo` replaces the dataset in this folder.\n")


@contextmanager
def _own_environment() -> Iterator[ClusterSettings]:
    original = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="groundqa-demo-") as home:
        for name in (
            *(f"GROUNDQA_{n}" for n in _SHARED_STATE),
            "OPENAI_BASE_URL",
            "OPENAI_API_KEY",
        ):
            os.environ.pop(name, None)
        os.environ["GROUNDQA_HOME"] = home
        try:
            yield ClusterSettings.from_env()
        finally:
            os.environ.clear()
            os.environ.update(original)
