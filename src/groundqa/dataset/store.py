"""Adding frames to a dataset folder so that no crash, and no second writer, can damage it."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from groundqa.dataset import layout
from groundqa.dataset.cases import rows_of
from groundqa.dataset.edits import prepare_to_replace_lists
from groundqa.dataset.identity import RunIdentity, first_difference
from groundqa.dataset.observations import ObservationHeader, ObservationLost, ObservationStore
from groundqa.dataset.records import FrameMarker, FrameResult, Picture, parse_record, read_record
from groundqa.errors import InputError, blaming
from groundqa.files import durable
from groundqa.files.text import decode_text

_STAGED_IMAGE = "image.jpg"
_STAGED_SLASH = "%"  # other files are staged flat, under their paths in the dataset


class DatasetStore:
    """A frame is staged in a folder of its own attempt, and its marker never arrives early."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.observations = ObservationStore(root)
        self._staging = root / layout.STAGING
        self._writer_note = root / layout.AUDIT / ".writer"

    @contextmanager
    def exclusive(self, identity: RunIdentity) -> Iterator[None]:
        """Hold the dataset for one process. The kernel lets go of it if that process dies."""
        with self._locked():
            if self._writer_note.exists():
                raise InputError(
                    f"{self.root} is being written by a server run "
                    f"({self._writer_note.read_text()}); wait for it or cancel it, "
                    f"or delete {self._writer_note} if that server is gone"
                )
            self._prepare(identity)
            self.sweep_staging()
            yield

    def claim(self, identity: RunIdentity, writer: str) -> None:
        """Hold the dataset for a server run, whose many processes come and go, until `release`."""
        with blaming("output"), self._locked():
            self._prepare(identity)
            self._remove_partials()
            durable.write_text(self._writer_note, writer)

    def release(self, writer: str) -> None:
        with suppress(FileNotFoundError):
            if self._writer_note.read_text() == writer:
                self._writer_note.unlink()

    def check_extendable(self) -> None:
        """Refuse a folder that holds a dataset which no run made."""
        if (self.root / layout.MERGE_RECORD).exists():
            raise InputError(
                f"{self.root.name} is a merged dataset, which no run can extend; "
                "choose another output, and merge again"
            )
        if (self.root / layout.CASES).exists() and not (self.root / layout.AUDIT).is_dir():
            raise InputError(
                f"{self.root} holds a dataset with no audit/ folder, which cannot be resumed "
                "and would be overwritten; choose another output"
            )

    def check_resumable(self, identity: RunIdentity) -> list[int]:
        """Refuse frames that were made otherwise, and list the marked ones that are not whole."""
        frames = layout.complete_frames(self.root)
        damaged = [index for index in frames if not self._is_reusable(index, identity)]
        for index in self.observations.indices():
            with suppress(ObservationLost):
                self._check_made_alike(self.observations.header(index), index, identity)
                break  # every writer has come through this check, so one stands for all
        return damaged

    def identity(self) -> RunIdentity | None:
        """That of the frames which are already here, if any can be read."""
        for index in self.observations.indices():
            with suppress(ObservationLost):
                return self.observations.header(index).identity
        for index in layout.complete_frames(self.root):
            with suppress(InputError, OSError):  # `check_resumable` deals with a damaged one
                if marker := self.marker(index):
                    return marker.identity
        return None

    def unmark_damaged(self, identity: RunIdentity) -> None:
        """Take the marker from each frame that has lost a file, so that it is made again."""
        for index in self.check_resumable(identity):
            (layout.frame_folder(self.root, index) / layout.FRAME_MARKER).unlink(missing_ok=True)

    def is_complete(self, index: int) -> bool:
        return layout.is_complete(self.root, index)

    def stage(self, result: FrameResult, attempt: str) -> None:
        truth, answered = result.truth, result.truth.answered
        folder = self._attempt_folder(truth.frame_index, attempt)
        other_files = result.place_other_files()
        rows = list(map(rows_of, truth.cases()))
        mirrored = result.other_jpegs.get(Picture(truth.frame_index, is_mirrored=True))
        marker = FrameMarker(
            frame_index=truth.frame_index,
            image=layout.image_path(truth.frame_index),
            image_sha256=hashlib.sha256(result.jpeg).hexdigest(),
            other_files=list(other_files),
            accepted_question_count=len(answered),
            rejected_question_count=len(truth.questions) - len(answered),
            skip_reason=truth.skip_reason,
            identity=result.identity,
            map_digest=result.map_digest,
            with_twins=result.with_twins,
            mirrored_sha256=hashlib.sha256(mirrored).hexdigest() if mirrored else None,
            unrecognised_names=truth.unrecognised_names,
        )
        files = {
            _STAGED_IMAGE: result.jpeg,
            **{
                path.replace("/", _STAGED_SLASH): data
                for path, data in other_files.items()
                if not self._holds_finished_picture(path)
            },
            layout.FRAME_GROUND_TRUTH: durable.json_line(truth.model_dump()),
            layout.FRAME_CASES: durable.json_line([one[layout.CASES] for one in rows]),
            layout.FRAME_LABELS: durable.json_line([one[layout.LABELS] for one in rows]),
            layout.FRAME_MARKER: durable.json_line(marker.model_dump()),
        }
        # Nobody reads this folder until this method has returned, so no file needs a rename.
        durable.write_folder(folder, files)

    def publish(self, index: int, attempt: str) -> bool:
        """Move a staged frame in, and say whether the frame is now complete.

        Nothing can be moved twice, so repeating this after a crash, or beside another
        process that publishes the same attempt, finishes the job and does no harm.
        """
        staged = self._attempt_folder(index, attempt)
        if not self.is_complete(index) and (staged / layout.FRAME_MARKER).exists():
            folder = layout.frame_folder(self.root, index)
            targets = {_STAGED_IMAGE: self.root / layout.image_path(index)}
            with suppress(FileNotFoundError):  # another process has just finished the job
                others = (file.name for file in staged.iterdir() if _STAGED_SLASH in file.name)
                targets |= {name: self.root / name.replace(_STAGED_SLASH, "/") for name in others}
            for name, target in targets.items():
                target.parent.mkdir(exist_ok=True)
                _move_once(staged / name, target)
            for parent in {target.parent for target in targets.values()}:
                durable.sync_folder(parent)
            _move_records(staged, folder)
        self.discard(index, attempt)
        return self.is_complete(index)

    def replace(self, result: FrameResult, attempt: str) -> None:
        """Put a frame in place of its finished self. A crash leaves it to be asked about again."""
        index = result.truth.frame_index
        earlier = self.marker(index)
        self.stage(result, attempt)
        unused = set(earlier.other_files if earlier else ()) - result.place_other_files().keys()
        # Only masks go, since other frames may show its pictures. A marker may list any path.
        for name in (Path(file).name for file in unused):
            if name.startswith(f"{layout.frame_name(index)}-"):
                (self.root / "masks" / name).unlink(missing_ok=True)
        (layout.frame_folder(self.root, index) / layout.FRAME_MARKER).unlink(missing_ok=True)
        self.publish(index, attempt)

    def marker(self, index: int) -> FrameMarker | None:
        path = self.root / layout.record_path(index, layout.FRAME_MARKER)
        return read_record(FrameMarker, path) if self.is_complete(index) else None

    def discard(self, index: int, attempt: str) -> None:
        _remove_staged(self._attempt_folder(index, attempt))

    def sweep_staging(self) -> None:
        """Remove what dead writers left. Call it only when no attempt awaits publishing."""
        self._remove_partials()
        for observation in self._staging.glob("*.jsonl"):
            observation.unlink(missing_ok=True)
        for folder in self._staging.glob("*"):
            _remove_staged(folder)
        with suppress(OSError):
            self._staging.rmdir()

    def _prepare(self, identity: RunIdentity) -> None:
        prepare_to_replace_lists(self.root)
        self.unmark_damaged(identity)

    def _holds_finished_picture(self, path: str) -> bool:
        """Whether a finished frame has stored this picture. Any other that shows it brings it."""
        index = layout.earlier_index_of(path)
        state = (
            index is not None and self.is_complete(index) and layout.size_and_time(self.root, path)
        )
        return bool(state and state[0])

    def _attempt_folder(self, index: int, attempt: str) -> Path:
        return self._staging / f"{layout.frame_name(index)}.{attempt}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.check_extendable()
        try:
            (self.root / layout.AUDIT).mkdir(parents=True, exist_ok=True)
            held = FileLock(self.root / layout.WRITER_LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"another run is writing to {self.root}; wait for it or choose another output"
            ) from None
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"cannot write a dataset to {self.root}: {error.strerror}; choose another output"
            ) from None
        with held:
            yield

    def _remove_partials(self) -> None:
        """This also fences a frozen finaliser: when it wakes, it has nothing left to rename."""
        for folder in (self.root, self.root / layout.AUDIT, self.root / "splits"):
            durable.remove_partials(folder)

    def _is_reusable(self, index: int, wanted: RunIdentity) -> bool:
        path = self.root / layout.record_path(index, layout.FRAME_MARKER)
        try:
            fields = json.loads(decode_text(path.read_bytes(), str(path)))
        except (ValueError, InputError):
            return False
        marker = parse_record(FrameMarker, fields, path)
        self._check_made_alike(marker, index, wanted)
        records = (layout.record_path(index, name) for name in layout.FRAME_CONTENT)
        files = (layout.image_path(index), *records, *marker.other_files)
        return all((state := layout.size_and_time(self.root, file)) and state[0] for file in files)

    def _check_made_alike(
        self, stored: FrameMarker | ObservationHeader, index: int, wanted: RunIdentity
    ) -> None:
        if (stored.frame_index, stored.identity) != (index, wanted) and (
            difference := first_difference(
                {"frame_index": stored.frame_index, **stored.identity.model_dump()},
                {"frame_index": index, **wanted.model_dump()},
            )
        ):
            cause = f"for frame {index}, {difference}; use the same settings or"
            if stored.identity.has_older_rules_than(wanted):
                cause = "an earlier release labelled it by other rules, so keep it as it is and"
            raise InputError(
                f"cannot resume {self.root}: {cause} choose another `output`",
                code="cannot_resume",
                field="output",
            )


def _move_records(staged: Path, folder: Path) -> None:
    """In one rename, unless the folder holds the remains of a frame that was not whole."""
    try:
        _move_once(staged, folder)
    except OSError:
        if not folder.is_dir():
            raise
        for name in layout.FRAME_CONTENT:
            _move_once(staged / name, folder / name)
        durable.sync_folder(folder)
        _move_once(staged / layout.FRAME_MARKER, folder / layout.FRAME_MARKER)
        durable.sync_folder(folder)
    durable.sync_folder(folder.parent)


def _move_once(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        source.replace(target)


def _remove_staged(folder: Path) -> None:
    # The marker goes first, so that a half-removed attempt can never be published.
    (folder / layout.FRAME_MARKER).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
