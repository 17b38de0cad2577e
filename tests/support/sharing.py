"""How a real cluster shares its slots, as the users' own frame lists show it."""

import time
from collections import Counter
from datetime import datetime
from itertools import islice

from sqlalchemy import select

from groundqa_common.db.database import moment
from groundqa_common.db.tables import Batch
from tests.support.cluster import scene_spec
from tests.support.waiting import wait_for

BACKLOG_FRAMES = 10_000


class Backlog:
    """A new user's long run."""

    def __init__(self, cluster, name, weight=1):
        self.client = cluster.add_user(name, weight=weight)
        self.id = self.client.submit(scene_spec("backlog", BACKLOG_FRAMES))["id"]

    def wait_for_frames(self, count):
        wait_for(lambda: self.client.run(self.id)["frames"]["observed"] >= count, 600, 0.25)

    def starts(self):
        return _starts(self.client, self.id)

    def cancel(self):
        self.client.cancel(self.id)
        return self.client.wait(self.id)


def frames_ahead_of_newcomer(cluster, name, backlog):
    """How many of the backlog's frames start between a new user's plan and first frame."""
    newcomer = Backlog(cluster, name)  # long, since asking would write over a frame's start
    newcomer.wait_for_frames(1)
    started = newcomer.starts()[0]
    with cluster.database.read() as session:
        planning = select(Batch.finished_at).where(Batch.parent_id == newcomer.id)
        planned = moment(session.scalars(planning).one())
    newcomer.cancel()
    return sum(planned < at < started for at in backlog.starts())


def shares_of(backlogs, frames):
    """Each backlog's part of the first `frames` that start once all of them are under way."""
    backlogs[-1].wait_for_frames(frames // len(backlogs))
    while True:
        time.sleep(0.5)
        starts = [backlog.starts() for backlog in backlogs]
        since = max(own[0] for own in starts)
        turns = sorted((at, user) for user, own in enumerate(starts) for at in own if at >= since)
        if len(turns) >= frames * 1.2:  # the lists were not read at one moment
            counts = Counter(user for _, user in turns[:frames])
            return [counts[user] / frames for user in range(len(backlogs))]


def _starts(client, run_id):
    done = client.run(run_id)["frames"]["observed"]
    frames = islice(client.frames(run_id), done + 100)
    return sorted(datetime.fromisoformat(one["started_at"]) for one in frames if one["started_at"])
