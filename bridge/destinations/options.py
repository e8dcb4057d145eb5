"""How rows land in a table."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from bridge import modes
from bridge.core import functions
from bridge.core.errors import UsageError
from bridge.core.options import option
from bridge.tables.options import ColumnOptions

# These do not change what the same rows become, so they are no part of an import's identity.
_NOT_IDENTIFYING = {"schema", "atomic", "constants", "missing_columns", "lineage", "before_commit"}


@dataclass(frozen=True)
class TableOptions(ColumnOptions):
    schema: str | None = option(None, "the table's schema, if not the default one")
    mode: str = option("append", f"how rows land: {', '.join(modes.NAMES)} (default: append)")
    atomic: bool | None = option(None, "load all of the rows or none (default: for several files)", bool)
    allow_empty: bool = option(False, "let a source with no rows empty the table or its slice", bool)
    before_commit: Any = option(
        None,
        "a function (report, connection, rows) to call in the commit that lands them",
        word="MODULE:NAME",
    )

    def __post_init__(self) -> None:
        if self.schema is not None and not (isinstance(self.schema, str) and self.schema):
            raise UsageError(f"schema must be a name, not {self.schema!r}")
        self._require_one_of("mode", *modes.NAMES)
        self._require_one_of("atomic", True, False, None)
        self._require_one_of("allow_empty", True, False)
        if self.before_commit is not None:
            object.__setattr__(self, "before_commit", functions.name_of(self.before_commit, "before_commit"))
        if self.before_commit and self.atomic is False:
            raise UsageError("before_commit lands all of the rows or none, so atomic cannot be off")
        super().__post_init__()
        self._refuse_options_of_other_modes()

    def _refuse_options_of_other_modes(self) -> None:
        for field in dataclasses.fields(self):
            takers = [mode.name for mode in modes.every() if field.name in mode.options]
            if takers and self.mode not in takers and getattr(self, field.name):
                listed = " or ".join(f"mode={name!r}" for name in takers)
                raise UsageError(f"{field.name} is only for {listed}, and the mode is {self.mode!r}")

    def identity(self) -> dict[str, Any]:
        """The options that were given and that change how the same rows land."""
        given = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.name not in _NOT_IDENTIFYING and value != field.default:
                given[field.name] = value
        if self.new_columns != "add":
            given.pop("new_columns", None)
        return given
