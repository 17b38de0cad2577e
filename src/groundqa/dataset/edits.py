"""Where someone has edited a dataset's lists since they were made from its audit."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from groundqa import steps
from groundqa.dataset import layout
from groundqa.dataset.cases import Case, iter_cases
from groundqa.dataset.evidence import frame_index_of, is_record_of, read_audit
from groundqa.dataset.label_accuracy import record_draws
from groundqa.dataset.records import GroundTruth, read_record
from groundqa.dataset.summary import RunRecord
from groundqa.errors import InputError
from groundqa.files import durable

TO_DROP_EDITS = f"to drop the edits, delete {layout.CASES} and generate again"

# The digest of the latest lists known to be unedited. While a run is under way the audit moves on
# and the lists do not, so comparing the two would show edits that nobody made.
_UNEDITED = f"{layout.AUDIT}/.unedited"
_BEING_REPLACED = b"being replaced"


def cases_by_image(cases: Iterable[Case]) -> defaultdict[str, list[Case]]:
    """By their frame's picture, where a twin is beside its original."""
    by_image = defaultdict(list)
    for case in cases:
        by_image[case.frame_image].append(case)
    return by_image


def frame_edits(cases: Sequence[Case], audit: GroundTruth) -> Iterator[str]:
    """Each way in which a picture's cases are not its audit's, in words."""
    records = {record.id: record for record in audit.answered}
    for case in cases:
        if not (record := records.pop(case.id, None)):
            yield f"{case.id!r} has no audit record"
        elif not is_record_of(case, record):
            yield f"{case.id!r} differs from its audit record"
    yield from (f"{case_id!r} is missing from {layout.CASES}" for case_id in records)


def prepare_to_replace_lists(root: Path) -> None:
    """Refuse a run that would undo someone's edits, and keep the reviewed sample through one.

    Call it before the run changes any frame.
    """
    if digest := check_unedited(root):
        if _noted_digest(root) not in (digest, _BEING_REPLACED):
            durable.write_bytes(root / _UNEDITED, digest)
        record_draws(root)


def check_unedited(root: Path) -> bytes | None:
    """Refuse a run on lists that someone has edited. Return their digest, if there are lists."""
    if not all((root / name).is_file() for name in (layout.CASES, layout.LABELS)):
        return None
    digest = _digest(root)
    if _noted_digest(root) not in (digest, _BEING_REPLACED) and (edit := _first_edit(root)):
        raise InputError(
            f"the lists of {root.name} were edited ({edit}), and a run would write them anew; "
            f"choose another `output` and merge the two, or, {TO_DROP_EDITS}",
            code="cannot_resume",
            field="output",
        )
    return digest


def _noted_digest(root: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return (root / _UNEDITED).read_bytes()
    return None


@contextmanager
def replacing_lists(root: Path) -> Iterator[None]:
    """Whatever the block leaves, even if it is killed, is no edit."""
    durable.write_bytes(root / _UNEDITED, _BEING_REPLACED)
    yield
    durable.write_bytes(root / _UNEDITED, _digest(root))


def _first_edit(root: Path) -> str | None:
    try:
        by_image = cases_by_image(iter_cases(root, generated=True, files_checked=False))
    except InputError:
        return None  # damaged lists are made again from the audit
    for image, cases in steps.counted("Comparing the lists with the audit", by_image.items()):
        # A frame that is to be made again has no audit.
        if audit := read_audit(root, image)[0]:
            if edit := next(frame_edits(cases, audit), None):
                return edit
        elif frame_index_of(image) is None:
            return f"{cases[0].id!r} was added"
    with suppress(InputError):
        written = read_record(RunRecord, root / layout.RUN_RECORD).summary.accepted_question_count
        if (removed := written - sum(map(len, by_image.values()))) > 0:
            return f"{removed} of the cases were removed"
    return None


def _digest(root: Path) -> bytes:
    digests = []
    for name in (layout.CASES, layout.LABELS):
        with (root / name).open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return " ".join(digests).encode()
