"""The job tables, driven one step at a time with no broker and no clock to wait for."""

from contextlib import closing

from sqlalchemy import update

from groundqa_common.accounts import users
from groundqa_common.db.database import Database
from groundqa_common.db.tables import CLOSING, Batch, Job, Pool
from groundqa_common.queue import batches, leases, presence, progress
from groundqa_common.queue.dispatch import Dispatcher
from groundqa_worker.database_writer import DatabaseWriter
from groundqa_worker.housekeeping import Housekeeper


class JobQueue:
    def __init__(self, settings):
        self.settings = settings
        self.database = Database.migrated(settings)
        self.dispatcher = Dispatcher(settings)
        self._submitted = 0

    def do(self, step, *args, **kwargs):
        with self.database.write() as session:
            return step(session, *args, **kwargs)

    def advance(self, step, *args):
        with closing(DatabaseWriter(self.database)) as writer:
            return writer.statement(step, *args)

    def add_slots(self, count):
        self.do(presence.announce, "scheduler", 3600, worker=None, problem=None)
        for slot in range(count):
            for pool in Pool:
                self.do(
                    presence.announce, f"w/{pool}{slot}", 3600, worker="w", problem=None, pool=pool
                )

    def submit(self, name, total, weight=1, kind="run", pool=Pool.compute):
        self._submitted += 1
        output = self.settings.home / f"output-{self._submitted}"
        output.mkdir()
        user = self.do(users.find_user, name) or self.do(users.add_user, name, weight=weight)
        options = {"payload": {}, "total": total, "output": output, "max_active": 10}
        return self.do(batches.submit, user, kind, pool=pool, **options).id

    def dispatch(self):
        return [key for keys in self.do(self.dispatcher.dispatch).values() for key in keys]

    def claim(self, key):
        return self.advance(leases.claim, key, "w", self.settings.lease_s)

    def complete(self, key):
        claim = self.claim(key)
        if key.position == CLOSING:
            self.do(leases.close, claim, {})
        else:
            self.advance(leases.finish, claim)

    def drain(self):
        while keys := self.dispatch():
            for key in keys:
                self.complete(key)

    def let_time_pass(self):
        """As if every lease, pause and backoff had run out."""
        self.do(lambda session: session.execute(update(Job).values(due_at=0)))
        self.let_pauses_pass()

    def age(self, seconds):
        """As if all that has started or finished had done so this much earlier."""
        for table in (Batch, Job):
            times = {name: getattr(table, name) - seconds for name in ("started_at", "finished_at")}
            self.do(lambda session, change: session.execute(change), update(table).values(times))

    def set_start(self, claim, at):
        key = (claim.batch_id, claim.position)
        self.do(lambda session: setattr(session.get_one(Job, key), "started_at", at))

    def let_pauses_pass(self):
        self.do(lambda session: session.execute(update(Batch).values(resume_at=0)))

    def lose_running_jobs(self):
        self.let_time_pass()
        self.do(leases.reap, self.settings)
        self.let_time_pass()

    def keep_house(self):
        """Two rounds of what the API does by itself. A subclass gives the `kinds` of work."""
        housekeeper = Housekeeper(self.settings, self.database, self.kinds)
        housekeeper.pause_users_over_quota()
        for thread in housekeeper.close_stopped_batches() + housekeeper.close_stopped_batches():
            thread.join()

    def change(self, step, batch_id, *args):
        self.do(lambda session: step(session, session.get_one(Batch, batch_id), *args))

    def batch(self, batch_id):
        return self.do(lambda session: session.get_one(Batch, batch_id))

    def job(self, key):
        return self.do(lambda session: session.get_one(Job, tuple(key)))

    def progress(self, batch_id):
        return self.do(progress.progress_of, self.batch(batch_id))
