"""Where each column of a source goes, and how its cells are read. The ledger keeps this for the workers."""

from msgspec import Struct

from bridge.tables.cells.base import Reading
from bridge.tables.columns import Table
from bridge.tables.lineage import Origin
from bridge.tables.names import NameRules, Shape


class Field(Struct, frozen=True):
    source: str
    column: str
    reading: Reading


class TransformRules(Struct, frozen=True):
    """Only a worker sees a transform's columns, so it applies the options that are about them."""

    function: str
    name_rules: NameRules
    rename: dict[str, str]
    decimal: str | None
    new_columns: str | None
    missing_columns: str | None


class Widening(Struct, frozen=True):
    old_sql: str
    type: str  # as the option `types` spells it
    was_empty: bool = False  # it was text for want of any value


class ColumnPlan(Struct, frozen=True, omit_defaults=True):
    table: Table  # with no columns, if there was nothing to create it from
    shape: Shape
    fields: list[Field]
    key: list[str] = []  # the columns of the table by which a row is matched, if rows are matched
    nulls: list[str] = []
    constants: dict[str, str | None] = {}  # by a field's `source`
    transform: TransformRules | None = None  # with one, every column that can be filled has a field
    where: dict[str, str] = {}  # the slice; see `slices.resolve`
    origin: Origin | None = None  # with lineage
    delete_when: dict[str, str] = {}  # by the source's names, or with a transform as they were given
    order_by: str | None = None  # a column of the table
    keeps_rejected_keys: bool = False
    clean: list[str] = []  # the fields, by `source`, whose every cell was found to be as the table takes it

    @property
    def has_actions(self) -> bool:
        """Whether some good rows may not be written."""
        return bool(self.delete_when or self.order_by or self.keeps_rejected_keys)

    @property
    def identifying(self) -> list[str]:
        """The columns that a row needs even to delete its key."""
        return list(dict.fromkeys([*self.key, *filter(None, [self.order_by])]))
