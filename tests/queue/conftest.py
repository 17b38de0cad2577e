import pytest

from groundqa_common.settings import ClusterSettings
from tests.support.job_queue import JobQueue
from tests.support.postgres import PostgresServer


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def settings(request):
    url = request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None
    return ClusterSettings(database_url=url, lease_s=600)


@pytest.fixture
def queue(settings):
    queue = JobQueue(settings)
    yield queue
    queue.database.close()
