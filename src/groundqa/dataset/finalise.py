"""Gathering every complete frame into the dataset's public files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from groundqa import __version__, durable
from groundqa.dataset import layout
from groundqa.dataset.balance import FOLDS, AnswerTally, BalancedSampler, Prompt
from groundqa.dataset.records import GroundTruth, QuestionRecord, read_ground_truth
from groundqa.dataset.summary import FrameCounts, RunRecord, RunSummary
from groundqa.generation.plan import RunPlan


def finalise(plan: RunPlan, failures: Mapping[int, str]) -> RunSummary:
    """Write the public files and `run.json`. The same frames always give the same bytes."""
    root = plan.output
    frames = layout.complete_frames(root)
    counts, full = FrameCounts(), AnswerTally()
    with (
        durable.replacing(root / layout.CASES) as cases,
        durable.replacing(root / layout.LABELS) as labels,
    ):
        for fold, truth in _in_folds(root, frames):
            cases.writelines(map(durable.json_line, truth.case_rows()))
            labels.writelines(map(durable.json_line, truth.label_rows()))
            counts.add(truth)
            for question in truth.answered:
                full.add(_prompt(question), fold, str(question.answer))
    balanced = _write_balanced_split(root, frames, full)

    still_failed = {index: failures[index] for index in sorted(failures.keys() - set(frames))}
    summary = counts.summary(plan.identity, still_failed, full, balanced)
    record = RunRecord(
        groundqa_version=__version__,
        generation=plan.spec.model_dump(),
        identity=plan.identity,
        warnings=plan.warnings,
        summary=summary,
    )
    durable.write_json(root / layout.RUN_RECORD, record.model_dump())
    return summary


def _write_balanced_split(root: Path, frames: list[int], full: AnswerTally) -> AnswerTally:
    sampler, balanced = BalancedSampler(full), AnswerTally()
    with durable.replacing(layout.split_path(root, "balanced")) as split:
        for fold, truth in _in_folds(root, frames):
            for question in truth.answered:
                prompt, answer = _prompt(question), str(question.answer)
                if sampler.keeps(prompt, answer, question.id):
                    split.write(f"{question.id}\n".encode())
                    balanced.add(prompt, fold, answer)
    return balanced


def _in_folds(root: Path, frames: list[int]) -> Iterator[tuple[int, GroundTruth]]:
    """Folds are runs of neighbouring frames, since neighbours share their answers."""
    for position, index in enumerate(frames):
        yield position * FOLDS // len(frames), read_ground_truth(root, index)


def _prompt(question: QuestionRecord) -> Prompt:
    return Prompt(question.family, question.question, tuple(question.choices))
