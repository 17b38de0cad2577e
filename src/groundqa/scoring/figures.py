"""How scores, verdicts and warnings are worded, alike in the terminal and on pages."""

import math
from datetime import UTC, datetime
from textwrap import shorten

from groundqa.dataset.balance import MIN_INFORMATIVE
from groundqa.scoring.comparison import Comparison
from groundqa.scoring.skill import HoldsFor
from groundqa.scoring.store import Setup
from groundqa.scoring.summary import Score
from groundqa.scoring.verdicts import Verdict

NO_FIGURE = "\N{EN DASH}"
# The parts of a dataset with twins: a summary's field for each, and its title.
SIDES = {"originals": "originals", "twinned": "originals with a twin", "twins": "twins"}


def percent(share: float | None) -> str:
    return NO_FIGURE if share is None else f"{share:.1%}"


def decimal(skill: float | None, *, signed: bool = False) -> str:
    """A skill. It is not written as a percentage, so that nobody takes it for an accuracy."""
    return NO_FIGURE if skill is None else format(skill, "+z.2f" if signed else "z.2f")


def seconds(duration_s: float | None) -> str:
    return NO_FIGURE if duration_s is None else f"{_two_places(duration_s)} s"


def dollars(amount: float | None) -> str:
    return NO_FIGURE if amount is None else f"${_two_places(amount)}"


def _two_places(value: float) -> str:
    """Or two significant digits, of a value that would round to little or nothing."""
    places = 1 - math.floor(math.log10(value)) if 0 < value < 0.1 else 2
    return f"{value:,.{places}f}"


def span(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(percent, interval)) if interval else "no interval"


def skill_span(interval: tuple[float, float] | None, *, signed: bool = False) -> str:
    return (
        " to ".join(decimal(end, signed=signed) for end in interval) if interval else "no interval"
    )


def title_of(setup: Setup) -> str:
    """The model's name with each setting that is not the default, but for its token budget."""
    words = [setup.model, "blind" * setup.blind, "circular" * setup.circular]
    words += [f"{field} {value}"[:60] for field, value in setup.request.items()]
    if setup.prompt:
        words.append(f"prompt “{shorten(setup.prompt, 40, placeholder='…')}”")
    if setup.points not in (None, "pixels"):
        words.append(f"points as {setup.points}")
    if setup.max_pixels:
        words.append(f"up to {setup.max_pixels} pixels")
    return ", ".join(filter(None, words))


def skill_caveat(score: Score) -> str | None:
    """Why no model can be ranked on these cases, if that is so."""
    if score.informative is None:
        return "An earlier release scored this, without skill. Evaluate again to rank it."
    if score.skill is None or score.informative < MIN_INFORMATIVE:
        return _too_few(score.informative if score.skill is not None else 0)
    return None


def _too_few(informative: int) -> str:
    return (
        f"Too few cases are informative to name a winner: {informative}, where it takes "
        f"{MIN_INFORMATIVE}. Cases are informative as far as their question gets different "
        "answers, so add frames that show other views."
    )


def measure_name(by: str) -> str:
    return by if by == "skill" else f"{by} skill"


def scope_text(holds_for: HoldsFor | None) -> str:
    if holds_for == "places":
        return "This holds for other places of the same kind."
    return "This holds for these objects: there are too few places here to speak for others."


def verdict_text(verdict: Verdict, a: str = "A", b: str = "B") -> str:
    measure = measure_name(verdict.by)
    match verdict.undecided:
        case None:
            winner, loser = (a, b) if verdict.better == "a" else (b, a)
            scope = scope_text(verdict.holds_for)
            return f"{winner} is better: it has clearly more {measure} than {loser}. {scope}"
        case "incomplete":
            return "No winner is named, because an evaluation is incomplete. Finish it first."
        case "points_misread":
            return (
                "No winner is named, because a model's points look misread. Evaluate it again as "
                "its report says."
            )
        case "own_cases":
            return (
                "No winner is named, because one of the two helped to choose these cases, as the "
                "dataset's author, oracle or verifier."
            )
        case "too_few_informative":
            return _too_few(0 if verdict.skill_difference is None else verdict.informative)
        case "no_interval":
            return (
                "No winner is named: the informative cases depend on one or two objects or scenes, "
                "which give no interval. Add frames from other places."
            )
    if verdict.more_frames is None:
        return f"These cases cannot tell the two apart: their {measure} is the same."
    frames = f"If the difference holds, about {verdict.more_frames:,} more frames"
    if verdict.needs_new_places:
        return (
            "These cases cannot tell the two apart, and more frames of the same objects cannot "
            f"help. {frames} of other places would."
        )
    return f"These cases cannot tell the two apart. {frames} of other objects and views would."


def regression_lines(comparison: Comparison) -> list[str]:
    """Where B is clearly worse than A, and how large a fall elsewhere could have gone unseen."""
    fallen = ", ".join(map(measure_name, comparison.regressions))
    others = {
        name: f"{name} {'any' if fall is None or fall > 1 else decimal(fall)}"
        for name, fall in comparison.could_miss.items()
        if name not in comparison.regressions
    }
    lines = [f"Regression: B is clearly worse in {fallen}." if fallen else "No clear regression."]
    return lines + [f"The fall that could be missed: {', '.join(others.values())}."] * bool(others)


def reuse_text(count: int, oldest: datetime) -> str:
    minutes = int((datetime.now(UTC) - oldest).total_seconds()) // 60
    if minutes < 120:
        age = f"{max(minutes + 1, 2)} minutes"
    else:
        age = f"{minutes // 60} hours" if minutes < 2880 else f"{minutes // 1440} days"
    return f"stored replies reused: {count:,}, up to {age} old"
