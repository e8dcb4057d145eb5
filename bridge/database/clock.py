"""The database's clock, in seconds since 1970. Leases go by it, so hosts need not agree on the time."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

_SPELLINGS = {
    "postgresql": "date_part('epoch', clock_timestamp())",
    "mysql": "@@timestamp",
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
}


class _Now(sa.FunctionElement[float]):
    type = sa.Double(asdecimal=False)
    inherit_cache = True


@compiles(_Now)
def _spell(_element: _Now, compiler: SQLCompiler, **_options: Any) -> str:
    return _SPELLINGS[compiler.dialect.name]


NOW = _Now()
