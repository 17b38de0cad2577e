"""The checks of `groundqa doctor`. Each does the real thing once, and a failure stops no other."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from filelock import FileLock

from groundqa.chat.catalog import is_local, listed_models, resolve_model
from groundqa.chat.client import ChatModel, image_part
from groundqa.errors import GroundQAError
from groundqa.files import durable
from groundqa.files.images import encode_jpeg
from groundqa.perception.messages import ModelRole
from groundqa.perception.protocol import Perception
from groundqa.perception.triton import TritonPerception
from groundqa.settings import Settings
from groundqa_perception import hardware
from groundqa_perception.adapters.built_in import MoonDream
from groundqa_perception.configuration import Configuration, configure
from groundqa_perception.connect import configured_models, open_engine
from groundqa_perception.known_answers import KNOWN_ANSWERS
from groundqa_perception.launcher import why_triton_cannot_run

PATIENCE_S = 20.0  # for a service that says nothing
_INFERENCE_PATIENCE_S = 120.0  # a busy server has a queue
_AT_ONCE = 32  # silent services are waited for together
_RECENT_RUNS = 20
_LOW_DISK_GB = 1.0
_GPU_GB_NEEDED = {"gpu": 7.5, "cpu": 4.0}  # the weights, room to work, and one frame's embeddings
_SMALLER_MODELS = "GROUNDQA_PROFILE=cpu with GROUNDQA_DEVICE=cuda"

Status = Literal["ok", "warning", "failed", "skipped"]
_Result = tuple[Status, str]


class Finding(NamedTuple):
    check: str
    status: Status
    detail: str


def check_services() -> Iterator[Finding]:
    settings = Settings.from_env()
    yield _run("home", partial(_home, settings))
    for folder in settings.recording_dirs:
        yield _run("recordings", partial(_recordings, folder))
    remote = {"database": _database, "broker": _broker, **_endpoint_checks(settings)}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(_run, remote.keys(), remote.values())


def check_models() -> Iterator[Finding]:
    """Each perception server's models, or with none set, those of this machine."""
    settings = Settings.from_env()
    if not settings.triton_url:
        yield from _models_here(settings)
        return
    addresses = filter(None, map(str.strip, settings.triton_url.split(",")))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for findings in pool.map(lambda address: list(_server(address, settings)), addresses):
            yield from findings


def _run(name: str, check: Callable[[], _Result]) -> Finding:
    try:
        return Finding(name, *check())
    except (GroundQAError, OSError) as error:
        return Finding(name, "failed", str(error))
    except ImportError as error:
        return Finding(name, "failed", f"{error}; docs/architecture.md lists the extras to install")


def _home(settings: Settings) -> _Result:
    home = settings.home
    if settings.database_url and not home.is_dir():
        return "failed", f"{home} is missing; make it, or mount the cluster's there"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".doctor-", dir=home) as folder,
        FileLock(Path(folder, "lock"), timeout=PATIENCE_S),
    ):
        durable.write_text(Path(folder, "file"), "written")
    free_gb = shutil.disk_usage(home).free / 1e9
    status: Status = "ok" if free_gb >= _LOW_DISK_GB else "warning"
    return status, f"{home} can be written and locked, and has {free_gb:.1f} GB free"


def _recordings(folder: Path) -> _Result:
    if not folder.is_dir():
        return "failed", f"{folder} is missing; mount it at this path on every machine"
    if not any(folder.iterdir()):
        return "warning", f"{folder} is empty; is it mounted?"
    return "ok", f"{folder} can be read"


def _database() -> _Result:
    if not (settings := Settings.from_env()).database_url:
        return "skipped", f"GROUNDQA_DATABASE_URL is not set, so it is a file in {settings.home}"
    import sqlalchemy as sa

    from groundqa_common.db.database import Database
    from groundqa_common.db.tables import Batch
    from groundqa_common.queue.runs import RUN
    from groundqa_common.settings import ClusterSettings

    recent = sa.select(Batch.output).where(Batch.kind == RUN).order_by(Batch.created_at.desc())
    with closing(Database(ClusterSettings.from_env())) as database, database.read() as session:
        has_tables = sa.inspect(session.connection()).has_table(Batch.__tablename__)
        folders = session.scalars(recent.limit(_RECENT_RUNS)).all() if has_tables else []
    # A home that can be written may still be a local folder in place of the shared one.
    if folders and not any(Path(folder).is_dir() for folder in folders):
        return "failed", (
            f"it answers, but its runs' folders, such as {folders[0]}, are not on this machine; "
            "mount the cluster's GROUNDQA_HOME at the same path"
        )
    return "ok", "it answers, and its runs' folders are here" if folders else "it answers"


def _broker() -> _Result:
    if not Settings.from_env().broker_url:
        return "skipped", "GROUNDQA_BROKER_URL is not set; `groundqa up` starts its own"
    from groundqa_common.settings import ClusterSettings
    from groundqa_worker.broker import celery_app, check_broker

    check_broker(celery_app(ClusterSettings.from_env()))
    return "ok", "it answers"


def _endpoint_checks(settings: Settings) -> dict[str, Callable[[], _Result]]:
    try:
        names = [name for name in listed_models(settings) if not is_local(name)]
    except GroundQAError as error:
        problem = str(error)
        return {"models.toml": lambda: ("failed", problem)}
    return {f"endpoint {name}": partial(_endpoint, name, settings) for name in names}


def _endpoint(name: str, settings: Settings) -> _Result:
    endpoint = replace(resolve_model(name, settings), timeout_s=PATIENCE_S)
    model = ChatModel(endpoint, attempts=1, announce=False)  # the picture is a grey square
    image = image_part(encode_jpeg(np.full((64, 64, 3), 128, np.uint8)))
    content = [image, {"type": "text", "text": "Reply with one word."}]
    reply = model.complete([{"role": "user", "content": content}], max_tokens=16)
    return "ok", f"it answers a question about an image in {reply.latency_s:.1f} s"


def _server(address: str, settings: Settings) -> Iterator[Finding]:
    def identity() -> _Result:
        served = TritonPerception(address, timeout_s=PATIENCE_S).identity()
        runs = f"it runs the {served.models.profile} profile in {served.precision}"
        has_file = (settings.home / "perception.toml").exists()
        if has_file and served.models != configured_models(settings):
            return "warning", f"{runs}, but not as perception.toml says; restart it with that file"
        return "ok", runs

    yield (finding := _run(f"perception server {address}", identity))
    if finding.status != "failed":
        server = TritonPerception(address, timeout_s=_INFERENCE_PATIENCE_S)
        yield from _known_answers(server, f" at {address}")


def _models_here(settings: Settings) -> Iterator[Finding]:
    def device() -> _Result:
        chosen = configure(settings)
        name, profile = hardware.start_device(chosen.device), chosen.identity.models.profile
        return "ok", f"the {profile} profile runs on {name}, in {chosen.identity.precision}"

    if reason := why_triton_cannot_run():
        yield Finding("Triton", "warning", f"{reason}, so each worker slot runs its own models")
    yield (finding := _run("device", device))
    if finding.status != "failed":
        if (chosen := configure(settings)).device == "cuda":
            yield _run("GPU memory", partial(_gpu_memory, chosen))
            yield _run("bf16", partial(_bf16, chosen))
        yield from _known_answers(open_engine(settings), "")


def _gpu_memory(chosen: Configuration) -> _Result:
    models = chosen.identity.models
    free_gb, needed_gb = hardware.spare_gpu_bytes() / 1e9, _GPU_GB_NEEDED[models.profile]
    detail = f"{free_gb:.1f} GB is free, and the {models.profile} profile needs {needed_gb} GB"
    if free_gb >= needed_gb:
        return "ok", detail
    if models.overrides:
        return "warning", f"{detail}; the models in perception.toml may need less"
    smaller = _SMALLER_MODELS if models.profile == "gpu" else "GROUNDQA_DEVICE=cpu"
    return "failed", f"{detail}; stop what else uses this GPU, or set {smaller}"


def _bf16(chosen: Configuration) -> _Result:
    if hardware.gpu_has_bf16():
        return "ok", "the GPU has it"
    lack = "the GPU lacks it (it came with compute capability 8.0)"
    if isinstance(chosen.adapters["detector"], MoonDream):
        return "failed", f"{lack}, and MoonDream needs it; set {_SMALLER_MODELS}"
    if chosen.identity.precision == "bf16":
        return "failed", f"{lack}; set GROUNDQA_PRECISION=fp32"
    return "ok", f"{lack}, and these models do not need it"


def _known_answers(perception: Perception, where: str) -> Iterable[Finding]:
    def ask(role: ModelRole) -> _Result:
        started, models = time.monotonic(), perception.models()
        said, is_right = KNOWN_ANSWERS[role](perception)
        weights = getattr(models, role).rpartition("@")[0]
        detail = f"{weights} {said}, in {time.monotonic() - started:.1f} s"
        if not is_right and f"{role}: " in (models.overrides or ""):
            return "warning", f"{detail}; that is to be expected if your model knows no motorcycles"
        return "ok" if is_right else "failed", detail

    return (_run(f"{role}{where}", partial(ask, role)) for role in KNOWN_ANSWERS)
