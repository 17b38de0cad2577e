"""What a slot makes of each way that its work can go."""

import errno
from pathlib import Path

import pytest

from groundqa.errors import FrameError, InputError, ModelMismatch, Outage, PlanOutdated
from groundqa_common.db.tables import CLOSING, Pool, Status
from groundqa_common.queue import batches, leases, presence
from groundqa_common.settings import ClusterSettings
from groundqa_worker import slot as slot_module
from groundqa_worker.slot import Slot
from tests.support.job_queue import JobQueue
from tests.support.waiting import wait_for


class ScriptedWork:
    """Each step in the `before_` lists is used once: raised, or else called."""

    def __init__(self):
        self.before_stage, self.before_publish, self.before_close = [], [], []
        self.staged, self.published = set(), {}
        self.times_staged = 0

    def is_done(self, position):
        return position in self.published

    def stage(self, position, attempt):
        self._act(self.before_stage)
        self.times_staged += 1
        self.staged.add((position, attempt))

    def publish(self, position, attempt):
        self._act(self.before_publish)
        if (position, attempt) in self.staged:
            self.published.setdefault(position, attempt)
        self.discard(position, attempt)
        return self.is_done(position)

    def discard(self, position, attempt):
        self.staged.discard((position, attempt))

    def missing(self, positions):
        return [position for position in positions if not self.is_done(position)]

    def close(self, failures):
        self._act(self.before_close)
        return {"failures": list(failures.values())}

    def _act(self, script):
        if script:
            step = script.pop(0)
            if isinstance(step, BaseException):
                raise step
            step()


class Bench(JobQueue):
    def __init__(self, **settings):
        super().__init__(ClusterSettings(lease_s=600, **settings))
        self.work = ScriptedWork()
        self.add_slots(1)
        self.kinds = {"run": lambda *_: self.work}
        self.slot = Slot(self.settings, self.kinds, "w")
        # The slot announces itself from a thread, which changes how many jobs are dispatched.
        wait_for(lambda: self.do(presence.live_slots)[Pool.compute] == 2)

    def step(self, rounds=1):
        for _ in range(rounds):
            self.let_time_pass()
            for key in self.dispatch():
                self.slot.run(key)


@pytest.fixture
def make_bench(monkeypatch):
    monkeypatch.setattr(slot_module, "REST_AFTER_REFUSING_S", 0)
    made = []
    yield lambda **settings: made.append(Bench(**settings)) or made[-1]
    for bench in made:
        bench.slot.close()


@pytest.fixture
def bench(make_bench):
    return make_bench()


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (Outage("the model is rate-limiting", retry_after_s=60), "rate-limiting"),
        (OSError(errno.ENOSPC, "No space left on device"), "the disk is full"),
        (ModelMismatch("its detector differs"), "its detector differs (worker w)"),
    ],
)
def test_the_run_waits_says_why_and_uses_no_attempt(bench, error, said):
    run = bench.submit("ada", 1)
    bench.work.before_stage = [error] * 10
    bench.step(10)
    assert said in bench.progress(run).waiting
    bench.step(2)
    assert (bench.batch(run).status, bench.job((run, 0)).attempts_used) == ("succeeded", 1)


def test_retry_after_is_honoured(bench):
    run = bench.submit("ada", 1)
    bench.work.before_stage = [Outage("busy", retry_after_s=900)]
    bench.step()
    assert bench.batch(run).resume_at >= bench.batch(run).created_at + 900


def test_no_work_starts_on_a_nearly_full_disk(make_bench):
    bench = make_bench(min_free_disk_mb=2**40)
    run = bench.submit("ada", 1)
    bench.step()
    assert "the disk is full" in bench.progress(run).waiting
    assert bench.work.times_staged == 0


def test_a_kind_from_a_later_release_is_left_to_other_workers(bench):
    run = bench.submit("ada", 1, kind="novelty")
    bench.step(6)
    assert "cannot do a novelty" in bench.progress(run).waiting


def test_what_no_worker_can_do_fails_the_run_with_the_reason(bench):
    run = bench.submit("ada", 50)
    bench.work.before_stage = [InputError("the key is wrong")] * 50
    bench.step(8)
    batch = bench.batch(run)
    assert (batch.status, batch.error, batch.failed) == ("failed", "the key is wrong (worker w)", 0)


@pytest.mark.parametrize(
    ("errors", "failures"),
    [
        ([FrameError("a torn JPEG")], ["a torn JPEG"]),
        ([KeyError("x")] * 3, []),
        ([KeyError("x")] * 4, ["KeyError: 'x' (attempt 4, the last)"]),
    ],
)
def test_a_bad_frame_fails_at_once_and_a_crash_is_tried_again(bench, errors, failures):
    run = bench.submit("ada", 1)
    bench.work.before_stage = list(errors)
    bench.step(5)
    assert bench.batch(run).result == {"failures": failures}


def test_a_run_that_no_worker_can_close_fails(bench):
    run = bench.submit("ada", 1)
    bench.work.before_close = [InputError("a record is damaged")] * 50
    bench.step(6)
    assert bench.batch(run).status == "failed"
    assert "could not be written: a record is damaged" in bench.batch(run).error


def test_on_a_full_disk_closing_waits_but_a_cancel_still_ends_the_run(bench):
    run = bench.submit("ada", 1)
    bench.work.before_close = [OSError(errno.ENOSPC, "No space left on device")] * 50
    bench.step(8)
    assert "the disk is full" in bench.progress(run).waiting
    bench.change(batches.stop, run, Status.cancelled)
    bench.keep_house()
    assert (bench.batch(run).status, "disk is full" in bench.batch(run).error) == (
        "cancelled",
        True,
    )


def test_a_worker_without_the_shared_folders_closes_nothing(bench):
    run = bench.submit("ada", 1)
    bench.step()
    Path(bench.batch(run).output).rmdir()
    bench.step()
    assert "mount the shared folders" in bench.progress(run).waiting


def test_a_crash_between_commit_and_publish_is_repaired_without_redoing_the_work(bench):
    run = bench.submit("ada", 1)
    bench.work.before_publish = [RuntimeError("power cut")]
    bench.step(3)
    assert (bench.batch(run).status, bench.work.times_staged) == ("succeeded", 1)
    assert bench.work.published == {0: f"{run}-1"}


def test_an_attempt_that_lost_its_lease_publishes_nothing(bench):
    run = bench.submit("ada", 1)
    bench.work.before_stage = [bench.lose_running_jobs]
    bench.step()
    assert (bench.work.published, bench.work.staged) == ({}, set())
    bench.step()
    assert bench.work.published == {0: f"{run}-2"}


def test_a_job_cancelled_while_it_runs_publishes_nothing(bench):
    run = bench.submit("ada", 1)
    bench.work.before_stage = [lambda: bench.change(batches.stop, run, Status.cancelled)]
    bench.step(2)
    assert (bench.batch(run).status, bench.work.published) == ("cancelled", {})


def test_a_slot_that_is_told_to_exit_hands_its_job_back(bench):
    run = bench.submit("ada", 1)
    bench.work.before_stage = [SystemExit()]
    with pytest.raises(SystemExit):
        bench.step()
    assert (bench.job((run, 0)).state, bench.job((run, 0)).attempts_used) == ("pending", 0)


def test_a_run_that_needs_models_which_never_come_ends(bench):
    run = bench.submit("ada", 1)
    bench.work.before_stage = [ModelMismatch("its detector differs")] * 100
    bench.step(leases.STALLS_AWAITING_MODELS + 1)
    assert (bench.batch(run).status, "detector" in bench.batch(run).error) == ("failed", True)


def test_a_run_under_earlier_rules_ends_at_once(bench):
    run = bench.submit("ada", 9)
    bench.work.before_stage = [PlanOutdated("submit it again")]
    bench.step(2)
    assert (bench.batch(run).status, bench.batch(run).error) == ("failed", "submit it again")


def test_results_that_keep_vanishing_fail_rather_than_count(bench, monkeypatch):
    run = bench.submit("ada", 2)
    monkeypatch.setattr(bench.work, "missing", lambda done: [at for at in done if at == 1])
    bench.step(12)
    batch = bench.batch(run)
    assert (batch.status, batch.done, batch.failed) == ("succeeded", 1, 1)
    assert "were removed" in batch.result["failures"][0]


def test_a_cancel_needs_no_worker_and_keeps_what_a_dead_one_committed(bench):
    run = bench.submit("ada", 9)
    committed, _, _, _ = (bench.claim(key) for key in bench.dispatch())
    bench.work.stage(0, f"{run}-1")
    bench.advance(leases.commit, committed)
    bench.change(batches.stop, run, Status.cancelled)
    bench.keep_house()
    assert (bench.batch(run).status, bench.batch(run).done) == ("cancelled", 1)
    assert list(bench.work.published) == [0]


def test_closing_is_taken_from_a_dead_worker_but_not_from_a_live_one(bench):
    run = bench.submit("ada", 1)
    bench.step()
    [key] = bench.dispatch()
    closer = bench.claim(key)
    bench.do(leases.renew, closer, 2 * bench.settings.lease_s)  # alive, however slow this test is
    bench.change(batches.stop, run, Status.cancelled)
    bench.keep_house()
    assert (key.position, bench.batch(run).status) == (CLOSING, "running")
    bench.do(leases.renew, closer, bench.settings.lease_s - 6)  # as if last renewed 6 s ago
    bench.keep_house()
    assert bench.batch(run).status == "cancelled"


@pytest.mark.parametrize("others_can", [True, False])
def test_a_slot_is_blamed_only_for_refusing_what_others_can_do(bench, monkeypatch, others_can):
    reported = []
    monkeypatch.setattr(bench.slot._heartbeat, "report", reported.append)
    monkeypatch.setattr(leases, "_advances_elsewhere", lambda *_: others_can)
    bench.submit("ada", 50)
    bench.work.before_stage = [InputError("the recording is missing")] * 50
    bench.step(6)
    assert any(reported) == others_can
