"""The Python client of a GroundQA server."""

import os
import time
import uuid
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from email.message import Message
from email.utils import collapse_rfc2231_value
from itertools import chain, count
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from groundqa.chat.destinations import announce_destination
from groundqa.errors import GroundQAError, InputError, Outage
from groundqa.files import durable
from groundqa.files.text import read_text
from groundqa.settings import Settings

ADMIN_TOKEN_FILE = "admin.token"  # both are in GROUNDQA_HOME, and written by `groundqa up`
SERVER_URL_FILE = "server.url"
_DEFAULT_SERVER = "http://127.0.0.1:8000"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_PAGE_SIZE = 500
_TASK_INTERVAL_S = 0.5
_OUTAGE_PATIENCE_S = 300


class Client:
    """Calls a server's HTTP API, and returns the dictionaries that it answers with.

    `server` and `token` default to GROUNDQA_SERVER and GROUNDQA_TOKEN, and then to this machine's
    `groundqa up` and its admin. A refusal raises `Client.Refused`, and a server that cannot be
    reached raises `Client.Unavailable`. Both are `Client.Error`s.
    """

    Error = GroundQAError
    Refused = InputError
    Unavailable = Outage

    def __init__(self, server: str | None = None, token: str | None = None) -> None:
        settings = Settings.from_env()
        own_server = _note(settings.home / SERVER_URL_FILE) or _DEFAULT_SERVER
        url = _parse_url(server or settings.server or own_server)
        is_local = url.host in _LOOPBACK
        if not token and settings.token:
            token = settings.token.get_secret_value()
        # The admin's token goes to the server that it was made for, and to no other.
        if not token and is_local and url.port == _parse_url(own_server).port:
            token = _note(settings.home / ADMIN_TOKEN_FILE)
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token holds characters that no token has; copy it again")
        self.server = str(url.copy_with(userinfo=b"")).rstrip("/")
        self._http = httpx.Client(
            base_url=self.server,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(300, connect=10),
            trust_env=not is_local,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
        self, spec: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> dict[str, Any]:
        """Queue a run, and return it once planned. The same key again returns the first run."""
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        retrying = _retrying(patience_s=3)
        run = retrying(self._json, "POST", "/runs", json=dict(spec), headers=headers)
        run = self._finished(run, "/runs")
        for model, host in run.get("picture_hosts", {}).items():
            announce_destination(model, host)
        return run

    def run(self, run_id: str) -> dict[str, Any]:
        return self._json("GET", _run_path(run_id))

    def runs(self, *, status: str | None = None) -> Iterator[dict[str, Any]]:
        """Newest first."""
        return self._pages("/runs", status)

    def frames(self, run_id: str, *, status: str | None = None) -> Iterator[dict[str, Any]]:
        return self._pages(f"{_run_path(run_id)}/frames", status)

    def follow(self, run_id: str, *, interval_s: float = 0.5) -> Iterator[dict[str, Any]]:
        """The run as it advances, until it has ended. It outlasts a restart of the server."""
        return self._follow(_run_path(run_id), interval_s)

    def wait(self, run_id: str, *, timeout_s: float | None = None) -> dict[str, Any]:
        """The run once it has ended, well or badly. `TimeoutError` leaves it running."""
        started = time.monotonic()
        for run in self.follow(run_id):
            is_late = timeout_s is not None and time.monotonic() - started > timeout_s
            if is_late and run["finished_at"] is None:
                raise TimeoutError(f"run {run_id} is still {run['waiting'] or run['status']}")
        return run

    def cancel(self, run_id: str) -> dict[str, Any]:
        return self._json("POST", f"{_run_path(run_id)}/cancel")

    def retry(self, run_id: str) -> dict[str, Any]:
        return self._json("POST", f"{_run_path(run_id)}/retry")

    def share(self, run_id: str, shared: bool = True) -> dict[str, Any]:
        return self._json("PUT" if shared else "DELETE", f"{_run_path(run_id)}/share")

    def delete(self, run_id: str) -> None:
        self._answer("DELETE", _run_path(run_id))

    def datasets(self) -> Iterator[dict[str, Any]]:
        """Your datasets and those that are shared, newest first."""
        return self._pages("/datasets")

    def merge(
        self, name: str, datasets: Sequence[str], *, test: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Merge datasets, given by id, into a new one. Those in `test` make its test split."""
        body = {"name": name, "datasets": list(datasets), "test": list(test)}
        return self._finished(self._json("POST", "/datasets", json=body), "/datasets")

    def objects(self, dataset_id: str) -> dict[str, Any]:
        """The objects of a dataset's map, with the verdicts on them. A run's id works too."""
        return self._json("GET", f"{_run_path(dataset_id)}/objects")

    def judge_objects(
        self, dataset_id: str, verdicts: Sequence[Mapping[str, Any]]
    ) -> dict[str, Any]:
        """Give verdicts such as {"id": 3, "name": "sofa"}, and return the relabelled objects."""
        body = {"verdicts": [dict(row) for row in verdicts]}
        judged = self._json("POST", f"{_run_path(dataset_id)}/objects", json=body)
        if not judged["task"]:
            return judged
        self._wait_for(judged["task"])
        return _retrying(_OUTAGE_PATIENCE_S)(self.objects, dataset_id)

    def download(self, run_id: str, path: str | os.PathLike[str]) -> Path:
        """Save a dataset as a zip, whole or not at all. Give its id or one of its runs' ids.

        In a folder, the zip is named after the dataset and replaces no other file.
        """
        return self._save(f"{_run_path(run_id)}/dataset", Path(path))

    def evaluate(self, run_id: str, model: str, **options: Any) -> dict[str, Any]:
        """Queue an evaluation. The options are the fields of `POST /evals`, such as `split`."""
        body = {"run_id": run_id, "model": model, **options}
        headers = {"Idempotency-Key": str(uuid.uuid4())}
        queued = _retrying(patience_s=3)(self._json, "POST", "/evals", json=body, headers=headers)
        if host := queued.get("picture_host"):
            announce_destination(model, host)
        return self._finished(queued, "/evals")

    def follow_evaluation(
        self, evaluation_id: str, *, interval_s: float = 0.5
    ) -> Iterator[dict[str, Any]]:
        """The evaluation as it advances, until it has ended. The last state has the `summary`."""
        return self._follow(_evaluation_path(evaluation_id), interval_s)

    def cancel_evaluation(self, evaluation_id: str) -> dict[str, Any]:
        return self._json("POST", f"{_evaluation_path(evaluation_id)}/cancel")

    def download_report(self, evaluation_id: str, path: str | os.PathLike[str]) -> Path:
        """Save an evaluation's report, which is one HTML file."""
        return self._save(f"/reports{_evaluation_path(evaluation_id)}", Path(path))

    def leaderboard(
        self,
        dataset_id: str,
        *,
        max_latency: float | None = None,
        max_cost: float | None = None,
        require: Mapping[str, float] | None = None,
    ) -> dict[str, Any]:
        """A dataset's boards, each with a `decision` within the limits of `groundqa.choose`."""
        required = [f"{ability}={least}" for ability, least in (require or {}).items()]
        limits = {"max_latency": max_latency, "max_cost": max_cost, "require": required}
        given = {name: value for name, value in limits.items() if value is not None}
        return self._json(
            "GET", f"/datasets/{quote(dataset_id, safe='')}/leaderboard", params=given
        )

    def recordings(self) -> Iterator[dict[str, Any]]:
        return self._pages("/recordings")

    def upload(
        self, path: str | os.PathLike[str], *, name: str | None = None, replace: bool = False
    ) -> dict[str, Any]:
        """Stream a recording, or a calibration file, into your own area.

        With `replace`, it takes the place of your upload of that name once it has arrived whole.
        """
        with Path(path).open("rb") as file:
            target = f"/recordings/{quote(name or Path(path).name, safe='')}"
            stored = self._json("PUT", target, content=file, params={"replace": replace})
        if not stored.get("task"):
            return stored
        self._wait_for(stored["task"])
        return next(one for one in self.recordings() if one["name"] == stored["name"])

    def _follow(self, path: str, interval_s: float) -> Iterator[dict[str, Any]]:
        while True:
            state = _retrying(_OUTAGE_PATIENCE_S)(self._json, "GET", path)
            yield state
            if state["status"] not in ("queued", "running"):
                return
            time.sleep(interval_s)

    def _save(self, path: str, destination: Path) -> Path:
        with self._request("GET", path) as response:
            if destination.is_dir():
                destination = _free_path(destination, _file_name(response))
            with durable.replacing(destination) as file:
                file.writelines(response.iter_bytes())
        return destination

    def _pages(self, path: str, status: str | None = None) -> Iterator[dict[str, Any]]:
        query: dict[str, Any] = {"limit": _PAGE_SIZE, "offset": 0}
        if status:
            query["status"] = status
        while True:
            page = self._json("GET", path, params=query)
            yield from page["items"]
            query["offset"] += _PAGE_SIZE
            if query["offset"] >= page["total"]:
                return

    def _json(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        answer = self._answer(method, path, **options)
        with suppress(ValueError):
            if isinstance(document := answer.json(), dict):
                return document
        raise InputError(f"{self.server} does not answer as a GroundQA server; check the address")

    def _answer(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._request(method, path, **options) as response:
            response.read()
        return response

    def _finished(self, made: dict[str, Any], path: str) -> dict[str, Any]:
        """Return what a request made, at `path`, once the task that it left under way has ended."""
        if not made.get("task"):
            return made
        self._wait_for(made["task"])
        return _retrying(_OUTAGE_PATIENCE_S)(self._json, "GET", f"{path}/{made['id']}")

    def _wait_for(self, task: Mapping[str, Any]) -> None:
        [task] = deque(self._follow(f"/tasks/{task['id']}", _TASK_INTERVAL_S), maxlen=1)
        if task["status"] == "failed":
            raise _error(task["error"], task)

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.RequestError as error:
            raise Outage(
                f"cannot reach {self.server} ({error}); start it with `groundqa up`, "
                "or check GROUNDQA_SERVER"
            ) from None

    def _refusal(self, response: httpx.Response) -> GroundQAError:
        detail = f"{self.server} answered {response.status_code}; is it a GroundQA server?"
        problem: dict[str, Any] = {}
        response.read()
        with suppress(ValueError, KeyError, TypeError):
            detail, problem = str(response.json()["detail"]), response.json()
        if response.status_code == 401 and "Authorization" not in self._http.headers:
            detail = f"{self.server} needs a token; set GROUNDQA_TOKEN"
        return Outage(detail) if response.is_server_error else _error(detail, problem)


def _error(message: str, problem: Mapping[str, Any]) -> GroundQAError:
    """As the request itself would have been refused, where no room is the server's trouble."""
    if problem.get("code") == "no_room":
        return Outage(message)
    return InputError(message, code=problem.get("code"), field=problem.get("field"))


def _retrying(patience_s: float) -> Retrying:
    return Retrying(
        retry=retry_if_exception_type(Outage),
        wait=wait_exponential(0.25, max=5),
        stop=stop_after_delay(patience_s),
        reraise=True,
    )


def _file_name(response: httpx.Response) -> str:
    header = Message()
    header["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    # The name in UTF-8 comes after the one in ASCII.
    parameters = dict(header.get_params([], "Content-Disposition"))
    return Path(collapse_rfc2231_value(parameters.get("filename", response.url.path))).name


def _free_path(folder: Path, name: str) -> Path:
    first = folder / name
    numbered = (first.with_stem(f"{first.stem}-{number}") for number in count(2))
    return next(path for path in chain([first], numbered) if not os.path.lexists(path))


def _run_path(run_id: str) -> str:
    if not (run_id.isascii() and run_id.isalnum()):
        raise InputError(f"{run_id!r} is not a run's id; `groundqa runs list` shows them")
    return f"/runs/{run_id}"


def _evaluation_path(evaluation_id: str) -> str:
    if not (evaluation_id.isascii() and evaluation_id.isalnum()):
        raise InputError(f"{evaluation_id!r} is not an evaluation's id; `GET /evals` lists them")
    return f"/evals/{evaluation_id}"


def _note(path: Path) -> str | None:
    return read_text(path).strip() if path.is_file() else None


def _parse_url(server: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(server.strip() if "://" in server else f"http://{server.strip()}")
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    raise InputError(f"{server!r} is not a server's address; give one such as {_DEFAULT_SERVER}")
