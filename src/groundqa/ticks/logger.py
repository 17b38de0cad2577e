"""The logger that a robot's loop calls."""

import json
import logging
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from groundqa.ticks import layout, snapshots
from groundqa.ticks.masking import Masker
from groundqa.ticks.plain import safe_repr, to_plain
from groundqa.ticks.snapshots import member
from groundqa.ticks.storage import SessionStore

DEFAULT_MAX_BYTES = 20 * 10**9
MAX_ERROR_CHARS = 4000

_log = logging.getLogger("groundqa.ticks")
T = TypeVar("T")


class VLMLogger:
    """Writes one session folder under `log_dir`, with a folder for each question.

    No method raises. What cannot be saved is counted in `failures`, and warned of once through
    the `groundqa.ticks` logger; the rest of the tick is kept. Threads may share one logger.

    As the session nears `max_bytes`, clouds are dropped, then images, and records last.
    `scene_name` tells apart the same question asked in different scenes.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        *,
        config: Any,
        responder_name: str,
        tick_hz: float,
        scene_name: str | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        self._store = SessionStore(Path(log_dir).expanduser().absolute(), max_bytes)
        self._lock = threading.RLock()
        self._masker = Masker()
        self._failures: Counter[str] = Counter()
        self._problems: dict[str, str] = {}
        self._asked: list[tuple[str, str]] = []
        self._folder = layout.EXPLORATION_FOLDER
        self._folder_ready = False
        self._lost_ticks = 0
        self._scene: Any = None
        self._scene_name = {"scene": str(scene_name)} if scene_name else {}
        self._unwritten_session: dict[str, Any] | None = {
            "start_time": self._store.started.isoformat(),
            "responder": self._plain("responder", lambda: responder_name),
            "tick_hz": self._plain("tick_hz", lambda: tick_hz),
            "config": self._masker.mask(self._plain("config", lambda: config)),
            "format_version": layout.FORMAT_VERSION,
            **self._scene_name,
        }
        self._attempt("session", self._write_session)

    @classmethod
    def from_env(
        cls,
        *,
        config: Any = None,
        responder_name: str = "responder",
        tick_hz: float | None = None,
        scene_name: str | None = None,
    ) -> Self | None:
        """A logger in GROUNDQA_VLM_LOG_DIR or XIAO_HEI_VLM_LOG_DIR; None if both are empty."""
        log_dir = _setting("GROUNDQA_VLM_LOG_DIR") or _setting("XIAO_HEI_VLM_LOG_DIR")
        if not log_dir:
            return None
        return cls(
            log_dir,
            config={} if config is None else config,
            responder_name=responder_name,
            tick_hz=tick_hz or _positive_setting("XIAO_HEI_VLM_TICK_HZ", 2.0),
            scene_name=scene_name or _setting("GROUNDQA_VLM_SCENE"),
            max_bytes=int(
                _positive_setting("GROUNDQA_VLM_LOG_MAX_MB", DEFAULT_MAX_BYTES / 1e6) * 1e6
            ),
        )

    @property
    def session_dir(self) -> Path:
        return self._store.folder

    @property
    def failures(self) -> dict[str, int]:
        """How often each part (`image`, `output`, `record`, ...) could not be saved as given."""
        with self._lock:
            return dict(self._failures)

    def new_question(self, question_text: str) -> None:
        """Close the current question and open the next, even if its text is the same."""
        with self._lock:
            text = str(self._plain("question_text", lambda: question_text) or "")
            self._folder = layout.question_folder_name(len(self._asked) + 1, text)
            self._folder_ready = False
            self._asked.append((text, self._folder))
            self._attempt("folder", self._prepare_folder)

    def attach_scene(self, scene: Any) -> None:
        """Record `scene.to_dict()` with every later tick."""
        self._scene = scene

    def log_tick(
        self,
        snapshot: Any,
        system_prompt: str,
        user_text: str,
        output: Any,
        inference_ms: float,
        evidence: Iterable[str] | None,
        scene: Any = None,
        *,
        error: BaseException | str | None = None,
    ) -> None:
        """Save the snapshot's image and clouds, then append its record.

        With no question open, the tick goes to `exploration/`. `error` says why there is no
        output; inside an `except` or `finally` block it defaults to the exception in hand.
        """
        if error is None and output is None:
            error = sys.exception()
        with self._lock:
            self._problems = {}
            self._attempt("folder", self._prepare_folder)
            tick_id = self._attempt("tick_id", lambda: int(member(snapshot, "tick_id")))
            readers: dict[str, Callable[[], Any]] = {
                "tick_id": lambda: tick_id,
                "tick_time": lambda: snapshots.seconds(member(snapshot, "tick_time")),
                "question_text": lambda: snapshots.question_text(snapshot),
                "question_type": lambda: snapshots.question_type(snapshot),
                "pose": lambda: snapshots.pose(snapshot),
                "system_prompt": lambda: system_prompt,
                "user_text": lambda: user_text,
                "output": lambda: output,
                "inference_ms": lambda: round(float(inference_ms), 2),
                "evidence": lambda: _as_list(evidence),
            }
            record = {key: self._plain(key, read) for key, read in readers.items()}
            record["evidence"] = record["evidence"] or []
            record |= self._save_sensors(snapshot, f"tick_{tick_id or 0:06d}")
            if (scene := self._scene if scene is None else scene) is not None:
                record["scene"] = self._plain("scene", lambda: scene)
            added = {
                "stamps": self._plain("stamps", lambda: snapshots.stamps(snapshot)),
                "error": None if error is None else self._describe(error),
                "problems": self._problems,
                "lost_ticks": self._lost_ticks,
            }
            self._append_record(record | {key: value for key, value in added.items() if value})

    def write_prediction(self, question_text: str, output: Any) -> None:
        """Append a final answer to predictions.jsonl. The size cap never stops this."""
        with self._lock:
            text = self._plain("question_text", lambda: question_text)
            row = {"question": text, "prediction": self._plain("prediction", lambda: output)}
            row |= self._scene_name
            folders = [folder for asked, folder in self._asked if asked == text]
            if len(folders) > 1:
                row["question_dir"] = folders[-1]
            self._attempt(
                "prediction",
                lambda: self._store.append(
                    layout.PREDICTIONS_FILE, json.dumps(row, ensure_ascii=False), capped=False
                ),
            )

    def close(self) -> None:
        """Close the current question. Safe to repeat."""
        with self._lock:
            self._folder, self._folder_ready = layout.EXPLORATION_FOLDER, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _write_session(self) -> None:
        if self._unwritten_session is not None:
            self._store.describe(self._unwritten_session)
            self._unwritten_session = None

    def _prepare_folder(self) -> None:
        if not self._folder_ready:
            self._store.open_question(self._folder)
            self._folder_ready = True
            self._attempt("session", self._write_session)

    def _save_sensors(self, snapshot: Any, stem: str) -> dict[str, Any]:
        def save(sensor: str) -> str | None:
            if (data := member(snapshot, layout.CLOUD_FIELDS.get(sensor, sensor))) is None:
                return None
            if sensor == "image":
                kind, name, content = layout.IMAGES_FOLDER, f"{stem}.jpg", snapshots.jpeg_of(data)
            else:
                kind, name = layout.CLOUDS_FOLDER, f"{stem}_{sensor}.npy"
                content = snapshots.npy_of(data)
            return self._store.save(self._folder, kind, name, sensor, content)

        image_path = self._attempt("image", partial(save, "image"))
        clouds = {name: self._attempt(name, partial(save, name)) for name in layout.CLOUD_FIELDS}
        return {
            "image_path": image_path,
            "pointclouds": {name: path for name, path in clouds.items() if path},
        }

    def _append_record(self, record: dict[str, Any]) -> None:
        try:
            line = json.dumps(record, separators=(",", ":"))
            self._store.append(f"{self._folder}/{layout.TICKS_FILE}", line)
            self._lost_ticks = 0
        except Exception as error:
            self._note("record", self._describe(error))
            self._lost_ticks += 1
            # Someone may have cleared the folder to make room; the next tick makes it again.
            self._folder_ready = False

    def _plain(self, part: str, read: Callable[[], Any]) -> Any:
        complaints: list[str] = []
        value = self._attempt(part, lambda: to_plain(read(), complaints.append))
        if complaints:
            self._note(part, complaints[0])
        return value

    def _attempt(self, part: str, action: Callable[[], T]) -> T | None:
        try:
            return action()
        except Exception as error:
            self._note(part, self._describe(error))
            return None

    def _note(self, part: str, cause: str) -> None:
        self._problems[part] = cause
        self._failures[part] += 1
        if self._failures[part] == 1:
            _log.warning("tick log: %s not saved as given (repeats are counted): %s", part, cause)

    def _describe(self, error: BaseException | str) -> str:
        try:
            text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
        except Exception:
            text = safe_repr(error)
        return self._masker.mask_text(text)[:MAX_ERROR_CHARS].strip()


def _as_list(evidence: Iterable[str] | None) -> list[str]:
    if isinstance(evidence, str):
        return [evidence]
    return [] if evidence is None else list(evidence)


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def _positive_setting(name: str, default: float) -> float:
    try:
        if 0 < (value := float(_setting(name) or default)) < 1e15:
            return value
    except ValueError:
        pass
    _log.warning("tick log: %s must be a positive number; using %g", name, default)
    return default
