"""The ledger's tables as the newest migration leaves them. Times are seconds on the database's clock."""

import json
from typing import Any, TypeAlias

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from bridge.database.engine import LEDGER
from bridge.ledger.job import Job


class _Text(sa.TypeDecorator[str]):
    """Any Python string: what databases cannot hold (NUL, half a surrogate pair) is spelled out."""

    impl: sa.types.TypeEngine[str] = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


class _Name(_Text):
    """Text that is cut to a length which every database can index."""

    impl = sa.String(255)
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        text = super().process_bind_param(value, dialect)
        return text and text[:255]


class _Json(sa.TypeDecorator[Any]):
    """JSON kept as text, which keeps the order of keys and takes any string."""

    impl: sa.types.TypeEngine[str] = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class _Job(sa.TypeDecorator[Job]):
    impl = _Json
    cache_ok = True

    def process_bind_param(self, value: Job | None, dialect: sa.Dialect) -> Any:
        return msgspec.to_builtins(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Job:
        return msgspec.convert(value or {}, Job, strict=False)


_BYTES = sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")
_TIME: sa.Double[float] = sa.Double(asdecimal=False)

Row: TypeAlias = "sa.Row[*tuple[Any, ...]]"

metadata = sa.MetaData(schema=LEDGER)

imports = sa.Table(
    "bridge_imports",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("state", sa.String(16), nullable=False),
    sa.Column("source", _Text, nullable=False),
    sa.Column("destination", _Text, nullable=False),
    sa.Column("table_name", _Name),  # the destination without its first word, so a handler's name too
    sa.Column("backend", sa.String(100), nullable=False),
    sa.Column("route", sa.String(255), nullable=False),
    sa.Column("store", _Text),  # null: chunks are in `payloads`
    sa.Column("origin", _Json),  # who asked for it, such as an Airflow task
    sa.Column("job", _Job),
    sa.Column("revision", sa.Integer, nullable=False),  # rises when its job, limits or route may change
    sa.Column("limits", _Json, nullable=False),
    sa.Column("lease_seconds", _TIME),
    sa.Column("on_success", _Text),
    sa.Column("on_failure", _Text),
    sa.Column("params", _Json),
    sa.Column("options", _Json),  # as given, with no setting or login; null from an earlier release
    sa.Column("idempotency_key", _Text),
    sa.Column("waiting_for", _Text),  # while it is set, no ticket is issued
    sa.Column("needs_publish", sa.Boolean, nullable=False),  # rows land only when published
    sa.Column("has_receipts", sa.Boolean, nullable=False),  # its rows commit before their done marks
    sa.Column("published", sa.Boolean, nullable=False),
    sa.Column("has_landed", sa.Boolean, nullable=False),  # as in `history`, but under this row's lock
    sa.Column("pruned", sa.Boolean, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("rows_done", sa.BigInteger, nullable=False),
    sa.Column("rows_rejected", sa.BigInteger, nullable=False),
    sa.Column("rows_skipped", sa.BigInteger, nullable=False),
    sa.Column("rows_inserted", sa.BigInteger, nullable=False),  # these three as the database counted them
    sa.Column("rows_updated", sa.BigInteger, nullable=False),
    sa.Column("rows_deleted", sa.BigInteger, nullable=False),
    sa.Column("chunks", sa.Integer, nullable=False),
    sa.Column("chunks_done", sa.Integer, nullable=False),
    sa.Column("chunks_failed", sa.Integer, nullable=False),
    sa.Column("warnings", _Json, nullable=False),
    sa.Column("decisions", _Json, nullable=False),
    sa.Column("error", _Text),
    sa.Column("created_at", _TIME, nullable=False),
    sa.Column("sealed_at", _TIME),  # staging ended
    sa.Column("finished_at", _TIME),  # nothing of it runs any more
    sa.Column("caller_due_at", _TIME),  # the lease of a caller that it cannot do without
    sa.Column("last_arrived_sent_at", _TIME, nullable=False),  # of its tickets
    sa.Index("bridge_imports_created", "created_at"),
    sa.Index("bridge_imports_state", "state", "created_at"),
    sa.Index("bridge_imports_table", "table_name", "created_at"),
    sa.Index("bridge_imports_finished", "finished_at"),
)

# `rows_done` also counts pending rows, which are not in the table yet.
ROWS_LANDED = sa.case((imports.c.needs_publish & ~imports.c.published, 0), else_=imports.c.rows_done)

history = sa.Table(
    "bridge_history",
    metadata,
    sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("import_id", sa.String(32), nullable=False),
    sa.Column("destination", sa.String(64), nullable=False),
    sa.Column("fingerprint", sa.String(64)),  # these three are its `Identity`
    sa.Column("content", sa.String(64)),
    sa.Column("name", sa.String(64)),
    sa.Column("mode", sa.String(16)),  # null for a handler
    sa.Column("slice", _Json, nullable=False),  # a value for each column; empty for the whole destination
    sa.Column("slice_key", sa.String(64), nullable=False),  # a digest of it, or empty
    sa.Column("slice_by", sa.String(64), nullable=False),  # likewise, of its columns
    sa.Column("landed", sa.Boolean, nullable=False),  # it has changed the destination
    sa.Column("removed_by", sa.String(32)),  # the import that replaced its rows, or one of `GONE`
    sa.Column("open", sa.Boolean, nullable=False),  # it has not succeeded, nor been superseded
    sa.Column("superseded", sa.Boolean, nullable=False),
    sa.Column("lineage", sa.Boolean),
    sa.Column("doubt", _Text),  # why a resume needs force
    sa.Column("has_sketch", sa.Boolean),  # null for an import from before there were sketches
    sa.Column("continues", sa.String(32)),  # the import that had its first rows, which it skipped
    sa.Column("reloads", _Json),  # the imports that had replaced rows which it loaded again
    sa.UniqueConstraint("import_id", name="bridge_history_import"),
    sa.Index("bridge_history_fingerprint", "fingerprint", "position"),
    sa.Index("bridge_history_content", "content", "position"),
    sa.Index("bridge_history_name", "name", "open"),
    sa.Index("bridge_history_open", "destination", "open", "position"),
    sa.Index("bridge_history_mode", "destination", "mode", "position"),
    sa.Index("bridge_history_standing", "destination", "removed_by", "slice_key"),
)

sketches = sa.Table(
    "bridge_sketches",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("import_id", sa.String(32), nullable=False),
    sa.Column("label", _Json, nullable=False),
    sa.Column("data", _BYTES, nullable=False),
    sa.Index("bridge_sketches_import", "import_id"),
)

sketch_keys = sa.Table(
    "bridge_sketch_keys",
    metadata,
    sa.Column("hash", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("sketch_id", sa.BigInteger, primary_key=True, autoincrement=False),
)

# Only read: the files of imports that have no sketch.
parts = sa.Table(
    "bridge_parts",
    metadata,
    sa.Column("content", sa.String(64), primary_key=True),  # as in `history`, had the file come alone
    sa.Column("import_id", sa.String(32), primary_key=True),
    sa.Index("bridge_parts_import", "import_id"),
)

chunks = sa.Table(
    "bridge_chunks",
    metadata,
    sa.Column("import_id", sa.String(32), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),  # below zero: a closing step
    sa.Column("state", sa.String(16), nullable=False),  # waiting, queued, running, done, failed, cleared
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("rows_rejected", sa.BigInteger, nullable=False),
    sa.Column("first_line", sa.BigInteger),
    sa.Column("attempts", sa.Integer, nullable=False),  # since the last resume
    sa.Column("ticket_chunk", sa.Integer),
    sa.Column("delivery", sa.Integer, nullable=False),
    sa.Column("sent_at", _TIME),
    sa.Column("due_at", _TIME, nullable=False),  # when its backoff, ticket or lease runs out
    sa.Column("token", sa.String(32)),  # names the one attempt that may commit
    sa.Column("worker", _Text),
    sa.Column("started_at", _TIME),
    sa.Column("finished_at", _TIME),
    sa.Column("error", _Text),
    sa.Column("met_outage", sa.Boolean),  # its last failure was that of a service which was away
    sa.Column("result", _BYTES),
    sa.Index("bridge_chunks_state", "import_id", "state", "number"),
)

saves = sa.Table(
    "bridge_saves",
    metadata,
    sa.Column("import_id", sa.String(32), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),  # of the chunk
    sa.Column("save", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),  # of the result
    sa.Column("positions", _Json),  # these two are its `Progress`, in part 0
    sa.Column("failures", _Json),
    sa.Column("result", _BYTES, nullable=False),
)

payloads = sa.Table(
    "bridge_payloads",
    metadata,
    sa.Column("import_id", sa.String(32), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("data", _BYTES, nullable=False),
)

rejects = sa.Table(
    "bridge_rejects",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("import_id", sa.String(32), nullable=False),
    sa.Column("chunk", sa.Integer),  # null: found while reading
    sa.Column("line", sa.BigInteger, nullable=False),
    sa.Column("text", _Text, nullable=False),
    sa.Column("reason", _Text, nullable=False),
    sa.Column("cells", _Json),
    sa.Column("literal", _Text),
    sa.Index("bridge_rejects_line", "import_id", "line"),
)

throttles = sa.Table(
    "bridge_throttles",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),  # a digest
    sa.Column("permitted_at", _TIME, nullable=False),  # of the latest permit, which may lie ahead
)

feeds = sa.Table(
    "bridge_feeds",
    metadata,
    sa.Column("name", sa.String(100), primary_key=True),
    sa.Column("config", _Text),  # the settings file that last polled it; null once that has dropped it
    sa.Column("source", _Text, nullable=False),
    sa.Column("destination", _Text, nullable=False),
    sa.Column("due", _Text),
    sa.Column("timezone", _Text),
    sa.Column("error", _Text),  # what stopped its latest poll
    sa.Column("polled_at", _TIME),
    sa.Column("token", sa.String(32)),  # names the one poll that may change its files' records
    sa.Column("lease_ends_at", _TIME, nullable=False),
)

feed_files = sa.Table(
    "bridge_feed_files",
    metadata,
    sa.Column("feed", sa.String(100), primary_key=True),
    sa.Column("name_digest", sa.String(64), primary_key=True),
    sa.Column("name", _Json, nullable=False),  # its path in the folder; for several files, their marker's
    sa.Column("parts", _Json, nullable=False),
    sa.Column("state", sa.String(16), nullable=False),
    sa.Column("reason", _Text),
    sa.Column("versions", _Json, nullable=False),  # by path; empty once it has been archived
    sa.Column("marker_version", _Text),  # when it was last imported
    sa.Column("checked_with", _Text),  # the feed's settings when it broke, or the checksum that disagreed
    sa.Column("import_id", sa.String(32)),
    sa.Column("origin", _Json),  # of its import, which finds that after a crash
    sa.Column("landed_by", sa.String(32)),  # the import of this version of it, or of an earlier one
    sa.Column("to_announce", _Json),  # its imports for which Airflow has yet to emit an Asset event
    sa.Column("seen_at", _TIME, nullable=False),  # when a poll first found this version
    sa.Column("updated_at", _TIME, nullable=False),
    sa.Index("bridge_feed_files_state", "feed", "state"),
)

workers = sa.Table(
    "bridge_workers",
    metadata,
    sa.Column("name", sa.String(255), primary_key=True),
    sa.Column("route", sa.String(255), primary_key=True),
    sa.Column("due_at", _TIME, nullable=False),
)
