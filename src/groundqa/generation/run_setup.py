"""What observing and asking both take from a plan, checked against this process."""

import hashlib
from functools import cached_property
from typing import Any

from groundqa.chat.client import ChatModel
from groundqa.dataset.identity import first_difference
from groundqa.errors import ModelMismatch
from groundqa.generation.plan import RunPlan, endpoint_of, versions_for
from groundqa.observation.gates import Gates
from groundqa.perception.protocol import Perception
from groundqa.questions.family import Family
from groundqa.questions.registry import families
from groundqa.settings import Settings
from groundqa.sources.source import FrameSource


class RunSetup:
    def __init__(self, plan: RunPlan, settings: Settings) -> None:
        self._plan, self._settings = plan, settings
        self.gates = Gates.named(plan.spec.gates, plan.spec.grounding)

    def open_recording(self) -> FrameSource:
        """The recording, once the rules here are known to be those of the plan."""
        source = self._plan.open_unchanged()
        # Not the plan's names, so that a family that is missing here is reported as such.
        self._check_planned(versions_for([family.name for family in self.families]))
        return source

    def check_models(self, perception: Perception) -> None:
        self._check_planned({"models": perception.models().model_dump()})

    @cached_property
    def families(self) -> list[type[Family]]:
        if missing := set(self._plan.identity.families) - families().keys():
            raise ModelMismatch(f"the family {min(missing)} is not installed here; install it")
        return [families()[name] for name in self._plan.identity.families]

    @cached_property
    def author(self) -> ChatModel:
        return self._chat_model(str(self._plan.spec.author_model))

    @cached_property
    def oracle(self) -> ChatModel:
        return self._chat_model(str(self._plan.spec.oracle_model))

    def _check_planned(self, here: dict[str, Any]) -> None:
        if difference := first_difference(self._plan.identity.model_dump(include=set(here)), here):
            raise ModelMismatch(f"since the run started, {difference}; restore it or start anew")

    def _chat_model(self, name: str) -> ChatModel:
        endpoint = endpoint_of(name, self._settings, on_server=self._plan.on_server)
        if endpoint.model != (planned := self._plan.identity.served_as[name]):
            raise ModelMismatch(f"{name} was {planned} and is now {endpoint.model}; restore it")
        return ChatModel(endpoint)


def frame_seed(jpeg: bytes, index: int) -> str:
    """The seed of a frame's free choices. Its file format and its cloud play no part."""
    return f"{hashlib.sha256(jpeg).hexdigest()} {index}"
