"""The real worker, but a slot signals itself in a chosen stage of a chosen run, once.

It does so with its result staged and not yet committed. `arm` leaves the order beside the dataset.
`hold` keeps a run from ending before a test has done what it means to do to it.
"""

import os
import signal
import sys
from functools import partial
from pathlib import Path

from groundqa.generation.stages import Stages
from groundqa_cli.main import main
from tests.support.waiting import wait_for

PROGRAM = (sys.executable, "-m", "tests.support.faulty_worker", "serve")
METHODS = {"observe": "observe", "map": "make_map", "ask": "ask"}


def arm(home, run_name, stage, number):
    """Returns the file in which the slot that is struck will write its process id."""
    order = _order(home, run_name, stage)
    order.parent.mkdir(exist_ok=True)
    order.write_text(number.name)
    return order.with_suffix(".pid")


def hold(home, run_name, stage, frame):
    """The frame does not begin this stage until the function that is returned is called."""
    order = _order(home, run_name, f"{stage}-{frame}")
    order.parent.mkdir(exist_ok=True)
    order.touch()
    return order.unlink


def _order(home, run_name, stage):
    return Path(home, "faults", f"{run_name}-{stage}")


def _striking(stage, method):
    def do(stages, *arguments):
        order_of = partial(_order, os.environ["GROUNDQA_HOME"], stages.store.root.name)
        if arguments:
            wait_for(lambda: not order_of(f"{stage}-{arguments[0]}").exists())
        method(stages, *arguments)
        order = order_of(stage)
        try:
            taken = order.rename(order.with_suffix(".taken"))  # only one slot can
        except FileNotFoundError:
            return
        number = signal.Signals[taken.read_text()]
        taken.write_text(str(os.getpid()))
        taken.rename(order.with_suffix(".pid"))
        os.kill(os.getpid(), number)

    return do


if __name__ == "__main__":
    for stage, name in METHODS.items():
        setattr(Stages, name, _striking(stage, getattr(Stages, name)))
    main()
