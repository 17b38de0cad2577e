"""The three stages of a run. The local command and the workers both call these functions."""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from groundqa import steps
from groundqa.dataset import layout
from groundqa.dataset.object_map import read_map, read_voted_map, write_map
from groundqa.dataset.observations import ObservationHeader, ObservationLost
from groundqa.dataset.records import FrameResult
from groundqa.dataset.store import DatasetStore
from groundqa.errors import FrameError
from groundqa.generation.asking import FrameAsker
from groundqa.generation.observing import FrameObserver, ObservedFrame
from groundqa.generation.plan import RunPlan
from groundqa.mapping.building import build_map
from groundqa.mapping.coverage import frames_around
from groundqa.mapping.frames import PlacedFrame
from groundqa.mapping.objects import RecordingMap
from groundqa.observation.sightings import Observation
from groundqa.perception.protocol import Perception
from groundqa.settings import Settings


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
        self._map = RecordingMap()
        self._map_state: tuple[int, int] | None = None

    def is_observed(self, index: int) -> bool:
        is_stored = self._observations.has(index) or self.store.is_complete(index)
        return is_stored and not self._observations.is_recalled(index)

    def awaits_asking(self, index: int) -> bool:
        return self._observations.has(index) and not self.store.is_complete(index)

    def unfinished(self, indices: Iterable[int]) -> list[int]:
        recalled = self._observations.recalled()
        return [one for one in indices if one in recalled or not self.store.is_complete(one)]

    def observe(self, index: int, attempt: str) -> None:
        observed = self._observer.observe(index, self._frames_to_borrow_from(index))
        header = ObservationHeader(
            frame_index=index,
            sure_names=sorted(observed.sure_names),
            identity=self._plan.identity,
            is_placed=bool(observed.observation and PlacedFrame.of(index, observed.observation)),
            around=observed.observation.around if observed.observation else (),
        )
        if self._plan.output.is_dir():  # the run may have been cancelled and deleted meanwhile
            self._observations.stage(header, observed, attempt)

    def recall_stranded(self, failed: Collection[int]) -> None:
        """Have the models see the frames that borrow from one which this run will not observe.

        With `observe_all`, those are all that borrow.
        """
        planned, stored = set(self._plan.frame_indices), set(self._observations.indices())

        def can_lend(index: int) -> bool:
            is_due = index in planned and index not in failed
            return index in stored or (is_due and not self.store.is_complete(index))

        for index in sorted(planned & stored):
            with suppress(ObservationLost):
                around = self._observations.header(index).around
                if any(self._plan.spec.observe_all or not can_lend(one) for one in around):
                    self._observations.recall(index)

    def make_map(self) -> None:
        """Gather the observations of this run and of those before it, and drop damaged ones.

        Finished frames then follow the new map, so the same observations give the same labels
        however many runs made them.
        """
        root, names, placed = self._plan.output, set[str](), []
        for index in (indices := self._observations.indices()):
            with self._dropping_if_lost(index):
                header = self._observations.header(index)
                names.update(header.sure_names)
                if header.is_placed:
                    placed.append(index)
        if indices:
            made = RecordingMap()
            if self._plan.identity.map:
                made = build_map(lambda: self._stored_observations(placed), read_voted_map(root))
            looked_for = tuple(self._plan.identity.objects or ())
            named = {"names": looked_for, "recognised_names": tuple(sorted(names))}
            write_map(root, made.model_copy(update=named))
            self.relabel()

    def ask(self, index: int, attempt: str) -> None:
        """If its observation is damaged or lacks its lenders, drop that, to be made again."""
        with self._dropping_if_lost(index):
            result = self._asked(index)
            if self._plan.output.is_dir():
                self.store.stage(result, attempt)

    def relabel(self) -> int:
        """Ask again about the finished frames that the map now settles otherwise. Count them."""
        if self._plan.spec.oracle_model:
            return 0
        asked, attempt = 0, f"relabel-{secrets.token_hex(8)}"
        for index in steps.counted("Labelling the frames again", self._observations.indices()):
            if self.is_outdated(index):
                with suppress(ObservationLost, FrameError):  # a later run reports or mends these
                    self.store.replace(self._asked(index), attempt)
                    asked += 1
        return asked

    def is_outdated(self, index: int) -> bool:
        """Whether a frame that was asked about must be asked about again."""
        if not (marker := self.store.marker(index)):  # perhaps its replacement was cut short
            return layout.frame_folder(self._plan.output, index).is_dir()
        if marker.with_twins != self._plan.spec.twins:
            return True
        recording_map = self._current_map()
        is_now_recognised = set(marker.unrecognised_names) & set(recording_map.recognised_names)
        digest = self._asker.map_digest(recording_map, index, self._stored_observation)
        return bool(is_now_recognised) or marker.map_digest != digest

    def _asked(self, index: int) -> FrameResult:
        try:
            observed = self._observations.body(index, ObservedFrame)
        except ObservationLost:
            self._observations.remove(index)
            raise
        return self._asker.ask(observed, self._current_map(), self._stored_observation)

    def _frames_to_borrow_from(self, index: int) -> tuple[int, ...]:
        around = frames_around(self._plan.frame_indices, index)
        may_borrow = self._plan.may_carry and not self._observations.is_recalled(index)
        return around if may_borrow and all(map(self._is_safe_lender, around)) else ()

    def _is_safe_lender(self, index: int) -> bool:
        """Not if a run of other frames chose its own lenders, since those might lead back."""
        if not (stored := self._stored_observation(index)):
            return not self.store.is_complete(index)  # or it will not be observed again
        is_as_planned = stored.around in ((), frames_around(self._plan.frame_indices, index))
        return is_as_planned and all(map(self._is_safe_lender, stored.around))

    def _stored_observation(self, index: int) -> Observation | None:
        with suppress(ObservationLost):
            return self._observations.body(index, ObservedFrame).observation
        return None

    def _stored_observations(self, indices: list[int]) -> Iterator[tuple[int, Observation]]:
        for index in indices:
            with self._dropping_if_lost(index):
                if observation := self._observations.body(index, ObservedFrame).observation:
                    yield index, observation

    @contextmanager
    def _dropping_if_lost(self, index: int) -> Iterator[None]:
        try:
            yield
        except ObservationLost:
            self._observations.remove(index)

    def _current_map(self) -> RecordingMap:
        """The stored map, which is read again only when it has changed."""
        root = self._plan.output
        if not layout.size_and_time(root, layout.MAP):
            self.make_map()
        if (state := layout.size_and_time(root, layout.MAP)) != self._map_state:
            self._map, self._map_state = read_map(root), state
        return self._map

    @cached_property
    def _observer(self) -> FrameObserver:
        return FrameObserver(self._plan, self._perception(), self._settings)

    @cached_property
    def _asker(self) -> FrameAsker:
        return FrameAsker(self._plan, self._settings, self._perception)
