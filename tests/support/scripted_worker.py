"""The real worker, with work that needs next to no processor, to measure all that is around it.

python -m tests.support.scripted_worker SLOTS [DELAY_S]
"""

import sys
import time

from groundqa_common.db.tables import Pool
from groundqa_common.logs import configure_logging
from groundqa_common.settings import ClusterSettings
from groundqa_worker import frames
from groundqa_worker.worker import run_worker
from tests.support.scripted_perception import ScriptedPerception


class SlowPerception(ScriptedPerception):
    """Takes `frame_delay_s` for each frame, however many calls the frame makes."""

    def __init__(self, frame_delay_s):
        super().__init__()
        self._frame_delay_s = frame_delay_s
        self._last_jpeg = None

    def detect(self, jpeg, queries, region=None):
        if jpeg != self._last_jpeg:
            self._last_jpeg = jpeg
            time.sleep(self._frame_delay_s)
        return super().detect(jpeg, queries, region)


def main(slots, delay_s=0):
    frames._perception = lambda _: SlowPerception(float(delay_s))
    configure_logging("worker")
    sys.exit(run_worker(ClusterSettings.from_env(), frames.STAGE_WORK, {Pool.compute: int(slots)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
