"""Connections, transactions and the clock, the same on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TypeVar

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import FunctionElement
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random

from groundqa.errors import InputError, Outage
from groundqa.redaction import without_addresses
from groundqa_common.db.tables import Batch, Dataset
from groundqa_common.settings import ClusterSettings

MAX_MESSAGE_CHARS = 2000
_TAKE_CONTROL = sa.select(sa.func.pg_advisory_xact_lock(int.from_bytes(b"groundqa")))

Listed = TypeVar("Listed", Batch, Dataset)


class DatabaseDown(Outage):
    """The transaction may or may not have been committed."""


class Now(FunctionElement[float]):
    """The database's clock, in seconds since 1970."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


_NOW = sa.select(Now())


def now(session: Session) -> float:
    return session.scalars(_NOW).one()


def count(session: Session, *conditions: sa.ColumnElement[bool]) -> int:
    """How many rows meet the conditions, in the one table that they name."""
    return session.scalars(sa.select(sa.func.count()).where(*conditions)).one()


def newest_first(
    session: Session, table: type[Listed], wanted: sa.ColumnElement[bool], offset: int, limit: int
) -> tuple[Sequence[Listed], int]:
    """One page, and how many there are in all."""
    page = sa.select(table).where(wanted).order_by(table.created_at.desc(), table.id)
    return session.scalars(page.offset(offset).limit(limit)).all(), count(session, wanted)


def take_control(session: Session) -> None:
    """Wait to be the only transaction that dispatches jobs, or changes statuses or access.

    A status that a `write` loads after this therefore holds until the commit, but one that it
    loaded before is not refreshed. On SQLite every writer already is the only one.
    """
    if session.get_bind().dialect.name == "postgresql":
        session.execute(_TAKE_CONTROL)


def outlasting_outage(patience_s: float) -> Retrying:
    return Retrying(
        retry=retry_if_exception_type(DatabaseDown),
        wait=wait_random(0.1, 1),
        stop=stop_after_delay(patience_s),
        reraise=True,
    )


def storable(message: object) -> str:
    """Return an error's text as members may read it, and as PostgreSQL can hold it.

    It has no address, which only the log gives, and no NUL or half of a surrogate pair.
    """
    text = without_addresses(str(message)[:MAX_MESSAGE_CHARS]).replace("\0", " ")
    return text.encode(errors="backslashreplace").decode()


class Database:
    """Make one per process, after any fork."""

    def __init__(self, settings: ClusterSettings, *, pre_ping: bool = True) -> None:
        """A caller that retries after an outage need not test each connection first."""
        url = _url_of(settings)
        self._name = url.render_as_string().partition("?")[0]
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = (
            _sqlite(url) if self.is_sqlite else _postgresql(url, settings.lease_s, pre_ping)
        )

    @classmethod
    def migrated(cls, settings: ClusterSettings, patience_s: float = 0) -> Self:
        """Connect and bring the tables up to date. Several processes may do so at once."""
        from groundqa_common.db.migrations import upgrade

        database = cls(settings)
        for attempt in outlasting_outage(patience_s):
            with attempt, database._first_connection(), database.write() as session:
                take_control(session)
                upgrade(session.connection())
        return database

    def read(self) -> AbstractContextManager[Session]:
        """A transaction that sees the rows of one moment, so that what it shows is consistent."""
        return self._transaction("BEGIN", "REPEATABLE READ")

    def write(self) -> AbstractContextManager[Session]:
        """A transaction in which each statement sees all that was committed before it."""
        # A SQLite reader that turns into a writer fails at once, where this one waits its turn.
        return self._transaction("BEGIN IMMEDIATE", "READ COMMITTED")

    def autocommitting(self) -> sa.Connection:
        """A connection on which each statement is a transaction. The caller closes it."""
        return self.engine.execution_options(isolation_level="AUTOCOMMIT").connect()

    def close(self) -> None:
        self.engine.dispose()

    def _first_connection(self) -> AbstractContextManager[object]:
        """Two processes that switch a new SQLite file to WAL at once fail instead of waiting."""
        return FileLock(f"{self.engine.url.database}.lock") if self.is_sqlite else nullcontext()

    @contextmanager
    def _transaction(self, sqlite_begin: str, postgresql_isolation: str) -> Iterator[Session]:
        with (
            self.reporting_outage(),
            Session(self.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            if self.is_sqlite:
                session.connection().exec_driver_sql(sqlite_begin)
            else:
                session.connection(execution_options={"isolation_level": postgresql_isolation})
            yield session

    @contextmanager
    def reporting_outage(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.TimeoutError:
            raise DatabaseDown("every database connection is busy; try again") from None
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
                raise DatabaseDown(f"the database {self._name} is unavailable: {cause}") from None
            if type(error.orig) is sqlite3.DatabaseError:
                raise InputError(f"{self._name}: {cause}; restore it or move it away") from None
            raise


def _url_of(settings: ClusterSettings) -> sa.URL:
    if not settings.database_url:
        return sa.URL.create("sqlite", database=str(settings.home / "groundqa.sqlite"))
    try:
        url = sa.make_url(settings.database_url)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InputError(
        "GROUNDQA_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH"
    )


def _sqlite(url: sa.URL) -> sa.Engine:
    path = Path(str(url.database))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": None})

    @sa.event.listens_for(engine, "connect")
    def _configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgresql(url: sa.URL, lease_s: float, pre_ping: bool) -> sa.Engine:
    engine = sa.create_engine(
        url, pool_pre_ping=pre_ping, connect_args={"connect_timeout": 5, "tcp_user_timeout": 30_000}
    )

    @sa.event.listens_for(engine, "connect")
    def _configure(connection: Any, _: object) -> None:
        # A process that freezes in mid-transaction must not hold its locks beyond its lease.
        connection.execute(f"SET idle_in_transaction_session_timeout = {lease_s * 1000:.0f}")
        connection.commit()

    return engine


def moment(seconds: float | None) -> datetime | None:
    """A stored time, as responses give it."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
