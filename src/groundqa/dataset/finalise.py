"""Gathering every complete frame into the dataset's public files."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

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
    # The split needs a second pass. Notes on disk spare it the audit, and keep memory flat.
    with TemporaryFile(dir=root) as notes:
        with (
            durable.replacing(root / layout.CASES) as cases,
            durable.replacing(root / layout.LABELS) as labels,
        ):
            for fold, truth in _in_folds(root, frames):
                cases.writelines(map(durable.json_line, truth.case_rows()))
                labels.writelines(map(durable.json_line, truth.label_rows()))
                counts.add(truth)
                answers = [(_prompt(q), fold, str(q.answer), q.id) for q in truth.answered]
                for prompt, _, answer, _ in answers:
                    full.add(prompt, fold, answer)
                notes.write(durable.json_line(answers))
        notes.seek(0)
        balanced = _write_balanced_split(root, map(json.loads, notes), full)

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


def _write_balanced_split(root: Path, notes: Iterable[list[Any]], full: AnswerTally) -> AnswerTally:
    sampler, balanced = BalancedSampler(full), AnswerTally()
    with durable.replacing(layout.split_path(root, "balanced")) as split:
        for (family, question, choices), fold, answer, case_id in chain.from_iterable(notes):
            prompt = Prompt(family, question, tuple(choices))
            if sampler.keeps(prompt, answer, case_id):
                split.write(f"{case_id}\n".encode())
                balanced.add(prompt, fold, answer)
    return balanced


def _in_folds(root: Path, frames: list[int]) -> Iterator[tuple[int, GroundTruth]]:
    """Folds are runs of neighbouring frames, since neighbours share their answers."""
    for position, index in enumerate(frames):
        yield position * FOLDS // len(frames), read_ground_truth(root, index)


def _prompt(question: QuestionRecord) -> Prompt:
    return Prompt(question.family, question.question, tuple(question.choices))
