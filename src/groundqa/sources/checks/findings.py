"""What a check concludes."""

from collections.abc import Iterable
from dataclasses import dataclass

from groundqa.sources.conventions import Conventions

_OVERRULE = "To overrule this, give --no-check-placement, and check the points with --overlay"


@dataclass(frozen=True)
class Verdict:
    conventions: Conventions  # by which every frame is read
    cloud_fault: str | None = None  # why no frame's cloud may be used
    warnings: tuple[str, ...] = ()  # each correction, and each thing that is withheld
    roll_note: str | None = None  # about a camera that is placed rightly but not upright


@dataclass(frozen=True)
class Finding:
    """One check's result: other conventions to read by, or something to withhold, and why."""

    text: str
    conventions: Conventions | None = None
    withholds_ranges: bool = False
    withholds_poses: bool = False

    @property
    def warning(self) -> str:
        if self.withholds_ranges:
            return f"{self.text}. Frames keep only their image questions. {_OVERRULE}"
        if self.withholds_poses:
            return f"{self.text}. The poses are not used, unless --no-check-placement is given"
        return self.text


def most(findings: Iterable[object]) -> bool:
    votes = [bool(finding) for finding in findings]
    return sum(votes) > len(votes) / 2
