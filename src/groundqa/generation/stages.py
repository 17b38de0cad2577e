"""The three stages of a run. The local command and the workers both call these functions."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from pydantic import BaseModel, ValidationError

from groundqa.dataset import layout
from groundqa.dataset.observations import ObservationHeader, ObservationLost
from groundqa.dataset.store import DatasetStore
from groundqa.files import durable
from groundqa.generation.asking import FrameAsker
from groundqa.generation.observing import FrameObserver, ObservedFrame
from groundqa.generation.plan import RunPlan
from groundqa.perception.protocol import Perception
from groundqa.settings import Settings


class RecordingMap(BaseModel):
    """`audit/map.json`: what the dataset's observations show together."""

    format_version: int = 1
    recognised_names: list[str]  # those that the models were sure of in some frame


class Stages:
    """`observe` and `ask` stage their result under an attempt's name, for the store to publish.

    `perception` is called only when a model is needed.
    """

    def __init__(
        self, plan: RunPlan, settings: Settings, perception: Callable[[], Perception]
    ) -> None:
        self.store = DatasetStore(plan.output)
        self._observations = self.store.observations
        self._plan, self._settings, self._perception = plan, settings, perception

    def is_observed(self, index: int) -> bool:
        return self._observations.has(index) or self.store.is_complete(index)

    def awaits_asking(self, index: int) -> bool:
        return self._observations.has(index) and not self.store.is_complete(index)

    def observe(self, index: int, attempt: str) -> None:
        observed = self._observer.observe(index)
        header = ObservationHeader(
            frame_index=index, sure_names=sorted(observed.sure_names), identity=self._plan.identity
        )
        if self._plan.output.is_dir():  # the run may have been cancelled and deleted meanwhile
            self._observations.stage(header, observed, attempt)

    def make_map(self) -> None:
        """Gather the observations of this run and of those before it, and drop damaged ones."""
        names: set[str] = set()
        for index in (indices := self._observations.indices()):
            try:
                names.update(self._observations.header(index).sure_names)
            except ObservationLost:
                self._observations.remove(index)
        if indices:
            made = RecordingMap(recognised_names=sorted(names))
            durable.write_json(self._plan.output / layout.MAP, made.model_dump())

    def ask(self, index: int, attempt: str) -> None:
        """Raises `ObservationLost` if the frame must be observed again, and then it will be."""
        try:
            observed = self._observations.body(index, ObservedFrame)
        except ObservationLost:
            self._observations.remove(index)
            raise
        result = self._asker.ask(observed, frozenset(self._read_map().recognised_names))
        if self._plan.output.is_dir():
            self.store.stage(result, attempt)

    def _read_map(self) -> RecordingMap:
        path = self._plan.output / layout.MAP
        with suppress(FileNotFoundError, ValidationError):
            return RecordingMap.model_validate_json(path.read_bytes())
        self.make_map()
        return RecordingMap.model_validate_json(path.read_bytes())

    @cached_property
    def _observer(self) -> FrameObserver:
        return FrameObserver(self._plan, self._perception(), self._settings)

    @cached_property
    def _asker(self) -> FrameAsker:
        return FrameAsker(self._plan, self._settings, self._perception)
