"""The second step: ask the model, and keep each reply as soon as it is paid for."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, groupby, islice
from pathlib import Path

import cv2
import numpy as np

from groundqa.chat.catalog import is_local
from groundqa.chat.client import MAX_WAIT_S, RateLimited, RequestRefused, TooManyImages, Unreachable
from groundqa.chat.points import shrunk_size
from groundqa.chat.reply import Reply
from groundqa.dataset.cases import MAX_IMAGES
from groundqa.errors import FrameError, InputError, Outage
from groundqa.files.images import decode_image, encode_jpeg
from groundqa.redaction import without_addresses
from groundqa.remote_calls import awaiting
from groundqa.scoring import store
from groundqa.scoring.answerers import Answerer
from groundqa.scoring.latency import Turns
from groundqa.scoring.questions import Question
from groundqa.scoring.store import Manifest, ReplySlot, StoredReply
from groundqa.scoring.summary import Summary, score_evaluation

MAX_IMAGE_BYTES = 32 << 20
OUTAGE_IMAGES = 3  # failures on this many images in a row may be the endpoint's
_SEARCHED_FOR_A_REPLY = 5000  # requests


@dataclass(frozen=True)
class _Request:
    question: Question
    rotation: int
    slot: ReplySlot
    position: int  # in the order of asking
    is_timed: bool


_Batch = list[_Request]


class _FailureStreak:
    """In the order of asking: failures take longest, so they arrive together in any case."""

    def __init__(self) -> None:
        self._last_replied = -1
        self._failed: list[_Request] = []

    def note_reply(self, request: _Request) -> None:
        self._last_replied = max(self._last_replied, request.position)

    def note_failure(self, request: _Request) -> int:
        """Returns how many images have failed since the last request that got a reply."""
        self._failed = [r for r in (*self._failed, request) if r.position > self._last_replied]
        return len({failed.question.image for failed in self._failed})


def answer_and_score(
    folder: Path,
    answerer: Answerer,
    *,
    concurrency: int = 1,
    turns: Turns | None = None,
    on_progress: Callable[[], None] = lambda: None,
) -> Summary:
    """Finish a planned evaluation. Raises Outage if the model could not be asked every case."""
    outage = None
    with store.alone_in(folder):
        try:
            answer_chunks(
                folder,
                store.read_manifest(folder).chunks,
                answerer,
                concurrency=concurrency,
                turns=turns,
                record_outages=True,
                on_progress=on_progress,
            )
        except Outage as error:
            outage = error
        summary = score_evaluation(folder)
    if outage and (summary.missing or isinstance(outage, Unreachable)):
        answered = summary.total - summary.missing - summary.errored
        raise Outage(
            f"{outage}; {answered} of {summary.total} cases are answered and kept, "
            "so run the same command again to go on",
            retry_after_s=outage.retry_after_s,
        )
    return summary


def answer_chunks(
    folder: Path,
    chunks: Iterable[int],
    answerer: Answerer,
    *,
    concurrency: int = 1,
    turns: Turns | None = None,
    record_outages: bool = False,
    on_progress: Callable[[], None] = lambda: None,
) -> None:
    """Make the chunks' requests that have no reply yet, those that errored before included.

    Any number of processes may do so at once, and any may be killed. An Outage is raised and
    leaves no mark, so that a job can wait. With `record_outages` the case is stored as errored
    instead, until it is plain that the endpoint is down. With `turns`, the sampled cases are asked
    alone and timed. Once the model refuses a case for its number of images, no case with as many is
    asked.

    `on_progress` is called once for each request that is settled, now or earlier, and may raise to
    stop the work. However this ends, replies that are on their way are awaited and kept.
    """
    manifest = store.read_manifest(folder)
    asker = _Asker(folder, manifest, answerer, turns, record_outages)
    errored: list[_Request] = []

    def never_asked() -> Iterator[_Request]:
        for request in _requests(folder, manifest, chunks, timing=turns is not None):
            if (stored := request.slot.read()) is None:
                yield request
            elif stored.error:
                errored.append(request)
            else:
                on_progress()

    streak, batches = _FailureStreak(), _batches(never_asked(), answerer.batch_size, manifest)
    with ThreadPoolExecutor(concurrency) as pool:
        for request, outage in _as_answered(pool, batches, asker.ask, concurrency):
            if outage is None:
                streak.note_reply(request)
                on_progress()
                continue
            errored.append(request)
            if streak.note_failure(request) >= OUTAGE_IMAGES:
                if is_endpoints_fault(outage) or not asker.still_answers():
                    raise outage
                streak = _FailureStreak()
        # Failures get one more turn, last, so that cases which always fail hold up no others.
        failed: list[_Request] = []
        for request, outage in _as_answered(pool, ([r] for r in errored), asker.ask, concurrency):
            failed += [request] if outage and not is_endpoints_fault(outage) else []
            on_progress()
    if failed and asker.still_answers():
        _count_failed_run(failed)


def stored_replies(
    folder: Path, chunk: int, manifest: Manifest | None = None
) -> list[StoredReply | None]:
    """What is kept for each of the chunk's requests."""
    requests = _requests(folder, manifest or store.read_manifest(folder), [chunk])
    return [request.slot.read() for request in requests]


def is_endpoints_fault(outage: Outage) -> bool:
    """Whether any other request would have fared the same."""
    return isinstance(outage, Unreachable | RateLimited) or outage.retry_after_s is not None


def _count_failed_run(requests: Iterable[_Request]) -> None:
    for request in requests:
        if error := request.slot.read():
            error.failed_runs = 1 + (error.failed_runs or 0)
            request.slot.write(error)


def _requests(
    folder: Path, manifest: Manifest, chunks: Iterable[int], *, timing: bool = False
) -> Iterator[_Request]:
    """A timed case goes before the others about its image, while the image is new to the model."""
    positions, timed = count(), set(manifest.timed_cases if timing else ())
    for chunk in chunks:
        by_image: dict[str, list[Question]] = defaultdict(list)
        for question in store.read_chunk(folder, manifest, chunk):
            by_image[question.image].append(question)
        for alike in by_image.values():
            for question in sorted(alike, key=lambda q: (q.id not in timed, q.images[:-1])):
                for rotation in range(len(question.prompts)):
                    slot = ReplySlot(folder, question, rotation)
                    is_timed = question.id in timed and rotation == 0
                    yield _Request(question, rotation, slot, next(positions), is_timed)


def _batches(requests: Iterator[_Request], size: int, manifest: Manifest) -> Iterator[_Batch]:
    """Runs of requests that show the same images. A timed one has a batch to itself."""
    runs = groupby(
        requests, lambda r: (r.is_timed, manifest.setup.blind or r.question.hashed_images)
    )
    for (is_timed, _), alike in runs:
        while batch := list(islice(alike, 1 if is_timed else size)):
            yield batch


def _as_answered(
    pool: ThreadPoolExecutor,
    batches: Iterator[_Batch],
    ask: Callable[[_Batch], Outage | None],
    concurrency: int,
) -> Iterator[tuple[_Request, Outage | None]]:
    """Only what can start at once is submitted, so stopping leaves nothing queued."""
    running: dict[Future[Outage | None], _Batch] = {}
    while True:
        for batch in islice(batches, concurrency - len(running)):
            running[pool.submit(ask, batch)] = batch
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield from ((request, future.result()) for request in running.pop(future))


@dataclass
class _Asker:
    """Sends requests and stores what comes back. Threads share one."""

    folder: Path
    manifest: Manifest
    answerer: Answerer
    turns: Turns | None
    record_outages: bool
    max_images: int = MAX_IMAGES  # later chunks are read without the cases that have more

    def ask(self, batch: _Batch) -> Outage | None:
        if len(batch[0].question.images) > self.max_images:
            return None
        try:
            replies, was_alone = self._send(batch)
        except TooManyImages as refusal:
            self._note_image_limit(refusal)
        except RequestRefused as refusal:
            _record_failure(batch, refusal)
        except Outage as outage:
            is_down = isinstance(outage, Unreachable) or (outage.retry_after_s or 0) > MAX_WAIT_S
            if is_down or not self.record_outages:
                raise
            _record_failure(batch, outage)
            return outage
        else:
            for request, reply in zip(batch, replies, strict=True):
                request.slot.write(_stored(request, reply, was_alone=was_alone))
        return None

    def still_answers(self) -> bool:
        """Whether the model answers a request that it has answered before. No reply is kept."""
        requests = _requests(self.folder, self.manifest, self.manifest.chunks)
        for request in islice(requests, _SEARCHED_FOR_A_REPLY):
            if (stored := request.slot.read()) and not stored.error:
                try:
                    return bool(self._send([request]))
                except (Outage, RequestRefused):
                    return False
        return False

    def _send(self, batch: _Batch) -> tuple[list[Reply], bool]:
        """The replies, and whether no other request was under way."""
        setup = self.manifest.setup
        shown = [] if setup.blind else batch[0].question.hashed_images
        images = [_planned_image(self.manifest.dataset.path, *image) for image in shown]
        if setup.max_pixels:
            images = [shrunk(image, setup.max_pixels) for image in images]
        prompts = [request.question.prompts[request.rotation] for request in batch]
        with _turn(self.turns, setup.model, alone=batch[0].is_timed) as was_alone:
            return self.answerer.answer(prompts, images, setup.max_tokens), was_alone

    def _note_image_limit(self, refusal: TooManyImages) -> None:
        said = without_addresses(refusal)
        if all(len(case.images) > refusal.limit for case in store.read_questions(self.folder)):
            raise InputError(
                f"every case has more images than the {refusal.limit} that the model takes; raise "
                f"its limit (in vLLM, with --limit-mm-per-prompt) or choose other cases: {said}"
            )
        store.note_image_limit(self.folder, refusal.limit, said)
        self.max_images = min(self.max_images, refusal.limit)


def _record_failure(batch: _Batch, error: Exception) -> None:
    for request in batch:
        failure = StoredReply(id=request.question.id, error=without_addresses(error))
        before = request.slot.read() or failure
        failure.received_at, failure.failed_runs = round(time.time(), 3), before.failed_runs
        if isinstance(error, RequestRefused):
            failure.refusals = 1 + (before.refusals or 0)
        request.slot.write(failure)


def _stored(request: _Request, reply: Reply, *, was_alone: bool) -> StoredReply:
    return StoredReply(
        id=request.question.id,
        text=reply.text,
        truncated=reply.truncated,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        latency_s=round(reply.latency_s, 3) if was_alone else None,
        timed_alone=was_alone,
        model=reply.model,
        received_at=round(time.time(), 3),
    )


@contextmanager
def _turn(turns: Turns | None, model: str, *, alone: bool) -> Iterator[bool]:
    """A job that waits behind a request to a silent endpoint is waiting for that endpoint too."""
    with (
        nullcontext() if is_local(model) else awaiting(f"the model {model}"),
        turns.take(alone=alone) if turns else nullcontext(False) as is_alone,
    ):
        yield is_alone


@lru_cache(maxsize=2 * MAX_IMAGES)
def shrunk(encoded: bytes, max_pixels: int) -> bytes:
    try:
        image = decode_image(encoded)
    except FrameError as error:
        raise RequestRefused(str(error)) from None
    size_wh = image.shape[1], image.shape[0]
    if (smaller_wh := shrunk_size(size_wh, max_pixels)) == size_wh:
        return encoded
    return encode_jpeg(
        np.asarray(cv2.resize(image, smaller_wh, interpolation=cv2.INTER_AREA), np.uint8)
    )


def read_image(dataset: Path, image: str, sha256: str) -> bytes | None:
    """The image as it was when the evaluation was planned, or None if it is that no more."""
    try:
        with (dataset / image).open("rb") as file:
            encoded = file.read(MAX_IMAGE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return encoded if hashlib.sha256(encoded).hexdigest() == sha256 else None


def _planned_image(dataset: Path, image: str, sha256: str) -> bytes:
    if (encoded := read_image(dataset, image, sha256)) is not None:
        return encoded
    path = dataset / image
    if path.is_file() and path.stat().st_size > MAX_IMAGE_BYTES:
        raise RequestRefused(f"{image} is over {MAX_IMAGE_BYTES >> 20} MB; shrink it")
    raise InputError(f"{path} changed or vanished during the evaluation; start it again")
