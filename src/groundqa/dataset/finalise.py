"""Gathering every complete frame into the dataset's public files."""

import pickle
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from io import BufferedRandom
from pathlib import Path
from tempfile import TemporaryFile

from groundqa import __version__
from groundqa.dataset import layout
from groundqa.dataset.balance import AnswerTally, BalancedSampler
from groundqa.dataset.blocks import Block, read_blocks
from groundqa.dataset.edits import replacing_lists
from groundqa.dataset.identity import RunIdentity
from groundqa.dataset.summary import FrameCounts, RunRecord, RunSummary
from groundqa.files import durable
from groundqa.spec import RunSpec


def finalise(
    root: Path,
    spec: RunSpec,
    identity: RunIdentity,
    warnings: list[str],
    failures: Mapping[int, str],
) -> RunSummary:
    """Write the public files and `run.json`. The same frames always give the same bytes."""
    frames, recording = layout.complete_frames(root), Path(spec.recording).name
    # The split needs a second pass. Notes on disk spare it the audit, and keep memory flat.
    with replacing_lists(root), TemporaryFile(dir=root) as notes:
        counts, full = _write_lists(root, read_blocks(root, recording, frames), notes)
        notes.seek(0)
        balanced = _write_balanced_split(root, notes, full)
    still_failed = {index: failures[index] for index in sorted(failures.keys() - set(frames))}
    summary = counts.summary(identity, still_failed, full, balanced)
    record = RunRecord(
        groundqa_version=__version__,
        generation=spec.model_dump(),
        identity=identity,
        warnings=warnings,
        summary=summary,
    )
    durable.write_json(root / layout.RUN_RECORD, record.model_dump())
    return summary


def _write_lists(
    root: Path, blocks: Iterable[Block], notes: BufferedRandom
) -> tuple[FrameCounts, AnswerTally]:
    counts, tally = FrameCounts(), AnswerTally()
    with ExitStack() as stack:
        files = {name: stack.enter_context(durable.replacing(root / name)) for name in layout.LISTS}
        for block in blocks:
            counts.update(block.counts)
            for name, file in files.items():
                file.write(block.rows[name].encode())
            for label, times in Counter(label for _, label in block.cases).items():
                tally.add(*block.labels[label], times)
            pickle.dump((block.labels, block.cases), notes)
    return counts, tally


def _write_balanced_split(root: Path, notes: BufferedRandom, full: AnswerTally) -> AnswerTally:
    sampler, balanced = BalancedSampler(full), AnswerTally()
    with durable.replacing(layout.split_path(root, "balanced")) as split:
        while notes.peek():
            labels, cases = pickle.load(notes)
            for case_id, label in cases:
                prompt, answer = labels[label]
                if sampler.keeps(prompt, answer, case_id):
                    split.write(f"{case_id}\n".encode())
                    balanced.add(prompt, answer)
    return balanced
