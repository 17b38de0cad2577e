"""The arithmetic of sharing slots: whose turn it is, and how many slots each may hold."""

from collections.abc import Collection, Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)

# A job in flight counts as this much time on top of what it has held. Otherwise whoever is a
# little behind would get the whole window at once.
LOOKAHEAD_S = 1.0


class Contender(NamedTuple):
    weight: float
    jobs: float


class FairShare(Generic[Key]):
    """Fair queueing by the time that slots were held.

    Contenders get slot time in proportion to their weights. Time spent idle earns no credit and
    time used alone leaves no debt, so a newcomer is served at once but cannot take over.
    """

    def __init__(self) -> None:
        self._lead_s: dict[Key, float] = {}  # over the least served, for each unit of weight

    def charge(self, key: Key, held_s: float, weight: float = 1) -> None:
        self._lead_s[key] = self._lead_s.get(key, 0) + held_s / weight

    def rebase(self, waiting: Collection[Key]) -> None:
        """Measure from the least served of those who could start a job now."""
        least_s = min((self._lead_s.get(key, 0) for key in waiting), default=0)
        self._lead_s = {key: s - least_s for key, s in self._lead_s.items() if s > least_s}

    def choose(self, in_flight: Mapping[Key, Contender]) -> Key:
        """Who gets the next job, given the jobs that each has in flight."""

        def lead_s(key: Key) -> float:
            weight, jobs = in_flight[key]
            return self._lead_s.get(key, 0) + jobs * LOOKAHEAD_S / weight

        return min(in_flight, key=lead_s)


def max_min_shares(slots: float, wanted: Mapping[Key, Contender]) -> dict[Key, float]:
    """Divide slots by weight. What one has no jobs for is divided among the others."""
    weights = sum(weight for weight, _ in wanted.values())
    shares = {}
    for key in sorted(wanted, key=lambda key: wanted[key].jobs / wanted[key].weight):
        weight, jobs = wanted[key]
        shares[key] = min(jobs, slots * weight / weights)
        slots, weights = slots - shares[key], weights - weight
    return shares
