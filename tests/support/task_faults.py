"""Faults in the middle of merges, uploads and deletions, for the trial in `faults`."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import httpx
from sqlalchemy import select

from groundqa.dataset.validation import validate
from groundqa_common.db.tables import Job, JobState
from tests.support.cluster import scene_spec
from tests.support.eval_datasets import write_dataset

TASK_FAULTS = (
    "interrupt_merge",
    "interrupt_upload",
    "interrupt_deletion",
    "interrupt_planning",
    "extend_merged_source",
    "merge_without_workers",
)
FRAMES = 300  # so that a task lasts long enough to be met
AT_ONCE = {"Prefer": "wait=0"}


class TaskFaults:
    """A part of the trial. Each method that `TASK_FAULTS` names injects one fault."""

    _source = None

    def interrupt_merge(self):
        answer = self.start_merge(self.source()["id"])
        self.interrupt(answer.json()["task"])
        self.expect_built(answer)

    def interrupt_upload(self):
        archive = shutil.make_archive(
            self.cluster.folder / "upload", "zip", self.source()["output"]
        )
        path = f"/datasets/upload?name={next(self.names)}"
        answer = self.victim.http.post(path, content=Path(archive).read_bytes(), headers=AT_ONCE)
        self.interrupt(answer.json()["task"])
        self.expect_built(answer)

    def interrupt_deletion(self):
        dataset = self.copied_in(FRAMES)
        picture = Path(dataset["output"], "assets/frame-000000.jpg")
        for number in range(20_000):
            os.link(picture, picture.with_name(f"spare-{number}.jpg"))
        self.victim.http.delete(f"/datasets/{dataset['id']}", headers=AT_ONCE).raise_for_status()
        for task in self.files_of_tasks(".deleted"):
            self.interrupt({"id": task.name})
        names = [one["name"] for one in self.answer_to("/datasets?limit=1000")["items"]]
        self.expect(dataset["name"] not in names, f"the deleted {dataset['name']} is listed")
        self.until_nothing_is_left()
        self.expect(not Path(dataset["output"]).exists(), f"{dataset['name']} holds its name")

    def interrupt_planning(self):
        spec = scene_spec(next(self.names), self.undisturbed["frames"]["total"])
        run = self.victim.http.post("/runs", json=spec, headers=AT_ONCE).json()
        self.interrupt(run["task"])
        self.expect_whole(run["id"])

    def extend_merged_source(self):
        spec = scene_spec(next(self.names), 3)
        run = self.victim.wait(self.victim.submit(spec)["id"])
        answer = self.start_merge(run["dataset_id"], self.source()["id"])
        self.until_taken(answer.json()["task"])
        longer = self.victim.submit(spec | {"stop_index": self.undisturbed["frames"]["total"]})
        self.expect_whole(longer["id"])
        self.expect_built(answer, cases=None)

    def merge_without_workers(self):
        with self.workers_frozen():
            self.expect_built(self.start_merge(self.source()["id"]))

    # Steps that these faults share

    def source(self):
        self._source = self._source or self.copied_in(FRAMES)
        return self._source

    def copied_in(self, frames):
        draft, name = write_dataset(self.cluster.folder / "draft", frames), next(self.names)
        draft.rename(self.cluster.home / "users/cy/datasets" / name)
        return self.answer_to(f"/datasets?output={name}")["items"][0]

    def start_merge(self, *sources):
        request = {"name": next(self.names), "datasets": sources}
        return self.victim.http.post("/datasets", json=request, headers=AT_ONCE).raise_for_status()

    def until_taken(self, task):
        """The process that is at the task, or None if the task has already ended."""
        if not task:  # it ended before its request was answered
            return None
        taken = select(Job).where(
            Job.batch_id == task["id"], Job.state.in_((JobState.running, JobState.done))
        )

        def job():
            with self.cluster.database.read() as session:
                return session.scalar(taken)

        found = self.until(job, interval_s=0.01)
        pid = int(found.worker.rpartition(":")[2])
        doers = [one for one in (self.cluster.api, *self.workers) if one.process.pid == pid]
        return doers[0] if doers and found.state == JobState.running else None

    def interrupt(self, task):
        """Kill or freeze whoever is at the task, or take the database from under it."""
        if not (doer := self.until_taken(task)):
            return
        self.outcome.tasks_interrupted += 1
        how = self.random.choice(("kill", "kill", "freeze", "database"))
        if how == "freeze" and doer is not self.cluster.api:
            with self.workers_frozen(doer):
                self.until(lambda: self.cluster.slots_of(doer) == 0)
        else:
            server = self.cluster.postgres if how == "database" else doer
            server.kill()
            server.start()

    def answer_to(self, path):
        """It outlasts a restart of the API or the database."""

        def answer():
            with suppress(httpx.TransportError):
                found = self.victim.http.get(path)
                return found.status_code < 500 and found.raise_for_status().json()

        return self.until(answer)

    def expect_built(self, answer, cases=3 * FRAMES):
        path = answer.headers["Location"]
        self.until(lambda: self.answer_to(path)["status"] != "building")
        dataset = self.answer_to(path)
        if dataset["status"] != "ready":
            return self.expect(False, f"{path} is {dataset['status']}: {dataset['task']}")
        problems = validate(Path(dataset["output"])).problems
        is_whole = not problems and cases in (None, dataset["case_count"])
        self.expect(is_whole, f"{path} is ready with {dataset['case_count']} cases: {problems[:1]}")
        self.victim.http.delete(path).raise_for_status()
        return self.until_nothing_is_left()

    def files_of_tasks(self, *folders):
        area = self.cluster.home / "users/cy"
        return [path for folder in folders for path in area.glob(f"{folder}/*")]

    def until_nothing_is_left(self):
        self.until(lambda: not self.files_of_tasks(".deleted", ".received") + self.drafts())

    def drafts(self):
        return [path for path in self.files_of_tasks(".incoming") if path.is_dir()]
