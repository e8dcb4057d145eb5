"""The earlier imports of a destination, against which the next source is compared."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Previous:
    """The last that filled it."""

    id: str
    rows: int
    columns: list[str]  # of its source
    decisions: dict[str, Any]


@dataclass(frozen=True)
class Earlier:
    """An import of the same table, however it ended."""

    id: str
    decisions: dict[str, Any]
    landed: bool  # and was not undone
    emptied: bool  # the table has since been found empty, and may be another one
