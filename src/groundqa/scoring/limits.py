"""What a robot demands of a model: a latency, a cost and abilities."""

import math
from collections.abc import Iterable, Iterator, Mapping

from pydantic import BaseModel

from groundqa.dataset.balance import MIN_INFORMATIVE
from groundqa.errors import InputError
from groundqa.questions.abilities import ABILITIES
from groundqa.questions.wording import listed
from groundqa.scoring.figures import decimal, dollars, seconds
from groundqa.scoring.summary import Summary

_MEASURES = ("spatial", *ABILITIES)


class Limits(BaseModel):
    max_latency: float | None = None  # seconds, at the 95th percentile
    max_cost: float | None = None  # US dollars for 1,000 questions
    require: dict[str, float] = {}  # the least skill in an ability, or in "spatial"

    @property
    def text(self) -> str:
        """The limits as a sentence, or nothing if there are none."""
        terms = [f"{name} skill of {least:g} or more" for name, least in self.require.items()]
        if self.max_cost is not None:
            terms.insert(0, f"{dollars(self.max_cost)} for 1,000 questions")
        if self.max_latency is not None:
            terms.insert(0, f"{seconds(self.max_latency)} a reply")
        return f"Limits: {listed(terms)}." if terms else ""

    def breaches(self, summary: Summary) -> Iterator[str]:
        """Say which limits the model misses. What was not measured is not taken to meet one."""
        latency_s, cost = summary.latency_p95_s, summary.cost_per_1000
        if self.max_latency is not None:
            if latency_s is None:
                yield "Its latency is unknown, since none of its requests was timed."
            elif latency_s > self.max_latency:
                yield (
                    f"Too slow: its latency is {seconds(latency_s)} at the 95th percentile, and "
                    f"the limit is {seconds(self.max_latency)}."
                )
        if self.max_cost is not None:
            if cost is None:
                yield (
                    "Its cost is unknown, which takes an endpoint that counts tokens, and prices "
                    "in models.toml."
                )
            elif cost > self.max_cost:
                yield (
                    f"Too costly: its cost is {dollars(cost)} for 1,000 questions, and the limit "
                    f"is {dollars(self.max_cost)}."
                )
        for name, least in self.require.items():
            skill, interval, informative = summary.skill_in(name)
            is_thin = informative < MIN_INFORMATIVE and not (interval and interval[0] >= least)
            if skill is not None and skill < least:
                yield f"Its {name} skill is {decimal(skill)}, and {least:g} is required."
            elif skill is None:
                yield f"Its {name} skill is unknown, since no such case is informative."
            elif is_thin:
                yield (
                    f"Its {name} skill of {decimal(skill)} rests on {informative} informative "
                    f"cases, which are too few to show that it reaches {least:g}."
                )

    def doubts(self, summary: Summary) -> Iterator[str]:
        """Say which required skills it has reached only within their noise."""
        for name, least in self.require.items():
            skill, interval, _ = summary.skill_in(name)
            if not interval or interval[0] < least:
                yield f"Its {name} skill of {decimal(skill)} is not clearly above {least:g}."


def limits_of(
    max_latency: float | None,
    max_cost: float | None,
    require: Mapping[str, float] | Iterable[str] | None,
) -> Limits:
    """Check limits as a user gives them. A requirement may be text, such as `distance=0.5`."""
    for field, value in (("max_latency", max_latency), ("max_cost", max_cost)):
        if value is not None and not 0 <= value < math.inf:
            name = field.removeprefix("max_")
            raise InputError(f"the limit on {name} is {value}; give 0 or more", field=field)
    if isinstance(require, Mapping):
        require = [f"{name}={least}" for name, least in require.items()]
    required: dict[str, float] = {}
    texts = [require] if isinstance(require, str) else require or ()
    for text in (part for one in texts for part in one.split(",")):
        name, least = _requirement(text)
        required[name] = max(least, required.get(name, least))
    return Limits(max_latency=max_latency, max_cost=max_cost, require=required)


def _requirement(text: str) -> tuple[str, float]:
    name, _, number = (part.strip() for part in text.lower().partition("="))
    try:
        least = float(number)
    except ValueError:
        least = math.nan
    if not -1 <= least <= 1:
        raise InputError(
            f"cannot require {text[:80]!r}; give an ability and a skill of at most 1, such as "
            "distance=0.5",
            field="require",
        )
    if name not in _MEASURES:
        raise InputError(
            f"there is no ability {name[:80]!r}; give one of {', '.join(_MEASURES)}",
            field="require",
        )
    return name, least
