"""Keeping a dataset's index up to date, a bounded number of frames at a time.

A generated dataset is read from its audit, so that frames appear while a run makes them. Any other
is read from its lists, and its pictures are numbered as frames in the order that they come.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import select

from groundqa.dataset import layout, reviews
from groundqa.dataset.cases import iter_cases
from groundqa.dataset.evidence import ListedQuestion, frame_of
from groundqa.dataset.provenance import origin_of
from groundqa.dataset.records import GroundTruth, read_ground_truth
from groundqa.errors import InputError, Outage
from groundqa_api.questions import index
from groundqa_common import datasets
from groundqa_common.db.database import now
from groundqa_common.db.tables import Batch, Dataset, Job
from groundqa_common.queue.runs import RUN, frame_index
from groundqa_common.web.dependencies import Resources

FOLDER = ".index"
FRAMES_PER_REQUEST = 300
# Jobs can commit out of the order of their times. One later still is found when the run ends.
COMMIT_SLACK_S = 10
_SEAM_BYTES = 256  # of the reviews read so far, which show whether the file only grew

_SCHEMA = """
    CREATE TABLE frames (arrival INTEGER PRIMARY KEY, frame UNIQUE, state, problem);
    CREATE INDEX unreadable ON frames (frame) WHERE problem IS NOT NULL;
    CREATE TABLE backlog (frame INTEGER PRIMARY KEY);
    CREATE TABLE pictures (frame INTEGER PRIMARY KEY, image UNIQUE);
    CREATE TABLE listed (frame, fields);
    CREATE INDEX listed_by_frame ON listed (frame);
    CREATE TABLE progress (backlog, listed_at, heard_until, reviews_at, reviews_end, reviews_seam);
    INSERT INTO progress VALUES (0, NULL, 0, NULL, 0, NULL);
"""


class Indexed:
    """A dataset with its index."""

    def __init__(self, root: Path, database: sqlite3.Connection, *, from_audit: bool) -> None:
        self.root, self.questions = root, index.QuestionIndex(database)
        self._database, self._sql, self._from_audit = database, database.execute, from_audit

    @property
    def frames_pending(self) -> int:
        return int(self._sql("SELECT backlog FROM progress").fetchone()[0])

    @property
    def latest_frames(self) -> list[int]:
        return [
            row[0] for row in self._sql("SELECT frame FROM frames ORDER BY arrival DESC LIMIT 8")
        ]

    @property
    def problem(self) -> str | None:
        """Why a frame could not be read."""
        row = self._sql("SELECT problem FROM frames WHERE problem IS NOT NULL").fetchone()
        return str(row[0]) if row else None

    def image(self, frame: int) -> str:
        row = self._sql("SELECT image FROM pictures WHERE frame = ?", (frame,)).fetchone()
        return str(row[0]) if row else layout.image_path(frame)

    def truth(self, frame: int) -> GroundTruth:
        if self._from_audit:
            return read_ground_truth(self.root, frame).model_copy(update={"frame_index": frame})
        rows = self._sql("SELECT fields FROM listed WHERE frame = ? ORDER BY rowid", (frame,))
        listed = [ListedQuestion.model_validate_json(fields) for (fields,) in rows]
        return frame_of(self.root, frame, self.image(frame), listed)

    def find(self, case_id: str) -> index.Entry | None:
        """The case, even if its frame's turn has not come."""
        if self._from_audit and (named := re.match(r"frame-([0-9]{6,10})-", case_id)):
            with self._database:
                self._read_frame(int(named[1]))
        return self.questions.find(case_id)

    def catch_up(self, server: Resources, run: Batch | None) -> None:
        with self._database:
            if self._from_audit:
                self._note_new_frames(server, run)
            else:
                self._note_pictures()
            self._read_backlog()
        self.read_new_reviews()

    def read_new_reviews(self) -> None:
        """Only what was appended is read, unless the file was rewritten."""
        path = self.root / reviews.REVIEWS
        known = self._sql("SELECT reviews_at, reviews_end, reviews_seam FROM progress")
        read_at, end, seam = known.fetchone()
        if (state := _state(self.root, reviews.REVIEWS)) == read_at:
            return
        appended, end, seam = _appended_reviews(path, end, seam)
        with self._database:
            found = reviews.read_reviews(self.root) if appended is None else appended
            self.questions.add_reviews(found, anew=appended is None)
            self._sql(
                "UPDATE progress SET reviews_at = ?, reviews_end = ?, reviews_seam = ?",
                (state, end, seam),
            )

    def _note_new_frames(self, server: Resources, run: Batch | None) -> None:
        """The folder is listed when a run is first seen and when it ends. Between, jobs tell."""
        stage = repr((run and (run.id, run.finished_at), _state(self.root, layout.RUN_RECORD)))
        listed_at, heard_until = self._sql("SELECT listed_at, heard_until FROM progress").fetchone()
        if listed_at == stage and not (run and run.is_active):
            return
        with server.database.read() as session:
            heard = now(session) - COMMIT_SLACK_S
            if run and listed_at == stage:
                recent = Job.batch_id == run.id, Job.finished_at >= heard_until
                positions = session.scalars(select(Job.position).where(*recent))
                self._queue(
                    "SELECT ?1 WHERE ?1 NOT IN (SELECT frame FROM frames)",
                    [(frame_index(run, at),) for at in positions],
                )
        if listed_at != stage:
            self._queue("SELECT frame FROM frames", [()])
            self._queue("VALUES (?)", [(frame,) for frame in layout.complete_frames(self.root)])
        self._sql("UPDATE progress SET listed_at = ?, heard_until = ?", (stage, heard))

    def _note_pictures(self) -> None:
        stage = repr([_state(self.root, name) for name in layout.LISTS])
        if self._sql("SELECT listed_at FROM progress").fetchone()[0] == stage:
            return
        for table in ("pictures", "listed", "frames", "questions", "kinds"):
            self._sql(f"DELETE FROM {table}")
        numbers: dict[str, int] = {}
        for case in iter_cases(self.root, generated=True):
            fields = ListedQuestion.of(case).model_dump_json()
            frame = numbers.setdefault(case.image, len(numbers))
            self._sql("INSERT INTO listed VALUES (?, ?)", (frame, fields))
        self._database.executemany("INSERT INTO pictures VALUES (?, ?)", enumerate(numbers))
        self._queue("SELECT frame FROM pictures", [()])
        self._sql("UPDATE progress SET listed_at = ?", (stage,))

    def _queue(self, frames: str, parameters: list[tuple[int, ...]]) -> None:
        added = self._database.executemany(f"INSERT OR IGNORE INTO backlog {frames}", parameters)
        self._sql("UPDATE progress SET backlog = backlog + ?", (max(added.rowcount, 0),))

    def _read_backlog(self) -> None:
        effort, oldest = 0.0, "SELECT frame FROM backlog ORDER BY frame LIMIT 1"
        while effort < FRAMES_PER_REQUEST and (row := self._sql(oldest).fetchone()):
            self._sql("DELETE FROM backlog WHERE frame = ?", row)
            self._sql("UPDATE progress SET backlog = backlog - 1")
            # Finding a frame unchanged takes two stats; reading it, a parse and a few dozen rows.
            effort += 1 if self._read_frame(row[0]) else 0.05

    def _read_frame(self, frame: int) -> bool:
        """Whether it had changed."""
        state = self._frame_state(frame)
        known = self._sql("SELECT state FROM frames WHERE frame = ?", (frame,)).fetchone()
        if state == (known and known[0]):
            return False
        self.questions.remove(frame)
        self._sql("DELETE FROM frames WHERE frame = ?", (frame,))
        if state:
            problem = None
            try:
                self.questions.add(self.truth(frame))
            except InputError as error:
                problem = str(error)
            self._sql("INSERT INTO frames VALUES (NULL, ?, ?, ?)", (frame, state, problem))
        return True

    def _frame_state(self, frame: int) -> str | None:
        if not self._from_audit:
            row = self._sql("SELECT image FROM pictures WHERE frame = ?", (frame,)).fetchone()
            return str(row[0]) if row else None
        if not layout.is_complete(self.root, frame):
            return None
        return _state(self.root, layout.record_path(frame, layout.FRAME_GROUND_TRUTH))


@contextmanager
def open_index(server: Resources, dataset: Dataset) -> Iterator[Indexed]:
    root = datasets.folder(dataset)
    with server.database.read() as session:
        runs = datasets.batches_of(session, dataset, RUN)
    # A retry can make an old run the one that ended last.
    run = max(runs, key=lambda one: (one.is_active, one.finished_at or 0), default=None)
    from_audit = run is not None or origin_of(root) == "generated"
    name = f"{'questions' if from_audit else 'listed'}-v{index.FORMAT_VERSION}.sqlite"
    path = root / FOLDER / name

    @contextmanager
    def caught_up() -> Iterator[Indexed]:
        with closing(sqlite3.connect(path)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(f"BEGIN; {index.SCHEMA} {_SCHEMA} COMMIT;")
            indexed = Indexed(root, database, from_audit=from_audit)
            indexed.catch_up(server, run)
            yield indexed

    # One user at a time and no WAL, which is how SQLite is safe on a network filesystem.
    with datasets.holding(server.settings, server.database, dataset), ExitStack() as stack:
        path.parent.mkdir(exist_ok=True)
        try:
            indexed = stack.enter_context(caught_up())
        except sqlite3.OperationalError as error:
            raise Outage(f"{path} cannot be used ({error}); is the disk full?") from None
        except sqlite3.DatabaseError:
            path.unlink()
            indexed = stack.enter_context(caught_up())
        yield indexed


def _appended_reviews(
    path: Path, end: int, seam: bytes | None
) -> tuple[list[reviews.Review] | None, int, bytes | None]:
    """The reviews after `end`, or None if the file must be read anew. Then its new end and seam."""
    if not reviews.ends_with_a_review(path):
        return None, 0, None
    appended = None
    with path.open("rb") as file:
        size = file.seek(0, 2)
        file.seek(max(end - _SEAM_BYTES, 0))
        if seam and size > end and file.read(len(seam)) == seam:
            with suppress(ValueError):  # reading it anew names the line
                appended = list(
                    map(reviews.Review.model_validate_json, file.read(size - end).splitlines())
                )
        file.seek(max(size - _SEAM_BYTES, 0))
        return appended, size, file.read(min(size, _SEAM_BYTES))


def _state(root: Path, path: str) -> str:
    found = layout.size_and_time(root, path)
    return "{} {}".format(*found) if found else "missing"
