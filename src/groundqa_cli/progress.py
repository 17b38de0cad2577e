"""How far a long command has got: a bar in a terminal, and a line now and then in a file."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.progress import MofNCompleteColumn, Progress, Task

from groundqa_cli.terminal import stderr

LINE_EVERY_S = 30.0


def progress_bar(**options: Any) -> Progress:
    """It is drawn only in a terminal."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=stderr, disable=not stderr.is_terminal, **options)


@contextmanager
def showing_progress(what: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each step."""
    # Rich's default window for the rate is shorter than a few frames on a processor.
    bar = progress_bar(speed_estimate_period=300)
    task_id, finished = bar.add_task(what, total=total), threading.Event()
    if not stderr.is_terminal:
        # A thread, so that the lines go on during a download or one slow step.
        threading.Thread(target=_print_lines, args=(bar.tasks[0], finished), daemon=True).start()
    try:
        with bar:
            yield lambda: bar.advance(task_id)
    finally:
        finished.set()


def rough_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def _print_lines(task: Task, finished: threading.Event) -> None:
    started = time.monotonic()
    # The rate counts from the first line, which leaves out loading and the steps that were resumed.
    first_line: tuple[float, float] | None = None
    while not finished.wait(LINE_EVERY_S):
        now, done = time.monotonic(), task.completed
        since, done_then = first_line = first_line or (now, done)
        line = f"{task.description}: {done:.0f} of {task.total} in {rough_duration(now - started)}"
        if done > done_then:
            left_s = (task.remaining or 0) * (now - since) / (done - done_then)
            line += f", about {rough_duration(left_s)} left"
        stderr.print(line, soft_wrap=True)
