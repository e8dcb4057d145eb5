"""What the ledger keeps so that any process can do an import's work. Never rename a field."""

from typing import Any

from msgspec import Struct

from bridge.commits.base import CommitPlan
from bridge.core.rows import Kind
from bridge.warehouses.plan import LoadPlan


class Job(Struct, frozen=True, omit_defaults=True):
    """Until the source is read to its end, it has only `commit`."""

    commit: CommitPlan = CommitPlan()
    table: LoadPlan | None = None
    handler: str | None = None
    each_row: bool = False  # the handler takes one row at a time
    max_result_bytes: int = 256 * 2**20
    trace: dict[str, str] = {}  # OpenTelemetry's context
    params: dict[str, Any] = {}
    kind: Kind = Kind.TEXT  # of the source's rows
    columns: list[str] = []  # its header
    files: list[str] = []  # see `core.places`
    needs_check: bool = False  # its values may be too bad for any row to land
    needs_source: bool = False  # it has chunks to write that are no longer staged
    first_row: int = 0  # the good rows before it were skipped, as another import had them
    transform_version: str | None = None  # see `core.function_versions`

    @property
    def has_lineage(self) -> bool:
        return self.table is not None and self.table.origin is not None
