"""A slot's writes to the database, each repeated until the database is back."""

from collections.abc import Callable
from contextlib import suppress
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection
from sqlalchemy.orm import Session

from groundqa_common.db.database import Database, DatabaseDown, outlasting_outage

DATABASE_PATIENCE_S = 600

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class DatabaseWriter:
    """For one thread. It uses one connection at a time."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: Connection | None = None

    def transaction(
        self,
        step: Callable[Concatenate[Session, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run a step in a transaction of its own."""

        def transact() -> Result:
            with self._database.write() as session:
                return step(session, *args, **kwargs)

        self.close()
        return outlasting_outage(DATABASE_PATIENCE_S)(transact)

    def statement(
        self,
        step: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run a step that is one statement on PostgreSQL, where it then needs no transaction.

        That is one round trip instead of three, and holds no lock while this process waits for a
        core. SQLite has no round trips to save.
        """
        if not self._database.is_sqlite:
            with suppress(DatabaseDown), self._database.reporting_outage():
                self._kept = self._kept or self._database.autocommitting()
                return step(self._kept, *args, **kwargs)
        return self.transaction(lambda session: step(session.connection(), *args, **kwargs))

    def close(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            with suppress(DatabaseDown), self._database.reporting_outage():
                kept.close()
