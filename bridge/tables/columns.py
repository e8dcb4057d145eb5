"""A table and its columns, described the same way for every database.

Both are kept in stored plans: give a new field a default, and never rename one.
"""

import re
from typing import Literal

from msgspec import Struct, field, structs

Family = Literal[
    "text", "integer", "decimal", "float", "boolean", "date", "time", "timestamp",
    "uuid", "json", "binary", "array", "other",
]  # fmt: skip

# What becomes of a UTC offset: it is passed on; the value is moved to UTC, and keeps "+00:00" or
# drops it; only an offset of zero can be dropped; the value is moved to the session's zone.
Zone = Literal["kept", "marked_utc", "utc", "none", "session"]


_PLAIN_TYPE = re.compile(r"date|u?(tiny|small|medium|big)?int(eger)?(\(\d+\))?( unsigned)?", re.I)

IMPORT_ID = "_import_id"
LINEAGE_TYPES = {IMPORT_ID: "varchar(32)", "_source": "text", "_line": "bigint"}


class Column(Struct, frozen=True, omit_defaults=True):
    name: str
    sql: str  # the type as the database spells it
    family: Family = "other"
    required: bool = False  # NOT NULL
    has_default: bool = False
    numbered: bool = False  # identity, serial or auto-increment
    generated: bool = False
    cast: str = ""  # the type without its length, which a cast would cut a value to
    length: int | None = None  # characters of text
    labels: list[str] | None = None  # all the values of an enum
    holds_nul: bool = True
    makes_numbers: bool = False  # SQLite turns text that looks like a number into one
    bits: int = 64  # of an integer or a float
    unsigned: bool = False
    precision: int | None = None
    scale: int | None = None  # digits after the point, of a number or of a second
    as_float: bool = False  # a decimal that SQLite keeps as a float
    holds_nan: bool = False
    zone: Zone = "none"
    session_zone: str | None = None  # by whose clocks a column of the zone "session" takes its times
    element: "Column | None" = None

    @property
    def can_widen(self) -> bool:
        """Whether a wider type holds all its values. A domain or an enum has rules of its own."""
        if self.family == "text":
            return bool(self.length and re.match("varchar|character varying", self.sql, re.I))
        return self.family in ("integer", "date") and bool(_PLAIN_TYPE.fullmatch(self.sql))


class Table(Struct, frozen=True, omit_defaults=True):
    schema: str
    name: str
    columns: list[Column]
    primary_key: list[str] = field(default_factory=list)
    unique_keys: list[list[str]] = field(default_factory=list)  # those that an upsert can go by
    has_unique_index: bool = False  # of any kind, or an exclusion constraint
    referenced_by: list[str] = field(default_factory=list)  # other tables, through foreign keys
    refers_to_itself: bool = False
    rewrites_rows: bool = False  # a trigger or rule may change a row before its constraints see it
    takes_copy: bool = True
    key_needs_index: bool = True  # where it does not, any columns can be the key
    survives_crash: bool = True  # unlike an UNLOGGED table

    def with_columns(self, made: list[Column]) -> "Table":
        """A column that it has takes the type of the one of its name, and the others are added."""
        new = {column.name: column for column in made}
        columns = []
        for old in self.columns:
            flags = {"required": old.required, "has_default": old.has_default, "numbered": old.numbered}
            columns.append(structs.replace(new.pop(old.name, old), **flags))
        return structs.replace(self, columns=[*columns, *new.values()])

    @property
    def lineage(self) -> list[Column]:
        """All three columns, or none: a table may have a `_source` of its own."""
        found = {column.name: column for column in self.columns if column.name in LINEAGE_TYPES}
        return [found[name] for name in LINEAGE_TYPES] if len(found) == len(LINEAGE_TYPES) else []

    @property
    def data_columns(self) -> list[Column]:
        """Those that a source may be expected to fill."""
        apart = {column.name for column in self.lineage}
        return [column for column in self.columns if not (column.generated or column.name in apart)]
