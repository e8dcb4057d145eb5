"""Where staged chunks wait: in the ledger's database, or in a folder or bucket."""

import abc
import contextlib
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from bridge.core.errors import BridgeError, ServiceError, UsageError, missing_extra
from bridge.core.redact import describe, redact
from bridge.core.settings import Settings
from bridge.database.blobs import numbered_parts
from bridge.database.engine import LEDGER, Database
from bridge.ledger.schema import payloads
from bridge.sources.locations import is_sftp, open_filesystem

_REMOVALS_AT_ONCE = 8


class Store(abc.ABC):
    name: str | None = None  # as the ledger records it

    @abc.abstractmethod
    def put(self, connection: sa.Connection, import_id: str, chunks: Mapping[int, bytes]) -> None: ...

    def replace(self, connection: sa.Connection, import_id: str, number: int, data: bytes) -> None:
        self.put(connection, import_id, {number: data})

    @abc.abstractmethod
    def get(self, import_id: str, number: int, connection: sa.Connection | None = None) -> bytes:
        """Give `connection` within a transaction that writes: on SQLite, another would wait for it."""

    @abc.abstractmethod
    def drop_all(self, import_id: str) -> None: ...


class DatabaseStore(Store):
    _ONE = (payloads.c.import_id == sa.bindparam("id")) & (payloads.c.number == sa.bindparam("chunk"))
    _GET = sa.select(payloads.c.data).where(_ONE).order_by(payloads.c.part)
    _GET_ON_POSTGRESQL = (
        f"SELECT data FROM {LEDGER}.bridge_payloads"
        " WHERE import_id = %(id)s AND number = %(chunk)s ORDER BY part"
    )

    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, connection: sa.Connection, import_id: str, chunks: Mapping[int, bytes]) -> None:
        parts = [
            {"import_id": import_id, "number": number, "part": part, "data": piece}
            for number, data in chunks.items()
            for part, piece in numbered_parts(data)
        ]
        connection.execute(payloads.insert(), parts)

    def replace(self, connection: sa.Connection, import_id: str, number: int, data: bytes) -> None:
        connection.execute(payloads.delete().where(self._ONE), {"id": import_id, "chunk": number})
        super().replace(connection, import_id, number, data)

    def get(self, import_id: str, number: int, connection: sa.Connection | None = None) -> bytes:
        key = {"id": import_id, "chunk": number}
        if self._database.is_postgresql:
            parts = self._database.execute_alone(self._GET_ON_POSTGRESQL, key)
        elif connection is not None:
            parts = list(connection.execute(self._GET, key))
        else:
            with self._database.transaction(reading=True) as connection:
                parts = list(connection.execute(self._GET, key))
        data = b"".join(part for (part,) in parts)
        if not data:
            raise ServiceError(f"the staged chunk is missing from {payloads.name}")
        return data

    def drop_all(self, import_id: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(payloads.delete().where(payloads.c.import_id == import_id))


class FileStore(Store):
    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = open_filesystem(url, {"use_listings_cache": False})
        except BridgeError:
            raise
        except ImportError as error:
            if is_sftp(url):
                raise missing_extra("a store on SFTP", "sftp") from None
            if url.startswith("s3"):
                raise missing_extra("a store on S3", "s3") from None
            raise UsageError(f"store_url {redact(url)}: {describe(error)}") from None
        except ValueError as error:
            raise UsageError(f"store_url {redact(url)}: {describe(error)}") from None
        except Exception as error:  # a file system may connect at once
            raise ServiceError(f"the store {redact(url)} failed: {describe(error)}") from error
        self._is_local = "file" in self._files.protocol
        if "memory" in self._files.protocol:
            raise UsageError("store_url must be a folder or a bucket: workers cannot share memory://")
        self.name = self._root if self._is_local else redact(url)

    def put(self, connection: sa.Connection | None, import_id: str, chunks: Mapping[int, bytes]) -> None:
        with self._translated_errors():
            if not self._files.async_impl:  # a bucket has no folders
                self._files.makedirs(f"{self._root}/{import_id}", exist_ok=True)
            if not self._is_local:
                self._files.pipe({self._path(import_id, number): data for number, data in chunks.items()})
                return
            for number, data in chunks.items():
                with self._files.open(self._path(import_id, number), "wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())  # the ledger is about to say that it is there

    def get(self, import_id: str, number: int, connection: sa.Connection | None = None) -> bytes:
        with self._translated_errors():
            return bytes(self._files.cat_file(self._path(import_id, number)))

    def drop_all(self, import_id: str) -> None:
        with self._translated_errors(), contextlib.suppress(FileNotFoundError):
            # Listed and removed one by one: `rm` would read brackets in the folder's name as a pattern.
            paths = self._files.ls(f"{self._root}/{import_id}", detail=False)
            if self._files.async_impl:
                with ThreadPoolExecutor(_REMOVALS_AT_ONCE) as pool:
                    list(pool.map(self._remove, paths))
                return
            for path in paths:
                self._remove(path)
            self._files.rmdir(f"{self._root}/{import_id}")

    def _remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._files.rm_file(path)

    def _path(self, import_id: str, number: int) -> str:
        return f"{self._root}/{import_id}/{number}.chunk"

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise ServiceError(f"the store {self.name} lacks {describe(error)}") from error
        except Exception as error:  # each file system has errors of its own
            raise ServiceError(f"the store {self.name} failed: {describe(error)}") from error


def open_store(name: str | None, database: Database, settings: Settings) -> Store:
    """The store that an import recorded. Its password, if it has one, comes from the settings."""
    if name is None:
        return DatabaseStore(database)
    own = settings.store_url
    return FileStore(own if own and redact(own) == name else name)
