"""What PostgreSQL, MariaDB or MySQL, and SQLite each need for connecting and locking."""

import contextlib
import math
import secrets
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import sqlalchemy as sa

from bridge.core.errors import UsageError
from bridge.core.redact import describe
from bridge.database.driver import driver_of

_CONNECT_SECONDS = 5
_EXCLUSIVE_IDLE_SECONDS = 60
_TRUSTED_SECONDS = 0.5


class Dialect:
    extra = ""

    def create_engine(self, url: sa.URL) -> sa.Engine:
        raise NotImplementedError

    def is_denial(self, error: BaseException) -> bool:
        """Whether the driver's error says that the role lacks a grant."""
        return False

    def exclusive(self, connection: sa.Connection, name: str) -> contextlib.AbstractContextManager[object]:
        return connection.begin()

    def limit_idling(self, connection: sa.Connection, seconds: float) -> None:
        """Have the server end this transaction, and free its locks, if our process freezes. 0 is never."""

    @contextlib.contextmanager
    def working_as(self, connection: sa.Connection, token: str) -> Iterator[None]:
        """Label the transaction for `evict`, and let it idle for as long as a handler takes."""
        yield

    def evict(self, connection: sa.Connection, token: str) -> None:
        """End the transaction labelled `token`, whose locks would hold up its successor."""

    def is_same_place(self, one: sa.Connection, other: sa.Connection) -> bool:
        """Whether a statement means the same on both. Only a lock tells a server from its clone."""
        return False


def _agree(query: str, one: sa.Connection, other: sa.Connection) -> bool:
    return one.exec_driver_sql(query).one() == other.exec_driver_sql(query).one()


def _server_engine(url: sa.URL, driver: str, defaults: dict[str, Any]) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername=driver),
        connect_args={name: value for name, value in defaults.items() if name not in url.query},
        isolation_level="READ COMMITTED",
        hide_parameters=True,
        max_overflow=-1,
        pool_use_lifo=True,  # one busy session has warmer caches than two that take turns
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(dialect: Any, _record: Any, arguments: Any, options: Any) -> Any:
        try:
            return dialect.connect(*arguments, **options)
        except (TypeError, ValueError) as error:  # the driver's word on an option or a host's name
            raise UsageError(f"the database's URL cannot be used: {describe(error)}") from None

    # Like `pool_pre_ping`, without its round trip for a connection that worked a moment ago.
    @sa.event.listens_for(engine, "connect")
    @sa.event.listens_for(engine, "checkin")
    def note_use(_driver: Any, record: Any) -> None:
        record.info["used_at"] = time.monotonic()

    @sa.event.listens_for(engine, "checkout")
    def ping_if_idle(driver: Any, record: Any, _proxy: Any) -> None:
        if time.monotonic() - record.info["used_at"] > _TRUSTED_SECONDS:
            try:
                engine.dialect.do_ping(driver)
            except engine.dialect.loaded_dbapi.Error as error:
                raise sa.exc.DisconnectionError from error

    return engine


def _stop_after_rollback(engine: sa.Engine, undid_all: Callable[[Any, Any], bool]) -> sa.Engine:
    """Some errors undo the whole transaction. A handler that catches one must not go on to its done mark."""

    @sa.event.listens_for(engine, "handle_error")
    def invalidate(context: sa.engine.ExceptionContext) -> None:
        connection = context.connection
        if connection is None or connection.closed or connection.invalidated or context.is_disconnect:
            return
        if undid_all(context.original_exception, connection.connection.driver_connection):
            context.is_disconnect, context.invalidate_pool_on_disconnect = True, False

    return engine


class PostgreSQL(Dialect):
    extra = "postgres"
    _EXCLUSIVE_KEY = int.from_bytes(b"bridge")

    def create_engine(self, url: sa.URL) -> sa.Engine:
        url = url.update_query_dict({"client_encoding": "utf8"})  # COPY sends Arrow's bytes as they are
        defaults = {"connect_timeout": _CONNECT_SECONDS, "keepalives_idle": 30}
        engine = _server_engine(url, "postgresql+psycopg", defaults)

        # A prepared statement lives in one session, and a pooler such as PgBouncer lends another for
        # each transaction. It gives itself away by making up the process id that it greets us with.
        @sa.event.listens_for(engine, "connect", insert=True)
        def learn_session(driver: Any, record: Any) -> None:
            query = "SELECT pg_backend_pid(), current_setting('default_transaction_isolation')"
            process_id, isolation = driver.execute(query).fetchone()
            if process_id != driver.info.backend_pid:
                driver.prepare_threshold = None
            record.info["defaults_to_read_committed"] = isolation == "read committed"
            driver.rollback()

        return engine

    def is_denial(self, error: BaseException) -> bool:
        # A refused login has no code, and row-level security has the same one as a missing grant.
        return str(error).startswith("must be owner") or "permission denied for" in str(error)

    @contextlib.contextmanager
    def exclusive(self, connection: sa.Connection, name: str) -> Iterator[None]:
        with connection.begin():
            self.limit_idling(connection, _EXCLUSIVE_IDLE_SECONDS)
            key = self._EXCLUSIVE_KEY + zlib.crc32(name.encode())
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({key})")
            yield

    def limit_idling(self, connection: sa.Connection, seconds: float) -> None:
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {int(seconds * 1000)}")

    @contextlib.contextmanager
    def working_as(self, connection: sa.Connection, token: str) -> Iterator[None]:
        label = (
            f"SET LOCAL application_name = 'fanout {token}';"
            " SET LOCAL idle_in_transaction_session_timeout = 0"
        )
        with driver_of(connection) as driver:
            # psycopg would spend a round trip on BEGIN alone, and leaves it out once the server is in one.
            if driver.pgconn.exec_(f"BEGIN ISOLATION LEVEL READ COMMITTED; {label}".encode()).error_message:
                driver.execute(label)  # to raise the error
        yield

    def evict(self, connection: sa.Connection, token: str) -> None:
        connection.exec_driver_sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s",
            (f"fanout {token}",),
        )

    def is_same_place(self, one: sa.Connection, other: sa.Connection) -> bool:
        # Also the settings of the URL or of its role, such as the search path or a tenant's id.
        if one.engine.url.query.get("options") != other.engine.url.query.get("options"):
            return False
        if not _agree("SELECT current_user, current_schemas(false)", one, other):
            return False
        take = f"SELECT pg_try_advisory_xact_lock({secrets.randbits(63)})"  # each database has its own
        return bool(one.exec_driver_sql(take).scalar() and not other.exec_driver_sql(take).scalar())


class MariaDB(Dialect):
    """MySQL too. Either may answer at either scheme, so nothing here depends on which it is."""

    _UNDO_ALL = ((1206,), (1213,))  # too many locks, and a deadlock
    _DENIED = ((1044,), (1142,), (1143,))  # a database, a table, a column
    _LONGEST_WAIT_SECONDS = 2_147_483  # the most that a server on Windows takes
    # Only MariaDB reads the comment. There, a DBA's limit on transactions would come before ours.
    _IDLE_LIMIT = "SET SESSION wait_timeout = {0} /*M! , idle_transaction_timeout = {0} */"

    def __init__(self, extra: str) -> None:
        self.extra = extra

    def create_engine(self, url: sa.URL) -> sa.Engine:
        url = url.difference_update_query(["use_unicode"]).update_query_dict({"charset": "utf8mb4"})
        if not str(url.query.get("collation")).startswith("utf8mb4"):
            url = url.difference_update_query(["collation"])
        engine = _server_engine(url, "mysql+pymysql", {"connect_timeout": _CONNECT_SECONDS})

        # After the URL's own `init_command` and `sql_mode`.
        @sa.event.listens_for(engine, "connect", insert=True)
        def configure(driver: Any, _record: object) -> None:
            # Without strict mode the server cuts values short and only warns.
            driver.query("SET sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')")
            if "init_command" in url.query:
                driver.query("SET NAMES utf8mb4")

        @sa.event.listens_for(engine, "reset")
        def lift_idle_limit(driver: Any, record: Any, state: Any) -> None:
            if not state.terminate_only and record.info.pop("has_idle_limit", False):
                with contextlib.suppress(driver.Error):  # the next checkout finds it dead
                    driver.query(self._IDLE_LIMIT.format("DEFAULT"))

        return _stop_after_rollback(engine, lambda error, _: error.args[:1] in self._UNDO_ALL)

    def is_denial(self, error: BaseException) -> bool:
        return error.args[:1] in self._DENIED

    @contextlib.contextmanager
    def _named_lock(self, connection: sa.Connection, name: str) -> Iterator[None]:
        # These locks outlive a transaction, which DDL ends here without being asked.
        connection.exec_driver_sql("SELECT GET_LOCK(%s, 86400)", (name,))
        driver = connection.connection.driver_connection
        try:
            yield
        finally:
            with contextlib.suppress(connection.dialect.loaded_dbapi.Error):
                if driver is not None:
                    driver.query("DO RELEASE_ALL_LOCKS()")

    @contextlib.contextmanager
    def exclusive(self, connection: sa.Connection, name: str) -> Iterator[None]:
        with (
            connection.begin(),
            self._named_lock(connection, f"fanout {name[:24]}{connection.engine.url.database}"[:64]),
        ):
            self.limit_idling(connection, _EXCLUSIVE_IDLE_SECONDS)
            yield
            connection.exec_driver_sql("COMMIT")  # before the next holder reads

    def limit_idling(self, connection: sa.Connection, seconds: float) -> None:
        # MySQL has no limit for transactions alone, so this one is lifted on the way back to the pool.
        connection.info["has_idle_limit"] = True
        limit = min(math.ceil(seconds) or self._LONGEST_WAIT_SECONDS, self._LONGEST_WAIT_SECONDS)
        connection.exec_driver_sql(self._IDLE_LIMIT.format(limit))

    def working_as(  # type: ignore[override]
        self, connection: sa.Connection, token: str
    ) -> contextlib.AbstractContextManager[None]:
        self.limit_idling(connection, self._LONGEST_WAIT_SECONDS)
        return self._named_lock(connection, f"fanout {token}")

    def evict(self, connection: sa.Connection, token: str) -> None:
        holder = connection.exec_driver_sql("SELECT IS_USED_LOCK(%s)", (f"fanout {token}",)).scalar()
        if holder is not None:
            with contextlib.suppress(sa.exc.OperationalError):  # it has just gone by itself
                connection.exec_driver_sql(f"KILL CONNECTION {int(holder)}")

    def is_same_place(self, one: sa.Connection, other: sa.Connection) -> bool:
        if not _agree("SELECT CURRENT_USER(), DATABASE()", one, other):
            return False
        name = f"fanout {secrets.token_hex(16)}"
        with self._named_lock(one, name):
            return other.exec_driver_sql("SELECT IS_USED_LOCK(%s)", (name,)).scalar() is not None


class SQLite(Dialect):
    # A handler that writes holds the only write lock until its chunk ends.
    _BUSY_SECONDS = 600

    def create_engine(self, url: sa.URL) -> sa.Engine:
        # No pool and no WAL: both keep file locks between transactions, which a fork would corrupt.
        engine = sa.create_engine(
            url.set(drivername="sqlite"),
            connect_args={"timeout": self._BUSY_SECONDS, "isolation_level": None},
            poolclass=sa.NullPool,
            hide_parameters=True,
        )

        @sa.event.listens_for(engine, "connect")
        def configure(driver: Any, _record: object) -> None:
            # A cache that holds a whole chunk keeps readers in until the commit.
            driver.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST; PRAGMA cache_size = -65536"
            )

        @sa.event.listens_for(engine, "begin")
        def begin(connection: sa.Connection) -> None:
            # A reader that turns writer fails at once if another got there first; so ask up front.
            reading = connection.get_execution_options().get("bridge_reading")
            connection.exec_driver_sql("BEGIN" if reading else "BEGIN IMMEDIATE")

        return _stop_after_rollback(engine, lambda _, driver: not driver.in_transaction)


DIALECTS: dict[str, Dialect] = {
    "sqlite": SQLite(),
    "postgresql": PostgreSQL(),
    "mariadb": MariaDB("mariadb"),
    "mysql": MariaDB("mysql"),
}
