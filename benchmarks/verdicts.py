"""How often intervals cover and verdicts decide, for simulated models on a real dataset.

python -m benchmarks.verdicts DATASET BETTER WORSE [TRIALS]

A model of skill p knows a case with the chance p, and otherwise guesses as its question's labels
go. Its luck is drawn for each case, for each object, or for each place. The frames that a close
verdict asks for are set against random samples of the dataset's own frames.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from groundqa.scoring.sheet import Sheet
from groundqa.scoring.sheet_making import read_sheet
from groundqa.scoring.verdicts import POWER, Lead, judge
from tests.support.simulated_models import covered, evaluate_answers, simulate, spatial_skills

# What a model's luck lasts: a clustering, and the share of the cases that follow it.
LASTING = {
    "case": ("frame", 0.0),
    "object, in half the cases": ("name", 0.5),
    "object": ("name", 1.0),
    "place": ("place", 1.0),
}
SHARES = (0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1)
SAMPLES = 10
RANDOM = np.random.default_rng(0)


def skills_of(
    sheet: Sheet, skill: float, trials: int, lasting: str, intervals: bool = False
) -> list:
    name, share = LASTING[lasting]
    models = simulate(sheet, skill, trials, RANDOM, sheet.cases["clusters"][name], share)
    return spatial_skills(models, with_intervals=intervals)


def leads_of(sheet: Sheet, skills: tuple[float, float], trials: int, lasting: str) -> list[Lead]:
    return list(map(judge, *(skills_of(sheet, skill, trials, lasting) for skill in skills)))


def power(leads: list[Lead]) -> float:
    return float(np.mean([lead.better == "a" for lead in leads]))


def print_frames_needed(sheet: Sheet, skills: tuple[float, float], trials: int) -> None:
    frames = sheet.cases["clusters"]["frame"]
    every, rows = np.unique(frames), []
    for count in (round(share * len(every)) for share in SHARES):
        samples = (RANDOM.choice(every, count, replace=False) for _ in range(SAMPLES))
        parts = (sheet.take(np.isin(frames, sample)) for sample in samples)
        leads = [one for part in parts for one in leads_of(part, skills, trials // SAMPLES, "case")]
        rows.append((count, power(leads), [one for one in leads if one.more_frames]))
    counts, powers, _ = zip(*rows, strict=True)
    needed = np.interp(POWER, np.maximum.accumulate(powers), counts)
    print(f"frames needed for a power of {POWER:.0%}: {needed:.0f}")
    print(
        "frames | right winner | median in all, as asked | within a factor of 2 | need new places"
    )
    for count, share, close in rows:
        if close and count < needed:
            asked = count + np.array([lead.more_frames for lead in close])
            near = np.mean(np.abs(np.log2(asked / needed)) <= 1)
            elsewhere = np.mean([lead.needs_new_places for lead in close])
            print(f"{count} | {share:.0%} | {np.median(asked):.0f} | {near:.0%} | {elsewhere:.0%}")


def main(dataset: Path, better: float, worse: float, trials: int) -> None:
    with TemporaryDirectory() as scratch:
        perfect = evaluate_answers(
            dataset, Path(scratch, "perfect"), lambda case: case.answer.value
        )
        sheet = read_sheet(perfect.evaluation)
    sheet = sheet.take(sheet.measures()["spatial"])
    print(perfect, f"{perfect.places} places, {perfect.spatial_informative} informative", sep="\n")
    print("luck lasts | right winner | winner of equals | skill covered | difference covered")
    for lasting in LASTING:
        high, low = (skills_of(sheet, one, trials, lasting, True) for one in (better, worse))
        leads = list(map(judge, high, low))
        equals = [*map(judge, high, high[1:]), *map(judge, low, low[1:])]
        figures = (
            power(leads),
            np.mean([lead.better is not None for lead in equals]),
            min(
                covered((one.interval for one in skills), p)
                for skills, p in ((high, better), (low, worse))
            ),
            covered((lead.skill_interval for lead in leads), better - worse),
        )
        print(lasting, *(f"{figure:.1%}" for figure in figures), sep=" | ")
    print_frames_needed(sheet, (better, worse), trials)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(float, sys.argv[2:4]), int(sys.argv[4]) if sys.argv[4:] else 300)
