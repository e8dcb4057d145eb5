"""The way in to a target, which is checked to be the database that the caller saw."""

import contextlib
import functools
import uuid
from collections.abc import Iterator

import sqlalchemy as sa

from bridge.commits import target_schema as schema
from bridge.core.errors import ServiceError, UsageError
from bridge.core.interruptions import Unavailable
from bridge.core.redact import describe
from bridge.database import own_tables, targets
from bridge.database.engine import Database

_FORMAT = 1


class Target:
    def __init__(self, name: str, known_id: str | None = None) -> None:
        """The name is looked up only when the database is needed."""
        self.name = name
        self.id = known_id

    @functools.cached_property
    def database(self) -> Database:
        setting = "target"
        if not targets.is_url(self.name):
            setting = f"the target {self.name!r}"
        return Database(targets.url_of(self.name), setting)

    def is_ledgers(self, ledger: Database) -> bool:
        """Whether it is only another way to the ledger's database, and has never served as a target."""
        if self.database.is_same(ledger):
            return True
        with contextlib.suppress(ServiceError):  # the import will tell of it
            if self.database.has_same_session_as(ledger):
                self.identify()
                return self.id is None
        return False

    def identify(self) -> None:
        """The id stays None if no import has come here yet."""
        with self.transaction(reading=True) as connection:
            self.id = self._id_of(connection)

    def prepare(self) -> None:
        with self.transaction(reading=True) as connection:
            self.id = self._id_of(connection)
            is_up_to_date = sa.inspect(connection).has_table(schema.sources.name)
        if self.id is None or not is_up_to_date:
            with self.exclusive("") as connection:
                schema.metadata.create_all(connection)
                own_tables.keep_all_private(connection, [schema.receipts])
                own_tables.warn_of_subscribers(connection, schema.identity.name)
                if self._id_of(connection) is None:
                    connection.execute(schema.identity.insert(), {"id": uuid.uuid4().hex, "format": _FORMAT})
            self.identify()

    def transaction(self, *, reading: bool = False) -> contextlib.AbstractContextManager[sa.Connection]:
        return self._checked(self.database.transaction(reading=reading))

    def exclusive(self, name: str) -> contextlib.AbstractContextManager[sa.Connection]:
        # Not the ledger's lock of this name, in case the two are one database.
        return self._checked(self.database.exclusive(f"target {name}"))

    @contextlib.contextmanager
    def _checked(self, opening: contextlib.AbstractContextManager[sa.Connection]) -> Iterator[sa.Connection]:
        is_open = False
        try:
            with opening as connection:
                is_open = True
                if self.id is not None and self._id_of(connection) != self.id:
                    raise self._another_database()
                yield connection
        except Exception as error:
            cause = error.__cause__
            if isinstance(cause, sa.exc.DBAPIError) and (cause.connection_invalidated or not is_open):
                trouble = f"cannot be reached at {self.database.name}: {describe(cause.orig or cause)}"
                raise Unavailable(self.name, trouble) from cause
            raise

    def _id_of(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(schema.identity.name):
            return None
        row = connection.execute(schema.identity.select()).first()
        if row is None:
            return None
        if row.format > _FORMAT:
            raise UsageError(f"the target {self.name!r} was used by a newer fanout-bridge; upgrade this one")
        return str(row.id)

    def _another_database(self) -> Unavailable:
        trouble = (
            f"leads here to {self.database.name}, another database than the one that the import began in"
        )
        if not targets.is_url(self.name):
            trouble += f"; give {targets.variable_of(self.name)} the caller's URL"
        return Unavailable(self.name, trouble)
