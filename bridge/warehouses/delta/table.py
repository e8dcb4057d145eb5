"""A Delta table. Its log refuses a commit if another with the same application id came in between.

Publishing commits two ids, the import's and the attempt's. A fence is an empty commit of the attempt's alone.
An append commits its source's as well, whose version counts its landings.
"""

import contextlib
import functools
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import deltalake
import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import CommitFailedError, TableNotFoundError
from deltalake.fs import DeltaStorageHandler
from deltalake.schema import PrimitiveType
from msgspec import structs
from pyarrow.fs import FileSelector

from bridge.core.actions import Action
from bridge.core.effects import Effect
from bridge.core.errors import UsageError
from bridge.tables.columns import Column, Table
from bridge.warehouses.delta import writer
from bridge.warehouses.library import base, changes
from bridge.warehouses.library.base import Chunks, Library, Place, Publication, Receipt

_UNCHANGED, _LANDED = 0, 1  # as the version of an application id
_COUNTS = "fanout_counts"
_COMMITS_SEARCHED = 200  # for an import's counts
_DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"  # where Spark keeps a length, which deltalake does not enforce
_IMPORT_ID = "fanout_import_id"
_HOME = "_fanout_home"  # readers and VACUUM pass over a name that begins with _
_SPELLED = {
    "bigint": "long",
    "timestamp": "timestamp_ntz",
    "timestamptz": "timestamp",
    **{name: name for name in ("integer", "double", "boolean", "date", "binary")},
}
_BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
_TRAITS: dict[str, dict[str, Any]] = {
    **{name: {"family": "integer", "bits": bits} for name, bits in _BITS.items()},
    **{name: {"family": name} for name in ("boolean", "date", "binary")},
    "string": {"family": "text"},
    "float": {"family": "float", "bits": 32, "holds_nan": True},
    "double": {"family": "float", "holds_nan": True},
    "timestamp_ntz": {"family": "timestamp", "scale": 6},
    "timestamp": {"family": "timestamp", "scale": 6, "zone": "utc"},
}
# One row that broke any of these would fail the whole commit, with no line to report.
_RULES = {
    "delta.constraints.": "a CHECK constraint",
    "delta.invariants": "an invariant",
    "delta.generationExpression": "a generated column",
    "delta.identity.": "an identity column",
    "CURRENT_DEFAULT": "a column's default",
}


class DeltaLakeTable(Library):
    def __init__(self, chunks: Chunks, place: Place) -> None:
        super().__init__(chunks, place)
        self._location = place.location
        self._uri, self._options = f"{place.location}/{place.name}", place.storage_options

    def _open(self) -> DeltaTable | None:
        try:
            return DeltaTable(self._uri, storage_options=self._options)
        except TableNotFoundError:
            return None

    def _read(self, delta: DeltaTable) -> Table:
        return Table(
            "", self.name, [_column(field) for field in delta.schema().fields], key_needs_index=False
        )

    def read(self, effect: Effect, may_add_columns: bool) -> Table | None:
        if (delta := self._open()) is None:
            self._require_no_other_files()
            return None
        settings = delta.metadata().configuration
        for name in (*settings, *(name for field in delta.schema().fields for name in field.metadata)):
            if rule := next((rule for start, rule in _RULES.items() if name.startswith(start)), None):
                raise UsageError(f"the Delta table {self.name!r} has {rule}, so it cannot be a target")
        if effect.overwrites and settings.get("delta.appendOnly", "").lower() == "true":
            raise UsageError(f"the Delta table {self.name!r} is append-only, so the mode must be append")
        if may_add_columns and settings.get("delta.columnMapping.mode", "none") != "none":
            raise UsageError(f"deltalake cannot add a column to {self.name!r}, which has column mapping")
        self._require_writable(delta)
        return self._read(delta)

    def _require_no_other_files(self) -> None:
        """A new table's log would hide them from every reader."""
        if "://" not in self._uri and not Path(self._uri).is_dir():
            return
        storage = DeltaStorageHandler(self._uri, self._options)
        for found in storage.get_file_info_selector(FileSelector("", allow_not_found=True, recursive=True)):
            if found.is_file and not found.base_name.startswith((".", "_")):
                raise UsageError(
                    f"{self._uri} holds files such as {found.path}, and is no Delta table; convert it with "
                    "deltalake.convert_to_deltalake, or load another table"
                )

    def _require_writable(self, delta: DeltaTable) -> None:
        """deltalake tells which features it lacks only at a commit, so a scratch table gets them."""
        protocol = delta.protocol()
        if not protocol.writer_features:
            return
        names = "minReaderVersion", "minWriterVersion", "writerFeatures", "readerFeatures"
        action = {"protocol": {n: v for n, v in zip(names, protocol, strict=True) if v is not None}}
        schema = deltalake.Schema(_fields({"n": "bigint"}, []))
        with tempfile.TemporaryDirectory() as folder:
            DeltaTable.create(folder, schema)
            Path(folder, "_delta_log", f"{1:020}.json").write_text(json.dumps(action))
            try:
                DeltaTable(folder).create_write_transaction([], "append", schema)
            except CommitFailedError as error:
                raise UsageError(f"deltalake cannot write the table {self.name!r}: {error}") from None

    def describe(self, types: dict[str, str]) -> list[Column]:
        return [_column(field) for field in _fields(types, [])]

    def count(self, where: dict[str, str]) -> int:
        if (delta := self._open()) is None:
            return 0
        return writer.count(delta, where)

    def select_row(self, query: str) -> list[Any]:
        delta = DeltaTable(self._uri, storage_options=self._options)
        found = deltalake.QueryBuilder().register(base.SEARCHED, delta).execute(query).read_all()
        return [column[0].as_py() for column in found.columns]

    def home(self) -> str:
        with contextlib.suppress(FileNotFoundError):
            home = Path(self._uri, _HOME).read_text()
            if home and not Path(home, self.name).exists():
                return home
        return self._location

    def find_imports(self) -> list[str]:
        return [commit[_IMPORT_ID] for commit in self._latest_commits() if _IMPORT_ID in commit]

    def count_landings(self, source: str) -> int:
        delta = self._open()
        if not delta:
            return 0
        return _count_landings(delta, source)

    def remembers(self, import_id: str) -> bool:
        """RESTORE takes back the rows, and leaves their receipts."""
        for commit in self._latest_commits():
            if commit.get(_IMPORT_ID) == import_id:
                break
            if commit.get("operation") == "RESTORE":
                return False
        return super().remembers(import_id)

    def _latest_commits(self) -> list[dict[str, Any]]:
        delta = self._open()
        if not delta:
            return []
        return list(delta.history(base.MOST_IMPORTS))

    def begin(self, import_id: str, types: dict[str, str], key: list[str]) -> str:
        if types:
            schema = deltalake.Schema(_fields(types, key))
            DeltaTable.create(self._uri, schema, storage_options=self._options)
        if Path(self._uri).is_absolute():  # and not in a bucket
            Path(self._uri, _HOME).write_text(self.home())
        return str(DeltaTable(self._uri, storage_options=self._options).metadata().id)

    def check(self, asked: Publication) -> None:
        self._checked(self._open(), asked)

    def _checked(self, delta: DeltaTable | None, asked: Publication) -> DeltaTable:
        table = mark = None
        if delta:
            table = self._read(delta)
            mark = str(delta.metadata().id)
        self._require_as_planned(asked, table, mark)
        assert delta
        return delta

    def publish(self, asked: Publication) -> Receipt | None:
        delta = self._open()
        if delta:
            earlier = _receipt(delta, asked.import_id)
            if earlier or _has_ended(delta, asked.token):
                return earlier
        delta = self._checked(delta, asked)
        landed = asked.allow_empty or any(self._chunks.batches((), (Action.WRITE, Action.DELETE)))
        counts = {}
        if landed:
            self._add_columns(delta, asked)
            base.require_no_rival(asked, functools.partial(_count_landings, delta))
            counts = writer.write(
                delta, asked, self._chunks, functools.partial(_naming_import, asked, _LANDED)
            )
        # A merge that changes nothing commits nothing.
        if delta.transaction_version(f"fanout-{asked.import_id}") is None:
            version = _LANDED if landed else _UNCHANGED
            commit = _naming_import(asked, version, counts)
            delta.create_write_transaction([], "append", delta.schema(), commit_properties=commit)
        return _receipt(DeltaTable(self._uri, storage_options=self._options), asked.import_id)

    def _add_columns(self, delta: DeltaTable, asked: Publication) -> None:
        """In a commit of their own: a write that adds them would leave out the features that they need."""
        present = {field.name for field in delta.schema().fields}
        new = [_field(c.name, c.sql, c.length) for c in asked.columns if c.name not in present]
        if new:
            delta.alter.add_columns(new)

    def match(self, asked: Publication) -> list[Any]:
        delta = DeltaTable(self._uri, storage_options=self._options)
        for batch in self._chunks.batches():
            with tempfile.TemporaryDirectory() as folder:  # a query can join only Delta tables
                deltalake.write_deltalake(folder, pa.table(batch))
                tables = (
                    deltalake.QueryBuilder().register("target", delta).register("given", DeltaTable(folder))
                )
                found = tables.execute(changes.matching(asked, batch.schema.names, "target", "given"))
                return [list(row.values()) for row in pa.table(found.read_all()).to_pylist()]
        return []

    def drop_if_empty(self, asked: Publication) -> None:
        """Only a table to which nobody has committed since it was made."""
        from deltalake.fs import DeltaStorageHandler

        if self._checked(self._open(), asked).version() == 0:
            DeltaStorageHandler(self._uri, self._options).delete_file(f"_delta_log/{0:020}.json")

    def find(self, import_id: str) -> Receipt | None:
        delta = self._open()
        if not delta:
            return None
        return _receipt(delta, import_id)

    def fence(self, import_id: str, token: str) -> None:
        for _ in range(3):
            delta = self._open()
            if delta is None or _has_ended(delta, token) or _receipt(delta, import_id):
                return
            with contextlib.suppress(CommitFailedError):  # the attempt came first, or another fence did
                commit = _naming(import_id, _UNCHANGED, token)
                delta.create_write_transaction([], "append", delta.schema(), commit_properties=commit)
                return
        raise OSError("its log keeps refusing a commit")


def _naming(import_id: str, version: int, *ids: str) -> deltalake.CommitProperties:
    transactions = [deltalake.Transaction(f"fanout-{each}", version) for each in ids]
    return deltalake.CommitProperties({_IMPORT_ID: import_id}, app_transactions=transactions)


def _naming_import(asked: Publication, version: int, counts: dict[str, int]) -> deltalake.CommitProperties:
    commit = _naming(asked.import_id, version, asked.import_id, asked.token)
    commit.custom_metadata = {_IMPORT_ID: asked.import_id, _COUNTS: json.dumps(counts)}
    if version == _LANDED:
        sources = [deltalake.Transaction(f"fanout-{each}", n + 1) for each, n in asked.landings.items()]
        commit.app_transactions = [*(commit.app_transactions or ()), *sources]
    return commit


def _count_landings(delta: DeltaTable, source: str) -> int:
    return delta.transaction_version(f"fanout-{source}") or 0


def _receipt(delta: DeltaTable, import_id: str) -> Receipt | None:
    version = delta.transaction_version(f"fanout-{import_id}")
    if version is None:
        return None
    for commit in delta.history(_COMMITS_SEARCHED):
        if commit.get(_IMPORT_ID) == import_id and _COUNTS in commit:
            counts = writer.counts_after(json.loads(commit[_COUNTS]), commit.get("operationMetrics", {}))
            return Receipt(version == _LANDED, counts=counts)
    return Receipt(version == _LANDED)


def _has_ended(delta: DeltaTable, token: str) -> bool:
    return delta.transaction_version(f"fanout-{token}") is not None


def _fields(types: dict[str, str], key: list[str]) -> list[deltalake.Field]:
    fields = []
    for name, kind in types.items():
        if "numeric" in kind:
            sql = kind.replace("numeric", "decimal")
        else:
            sql = _SPELLED.get(kind, "string")
        fields.append(_field(name, sql, _length_in(kind), nullable=name not in key))
    return fields


def _field(name: str, sql: str, length: int | None, *, nullable: bool = True) -> deltalake.Field:
    metadata = {}
    if length:
        metadata[_DECLARED_TYPE] = f"varchar({length})"
    return deltalake.Field(name, PrimitiveType(sql), nullable=nullable, metadata=metadata)


def _length_in(declared: str) -> int | None:
    found = re.fullmatch(r"(?:var)?char\((\d+)\)", declared.strip('"'))
    if not found:
        return None
    return int(found[1])


def _column(field: deltalake.Field) -> Column:
    sql = str(field.type.type)
    length = _length_in(str(field.metadata.get(_DECLARED_TYPE, "")))
    column = Column(field.name, sql, required=not field.nullable, length=length, **_TRAITS.get(sql, {}))
    if sizes := re.fullmatch(r"decimal\((\d+), ?(\d+)\)", sql):
        return structs.replace(column, family="decimal", precision=int(sizes[1]), scale=int(sizes[2]))
    return column
