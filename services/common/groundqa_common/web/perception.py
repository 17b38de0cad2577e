"""What the API knows of the perception servers: which models they run, and whether they answer."""

import threading
import time
from contextlib import suppress

from pydantic import BaseModel

from groundqa.errors import GroundQAError, Outage
from groundqa.perception.protocol import ModelSet
from groundqa.perception.triton import TritonPerception
from groundqa.redaction import without_addresses
from groundqa.settings import Settings
from groundqa_common.db.tables import User
from groundqa_perception.connect import configured_models

HEALTH_KEPT_S = 15.0  # each probe costs a server the encoding of an image
FAILURE_KEPT_S = 5.0
HEALTH_TIMEOUT_S = 20.0
PINNING_TIMEOUT_S = 5.0


class ServerHealth(BaseModel):
    address: str
    models: ModelSet | None
    problem: str | None


class PerceptionProbe:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        listed = (settings.triton_url or "").split(",")
        self._addresses = [address.strip() for address in listed if address.strip()]
        self._last_seen: ModelSet | None = None
        self._health: list[ServerHealth] = []
        self._stale_at = 0.0
        self._lock = threading.Lock()

    def models_to_pin(self) -> ModelSet:
        """During an outage, the models last seen or else those configured, so the run can wait."""
        for address in self._addresses:
            with suppress(Outage):
                self._last_seen = TritonPerception(address, timeout_s=PINNING_TIMEOUT_S).models()
                break
        return self._last_seen or configured_models(self._settings)

    def health_for(self, user: User) -> list[ServerHealth]:
        """Return `health`, in which members see numbers in place of addresses."""
        if user.is_admin:
            return self.health()
        return [
            ServerHealth(
                address=f"server {number}",
                models=one.models,
                problem=one.problem and without_addresses(one.problem),
            )
            for number, one in enumerate(self.health(), 1)
        ]

    def health(self) -> list[ServerHealth]:
        """Each server's answer to a real inference. Empty if workers run the models themselves."""
        # While one request asks, the others take the last answer rather than tie up a thread.
        if self._lock.acquire(blocking=not self._health):
            try:
                if time.monotonic() >= self._stale_at:
                    self._health = [self._check(address) for address in self._addresses]
                    is_well = not any(one.problem for one in self._health)
                    kept_s = HEALTH_KEPT_S if is_well else FAILURE_KEPT_S
                    self._stale_at = time.monotonic() + kept_s
            finally:
                self._lock.release()
        return self._health

    def _check(self, address: str) -> ServerHealth:
        server = TritonPerception(address, timeout_s=HEALTH_TIMEOUT_S)
        try:
            server.check_ready()
        except GroundQAError as error:
            return ServerHealth(address=address, models=None, problem=str(error))
        self._last_seen = server.models()
        return ServerHealth(address=address, models=self._last_seen, problem=None)
