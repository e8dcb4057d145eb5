"""A database: its transactions, with the driver's errors translated."""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from bridge.core.errors import ServiceError, UsageError, missing_extra
from bridge.core.redact import describe, has_secret_in_query
from bridge.database import sqlite_turns
from bridge.database.dialects import DIALECTS

# The schema of the ledger's tables in a statement. A connection swaps it for the real one, and so leaves
# a handler's own statements as they are, which a search path would not.
LEDGER = "__ledger__"

_SCHEME_ALIASES = {"postgres": "postgresql"}
# `current_schema` leaves out one on which the role has no grant yet.
_DEFAULT_SCHEMA = """
SELECT coalesce(current_schema(), (
  SELECT nspname FROM unnest(string_to_array(current_setting('search_path'), ',')) WITH ORDINALITY p(name, n)
  JOIN pg_namespace ON quote_ident(nspname) = trim(name) ORDER BY n LIMIT 1))
"""


class _SharedEngine:
    """One pool of connections for each URL, closed once nothing in the process uses it."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        weakref.finalize(self, engine.dispose)


_engines: "weakref.WeakValueDictionary[sa.URL, _SharedEngine]" = weakref.WeakValueDictionary()


def _start_afresh_in_child() -> None:
    for shared in list(_engines.values()):
        shared.engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh_in_child)


def _has_stray_at(url: sa.URL) -> bool:
    """The parser then takes part of a password for the host or the database, which messages name."""
    if "@" in (url.host or "") or (url.password and "@" in (url.database or "")):
        return True
    return has_secret_in_query(f"{url.username}:{url.password}")


class Database:
    def __init__(self, url: str, setting: str = "database_url") -> None:
        """`setting` is what a message calls the URL."""
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise UsageError(f"{setting} is not a URL such as postgresql://user@host/name") from None
        if _has_stray_at(parsed):
            raise UsageError(f"{setting} has an @ in its password: write it as %40")
        scheme = parsed.get_backend_name()
        scheme = _SCHEME_ALIASES.get(scheme, scheme)
        if scheme not in DIALECTS:
            raise UsageError(f"{setting} names {scheme!r}; use one of {', '.join(DIALECTS)}")
        self.dialect = DIALECTS[scheme]
        self.is_sqlite = scheme == "sqlite"
        self.is_postgresql = scheme == "postgresql"
        if self.is_sqlite:
            if parsed.host:
                raise UsageError(f"{setting} needs three slashes before a file, as in sqlite:///my.sqlite")
            if parsed.database in (None, "", ":memory:"):
                raise UsageError(f"{setting} must name a file: workers cannot share a database in memory")
            parsed = parsed.set(database=str(Path(str(parsed.database)).absolute()))
        elif scheme in ("mariadb", "mysql") and not parsed.database:
            raise UsageError(f"{setting} must name a database, as in {scheme}://user@host/name")
        self.url = parsed
        self.ledger_schema: str | None = None  # the default one, until the ledger is found
        self.name = parsed.set(drivername=scheme, query={}).render_as_string(hide_password=True)
        try:
            self._shared = _engines.get(parsed) or _SharedEngine(self.dialect.create_engine(parsed))
        except ImportError:
            raise missing_extra(self.name, self.dialect.extra) from None
        except (sa.exc.ArgumentError, ValueError) as error:
            raise UsageError(f"{setting} cannot be used: {describe(error)}") from None
        # Should two threads get here at once, both take the same one.
        self._shared = _engines.setdefault(parsed, self._shared)
        self.engine = self._shared.engine

    def is_same(self, other: "Database") -> bool:
        """By their URLs alone, or their files."""
        if self.is_sqlite and other.is_sqlite:
            return Path(str(self.url.database)).resolve() == Path(str(other.url.database)).resolve()
        ours, theirs = (each.engine.url._replace(password=None) for each in (self, other))
        return ours == theirs

    def has_same_session_as(self, other: "Database") -> bool:
        """Whether both URLs lead to one database of one server, as one role. It asks the servers."""
        if self.is_sqlite or self.engine.dialect.name != other.engine.dialect.name:
            return False
        with self.transaction() as ours, other.transaction() as theirs:
            return self.dialect.is_same_place(ours, theirs)

    @contextlib.contextmanager
    def connect(self, *, reading: bool = False) -> Iterator[sa.Connection]:
        """A connection whose errors stay as SQLAlchemy raised them, for code that is not ours."""
        with (
            sqlite_turns.turn(str(self.url.database)) if self.is_sqlite else contextlib.nullcontext(),
            self.engine.connect() as connection,
        ):
            self.point_at_ledger(connection)
            yield connection.execution_options(bridge_reading=True) if reading else connection

    def point_at_ledger(self, connection: sa.Connection) -> None:
        others = connection.get_execution_options().get("schema_translate_map") or {}
        connection.execution_options(schema_translate_map={**others, LEDGER: self.ledger_schema})

    def spell(self, statement: str) -> str:
        """SQL text as the driver takes it, with the ledger's schema in place of `LEDGER`."""
        dialect = self.engine.dialect
        schema = self.ledger_schema or dialect.default_schema_name
        return statement.replace(LEDGER, dialect.identifier_preparer.quote_schema(str(schema)))

    @contextlib.contextmanager
    def transaction(self, *, reading: bool = False) -> Iterator[sa.Connection]:
        with self.translated_errors(), self.connect(reading=reading) as connection, connection.begin():
            yield connection

    @contextlib.contextmanager
    def exclusive(self, name: str = "") -> Iterator[sa.Connection]:
        """A transaction that runs while no other exclusive one of this `name` does, in any process."""
        with self.translated_errors(), self.connect() as connection, self.dialect.exclusive(connection, name):
            yield connection

    @contextlib.contextmanager
    def exclusive_within(self, schema: str) -> Iterator[sa.Connection]:
        """An exclusive transaction in which a bare name means a table of `schema`."""
        is_same = self.is_postgresql or self.is_sqlite
        with (self if is_same else self.beside(schema)).exclusive() as connection:
            if self.is_postgresql:
                connection.exec_driver_sql(
                    "SELECT set_config('search_path', quote_ident(%s), true)", (schema,)
                )
            yield connection

    @contextlib.contextmanager
    def or_stand_in(self) -> Iterator["Database"]:
        """For looking only. Opening a missing SQLite file would create it, so an empty one stands in."""
        if self.is_sqlite and not Path(str(self.url.database)).exists():
            with tempfile.TemporaryDirectory() as folder:
                yield Database(f"sqlite:///{folder}/empty.sqlite")
        else:
            yield self

    def default_schema(self, connection: sa.Connection) -> str | None:
        """Where a bare name creates a table, once the role has the grants."""
        return (
            connection.exec_driver_sql(_DEFAULT_SCHEMA).scalar() if self.is_postgresql else self.url.database
        )

    def beside(self, name: str) -> "Database":
        """Another database of the same server."""
        return Database(self.url.set(database=name).render_as_string(hide_password=False))

    def execute_alone(self, statement: str, values: Mapping[str, object]) -> list[Any]:
        """On PostgreSQL: a transaction of one statement, in one round trip, with its rows sent in binary."""
        with self.translated_errors(), contextlib.closing(self.engine.raw_connection()) as pooled:
            driver: Any = pooled.driver_connection
            try:
                # Only a BEGIN can ask for another isolation than the server's default.
                driver.autocommit = pooled.info["defaults_to_read_committed"]
                rows: list[Any] = driver.execute(self.spell(statement), values, binary=True).fetchall()
                driver.commit()
                driver.autocommit = False
            except BaseException as error:
                pooled.invalidate(error)
                raise
            return rows

    @contextlib.contextmanager
    def translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", None) or error
            advice = "; `fanout doctor` names the missing grants" if self.dialect.is_denial(cause) else ""
            raise ServiceError(f"the database {self.name} failed: {describe(cause)}{advice}") from error
