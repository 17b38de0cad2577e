"""The API and the eval service in this process, with datasets that need no generating."""

from fastapi.testclient import TestClient

from groundqa_api.app import API_ROUTERS
from groundqa_common import datasets
from groundqa_common.accounts import users
from groundqa_common.db.tables import Status
from groundqa_common.queue import batches
from groundqa_common.queue.runs import RUN
from groundqa_common.web.app import create_app
from groundqa_eval.app import EVAL_ROUTERS, EVAL_TASKS, EVAL_WORK
from tests.support.api import LocalApi
from tests.support.eval_datasets import write_dataset


def list_models(home, url, *names):
    tables = (f'[models."{name}"]\nendpoint = "{url}"\n' for name in names)
    (home / "models.toml").write_text("\n".join(tables))


def add_finished_run(database, home, owner, name="street", frames=9, shared=False):
    """The id of a run that wrote three cases for each frame, and its dataset."""
    root = write_dataset(home / "users" / owner / "datasets" / name, frames)
    with database.write() as session:
        user = users.get_user(session, owner)
        run = batches.submit(session, user, RUN, payload={}, total=0, output=root, max_active=10)
        dataset = datasets.ensure(session, user, root)
        run.status, run.dataset_id, dataset.shared = Status.succeeded, dataset.id, shared
    return run.id, root


class LocalEvalApi(LocalApi):
    def __init__(self, monkeypatch, **settings):
        super().__init__(monkeypatch, **settings)
        self.app = create_app(
            self.settings, self.database, (*API_ROUTERS, *EVAL_ROUTERS), self.start_tasks
        )
        self.anonymous = TestClient(self.app)
        self.kinds |= {**EVAL_WORK, **EVAL_TASKS}

    def add_finished_run(self, owner, **options):
        return add_finished_run(self.database, self.settings.home, owner, **options)
