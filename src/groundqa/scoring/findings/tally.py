"""Gathering an evaluation's answers, and naming every finding that they support."""

from groundqa.scoring.findings import distances, habits
from groundqa.scoring.findings.estimates import DistanceEstimate, distance_estimate
from groundqa.scoring.findings.finding import Finding
from groundqa.scoring.findings.scale import ScaleFitter
from groundqa.scoring.outcomes import Result
from groundqa.scoring.point_misfit import PointMisfit


class FindingTally:
    def __init__(self) -> None:
        self._answers: list[habits.Answer] = []
        self._estimates: list[tuple[DistanceEstimate, int]] = []

    def add(self, result: Result, cluster: int) -> None:
        if answer := habits.answer_of(result, cluster):
            self._answers.append(answer)
        if estimate := distance_estimate(result):
            self._estimates.append((estimate, cluster))

    def findings(self, misfit: PointMisfit | None = None) -> list[Finding]:
        """The most dangerous first."""
        fitter = ScaleFitter(self._estimates)
        scale = fitter.distance_scale()
        findings = [*distances.clearance_findings(self._estimates, fitter, scale)]
        if scale:
            findings.append(distances.scale_finding(scale))
        findings += habits.swapped_sides(self._answers)
        if misfit:
            findings.append(Finding(kind="point_convention", text=misfit.text, value=misfit.points))
        return [*findings, *habits.constant_answers(self._answers, scale.families if scale else ())]
