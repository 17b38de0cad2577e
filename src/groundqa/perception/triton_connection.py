"""One gRPC connection to one Triton server."""

import ipaddress
import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from pydantic import ValidationError

from groundqa.errors import FrameError, InputError, Outage
from groundqa.perception.messages import MAX_IMAGE_BYTES, Reply, Request
from groundqa.remote_calls import awaiting

MODEL_NAME = "perception"
# Triton says INVALID_ARGUMENT for a foreign model's tensors too, which is not the frame's fault.
REFUSAL_PREFIX = "refused: "


class TritonConnection:
    def __init__(self, url: str) -> None:
        try:
            import tritonclient.grpc
        except ImportError:
            raise InputError(
                "GROUNDQA_TRITON_URL is set but tritonclient is missing; install the `server` extra"
            ) from None
        self._grpc = tritonclient.grpc
        self.address, self._is_loopback = _parse(url)
        self._clients: dict[int, Any] = {}  # by process id: a channel does not survive a fork

    def infer(self, jpeg: bytes, request: Request, *, timeout_s: float) -> Reply:
        inputs = [self._input("IMAGE", jpeg), self._input("REQUEST", request.model_dump_json())]
        try:
            with awaiting(f"the perception server {self.address}"):
                result = self._client().infer(MODEL_NAME, inputs, client_timeout=timeout_s)
        except self._grpc.InferenceServerException as error:
            message = " ".join(str(error.message()).split())
            if error.status() == "StatusCode.INVALID_ARGUMENT" and REFUSAL_PREFIX in message:
                raise FrameError(message.partition(REFUSAL_PREFIX)[2]) from None
            # A new channel connects at once, where this one would back off for up to two minutes.
            self._clients.pop(os.getpid(), None)
            raise self._outage(message[:300]) from None
        try:
            return Reply.model_validate_json(result.as_numpy("REPLY").item())
        except (AttributeError, ValidationError):
            raise self._outage("its reply is not one that this release reads") from None

    def _outage(self, cause: str) -> Outage:
        return Outage(f"the perception server {self.address} does not answer ({cause})")

    def _input(self, name: str, content: bytes | str) -> Any:
        tensor = self._grpc.InferInput(name, [1, 1], "BYTES")
        return tensor.set_data_from_numpy(np.array([[content]], dtype=object))

    def _client(self) -> Any:
        if (client := self._clients.get(os.getpid())) is None:
            options = [
                ("grpc.max_send_message_length", 2 * MAX_IMAGE_BYTES),
                ("grpc.max_receive_message_length", 2 * MAX_IMAGE_BYTES),
                ("grpc.enable_http_proxy", int(not self._is_loopback)),
                ("grpc.use_local_subchannel_pool", 1),
            ]
            client = self._grpc.InferenceServerClient(self.address, channel_args=options)
            self._clients[os.getpid()] = client
        return client


def _parse(url: str) -> tuple[str, bool]:
    """The server's `host:port`, and whether the host is this machine."""
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"grpc://{url}")
        is_plain = parts.scheme in ("grpc", "http") and parts.path in ("", "/")
        if is_plain and parts.hostname and parts.port and "@" not in parts.netloc:
            return parts.netloc, _is_loopback(parts.hostname)
    raise InputError(
        "GROUNDQA_TRITON_URL must list gRPC addresses as host:port, such as localhost:8001, "
        "separated by commas"
    )


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
