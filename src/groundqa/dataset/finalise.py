"""Gathering every complete frame into the dataset's public files."""

import pickle
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from io import BufferedRandom
from pathlib import Path
from tempfile import TemporaryFile

from groundqa import __version__
from groundqa.dataset import layout
from groundqa.dataset.balance import BalancedSampler, Group, tally_of
from groundqa.dataset.blocks import Block, read_blocks
from groundqa.dataset.edits import replacing_lists
from groundqa.dataset.identity import RunIdentity
from groundqa.dataset.object_map import lapsed_verdicts
from groundqa.dataset.place_split import recorded_split, split_by_place
from groundqa.dataset.summary import FrameCounts, RunRecord, RunSummary
from groundqa.errors import InputError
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
    summary = counts.summary(identity, still_failed, tally_of(full), tally_of(balanced))
    with suppress(InputError):  # mapping reports a damaged file, which must not stop publishing
        summary.lapsed_verdicts = len(lapsed_verdicts(root))
    # A split that was made by the command must follow the cases too.
    if test_share := spec.test_share or ((earlier := recorded_split(root)) and earlier.test_share):
        summary.place_split = split_by_place(root, test_share)
        if problem := summary.place_split.problem:
            warnings = [*warnings, f"the dataset cannot be split by place: {problem}"]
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
) -> tuple[FrameCounts, Counter[Group]]:
    """Write the three lists, and remove the mirrored pictures that no twin shows any more."""
    counts, groups = FrameCounts(), Counter[Group]()
    unused = {f"assets/{path.name}" for path in root.glob(f"assets/frame-*{layout.MIRRORED}.jpg")}
    with ExitStack() as stack:
        files = {name: stack.enter_context(durable.replacing(root / name)) for name in layout.LISTS}
        for block in blocks:
            counts.update(block.counts)
            for name, file in files.items():
                file.write(block.rows[name].encode())
            groups.update(block.groups[place] for _, place in block.cases)
            unused.difference_update(block.twin_images)
            pickle.dump((block.groups, block.cases), notes)
    for image in unused:
        (root / image).unlink(missing_ok=True)
    return counts, groups


def _write_balanced_split(
    root: Path, notes: BufferedRandom, full: Counter[Group]
) -> Counter[Group]:
    sampler, balanced = BalancedSampler(full), Counter[Group]()
    with durable.replacing(layout.split_path(root, "balanced")) as split:
        while notes.peek():
            groups, cases = pickle.load(notes)
            for ids, place in cases:
                if sampler.keeps(groups[place], ids[0]):
                    split.writelines(f"{case_id}\n".encode() for case_id in ids)
                    balanced[groups[place]] += 1
    return balanced
