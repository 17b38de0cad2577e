"""The real Triton binary, serving the scripted or the real models on loopback."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx

from groundqa.errors import Outage
from groundqa.perception.triton import TritonPerception
from groundqa_perception.launcher import (
    MODEL_REPOSITORY,
    clear_shared_memory,
    triton_command,
    why_triton_cannot_run,
)
from tests.support.ports import free_ports
from tests.support.requirements import REPOSITORY, unavailable
from tests.support.scripted_perception import SCRIPTED_MODELS

_START_DEADLINE_S = 600  # the real models may have to be downloaded


class TritonServer:
    """Keeps its address from one `start` to the next.

    A scripted server takes `delay_s` for each batch of up to 8 calls, runs `instances` batches at
    a time, and reports `detector` as its detector.
    """

    def __init__(self, folder, scripted=True, delay_s=0, instances=1):
        if reason := why_triton_cannot_run():
            unavailable(reason)
        self.folder = Path(folder)
        self.delay_s = delay_s
        self.detector = SCRIPTED_MODELS.detector
        self.process = None
        self._repository = self._write_scripted_repository(instances) if scripted else None
        self._ports = free_ports(2)
        self.url, self._metrics_url = (f"127.0.0.1:{port}" for port in self._ports)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def command(self):
        command = triton_command(self.folder, *self._ports, repository=self._repository)
        script = {
            "SCRIPTED_CHECKOUT": str(REPOSITORY),
            "SCRIPTED_DELAY_S": str(self.delay_s),
            "SCRIPTED_DETECTOR": self.detector,
        }
        return command._replace(env=command.env | script)

    def start(self):
        """Returns once the server has answered a real inference."""
        command = self.command()
        with (self.folder / "triton.log").open("ab") as log:
            self.process = subprocess.Popen(
                command.argv,
                env=command.env,
                cwd=command.cwd,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_until_ready(self.url, self.process, self.folder / "triton.log")
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        if self.process is not None:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
        self.kill()

    def kill(self):
        """As a power cut would: the server and its Python backend, with no warning."""
        if self.process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None
            clear_shared_memory(self.folder)

    def counts(self):
        """Requests answered and batches run, from Triton's own metrics."""
        return self._totals("nv_inference_count", "nv_inference_exec_count")

    def images_encoded(self):
        return self._totals("groundqa_images_encoded_total")[0]

    def _totals(self, *names):
        metrics = httpx.get(f"http://{self._metrics_url}/metrics", trust_env=False).text
        return tuple(
            sum(map(int, re.findall(rf"^{name}{{.*}} (\d+)$", metrics, re.MULTILINE)))
            for name in names
        )

    def _write_scripted_repository(self, instances):
        model = self.folder / "repository" / "perception"
        (model / "1").mkdir(parents=True, exist_ok=True)
        config = (MODEL_REPOSITORY / "perception" / "config.pbtxt").read_text()
        (model / "config.pbtxt").write_text(config.replace("count: 1", f"count: {instances}"))
        shutil.copy(Path(__file__).with_name("scripted_triton_model.py"), model / "1" / "model.py")
        return model.parent


def wait_until_ready(url, process, log):
    deadline = time.monotonic() + _START_DEADLINE_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(Outage):
            return TritonPerception(url).check_ready()
        time.sleep(0.1)
    raise RuntimeError(f"Triton did not start:\n{log.read_text(errors='replace')[-3000:]}")


def descendants(pid):
    """Process ids, each before those of its own children."""
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listing in listings for child in listing.read_text().split()]
    return [each for child in children for each in (child, *descendants(child))]
