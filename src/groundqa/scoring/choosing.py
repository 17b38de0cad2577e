"""Which of several models goes on the robot, and why each of the others does not."""

import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from groundqa.errors import InputError
from groundqa.questions.wording import listed
from groundqa.scoring import store
from groundqa.scoring.figures import decimal, measure_name, scope_text, skill_caveat, skill_span
from groundqa.scoring.limits import Limits, limits_of
from groundqa.scoring.summary import Summary, leading_measure, read_summary, summarise
from groundqa.scoring.verdicts import Verdict, judge_summaries


class Decision(BaseModel):
    """Every model is the choice, is tied with it, or is excluded."""

    choice: str | None = Field(description="The most skilled of the models within the limits.")
    tied_with: list[str] = Field(description="Those within the limits that are not clearly behind.")
    excluded: dict[str, str] = Field(description="Why each of the others is out.")
    by: Literal["spatial", "skill"]
    limits: Limits
    text: str
    caveats: list[str] = Field(description="What to know about the choice before trusting it.")

    def __str__(self) -> str:
        return self.text


def choose(
    evaluations: Iterable[str | os.PathLike[str]],
    *,
    max_latency: float | None = None,
    max_cost: float | None = None,
    require: Mapping[str, float] | Iterable[str] | None = None,
) -> Decision:
    """Choose among evaluations of one dataset, each a folder or a result of `evaluate`.

    `max_latency` is in seconds, at the 95th percentile, and `max_cost` in US dollars for 1,000
    questions. `require` gives the least skill in some abilities, such as `{"distance": 0.5}`.
    """
    limits = limits_of(max_latency, max_cost, require)
    return decide(read_candidates(evaluations), limits)


def read_candidates(evaluations: Iterable[str | os.PathLike[str]]) -> dict[str, Summary]:
    """Read each folder's scores, under its name as given. They must be of the same cases."""
    if isinstance(evaluations, str | os.PathLike):
        raise InputError("give the evaluations as a list")
    names: dict[Path, str] = {}
    for name in (os.fspath(one) for one in evaluations):
        names.setdefault(Path(name).expanduser().resolve(), name)
    if not names:
        raise InputError("there is nothing to choose from; give the folders of some evaluations")
    summaries = {
        name: read_summary(folder) if (folder / store.SUMMARY).is_file() else summarise(folder)
        for folder, name in names.items()
    }
    (first, like), *others = summaries.items()
    for name, summary in others:
        if summary.dataset.fingerprint != like.dataset.fingerprint:
            raise InputError(
                f"{first} and {name} were scored on different cases or labels "
                f"({_cases(like)}, and {_cases(summary)}); evaluate all on one dataset and split, "
                "with --reuse to keep the replies that they have"
            )
        if summary.setup.circular != like.setup.circular:
            raise InputError(f"only one of {first} and {name} is circular; run all the same way")
    return summaries


def _cases(summary: Summary) -> str:
    split = f", split {summary.dataset.split}" if summary.dataset.split else ""
    return f"{summary.total + summary.too_many_images} of {summary.dataset.path}{split}"


def fewest_left_out(summaries: Iterable[Summary]) -> int:
    """How many cases have too many images for every model that looked, and so rank none."""
    looked = (one for one in summaries if not (one.setup.blind or one.incomplete))
    return min((one.too_many_images for one in looked), default=0)


def why_unranked(summary: Summary, left_out: int) -> str | None:
    """Why the score is not the model's own on the cases that rank, which are all but `left_out`."""
    if summary.incomplete:
        lost = summary.errored + summary.missing
        return f"Incomplete: {lost:,} of {summary.total:,} cases are errored or missing."
    if summary.too_many_images > left_out:
        return _image_limit_text(summary)
    if summary.too_many_images < left_out:
        return "It was run blind, on more cases than any model that saw the images."
    if summary.point_misfit:
        return f"Its points look misread. {summary.point_misfit.text}"
    if summary.is_by_older_rules:
        return "An earlier release scored it. Evaluate again to rank it."
    return None


def _image_limit_text(summary: Summary) -> str:
    return (
        f"Scored on {summary.total:,} of {summary.total + summary.too_many_images:,} cases, "
        f"since the rest have more images than the {summary.max_images} that it takes."
    )


def decide(
    summaries: Mapping[str, Summary], limits: Limits, titles: Mapping[str, str] | None = None
) -> Decision:
    """Choose among evaluations of the same cases. `titles` is what the text calls each."""
    titles = titles or {name: name for name in summaries}
    excluded, left_out = {}, fewest_left_out(summaries.values())
    for name, summary in summaries.items():
        blind = summary.setup.blind and "It was run blind, so it says nothing of what a model sees."
        if reason := why_unranked(summary, left_out) or blind or " ".join(limits.breaches(summary)):
            excluded[name] = reason
    left = [name for name in summaries if name not in excluded]
    by = leading_measure(summaries[(left or [*summaries])[0]])
    decision = Decision(
        choice=None, tied_with=[], excluded=excluded, by=by, limits=limits, text="", caveats=[]
    )
    if not left:
        decision.text = "No model can be chosen, since each one is out."
        return decision
    best, *rivals = sorted(left, key=lambda name: _merit(summaries[name], by))
    if rivals and (caveat := skill_caveat(summaries[best])):
        decision.tied_with, decision.text = left, f"No model is chosen. {caveat}"
        return decision
    decision.choice = best
    for name in rivals:
        verdict = judge_among(summaries[best], summaries[name], len(left))
        if verdict and verdict.better == "a":
            decision.excluded[name] = _behind_text(summaries[name], verdict, titles[best], by)
        else:
            decision.tied_with.append(name)
    decision.text = _choice_text(decision, summaries[best], titles, len(rivals))
    decision.caveats = _caveats(summaries[best], decision, has_beaten=rivals != decision.tied_with)
    return decision


def judge_among(a: Summary, b: Summary, models: int) -> Verdict | None:
    """Judge one pair of so many models. The leader is picked by its score, so every pair counts."""
    return judge_summaries(a, b, comparisons=max(1, math.comb(models, 2)))


def _merit(summary: Summary, by: str) -> tuple[float, float]:
    return -(summary.skill_in(by).value or 0), summary.latency_p95_s or math.inf


def _behind_text(summary: Summary, verdict: Verdict, leader: str, by: str) -> str:
    lead = verdict.spatial_difference if by == "spatial" else verdict.skill_difference
    return (
        f"Clearly behind {leader}: its {measure_name(by)} is "
        f"{decimal(summary.skill_in(by).value)}, which is {decimal(lead)} less."
    )


def _choice_text(decision: Decision, best: Summary, titles: Mapping[str, str], rivals: int) -> str:
    skill, interval, _ = best.skill_in(decision.by)
    title = titles[str(decision.choice)]
    score = f"a {measure_name(decision.by)} of {decimal(skill)} ({skill_span(interval)})"
    if decision.tied_with:
        tied = listed([titles[name] for name in decision.tied_with])
        return (
            f"{title} leads, with {score}, but these cases cannot tell it from {tied}. Cases "
            "from other places may settle it."
        )
    within = " within the limits" * (decision.limits != Limits())
    why = "clearly ahead of every other" if rivals else "the only"
    return f"Choose {title}. It has {score}, and is {why} candidate{within}."


def _caveats(best: Summary, decision: Decision, *, has_beaten: bool) -> list[str]:
    caveats = [*filter(None, [skill_caveat(best)]), *decision.limits.doubts(best)]
    if best.too_many_images:
        caveats.append(_image_limit_text(best))
    _, interval, _ = best.skill_in(decision.by)
    if decision.by != "spatial":
        caveats.append("Too few spatial cases are informative, so this says little about space.")
    if not interval or interval[0] <= 0:
        caveats.append(
            f"Its {measure_name(decision.by)} is not clearly above 0, which is what a model gets "
            "without looking."
        )
    caveats += [finding.text for finding in best.findings]
    return [*caveats, scope_text(best.holds_for)] if has_beaten else caveats
