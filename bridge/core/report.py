"""What an import says of itself."""

import contextlib
import dataclasses
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from bridge.core import literals

State = Literal["staging", "running", "succeeded", "failed", "cancelled"]
SHOWN_STATES = (*get_args(State), "stalled")


@dataclass(frozen=True)
class Reject:
    """A row that did not land."""

    line: int  # where the row starts in a text file; elsewhere its number, from 1
    text: str
    reason: str
    # By column name; a list where the row has the wrong number of fields; None where it has no cells.
    cells: dict[str, str] | list[str] | None = None
    file: str | None = None  # in an import of several
    literal: str | None = None  # the `repr` of a row that was given from Python

    @property
    def value(self) -> Any:
        """A Python row as it was given. For any other, its cells, or else its text."""
        if self.literal is not None:
            with contextlib.suppress(ValueError):  # a mend that went wrong
                return literals.read(self.literal)
        return self.cells or self.text


class RowResult(NamedTuple):
    """What `each_row` returned for one row."""

    line: int
    result: Any
    file: str | None = None  # in an import of several


@dataclass(frozen=True)
class Report:
    id: str
    state: State
    rows: int
    rows_done: int
    rows_rejected: int
    chunks: int
    chunks_done: int
    chunks_failed: int
    warnings: list[str]
    already_loaded: bool
    stalled: bool  # the process that was staging it, or running it locally, is gone
    error: str | None
    source: str
    destination: str
    backend: str
    decisions: dict[str, Any]  # how the source was read, and the types given to its columns
    rows_skipped: int = 0  # left out on purpose: rows = rows_done + rows_rejected + rows_skipped
    waiting_for: str | None = None  # what keeps it from going on
    created_at: datetime | None = None
    finished_at: datetime | None = None
    params: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Rows of the table, as its database counted them. All are 0 for a handler.
    rows_inserted: int = 0
    rows_updated: int = 0
    rows_deleted: int = 0
    chunk_size: int | None = None  # None until the source is read

    def as_dict(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self).items()
        return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in fields}
