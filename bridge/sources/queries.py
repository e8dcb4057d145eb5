"""The rows of a SQLAlchemy result or a Django queryset, fetched a batch at a time."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from bridge.core.errors import SourceError

_BATCH_ROWS = 2000


def streamed(items: Any) -> Iterable[Any]:
    """Any other iterable is returned as it is."""
    if _is_instance(items, "sqlalchemy", "Result"):
        return _named_rows(items)
    if _is_instance(items, "sqlalchemy", "MappingResult"):
        return items.yield_per(_BATCH_ROWS)  # type: ignore[no-any-return]
    if _is_instance(items, "django.db.models", "QuerySet"):
        return items.iterator(_BATCH_ROWS)  # type: ignore[no-any-return]
    return items  # type: ignore[no-any-return]


def plain(row: Any) -> Any:
    """A SQLAlchemy row, as `result.all()` gives it, becomes a dict."""
    if not _is_instance(row, "sqlalchemy", "Row"):
        return row
    named = row._asdict()
    if len(named) < len(row):
        repeated = next(name for name in row._fields if row._fields.count(name) > 1)
        raise SourceError(
            f"the query has several columns called {repeated!r}; give each its own name with AS"
        )
    return named


def _named_rows(result: Any) -> Iterator[Any]:
    if not getattr(result, "returns_rows", True):
        raise SourceError("this SQLAlchemy result has no rows, as its statement was not a query")
    yield from result.yield_per(_BATCH_ROWS)


def _is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: whoever made the value has done so."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
