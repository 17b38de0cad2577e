"""The API in this process, on SQLite, with a worker slot that the test turns by hand."""

from fastapi.testclient import TestClient

from groundqa_api.app import API_ROUTERS, API_TASKS
from groundqa_common.accounts import users
from groundqa_common.db.tables import UserRole
from groundqa_common.settings import ClusterSettings
from groundqa_common.web import tasks
from groundqa_common.web.app import create_app
from groundqa_common.web.perception import PerceptionProbe
from groundqa_worker import frames
from groundqa_worker.slot import Slot
from groundqa_worker.stand_in import StandIn
from tests.support.job_queue import JobQueue
from tests.support.scenes import write_scene_recording
from tests.support.scripted_perception import SCRIPTED_MODELS, ScriptedPerception


class LocalApi(JobQueue):
    """Its one recording is `scene.db`, of 6 frames. `settings` are ClusterSettings' fields."""

    def __init__(self, monkeypatch, **settings):
        super().__init__(ClusterSettings(lease_s=600, **settings))
        monkeypatch.setattr(PerceptionProbe, "models_to_pin", lambda _: SCRIPTED_MODELS)
        monkeypatch.setattr(frames, "_perception", lambda _: ScriptedPerception())
        monkeypatch.setattr(tasks, "DEFAULT_WAIT_S", 600)  # however busy this machine is
        self.recording = write_scene_recording(self.settings.recording_folders[0] / "scene.db", 6)
        self.kinds = {**frames.STAGE_WORK, **API_TASKS}
        self.app = create_app(self.settings, self.database, API_ROUTERS, self.start_tasks)
        self.leaves_tasks_queued = False
        self.anonymous = TestClient(self.app)

    def sign_in(self, name, role=UserRole.member):
        """An HTTP client for a new user."""
        with self.database.write() as session:
            token = users.issue_token(session, users.add_user(session, name, role))
        return TestClient(self.app, headers={"Authorization": f"Bearer {token}"})

    def start_tasks(self):
        """As the API does when no worker is alive. Returns their threads."""
        stand_in = StandIn(self.settings, self.database, self.kinds)
        return [] if self.leaves_tasks_queued else stand_in.take_tasks(workers_first_s=0)

    def work(self, rounds=1000):
        """Dispatch and do jobs until none is left, or for this many windows."""
        self.add_slots(1)
        keys = self.dispatch()  # before the slot announces itself, which widens the window
        slot = Slot(self.settings, self.kinds, "w")
        while keys:
            for key in keys:
                slot.run(key)
            rounds -= 1
            keys = self.dispatch() if rounds else []
        slot.close()
