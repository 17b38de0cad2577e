"""Making a request as slow as a test needs, by holding it in the middle of a dataset's cases."""

import threading

from groundqa import steps
from groundqa.dataset import cases
from tests.support.waiting import wait_for


class HeldReading:
    """Reading stands at the third case until `release` is called, or its client has left."""

    def __init__(self, monkeypatch):
        self.lines_read, self._released = [], threading.Event()
        self.release, join = self._released.set, cases._join

        def held_join(index, root, checked, line, row):
            self.lines_read.append(line)
            follower = steps._follower.get() or steps.Follower()
            if line == 3:
                wait_for(lambda: self._released.is_set() or follower.has_left)
            return join(index, root, checked, line, row)

        monkeypatch.setattr(cases, "_join", held_join)
