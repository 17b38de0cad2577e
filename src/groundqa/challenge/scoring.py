"""A run's score: every question of the truth is judged once, answered or not."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from groundqa.challenge.judging import Judgement, judge
from groundqa.challenge.matching import Matches, Unmatched, match, why_nothing_matched
from groundqa.challenge.predictions import load_predictions
from groundqa.challenge.truth import FORMAT_VERSION, load_truth
from groundqa.errors import blaming

THRESHOLD_NOTE = (
    "An estimate: the official overlap measure and thresholds are unpublished. Points use the "
    "xiao-hei scorer's axis-aligned IoU: 1 from 0.25 and 2 from 0.5."
)
_RIVAL_FILES_SHOWN = 5
_TABLES = ("questions", "unmatched", "rival_files")


def _mean_of_answered(values: Iterable[float | None]) -> float | None:
    answered = [value for value in values if value is not None]
    return fmean(answered) if answered else None


def _numerical(judged: Sequence[Judgement]) -> dict[str, Any]:
    errors = [judgement.error for judgement in judged if judgement.error is not None]
    return {
        "n": len(judged),
        "accuracy": fmean(judgement.points for judgement in judged),
        "mean_error": _mean_of_answered(errors),
        "mae": _mean_of_answered(map(abs, errors)),
    }


def _object_reference(judged: Sequence[Judgement]) -> dict[str, Any]:
    ious = [judgement.iou or 0.0 for judgement in judged]
    mean_points = fmean(judgement.points for judgement in judged)
    return {
        "n": len(judged),
        "mean_iou": fmean(ious),
        "mean_oriented_iou": fmean(judgement.oriented_iou or 0.0 for judgement in judged),
        "sr_at_iou_50": fmean(iou >= 0.5 for iou in ious),
        "sr_at_iou_25": fmean(iou >= 0.25 for iou in ious),
        "mean_center_distance": _mean_of_answered(j.center_distance_m for j in judged),
        "mean_challenge_score": mean_points,
        "mean_challenge_score_norm": mean_points / 2,
    }


def metrics(judged: Sequence[Judgement]) -> dict[str, Any]:
    """The xiao-hei scorer's sections, of which an empty one is left out, and the totals."""
    sections = {
        name: section(of_type)
        for name, section in (("numerical", _numerical), ("object_reference", _object_reference))
        if (of_type := [judgement for judgement in judged if judgement.type == name])
    }
    return sections | {
        "points": sum(judgement.points for judgement in judged),
        "max_points": sum(judgement.max_points for judgement in judged),
        "unanswered": sum(judgement.status == "unanswered" for judgement in judged),
        "wrong_kind": sum(judgement.status == "wrong_kind" for judgement in judged),
    }


def skipped_input(warnings: Sequence[str]) -> list[str]:
    """One sentence for all the warnings of reading the files, if there are any."""
    if not warnings:
        return []
    more = f" Further warnings: {len(warnings) - 1:,}." if warnings[1:] else ""
    return [f"Not all of the input was used. {warnings[0]}.{more}"]


@dataclass(frozen=True)
class RivalFile:
    """A file that answers a question which another answers too, and what it would score alone."""

    file: str
    points: int


@dataclass(frozen=True)
class RunScore:
    questions: list[Judgement]
    scoreable_questions: int | None  # in the list that the truth was made from, if known
    unmatched: list[Unmatched]
    repeats: int
    paths_ignored: int
    warnings: list[str]
    why_nothing_matched: str | None
    rival_files: list[RivalFile]

    @property
    def coverage(self) -> str:
        covered = len(self.questions)
        if self.scoreable_questions is None:
            return f"The truth covers {covered} question{'s' * (covered != 1)}."
        return f"The truth covers {covered} of {self.scoreable_questions} scoreable questions."

    @property
    def rivalry(self) -> str | None:
        """A sentence on the files that answer the same questions, if any do."""
        if not self.rival_files:
            return None
        alone = [f"{one.file} scores {one.points}" for one in self.rival_files[:_RIVAL_FILES_SHOWN]]
        return (
            f"{len(self.rival_files):,} files answer some of the same questions, and the last "
            f"answer to each counts. Alone, {', '.join(alone)}"
            f"{', and so on' * (len(self.rival_files) > len(alone))}. "
            "If they are separate runs, score each by itself."
        )

    @property
    def cautions(self) -> list[str]:
        """Sentences on why the score may not be the run's, to stand beside it."""
        cautions = [self.rivalry] if self.rivalry else []
        if self.why_nothing_matched:
            cautions.append(f"{self.why_nothing_matched[0].upper()}{self.why_nothing_matched[1:]}.")
        elif all(row.status == "unanswered" for row in self.questions):
            cautions.append("The predictions are empty, so every question counts as unanswered.")
        elif self.unmatched:
            cautions.append(
                f"Predictions that match no question of the truth: {len(self.unmatched):,}. "
                f"For the first, {self.unmatched[0].cause}."
            )
        return cautions + skipped_input(self.warnings)

    def to_json(self) -> dict[str, Any]:
        by_scene = defaultdict(list)
        for judgement in self.questions:
            by_scene[judgement.scene].append(judgement)
        return metrics(self.questions) | {
            "truth_questions": len(self.questions),
            "coverage": self.coverage,
            "cautions": self.cautions,
            "by_scene": {scene: metrics(judged) for scene, judged in by_scene.items()},
            **vars(self),
            **{key: [vars(row).copy() for row in getattr(self, key)] for key in _TABLES},
            "note": THRESHOLD_NOTE,
            "format_version": FORMAT_VERSION,
        }


def _rival_files(matches: Matches) -> list[RivalFile]:
    """The challenge restarts the robot for each question, so one run may well be many files."""
    if not matches.repeats:
        return []
    files_with = Counter(entry for answers in matches.by_file.values() for entry in answers)
    return [
        RivalFile(str(path), sum(one.points for one in judge(list(answers.items()))))
        for path, answers in matches.by_file.items()
        if any(files_with[entry] > 1 for entry in answers)
    ]


def score_run(truth_path: Path, prediction_paths: Sequence[Path]) -> RunScore:
    """Score `predictions.jsonl` files, or folders of logs, against a truth file."""
    with blaming("gt"):
        truth = load_truth(truth_path)
    with blaming("pred"):
        predictions, warnings = load_predictions(prediction_paths)
    matches = match(truth, predictions)
    return RunScore(
        questions=judge([(entry, matches.by_entry.get(entry)) for entry in truth.entries]),
        scoreable_questions=truth.scoreable_questions,
        unmatched=matches.unmatched,
        repeats=matches.repeats,
        paths_ignored=matches.paths_ignored,
        warnings=[*truth.warnings, *warnings],
        why_nothing_matched=why_nothing_matched(matches),
        rival_files=_rival_files(matches),
    )
