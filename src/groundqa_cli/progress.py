"""How far a long command has got: a bar in a terminal, and a line now and then in a file."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import MofNCompleteColumn, Progress, Task, TextColumn

from groundqa import steps
from groundqa_cli.terminal import printable, stderr

LINE_EVERY_S = 30.0
_FOLLOW_EVERY_S = 0.2
STAGE_TITLES = {"observe": "Observing", "map": "Mapping", "ask": "Asking"}


@contextmanager
def showing_stages(*, transient: bool = False) -> Iterator[Callable[[str, int, int | None], None]]:
    """Yields the function to call with a run's stage, and how many of its jobs are done of all."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),  # it may hold a dataset's name
        *Progress.get_default_columns()[1:],
        MofNCompleteColumn(),
        console=stderr,
        disable=not stderr.is_terminal,
        transient=transient,
        speed_estimate_period=300,  # the default is shorter than a few frames on a processor
    )
    task_id, finished = bar.add_task("Starting", total=None), threading.Event()
    [task] = bar.tasks

    def show(stage: str, done: int, total: int | None) -> None:
        if task.description != (title := printable(STAGE_TITLES.get(stage, stage))):
            bar.reset(task_id, description=title)
            task.total = total  # which `reset` and `update` cannot take away
        bar.update(task_id, completed=done, total=total)

    if not stderr.is_terminal:
        # A thread, so that the lines go on during a download or one slow step.
        threading.Thread(target=_print_lines, args=(task, finished), daemon=True).start()
    try:
        with bar:
            yield show
    finally:
        finished.set()


@contextmanager
def showing_steps() -> Iterator[None]:
    """Show the steps of the work in the block. Nothing of the bar is left afterwards."""
    finished = threading.Event()

    def follow() -> None:
        while not finished.wait(_FOLLOW_EVERY_S):
            if latest := follower.latest:
                show(latest.step, latest.done or 0, latest.total)

    with showing_stages(transient=True) as show, steps.following() as follower:
        (thread := threading.Thread(target=follow, daemon=True)).start()
        try:
            yield
        finally:
            finished.set()
            thread.join()


def rough_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def _print_lines(task: Task, finished: threading.Event) -> None:
    started = time.monotonic()
    # The rate counts from the first line, which leaves out loading and the steps that were resumed.
    first_lines: dict[str, tuple[float, float]] = {}  # of each stage
    while not finished.wait(LINE_EVERY_S):
        now, done = time.monotonic(), task.completed
        since, done_then = first_lines.setdefault(task.description, (now, done))
        count = "" if task.total is None else f" {done:.0f} of {task.total}"
        line = f"{task.description}:{count} in {rough_duration(now - started)}"
        if task.total and done > done_then:
            left_s = (task.remaining or 0) * (now - since) / (done - done_then)
            line += f", about {rough_duration(left_s)} left"
        stderr.print(line, soft_wrap=True)
