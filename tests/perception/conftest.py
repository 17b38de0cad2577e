import pytest

from tests.support.triton import TritonServer


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """For tests that leave the server as they found it."""
    server = TritonServer(tmp_path_factory.mktemp("triton")).start()
    yield server
    server.kill()


@pytest.fixture
def start_server(tmp_path_factory):
    servers = []

    def start(detector=None, **options):
        server = TritonServer(tmp_path_factory.mktemp("triton"), **options)
        server.detector = detector or server.detector
        servers.append(server)
        return server.start()

    yield start
    for server in servers:
        server.kill()
