"""When an evaluation goes on from its stored replies, and when it asks again.

A round is one asking of every case, kept as a whole evaluation in a folder of its own, so the
replies of two rounds never mix. A server keeps rounds side by side. The command has one folder:

FOLDER/            the last round that ran to its end
FOLDER/next/       a round that is under way, or was interrupted
FOLDER/earlier/    the rounds that were replaced, by date
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from groundqa.errors import InputError
from groundqa.files.durable import sync_folder
from groundqa.scoring import store
from groundqa.scoring.summary import MAX_UNANSWERED_SHARE, Summary

NEXT = "next"
EARLIER = "earlier"
_ARRIVING = ".arriving"  # the next round, while its files move into place
_SCORES = (store.RESULTS, store.SHEET, store.SUMMARY, store.REPORT)
_PARTS = (store.QUESTIONS, store.REPLIES, store.MASKS, *_SCORES)


@dataclass(frozen=True)
class ReusePolicy:
    """By default an unfinished round resumes, and a finished one is asked again."""

    fresh: bool = False  # go on from no round
    reuse: bool = False  # go on from the last finished round

    def __post_init__(self) -> None:
        if self.fresh and self.reuse:
            raise InputError("`fresh` asks every case again and `reuse` does not; give only one")

    def round_to_continue(self, rounds: Sequence[Path], weights: str | None) -> Path | None:
        """Choose among the folders, oldest first, or return None if a new round is needed.

        `weights` is what `Answerer.weights` says now.
        """
        rounds = [folder for folder in rounds if store.is_evaluation(folder)]
        if self.fresh or not rounds:
            return None
        if self.reuse:
            return next(filter(is_finished, reversed(rounds)), rounds[-1])
        last = rounds[-1]
        planned_with = store.read_manifest(last).weights
        if not is_finished(last):
            return None if weights and planned_with not in (None, weights) else last
        scores = _scores(last)
        is_same = scores and planned_with == weights and scores.model_versions == [weights]
        return last if is_same else None


def is_finished(folder: Path) -> bool:
    """Whether the round has ever had all the replies that the model will give, or nearly all."""
    if store.read_manifest(folder).was_finished:
        return True
    scores = _scores(folder)
    if scores is None or scores.missing or scores.errored == scores.total:
        return False
    return not scores.incomplete or _lacks_only_refused_cases(folder, scores.total)


def _lacks_only_refused_cases(folder: Path, total: int) -> bool:
    """Such cases never get a reply, so resuming would report the stored replies for ever.

    A refusal is about its case if it was repeated, or if the model went on to reply to another.
    A server's error is, once two runs have met it while the model answered another case.
    """
    last_reply_at, errors = 0.0, []
    try:
        for question in store.read_questions(folder):
            slots = (store.ReplySlot(folder, question, at) for at in range(len(question.prompts)))
            for reply in filter(None, (slot.read() for slot in slots)):
                if reply.error:
                    errors.append(reply)
                else:
                    last_reply_at = max(last_reply_at, reply.received_at or 0)
    except InputError:  # it was killed while it was planned again
        return False

    def is_settled(error: store.StoredReply) -> bool:
        is_repeated = max(error.refusals or 0, error.failed_runs or 0) > 1
        return is_repeated or bool(error.refusals and (error.received_at or 0) < last_reply_at)

    unsettled = {error.id for error in errors if not is_settled(error)}
    return len(unsettled) <= MAX_UNANSWERED_SHARE * total


def _scores(folder: Path) -> Summary | None:
    path = folder / store.SUMMARY
    return store.read_document(path, Summary) if path.is_file() else None


def numbered_rounds(first: Path) -> list[Path]:
    """The rounds that lie side by side as FIRST, FIRST.2, FIRST.3 and so on, oldest first."""
    return sorted(filter(store.is_evaluation, first.parent.glob(f"{first.name}*")), key=round_of)


def choose_numbered_round(first: Path, policy: ReusePolicy, weights: str | None) -> Path:
    """The folder to ask into: one of the `numbered_rounds`, or the one that follows them."""
    if not (rounds := numbered_rounds(first)):
        return first
    following = first.with_suffix(f".{round_of(rounds[-1])[1] + 1}")
    return policy.round_to_continue(rounds, weights) or following


def round_of(folder: Path) -> tuple[Path, int]:
    """The first round's folder and this one's number, for one of the `numbered_rounds`."""
    number = folder.suffix[1:]
    return (folder.with_suffix(""), int(number)) if number.isdecimal() else (folder, 1)


@contextmanager
def round_within(folder: Path, policy: ReusePolicy, weights: str | None) -> Iterator[Path]:
    """Hold the evaluation in `folder`, and give the folder to ask into: itself, or its `next`."""
    pending = folder / NEXT
    if not any(map(store.is_evaluation, (folder, pending, folder / _ARRIVING))):
        yield folder
        return
    with store.alone_in(folder):
        if not store.is_evaluation(folder):
            _finish_replacing(folder)
        chosen = policy.round_to_continue([folder, pending], weights)
        if chosen is None and pending.exists():
            pending.rename(_new_archive(folder))
        yield chosen or pending


def replace_with_next(folder: Path) -> None:
    """Put the next round in the folder's place, and keep the one that was there under `earlier`.

    The manifest leaves first and arrives last, so a crash never leaves a mixture that can be
    scored. `round_within` finishes the move.
    """
    archive = _new_archive(folder)
    archive.mkdir()
    _move([store.MANIFEST], folder, archive)
    _finish_replacing(folder)


def _finish_replacing(folder: Path) -> None:
    arriving = folder / _ARRIVING
    if store.is_evaluation(folder / NEXT):
        _move(_PARTS, folder, max((folder / EARLIER).glob("[0-9]*"), default=_new_archive(folder)))
        shutil.rmtree(arriving, ignore_errors=True)  # what a crash left of an earlier move
        (folder / NEXT).rename(arriving)
    _move([*_PARTS, store.MANIFEST], arriving, folder)
    shutil.rmtree(arriving)


def _new_archive(folder: Path) -> Path:
    (folder / EARLIER).mkdir(exist_ok=True)
    return folder / EARLIER / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"


def _move(names: Sequence[str], source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for name in names:
        with suppress(FileNotFoundError):
            (source / name).rename(target / name)
    sync_folder(target)
    sync_folder(source)
