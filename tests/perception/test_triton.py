import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.grpc

from groundqa.errors import FrameError, InputError, ModelMismatch, Outage
from groundqa.files.images import encode_jpeg
from groundqa.perception.triton import TritonPerception
from groundqa.settings import Settings
from groundqa_perception.connect import open_perception
from tests.perception.fixtures import RED, engine_of, everything, picture
from tests.support.ports import free_port
from tests.support.requirements import REPOSITORY
from tests.support.scripted_perception import SCRIPTED_MODELS, ScriptedModel
from tests.support.triton import descendants

pytestmark = pytest.mark.services


def run_python(*arguments, **env):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=REPOSITORY, env=os.environ | env, timeout=120
    )


def test_triton_agrees_with_the_engine_and_then_the_cache_answers(shared_server):
    perception = open_perception(Settings(triton_url=shared_server.url))
    expected = everything(engine_of(ScriptedModel()), picture())
    assert perception.models() == SCRIPTED_MODELS
    assert everything(perception, picture()) == expected
    served = shared_server.counts()
    assert everything(perception, picture()) == expected
    assert shared_server.counts() == served


def test_an_image_over_the_default_grpc_limit_arrives(shared_server):
    noise = np.random.default_rng(0).integers(100, 160, (2400, 3200, 3), np.uint8)
    jpeg = encode_jpeg(noise, quality=100)
    assert len(jpeg) > 4 << 20
    assert TritonPerception(shared_server.url).segment_boxes(jpeg, [RED])[0].shape == (2400, 3200)


def test_calls_from_many_threads_are_batched_and_a_bad_one_fails_alone(start_server):
    server = start_server(delay_s=0.3)
    perception = TritonPerception(server.url)
    images = [picture(shade) for shade in range(15)]
    with ThreadPoolExecutor(16) as pool:
        good = [pool.submit(perception.point, image, "red box") for image in images[:7]]
        bad = pool.submit(perception.point, b"not an image", "red box")
        good += [pool.submit(perception.point, image, "red box") for image in images[7:]]
    assert [call.result() for call in good] == [[RED.centre]] * 15
    assert isinstance(bad.exception(), FrameError)
    requests, batches = server.counts()
    assert requests > batches


@pytest.mark.parametrize(
    ("rows", "request_json"),
    [
        (1, b"{"),
        (1, b"\xff"),
        (1, b'{"operation": "paint", "items": []}'),
        (1, b'{"operation": "segment_boxes", "items": [[1, 2]]}'),
        (2, b'{"operation": "detect", "items": ["x"]}'),
    ],
)
def test_a_malformed_request_is_an_invalid_argument(shared_server, rows, request_json):
    inputs = [
        tritonclient.grpc.InferInput(name, [rows, 1], "BYTES").set_data_from_numpy(
            np.array([[content]] * rows, dtype=object)
        )
        for name, content in (("IMAGE", picture()), ("REQUEST", request_json))
    ]
    with (
        tritonclient.grpc.InferenceServerClient(shared_server.url) as client,
        pytest.raises(tritonclient.grpc.InferenceServerException, match="INVALID_ARGUMENT"),
    ):
        client.infer("perception", inputs)
    TritonPerception(shared_server.url).check_ready()


def test_each_frame_keeps_to_one_server_until_that_server_is_lost(start_server):
    servers = [start_server(), start_server()]
    urls = [server.url for server in servers]
    clients = TritonPerception(urls), TritonPerception(f"{urls[1]} , grpc://{urls[0]},")
    served_by = []
    for shade in range(24):
        before = servers[0].counts()[0]
        for client in clients:
            client.point(picture(shade), "red box")
        served_by.append(servers[0].counts()[0] - before)
    assert set(served_by) == {0, 2}
    # Each image once, and on each server the probe's.
    assert sum(server.images_encoded() for server in servers) == 24 + 2

    servers[0].kill()
    clients[0].check_ready()
    assert all(clients[1].point(picture(shade), "red box") for shade in range(24))
    servers[1].kill()
    with pytest.raises(Outage, match="1 more failed too"):
        clients[0].point(picture(), "red box")
    servers[0].start()
    assert clients[0].point(picture(), "red box") == [RED.centre]


def test_servers_with_different_models_are_refused(shared_server, start_server):
    other = start_server(detector="scripted/detector@2")
    with pytest.raises(ModelMismatch, match="detector is scripted/detector@2, not scripted/de"):
        TritonPerception([shared_server.url, other.url]).models()


def test_a_server_that_returns_with_other_models_is_refused(start_server):
    server = start_server()
    perception = TritonPerception(server.url)
    perception.models()
    server.kill()
    server.detector = "scripted/detector@2"
    server.start()
    with pytest.raises(ModelMismatch):
        perception.point(picture(), "red box")


def test_a_dead_backend_behind_a_live_server_is_an_outage(start_server):
    server = start_server()
    os.kill(descendants(server.process.pid)[0], signal.SIGKILL)
    perception = TritonPerception(server.url)
    with pytest.raises(Outage):
        perception.point(picture(), "red box")
    with pytest.raises(Outage):
        perception.check_ready()


def test_a_frozen_server_is_an_outage_at_the_deadline(start_server):
    server = start_server()
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(Outage, match="Deadline"):
        TritonPerception(server.url, timeout_s=0.3).point(picture(), "red box")


def test_a_client_works_on_both_sides_of_a_fork(shared_server):
    script = f"""
import os
from groundqa.perception.triton import TritonPerception
perception = TritonPerception("{shared_server.url}", timeout_s=60)
perception.check_ready()
child = os.fork()
perception.check_ready()
if not child:
    os._exit(0)
raise SystemExit(os.waitpid(child, 0)[1] != 0)
"""
    result = run_python("-c", script)
    assert result.returncode == 0, result.stderr


def test_the_probe_passes_and_takes_no_proxy_to_loopback(shared_server):
    proxy = f"http://127.0.0.1:{free_port()}"
    env = {"grpc_proxy": proxy, "https_proxy": proxy, "no_proxy": "", "no_grpc_proxy": ""}
    result = run_python("-m", "groundqa_perception.probe", shared_server.url, **env)
    assert result.returncode == 0, result.stderr
    assert SCRIPTED_MODELS.detector in result.stdout


def test_the_probe_fails_in_one_line_when_nothing_listens():
    result = run_python("-m", "groundqa_perception.probe", f"127.0.0.1:{free_port()}")
    assert result.returncode == 1
    assert "does not answer" in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "urls", [",", "localhost", "localhost:port", "localhost:99999", "https://localhost:1", "[::1"]
)
def test_a_malformed_address_is_bad_input(urls):
    with pytest.raises(InputError, match="GROUNDQA_TRITON_URL"):
        TritonPerception(urls)
