"""The oracle's scene: the one place where a vision model may be called while answering."""

from collections.abc import Callable, Sequence

from groundqa.observation.gates import Gates
from groundqa.observation.sightings import Observation
from groundqa.questions.scene import Scene
from groundqa.sources.frame import CalibratedFrame


class OracleScene(Scene):
    """It observes each noun that the oracle thinks of and the author did not list."""

    def __init__(
        self,
        frame: CalibratedFrame,
        observation: Observation,
        gates: Gates,
        recognised_names: frozenset[str],
        observe: Callable[[Sequence[str]], Observation],
    ) -> None:
        super().__init__(frame, observation, gates, recognised_names)
        self._observe, self._authors_names = observe, observation.names

    def _on_unobserved(self, name: str) -> None:
        """The author's names are looked for again, because they are the new name's rivals."""
        known, more = self.observation, self._observe([*self._authors_names, name])
        new = (one for one in more.sightings if one.name == name)
        numbered = (
            one.model_copy(update={"id": f"instance-{number}"})
            for number, one in enumerate(new, len(known.sightings) + 1)
        )
        self.observation = known.model_copy(
            update={
                "names": (*known.names, name),
                "sightings": (*known.sightings, *numbered),
                "absences": more.absences | known.absences,
                "pointed_at": more.pointed_at | known.pointed_at,
            }
        )
