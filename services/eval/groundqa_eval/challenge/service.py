"""Scoring uploaded files. The score is kept, and the files are not."""

from collections.abc import Sequence
from pathlib import Path

from starlette.datastructures import UploadFile

from groundqa.challenge.scoring import score_run
from groundqa.errors import blaming
from groundqa.ticks.archive import ArchiveLimits, unpack_log
from groundqa_eval.challenge.schemas import ChallengeScore
from groundqa_eval.tick_logs.shelf import Shelf
from groundqa_eval.tick_logs.transfer import (
    errors_without_folders,
    name_of_several,
    plain_name,
    save,
    without_folders,
)

MAX_FORM_BYTES = 256 << 20

_SUMMARY_KEYS = ("points", "max_points", "unanswered", "truth_questions")


class ScoreShelf(Shelf):
    kind = "challenge-scores"


def store(
    shelf: Shelf, name: str, gt: UploadFile, pred: Sequence[UploadFile], logs: Sequence[Path]
) -> ChallengeScore:
    """`logs` are folders that the server already holds."""
    with shelf.draft() as scratch:
        hidden = (scratch / "gt", scratch / "pred", *logs)
        with errors_without_folders(*hidden):
            truth = save(gt, scratch / "gt" / plain_name(gt))
            with blaming("pred"):
                paths = [*logs, *_save_predictions(shelf, pred, scratch / "pred")]
            score = score_run(truth, paths).to_json()
    for key in ("warnings", "cautions"):
        score[key] = [without_folders(message, *hidden) for message in score[key]]
    for table, key in (("unmatched", "place"), ("rival_files", "file")):
        for row in score[table]:
            row[key] = without_folders(row[key], *hidden)
    name = name or name_of_several([plain_name(upload) for upload in pred])
    totals = {key: score[key] for key in _SUMMARY_KEYS}
    summary = {"name": name, "warnings": score["cautions"], **totals}
    with shelf.draft() as draft:
        return show(shelf, shelf.keep(draft, summary, {"score": score}))


def show(shelf: Shelf, id: str) -> ChallengeScore:
    return ChallengeScore.model_validate(shelf.details(id))


def _save_predictions(shelf: Shelf, uploads: Sequence[UploadFile], folder: Path) -> list[Path]:
    """Files keep their names, which may say the scene; several are told apart by number."""
    paths = []
    for number, upload in enumerate(uploads, 1):
        path = folder.joinpath(str(number) if len(uploads) > 1 else "", plain_name(upload))
        is_zip = upload.file.read(4) == b"PK\x03\x04"
        upload.file.seek(0)
        if is_zip:
            path = path.with_suffix("")
            limits = ArchiveLimits(expanded_bytes=MAX_FORM_BYTES // len(uploads))
            unpack_log(upload.file, path, limits, answers_only=True, check_room=shelf.room().take)
        else:
            save(upload, path)
        paths.append(path)
    return paths
