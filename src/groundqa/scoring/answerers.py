"""The models that an evaluation can ask: at an endpoint, in this process, or a plain function."""

import json
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from groundqa.chat.catalog import (
    Prices,
    declared_max_pixels,
    declared_points,
    is_local,
    resolve_model,
)
from groundqa.chat.client import DEFAULT_ATTEMPTS, ChatModel, RequestRefused, image_part
from groundqa.chat.points import PointFormat
from groundqa.chat.reply import Reply
from groundqa.dataset.prompts import check_template
from groundqa.errors import FrameError
from groundqa.files.images import Image, decode_image
from groundqa.providers import provider
from groundqa.scoring.store import Setup
from groundqa.settings import Settings

ModelFunction = Callable[[str, list[Image]], Any]


class Answerer(Protocol):
    setup: Setup  # its name, and how it is asked by default
    prices: Prices | None
    batch_size: int  # how many prompts about the same images it gains by answering together
    queue: str  # names what its requests wait for, which other evaluations may be asking too

    @property
    def source(self) -> str:
        """What tells this model from another of the same name."""

    @property
    def weights(self) -> str | None:
        """What identifies the weights, if anything can. Each reply then has it as its `model`."""

    def answer(
        self, prompts: Sequence[str], images: Sequence[bytes], max_tokens: int
    ) -> list[Reply]:
        """Ask each prompt about the images. This may be called from several threads.

        Raises RequestRefused about this request, Outage if it is worth asking again later, and
        InputError if no request can succeed.
        """


def open_answerer(name: str, settings: Settings, *, attempts: int = DEFAULT_ATTEMPTS) -> Answerer:
    """Open a model by name. This loads no weights and makes no request."""
    answerer: Answerer
    if is_local(name):
        answerer = provider("open_local_model")(name)
    else:
        answerer = ChatAnswerer(ChatModel(resolve_model(name, settings), attempts=attempts))
    answerer.setup.points = declared_points(name, settings)
    answerer.setup.max_pixels = declared_max_pixels(name, settings)
    return answerer


def setup_of(
    answerer: Answerer,
    *,
    blind: bool = False,
    circular: bool = False,
    max_tokens: int | None = None,
    prompt: str | None = None,
    points: PointFormat | None = None,
    max_pixels: int | None = None,
) -> Setup:
    """The model's own setup, with what the user asked for in place of its defaults."""
    template = None if prompt is None else check_template(prompt)
    asked = {
        "max_tokens": max_tokens,
        "prompt": template,
        "points": points,
        "max_pixels": max_pixels,
    }
    given = {field: value for field, value in asked.items() if value is not None}
    return Setup(**answerer.setup.model_dump() | given | {"blind": blind, "circular": circular})


class ChatAnswerer:
    batch_size = 1
    weights = None  # an endpoint can serve another checkpoint under the same name and version

    def __init__(self, model: ChatModel) -> None:
        self._model, endpoint = model, model.endpoint
        self.source, self.prices = endpoint.url, endpoint.prices
        self.queue = f"{endpoint.host} {endpoint.model}"
        self.setup = Setup(
            model=endpoint.name,
            served_as=endpoint.model,
            max_tokens=endpoint.max_tokens or 1024,
            request=endpoint.request,
        )

    def answer(
        self, prompts: Sequence[str], images: Sequence[bytes], max_tokens: int
    ) -> list[Reply]:
        [prompt] = prompts
        content = [*map(image_part, images), {"type": "text", "text": prompt}]
        return [self._model.complete([{"role": "user", "content": content}], max_tokens=max_tokens)]


class FunctionAnswerer:
    """A user's function of the prompt and the RGB images. What it raises stops the evaluation."""

    batch_size = 1
    weights = None

    def __init__(self, function: ModelFunction, name: str | None = None) -> None:
        self._function = function
        self.source, self.queue = "function", f"{socket.gethostname()} function"
        self.prices: Prices | None = None
        self.setup = Setup(model=name or getattr(function, "__name__", type(function).__name__))

    def answer(
        self, prompts: Sequence[str], images: Sequence[bytes], max_tokens: int
    ) -> list[Reply]:
        [prompt] = prompts
        try:
            decoded = [decode_image(image) for image in images]
        except FrameError as error:
            raise RequestRefused(str(error)) from None
        started = time.monotonic()
        answer = self._function(prompt, decoded)
        if not isinstance(answer, str):
            answer = "" if answer is None else json.dumps(np.asarray(answer).tolist(), default=str)
        text = answer.encode(errors="replace").decode()
        return [Reply(text, latency_s=time.monotonic() - started)]
