"""Making a task as slow as a test needs, by holding it in the middle of a dataset's cases."""

import threading

from groundqa import steps
from tests.support.waiting import wait_for


class HeldReading:
    """Reading stands at the third case until `release` is called, or the work is abandoned."""

    def __init__(self, monkeypatch):
        self.holds, self._released = [], threading.Event()
        self.release, begin = self._released.set, steps.begin

        def held_begin(step, done=None, total=None):
            begin(step, done, total)
            follower = steps._follower.get()
            if follower and step.startswith("Reading the cases") and done == 2:
                self.holds.append(follower)
                wait_for(lambda: self._released.is_set() or follower.has_left)

        monkeypatch.setattr(steps, "begin", held_begin)

    def wait(self, holds=1):
        wait_for(lambda: len(self.holds) >= holds)
