"""Perception by one or several Triton servers."""

import hashlib
import time
from collections.abc import Sequence

import numpy as np

from groundqa.errors import InputError, ModelMismatch, Outage
from groundqa.files.images import encode_jpeg
from groundqa.perception.backend import Backend
from groundqa.perception.messages import (
    PROBE_SIDE_PX,
    EngineIdentity,
    Output,
    Reply,
    Request,
    TextRequest,
)
from groundqa.perception.triton_connection import TritonConnection

_PROBE_JPEG = encode_jpeg(np.full((PROBE_SIDE_PX, PROBE_SIDE_PX, 3), 128, np.uint8))
_PROBE = TextRequest(operation="detect", items=["object"])
_NOTHING = TextRequest(operation="detect", items=[])
_SHUN_S = 15.0  # how long a server that failed is tried last


class TritonPerception(Backend):
    """Safe to share between threads, and to make before a fork.

    Each image has its own order of servers (rendezvous hashing), the same in every process. So a
    frame's calls meet its cached embedding, and losing a server moves only that server's frames.
    """

    def __init__(self, urls: str | Sequence[str], *, timeout_s: float = 300.0) -> None:
        """`urls` are `host:port`, as a list or separated by commas."""
        listed = urls.split(",") if isinstance(urls, str) else urls
        self._servers = [TritonConnection(url.strip()) for url in listed if url.strip()]
        if not self._servers:
            raise InputError("GROUNDQA_TRITON_URL names no server; give host:port, or unset it")
        self._timeout_s = timeout_s
        self._shunned_until: dict[str, float] = {}
        self._first_seen: dict[str, tuple[str, EngineIdentity]] = {}

    def identity(self) -> EngineIdentity:
        """What the servers ran when first asked. Every later reply is checked against it."""
        if not self._first_seen:
            self._ask_all(_NOTHING)
        return self._first_seen["server"][1]

    def check_ready(self) -> None:
        """Run a real inference on each server: Triton's own health check outlives its models.

        Raises `Outage` if none answers, and `ModelMismatch` if two differ.
        """
        self._ask_all(_PROBE)

    def answer(self, jpeg: bytes, request: Request) -> list[Output]:
        failures = []
        for server in self._in_order_for(jpeg):
            try:
                return self._ask_one(server, jpeg, request).answers
            except Outage as outage:
                failures.append(outage)
        raise _all_down(failures)

    def _in_order_for(self, jpeg: bytes) -> list[TritonConnection]:
        image_hash, now = hashlib.sha256(jpeg).digest(), time.monotonic()
        return sorted(
            self._servers,
            key=lambda server: (
                self._shunned_until.get(server.address, now) > now,
                hashlib.sha256(image_hash + server.address.encode()).digest(),
            ),
        )

    def _ask_all(self, request: Request) -> None:
        failures = []
        for server in self._servers:
            try:
                self._ask_one(server, _PROBE_JPEG, request)
            except Outage as outage:
                failures.append(outage)
        if len(failures) == len(self._servers):
            raise _all_down(failures)

    def _ask_one(self, server: TritonConnection, jpeg: bytes, request: Request) -> Reply:
        try:
            reply = server.infer(jpeg, request, timeout_s=self._timeout_s)
        except Outage:
            self._shunned_until[server.address] = time.monotonic() + _SHUN_S
            raise
        # setdefault is atomic, and unlike a lock it cannot be left held by a fork.
        address, expected = self._first_seen.setdefault("server", (server.address, reply.identity))
        if reply.identity != expected:
            raise ModelMismatch(
                f"the perception server {server.address} differs from what {address} first "
                f"reported: {_difference(reply.identity, expected)}; give all servers the same "
                "release, perception.toml, GROUNDQA_PROFILE, GROUNDQA_VERIFIER and "
                "GROUNDQA_PRECISION"
            )
        return reply


def _all_down(failures: list[Outage]) -> Outage:
    others = f" ({len(failures) - 1} more failed too)" if len(failures) > 1 else ""
    return Outage(f"{failures[0]}{others}; start it, or check GROUNDQA_TRITON_URL")


def _difference(found: EngineIdentity, expected: EngineIdentity) -> str:
    ours, theirs = (
        identity.models.model_dump() | identity.model_dump(exclude={"models"})
        for identity in (expected, found)
    )
    key = next(key for key in ours if ours[key] != theirs[key])
    return f"its {key} is {theirs[key]}, not {ours[key]}"
