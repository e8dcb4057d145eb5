"""What every source gives."""

import abc
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bridge.core import places
from bridge.core.errors import SourceError
from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources.options import ReadOptions


class Part(NamedTuple):
    """A file with rows, in a source of several."""

    name: str
    digest: str
    decisions: dict[str, Any]


class Source(abc.ABC):
    """One streaming pass over a file or over rows. All but `name` is final only once `read` has ended."""

    name: str  # an absolute path, a URL without its secrets, or "rows"
    is_file: bool
    kind: Kind
    columns: list[str]  # the header, known even with no rows; empty where rows have no fixed columns
    warnings: list[str]
    misreadings: list[str]  # the warnings that mean wrong values for certain; a table refuses these
    nulls: Sequence[str] = ()  # cells that the destination takes for NULL, and that need no warning
    table_columns: Sequence[str] = ()  # the names that an existing table takes, which help to find the header
    # Of a workbook's columns: those with a fraction stored as a number, and those with text such as 1.500.
    with_fractions: frozenset[str] = frozenset()
    with_unsure_text: frozenset[str] = frozenset()
    decisions: dict[str, Any]  # plain JSON: how it was read, the same whether given or worked out
    digest: str  # of the content after decompression; independent of any buffer or chunk size
    files: list[str]  # as `core.places` takes them
    parts: list[Part]

    def __init__(self, name: str, kind: Kind, options: ReadOptions) -> None:
        self.name = name
        self.kind = kind
        self.options = options
        self.columns = []
        self.warnings = []
        self.misreadings = []
        self.decisions = {}
        self.digest = ""
        self.files = [name]
        self.parts = []

    @abc.abstractmethod
    def read(self) -> Iterator[Rows | Reject]:
        """Batches of any size with one schema, and the rows found bad. Raises `SourceError`."""

    def has_more_rows_than(self, count: int) -> bool:
        """False also where that cannot be told without using the source up."""
        return False

    def _count_again(self, fresh: "Source", count: int) -> bool:
        """Whether `fresh`, the same source opened again, has more rows than `count`."""
        fresh.table_columns = self.table_columns
        sizes = (len(item) for item in fresh.read() if isinstance(item, Rows))
        return any(total > count for total in itertools.accumulate(sizes))

    def warn(self, message: str, *, is_misread: bool) -> None:
        """Unlike a refusal, this leaves a file that was loaded before `already_loaded`."""
        self.warnings.append(message)
        if is_misread:
            self.misreadings.append(message)

    def has_table_column(self, name: str) -> bool:
        return bare_name(name) in self._bare_table_columns

    @functools.cached_property
    def _bare_table_columns(self) -> set[str]:
        return set(filter(None, map(bare_name, self.table_columns)))

    def refusal(
        self, cause: str, line: int | None = None, error: type[SourceError] = SourceError
    ) -> SourceError:
        file, number = places.file_and_line(self.files, line or 0)
        if line is None:
            return error(f"{file}: {cause}")
        return error(f"{file}, line {number}: {cause}")

    def spell_place(self, place: int) -> str:
        return places.spell(*places.part_and_line(self.files, place))


def bare_name(name: str) -> str:
    """Equal for names that differ only in case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", name[:200].casefold())


def excerpt(text: str) -> str:
    """The user's text, short and on one line, for a message."""
    if len(text) > 60:
        text = text[:57] + "..."
    return repr(text)
