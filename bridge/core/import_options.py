"""What an import is asked to do, whatever its source and destination."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bridge.core.errors import UsageError
from bridge.core.options import option, require_count

SMALL_CHUNK = 3000  # rows, where the user's code takes an unknown time for each
LARGE_CHUNK = 50_000

_FUNCTION = "MODULE:NAME"
_COUNT, _SHARE = r"\d{1,18}", r"\d{1,3}(\.\d{1,9})?%"


@dataclass(frozen=True, repr=False)
class ImportOptions:
    table: str | None = option(None, "the table to fill; a missing one is created")
    handler: Any = option(
        None, "a function or Celery task to call with each chunk (default: BRIDGE_HANDLER)", word=_FUNCTION
    )
    each_row: Any = option(None, "in place of handler, a function to call with each row", word=_FUNCTION)
    target: str | None = option(
        None, "another database than the ledger's: NAME for BRIDGE_TARGET_NAME, or a URL with no password"
    )
    chunk_size: int | None = option(
        None,
        "rows to a chunk (default: 50000 or about 4 MB for a table; 3000 with a handler or transform)",
        int,
    )
    backend: str | None = option(
        None, "local, celery, airflow or your own (default: BRIDGE_BACKEND, or local)"
    )
    params: Mapping[str, Any] | None = option(None, "JSON values for chunk.params", dict, flag="--param")
    idempotency_key: str | None = option(None, "the same content under a new key loads again")
    force: bool = option(False, "load it, whatever was loaded before", bool)
    expect_rows: int | str | None = option(None, "refuse a source with any other number of rows", word="N")
    min_rows: int | str | None = option(
        None, "refuse a source with fewer rows: a count, or a share of the previous import such as 70%"
    )
    on_success: Any = option(None, "a function to call with the report", word=_FUNCTION)
    on_failure: Any = option(None, "a function to call with the report", word=_FUNCTION)
    storage_options: Mapping[str, Any] | None = option(None, "for fsspec, to open the source", None)

    def __post_init__(self) -> None:
        if self.chunk_size is not None:
            require_count("chunk_size", self.chunk_size)
        if self.expect_rows is not None and not re.fullmatch(_COUNT, str(self.expect_rows), re.ASCII):
            raise UsageError(f"expect_rows must be a whole number, not {self.expect_rows!r}")
        if self.min_rows is not None and not re.fullmatch(f"{_COUNT}|{_SHARE}", str(self.min_rows), re.ASCII):
            raise UsageError(f"min_rows must be a count or a share such as '70%', not {self.min_rows!r}")
        key = self.idempotency_key
        if key is not None and not (isinstance(key, str) and key):
            raise UsageError(f"idempotency_key must be some text, not {key!r}")
