"""Keeping a dataset's index up to date, a bounded number of frames at a time.

The cases come from the lists, and their evidence from the audit. While a run is writing, the frames
that the lists lack show the audit's cases, so that they appear as they are made.
"""

import hashlib
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import reduce
from pathlib import Path

from pydantic import TypeAdapter
from sqlalchemy import select

from groundqa.dataset import layout, reviews
from groundqa.dataset.cases import Case, iter_cases
from groundqa.dataset.evidence import frame_of, number_pictures, read_audit
from groundqa.dataset.provenance import audit_of, origin_of
from groundqa.dataset.records import GroundTruth
from groundqa.errors import InputError, Outage
from groundqa_api.questions import index
from groundqa_common import datasets
from groundqa_common.db.database import now
from groundqa_common.db.tables import Batch, Dataset, Job
from groundqa_common.queue.runs import RUN, frame_index
from groundqa_common.web.dependencies import Resources

FOLDER = ".index"
FRAMES_PER_REQUEST = 300
MAX_CASES_BYTES_PER_REQUEST = 4 << 20  # about 20,000 cases; longer lists are read by a job
# Jobs can commit out of the order of their times. One later still is found when the run ends.
COMMIT_SLACK_S = 10
_SEAM_BYTES = 256  # of the reviews read so far, which show whether the file only grew
_CASE = TypeAdapter(Case)

_SCHEMA = """
    CREATE TABLE frames (arrival INTEGER PRIMARY KEY, frame UNIQUE, state, digest, problem);
    CREATE INDEX unreadable ON frames (frame) WHERE problem IS NOT NULL;
    CREATE TABLE backlog (frame INTEGER PRIMARY KEY);
    CREATE TABLE pictures (frame INTEGER PRIMARY KEY, image UNIQUE);
    CREATE TABLE listed (image, id, fields);
    CREATE INDEX listed_by_image ON listed (image);
    CREATE INDEX listed_by_id ON listed (id);
    CREATE TABLE progress (
        backlog, listed_at, run_seen, heard_until, reviews_at, reviews_end, reviews_seam
    );
    INSERT INTO progress VALUES (0, NULL, NULL, 0, NULL, 0, NULL);
"""


class Indexed:
    """A dataset with its index."""

    def __init__(self, root: Path, database: sqlite3.Connection) -> None:
        self.root, self.questions = root, index.QuestionIndex(database)
        self._database, self._sql = database, database.execute
        self.reviews_problem: str | None = None  # if so, what it holds of them is out of date
        self._is_unfinished = False  # whether the lists may lack some of the audit's frames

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

    @property
    def sources(self) -> list[str]:
        """The folders of a merge's pictures, in the order of the lists."""
        folders = """
            SELECT substr(image, 8, instr(image, '/frame-') - 8) FROM pictures
            WHERE image GLOB 'assets/*/frame-[0-9]*' GROUP BY 1 ORDER BY min(frame)
        """
        return [folder for (folder,) in self._sql(folders)]

    def place_of(self, source: str, index: int) -> int:
        """The number here of a source's first picture whose name has this frame or a later one."""
        stem = f"assets/{source}/frame-" if source else "assets/frame-"
        named = """
            SELECT min(frame) FILTER (WHERE CAST(substr(image, length(?1) + 1) AS INTEGER) >= ?2),
                max(frame)
            FROM pictures WHERE image >= ?1 || '0' AND image < ?1 || ':'
        """
        first, last = self._sql(named, (stem, index)).fetchone()
        if last is None or origin_of(self.root) == "generated":  # numbered as named, if at all
            return index
        return int(last + 1 if first is None else first)

    def image(self, frame: int) -> str:
        row = self._sql("SELECT image FROM pictures WHERE frame = ?", (frame,)).fetchone()
        return str(row[0]) if row else layout.image_path(frame)

    def truth(self, frame: int) -> GroundTruth:
        image = self.image(frame)
        return frame_of(
            self.root, frame, image, self._cases(image), read_audit(self.root, image)[0]
        )

    def is_listed(self, case_id: str) -> bool:
        return bool(self._sql("SELECT 1 FROM listed WHERE id = ?", (case_id,)).fetchone())

    def find(self, case_id: str) -> index.Entry | None:
        """The case, even if its frame's turn has not come."""
        listed = "SELECT frame FROM listed JOIN pictures USING (image) WHERE id = ?"
        row = self._sql(listed, (case_id,)).fetchone()
        named = re.match(r"frame-([0-9]{6,10})-", case_id)
        if row or (named and self._is_unfinished and (row := [int(named[1])])):
            with self._database:
                self._read_frame(row[0])
        return self.questions.find(case_id)

    def catch_up(self, server: Resources, run: Batch | None) -> None:
        """`run` is the one that is writing to the dataset, if any is."""
        self._is_unfinished = bool(run) or not (self.root / layout.CASES).exists()
        with self._database:
            if self._is_unfinished:
                self._note_new_frames(server, run)
            else:
                self.note_lists()
            self._read_backlog()
        try:
            self.read_new_reviews()
        except InputError as damage:
            self.reviews_problem = datasets.how_to_mend(damage)

    def note_lists(self) -> None:
        """Take in the lists if they have changed, and drop each frame whose cases have."""
        stage = _lists_state(self.root)
        if self._sql("SELECT listed_at FROM progress").fetchone()[0] == stage:
            return
        self._sql("DELETE FROM pictures")
        self._sql("DELETE FROM listed")
        digests = self._list(iter_cases(self.root, generated=True, files_checked=False))
        pictures = number_pictures(self.root, digests)
        self._database.executemany("INSERT INTO pictures VALUES (?, ?)", pictures.items())
        for frame, digest in self._sql("SELECT frame, digest FROM frames").fetchall():
            if frame not in pictures or digest != digests.get(pictures[frame]):
                self._drop(frame)
        self._queue("SELECT frame FROM pictures", [()])
        self._sql("UPDATE progress SET listed_at = ?, run_seen = NULL", (stage,))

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
        """The folder is listed when a run is first seen. From then on, its jobs tell."""
        known = self._sql("SELECT listed_at, run_seen, heard_until FROM progress")
        listed_at, run_seen, heard_until = known.fetchone()
        if listed_at is None:
            with suppress(InputError):  # there are no lists yet, or they are being replaced
                self.note_lists()
        with server.database.read() as session:
            heard = now(session) - COMMIT_SLACK_S
            if run and run_seen == run.id:
                recent = Job.batch_id == run.id, Job.finished_at >= heard_until
                positions = session.scalars(select(Job.position).where(*recent))
                self._queue(
                    "SELECT ?1 WHERE ?1 NOT IN (SELECT frame FROM frames)",
                    [(frame_index(run, at),) for at in positions],
                )
        stage = run.id if run else "no run"
        if run_seen != stage:
            self._queue("SELECT frame FROM frames", [()])
            self._queue("VALUES (?)", [(frame,) for frame in layout.complete_frames(self.root)])
        self._sql(
            "UPDATE progress SET listed_at = 'unfinished', run_seen = ?, heard_until = ?",
            (stage, heard),
        )

    def _list(self, cases: Iterable[Case]) -> dict[str, bytes]:
        """Store the cases, and give the digest of those of each picture."""
        digests: dict[str, bytes] = {}

        def row(case: Case) -> tuple[str, str, bytes]:
            image = case.frame_image
            digests[image] = _digest(digests.get(image), case)
            return image, case.id, _CASE.serializer.to_json(case)

        self._database.executemany("INSERT INTO listed VALUES (?, ?, ?)", map(row, cases))
        return digests

    def _cases(self, image: str) -> list[Case]:
        rows = self._sql("SELECT fields FROM listed WHERE image = ? ORDER BY rowid", (image,))
        return [_CASE.validate_json(fields) for (fields,) in rows]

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
        image = self.image(frame)
        is_listed = self._sql("SELECT 1 FROM pictures WHERE frame = ?", (frame,)).fetchone()
        found = audit_of(self.root, image)
        state = None
        if is_listed or (found and self._is_unfinished):
            state = f"{image} {found and _state(found[0], layout.FRAME_GROUND_TRUTH)}"
        known = self._sql("SELECT state FROM frames WHERE frame = ?", (frame,)).fetchone()
        if state == (known and known[0]):
            return False
        self._drop(frame)
        if not state:
            return True
        audit, problem = read_audit(self.root, image)
        if not is_listed:
            self._sql("DELETE FROM listed WHERE image = ?", (image,))
            self._list(audit.model_copy(update={"frame_index": frame}).cases() if audit else ())
        if problem and origin_of(self.root) != "generated":
            problem = None  # it may be another program's audit
        cases = self._cases(image)
        try:
            self.questions.add(frame_of(self.root, frame, image, cases, audit))
        except InputError as error:
            problem = problem or str(error)
        digest = reduce(_digest, cases, None)
        self._sql("INSERT INTO frames VALUES (NULL, ?, ?, ?, ?)", (frame, state, digest, problem))
        return True

    def _drop(self, frame: int) -> None:
        self.questions.remove(frame)
        self._sql("DELETE FROM frames WHERE frame = ?", (frame,))


@contextmanager
def open_index(
    server: Resources, dataset: Dataset, *, needs_reviews: bool = True
) -> Iterator[Indexed]:
    """Damaged reviews refuse what needs them, since any label may be one that they reject."""
    root = datasets.folder(dataset)
    with server.database.read() as session:
        run = next(
            (one for one in datasets.batches_of(session, dataset, RUN) if one.is_active), None
        )
    # One user at a time and no WAL, which is how SQLite is safe on a network filesystem.
    with (
        datasets.holding(server.settings, server.database, dataset),
        _opened(root, lambda indexed: indexed.catch_up(server, run)) as indexed,
    ):
        if needs_reviews and indexed.reviews_problem:
            raise InputError(indexed.reviews_problem)
        yield indexed


def needs_building(root: Path) -> bool:
    """Whether the index lacks lists that are too long for a request to read."""
    size, _ = layout.size_and_time(root, layout.CASES) or (0, 0)
    if size <= MAX_CASES_BYTES_PER_REQUEST:
        return False
    try:
        with closing(sqlite3.connect(f"{_path(root).as_uri()}?mode=ro", uri=True)) as database:
            [listed_at] = database.execute("SELECT listed_at FROM progress").fetchone()
    except sqlite3.Error:
        return True
    return bool(listed_at != _lists_state(root))


def build_index(root: Path) -> None:
    """Read the lists and the reviews whole. The caller holds the dataset, or is still making it."""
    with _opened(root, Indexed.note_lists) as indexed, suppress(InputError):
        indexed.read_new_reviews()  # each request that needs them reports any damage


@contextmanager
def _opened(root: Path, update: Callable[[Indexed], None]) -> Iterator[Indexed]:
    """The index after `update`. One that is damaged is begun again."""
    (path := _path(root)).parent.mkdir(exist_ok=True)

    @contextmanager
    def updated() -> Iterator[Indexed]:
        with closing(sqlite3.connect(path)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(f"BEGIN; {index.SCHEMA} {_SCHEMA} COMMIT;")
            with database:
                update(indexed := Indexed(root, database))
            yield indexed

    with ExitStack() as stack:
        try:
            indexed = stack.enter_context(updated())
        except sqlite3.OperationalError as error:
            raise Outage(f"{path} cannot be used ({error}); is the disk full?") from None
        except sqlite3.DatabaseError:
            path.unlink()
            indexed = stack.enter_context(updated())
        yield indexed


def _path(root: Path) -> Path:
    return root.absolute() / FOLDER / f"questions-v{index.FORMAT_VERSION}.sqlite"


def _lists_state(root: Path) -> str:
    return repr([_state(root, name) for name in (*layout.LISTS, layout.RUN_RECORD)])


def _digest(earlier: bytes | None, case: Case) -> bytes:
    """Of what the index holds of this case, and of those before it about the same picture."""
    held = repr((case.id, case.family, case.question, case.answer, case.twin_of)).encode()
    return hashlib.sha256((earlier or b"") + held).digest()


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
