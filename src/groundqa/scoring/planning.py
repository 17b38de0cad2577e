"""The first step: fix what will be asked, and divide it into chunks."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate, islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any

from pydantic_core import from_json, to_json

from groundqa import steps
from groundqa.chat.catalog import Prices
from groundqa.dataset import layout
from groundqa.dataset.cases import Case, Point, iter_cases, split_files
from groundqa.dataset.prompts import image_size, prompt_for_case
from groundqa.errors import FrameError, InputError
from groundqa.files.durable import json_line, replacing, write_bytes, write_json
from groundqa.scoring import store
from groundqa.scoring.latency import sample_cases
from groundqa.scoring.predictions import read_predictions
from groundqa.scoring.questions import question_of, read_question
from groundqa.scoring.rounds import is_finished
from groundqa.scoring.store import DatasetRecord, Manifest, ReplySlot, Setup
from groundqa.scoring.targets import decode_target

CHUNK_CASES = 32
# What makes two cases the same test. Where a case is from plays no part.
_IDENTITY = {"id", "image", "image_sha256", "question", "choices", "answer"}
_IDENTITY |= {"earlier_images", "unit", "mask_sha256"}
_UNSTATED = {"earlier_images": [], "size_wh": (0, 0)}  # as is any other key that is None


def default_folder(home: Path, dataset: Path, split: str | None, setup: Setup, source: str) -> Path:
    """The same request gives the same folder, beside the dataset's other evaluations.

    `source` tells apart models of one name: an endpoint's URL, or a predictions file's hash.
    """
    # The key is spelled out, so that a field added to Setup cannot orphan replies already paid for.
    key: list[Any] = [
        setup.model,
        setup.served_as,
        setup.blind,
        setup.circular,
        setup.max_tokens,
        source,
    ]
    key += [setup.prompt, sorted(setup.request.items())] if setup.prompt or setup.request else []
    # A new convention changes only the point cases' prompts, so a model keeps its other replies.
    key += [setup.points] if setup.predictions and setup.points else []
    key += [setup.max_pixels] if setup.max_pixels else []
    words = [setup.model.rpartition("/")[2], "blind" * setup.blind, "circular" * setup.circular]
    return dataset_folder(home, dataset, split) / _folder_name(words, key)


def dataset_folder(home: Path, dataset: Path, split: str | None) -> Path:
    """The folder of the leaderboard of these cases, and by default of their evaluations."""
    dataset = dataset.resolve()
    split = split and ",".join(sorted({name.strip() for name in split.split(",")}))
    return home / "evals" / _folder_name([dataset.name, split or ""], [str(dataset), split])


def _folder_name(words: list[str], key: list[Any]) -> str:
    readable = re.sub(r"[^A-Za-z0-9]+", "-", " ".join(word[:40] for word in words)).strip("-")
    return f"{readable or 'x'}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:10]}"


def plan_evaluation(
    folder: Path,
    dataset: Path,
    setup: Setup,
    *,
    split: str | None = None,
    generated_labels: bool = False,
    predictions: Path | None = None,
    prices: Prices | None = None,
    weights: str | None = None,
    chunk_cases: int = CHUNK_CASES,
) -> Manifest:
    """Check the dataset and write the questions. The folder's stored replies are reused."""
    earlier = earlier_manifest(folder, setup)
    file_sha256 = lru_cache(maxsize=256)(lambda name: store.file_sha256(f"{dataset}/{name}"))
    fingerprint, labels_fingerprint = hashlib.sha256(), hashlib.sha256()
    masks: dict[str, Path] = {}
    case_count = request_count = stray = 0
    with ExitStack() as scratch:
        questions = scratch.enter_context(TemporaryFile())
        for case in iter_cases(dataset, split, generated=generated_labels):
            row = _row(dataset, case, setup, file_sha256)
            questions.write(_line(row))
            case_count, request_count = case_count + 1, request_count + len(row["prompts"])
            fingerprint.update(json_line({key: row[key] for key in _IDENTITY & row.keys()}))
            labels_fingerprint.update(_label_line(case))
            if isinstance(case.answer, Point):
                masks[row["mask_sha256"]] = dataset / case.answer.mask
        # A damaged mask is refused before any request.
        for path in steps.counted("Checking the masks", masks.values()):
            _check_decodes(path)
        if not case_count:
            raise InputError(f"{dataset} has no cases to evaluate; generate some, or drop --split")
        if predictions:
            answers, stray = read_predictions(predictions, (row["id"] for row in _rows(questions)))
            answered = (row | {"prediction": answers[row["id"]]} for row in _rows(questions))
            with_answers = scratch.enter_context(TemporaryFile())
            with_answers.writelines(map(_line, answered))
            questions = with_answers
        questions.seek(0)
        starts = accumulate(map(len, questions), initial=0)
        offsets = list(islice(starts, 0, case_count, chunk_cases))
        rows = steps.counted("Looking for stored replies", _rows(questions), case_count)
        reused, oldest = _reusable(folder, rows if earlier and request_count else ())
        shown = ((row["id"], row["image_sha256"]) for row in _rows(questions))
        timed_cases = sample_cases(shown, case_count, chunk_cases)
        questions.seek(0)
        manifest = Manifest(
            setup=setup,
            dataset=DatasetRecord(
                path=dataset.resolve(),
                split=split,
                generated_labels=generated_labels,
                fingerprint=fingerprint.hexdigest(),
                labels_fingerprint=labels_fingerprint.hexdigest(),
                sha256=_list_hashes(dataset, split, generated_labels),
            ),
            case_count=case_count,
            request_count=request_count,
            stray_predictions=stray,
            questions_sha256=hashlib.file_digest(questions, "sha256").hexdigest(),
            chunk_cases=chunk_cases,
            chunk_offsets=offsets,
            prices=prices,
            reused=reused,
            oldest_reused_at=oldest,
            timed_cases=timed_cases,
            weights=earlier.weights if earlier else weights,
            was_finished=earlier is not None and is_finished(folder),
        )
        steps.begin("Saving the questions")
        with store.alone_in(folder):
            _write_plan(folder, manifest, questions, masks)
    return manifest


def is_current(record: DatasetRecord) -> bool:
    """Whether the dataset still has the cases and labels that were evaluated."""
    root, split, generated = record.path, record.split, record.generated_labels
    try:
        if record.sha256 == _list_hashes(root, split, generated):
            return True
        stats = map(Path.stat, _lists(root, split, generated))
        stamps = tuple((stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats)
        return record.labels_fingerprint == _labels_fingerprint(root, split, generated, stamps)
    except (InputError, OSError):
        return False


@lru_cache(maxsize=256)
def _labels_fingerprint(root: Path, split: str | None, generated: bool, stamps: object) -> str:
    """Worked out again only when the files' `stamps` change."""
    digest = hashlib.sha256()
    for case in iter_cases(root, split, generated=generated):
        digest.update(_label_line(case))
    return digest.hexdigest()


def _label_line(case: Case) -> bytes:
    return json_line([case.id, case.images, case.question, case.choices, case.answer.value])


def _lists(root: Path, split: str | None, generated: bool) -> list[Path]:
    return [
        root / layout.CASES,
        root / layout.LABELS,
        *split_files(root, split, generated=generated),
    ]


def _list_hashes(root: Path, split: str | None, generated: bool) -> dict[str, str]:
    paths = _lists(root, split, generated)
    return {path.relative_to(root).as_posix(): store.file_sha256(path) for path in paths}


def earlier_manifest(folder: Path, setup: Setup) -> Manifest | None:
    """The folder's manifest, if it has one. A folder that holds anything else is refused."""
    if not store.is_evaluation(folder):
        if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder} holds other files; give an empty or new --output folder")
        return None
    earlier = store.read_manifest(folder)
    free = ("points", "max_pixels") if setup.predictions else ("points",)
    for field, was in earlier.setup:
        if was != (now := getattr(setup, field)) and field not in free:
            raise InputError(
                f"{folder} holds an evaluation whose {field} is {was!r:.80}, not {now!r:.80}; "
                "give another --output folder"
            )
    return earlier


def _row(dataset: Path, case: Case, setup: Setup, sha256: Callable[[str], str]) -> dict[str, Any]:
    """The case as a stored `Question`, less the fields that it has no use for."""
    rotations = len(case.choices) if setup.circular and case.choices else 1
    prompts = [
        prompt_for_case(
            dataset,
            case,
            rotation=rotation,
            blind=setup.blind,
            points=setup.points or "pixels",
            max_pixels=setup.max_pixels,
            template=setup.prompt,
        )
        for rotation in range(0 if setup.predictions else rotations)
    ]
    size_wh = image_size(dataset / case.image) if isinstance(case.answer, Point) else (0, 0)
    row = question_of(case, sha256, size_wh=size_wh).row() | {"prompts": prompts}
    return {key: value for key, value in row.items() if value != _UNSTATED.get(key)}


def _check_decodes(path: Path) -> None:
    try:
        decode_target(path.read_bytes())
    except FrameError as error:
        raise InputError(f"{path}: {error}; restore it or remove its cases") from None


def _rows(spool: IO[bytes]) -> Iterator[dict[str, Any]]:
    spool.seek(0)
    return map(from_json, spool)


def _line(row: dict[str, Any]) -> bytes:
    """Quicker than `json_line`, whose exact spelling only the fingerprints need."""
    return to_json(row, ensure_ascii=True) + b"\n"


def _reusable(folder: Path, rows: Iterable[dict[str, Any]]) -> tuple[int, datetime | None]:
    """How many of the requests have a stored reply, and when the oldest was received."""
    count, oldest = 0, datetime.now(UTC).timestamp()
    for question in map(read_question, rows):
        for rotation in range(len(question.prompts)):
            if (reply := ReplySlot(folder, question, rotation).read()) and not reply.error:
                count, oldest = count + 1, min(oldest, reply.received_at or oldest)
    return count, datetime.fromtimestamp(int(oldest), UTC) if count else None


def _write_plan(
    folder: Path, manifest: Manifest, questions: IO[bytes], masks: dict[str, Path]
) -> None:
    # The manifest goes first, so that a crash leaves a folder that is known to be ours.
    write_json(folder / store.MANIFEST, manifest.model_dump(mode="json"))
    for outdated in (store.SUMMARY, store.RESULTS, store.REPORT):
        (folder / outdated).unlink(missing_ok=True)
    store.forget_image_limit(folder)  # the endpoint may have been started again with a higher one
    for sha256, source in masks.items():
        if (
            not (kept := store.mask_path(folder, sha256)).exists()
            or store.file_sha256(kept) != sha256
        ):
            write_bytes(kept, source.read_bytes())
    questions.seek(0)
    with replacing(folder / store.QUESTIONS) as file:
        copyfileobj(questions, file)
