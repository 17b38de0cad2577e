"""Sending ticks to the model, one at a time, as the robot did."""

from typing import Any

from groundqa.chat.client import ChatModel, RequestRefused, image_part
from groundqa.files.images import declared_size
from groundqa.redaction import without_addresses
from groundqa.remote_calls import awaiting
from groundqa.scoring.answerers import ChatAnswerer
from groundqa.scoring.asking import MAX_IMAGE_BYTES, shrunk
from groundqa.scoring.latency import turns_at
from groundqa.settings import Settings
from groundqa.ticks.replay.comparison import read_output
from groundqa.ticks.replay.store import ReplaySetup, TickReply, TickRequest

_CUT_OFF = "the reply was cut off; in models.toml, raise max_tokens or lower reasoning_effort"


class TickAsker:
    def __init__(self, model: ChatModel, settings: Settings) -> None:
        self.model, self.setup = model, ReplaySetup.of(model.endpoint, settings)
        self._turns = turns_at(settings.home, ChatAnswerer(model).queue)

    def ask(self, request: TickRequest) -> None:
        """Keep the reply, or why this tick can have none. An Outage is raised, and not kept."""
        try:
            messages = self._messages(request)
            # Alone, or the latency would be that of waiting behind our other requests.
            with (
                awaiting(f"the model {self.setup.model}"),
                self._turns.take(alone=True) as is_alone,
            ):
                reply = self.model.complete(messages)
        except RequestRefused as refusal:
            keep_failure(request, refusal)
            return
        latency_s = round(reply.latency_s, 4) if is_alone else None
        kept = TickReply(text=reply.text, truncated=reply.truncated, latency_s=latency_s)
        if reply.truncated and read_output(kept, request.question).kind == "text":
            kept.error = _CUT_OFF
        request.keep(kept)

    def _messages(self, request: TickRequest) -> list[dict[str, Any]]:
        tick = request.tick
        if not (tick.system_prompt or tick.user_text):
            raise RequestRefused("no prompt was logged on this tick")
        content = [image_part(self._image(request))] if tick.image_path else []
        content += [{"type": "text", "text": _sendable(tick.user_text)}] * bool(tick.user_text)
        roles = {"system": _sendable(tick.system_prompt), "user": content}
        return [{"role": role, "content": said} for role, said in roles.items() if said]

    def _image(self, request: TickRequest) -> bytes:
        """Without it the model would answer blind, and be compared with one that saw."""
        if (image := request.image) is None:
            raise RequestRefused("the image is missing from the log")
        if not (image.startswith((b"\xff\xd8", b"\x89PNG")) and declared_size(image)):
            raise RequestRefused("the image is damaged")
        if len(image) > MAX_IMAGE_BYTES:
            raise RequestRefused(f"the image is over {MAX_IMAGE_BYTES >> 20} MB")
        return shrunk(image, self.setup.max_pixels) if self.setup.max_pixels else image


def keep_failure(request: TickRequest, error: Exception) -> None:
    request.keep(TickReply(error=_sendable(without_addresses(error))))


def _sendable(text: str) -> str:
    return text.encode(errors="replace").decode()  # a log may hold half a surrogate pair
