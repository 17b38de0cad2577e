"""Whether a cloud that arrives with another stamp than its image is late, or on another clock."""

from dataclasses import replace

from groundqa.sources.checks.edges import AGREES, in_place, scores_of
from groundqa.sources.checks.findings import Finding
from groundqa.sources.checks.motions import Motions
from groundqa.sources.checks.pairs import choose_pairs
from groundqa.sources.checks.sample import Sample
from groundqa.sources.conventions import USUAL_POSES

CLOCK_SLACK_S = 0.1  # a simulator's recorder may read its clock this late
USUAL_LATENCY_S = 1.0

_SWEEP_LATENCY_S = 0.2  # any scanner's cloud may arrive this much later than an image
_CLEARLY_BETTER = 1.3  # of edge scores


def check_clocks(by_stamps: Sample) -> Finding | None:
    lead = by_stamps.recording.clock_lead
    if lead is None or by_stamps.recording.stated("cloud_time_offset_s") is not None:
        return None
    is_impossible = lead.future_s > CLOCK_SLACK_S
    if not is_impossible and abs(lead.lead_s) <= _SWEEP_LATENCY_S:
        return None
    offset_s = round(lead.lead_s, 3)
    by_arrival = by_stamps.under(replace(by_stamps.conventions, cloud_time_offset_s=offset_s))
    names, is_usual = f"{lead.clouds} and {lead.images}", abs(offset_s) <= USUAL_LATENCY_S
    apart = f"the stamps of {names} are {abs(offset_s):,.1f} s apart on arrival"
    if max(len(by_stamps.views), len(by_arrival.views)) < 2:  # nothing moves, so either will do
        text = f"{apart}, which is taken for latency; check that their clocks agree"
        return None if is_usual else Finding(text)
    if _fits_better(by_stamps, by_arrival):
        return None
    if is_impossible or _fits_better(by_arrival, by_stamps):
        why = "are stamped later than they arrive" if is_impossible else "fit the images on arrival"
        return Finding(
            f"the clocks differ: {apart}, and the clouds {why}, so they are read with "
            f"--cloud-time-offset {offset_s:g}",
            by_arrival.conventions,
        )
    text = (
        f"{apart}, and nothing shows whether that is latency or their clocks differ; give "
        f"--cloud-time-offset 0 for latency, or {offset_s:g} for the clocks"
    )
    return None if is_usual else Finding(text, withholds_ranges=True)


def _fits_better(one: Sample, other: Sample) -> bool:
    """By the images' edges, or by the poses, which tell only where the speed changes."""
    own, rival = (in_place(scores_of(sample.views)) for sample in (one, other))
    if max(own, rival) >= max(AGREES, _CLEARLY_BETTER * min(own, rival)):
        return own > rival
    indices, poses = choose_pairs(one), one.conventions.poses or USUAL_POSES
    fit, rival_fit = (Motions.of(sample, indices).unscaled(poses) for sample in (one, other))
    return fit.meets and fit.beats(rival_fit)
