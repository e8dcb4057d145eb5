"""Records as they stand in a file, and the shape that they must have to be rows."""

import bisect
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources.batches import make_rows

SPACES = " \t\n\r\v\f"
GAPS_CHECKED = 20  # for a second table, in each batch; some files have an empty line after every row


class Record(NamedTuple):
    line: int
    cells: list[str]
    text: str
    after_gap: bool = False  # an empty row comes just before it

    @classmethod
    def of_reject(cls, reject: Reject) -> "Record":
        cells = reject.cells
        if isinstance(cells, dict):
            cells = list(cells.values())
        return cls(reject.line, cells or [reject.text], reject.text)

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip(SPACES))

    @property
    def extent(self) -> int:
        """Its width without the empty cells at its end."""
        width = len(self.cells)
        while width and is_blank(self.cells[width - 1 : width]):
            width -= 1
        return width


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(SPACES)


@dataclass
class Batch:
    """A stretch of the file."""

    rows: Rows
    rejects: list[Reject]
    after_gaps: list[int] = field(default_factory=list)  # positions in `rows` that follow an empty row

    def __len__(self) -> int:
        return len(self.rows) + len(self.rejects)

    def record(self, position: int) -> Record:
        cells = [column[position].as_py() for column in self.rows.data.columns]
        return Record(
            self.rows.places[position].as_py(), cells, ", ".join(cells), position in self.after_gaps
        )

    def rows_above(self, line: int) -> int:
        return bisect.bisect_left(self.rows.places, line, key=lambda place: place.as_py())

    def above(self, line: int) -> "Batch":
        kept = self.rows_above(line)
        rejects = [reject for reject in self.rejects if reject.line < line]
        return Batch(self.rows.slice(0, kept), rejects, [gap for gap in self.after_gaps if gap < kept])


def records_from(batches: Sequence[Batch], line: int, count: int) -> list[Record]:
    """The first `count` rows and rejects from this line on, in order."""
    records: list[Record] = []
    for batch in batches:
        start = batch.rows_above(line)
        records += map(batch.record, range(start, min(start + count, len(batch.rows))))
        records += [Record.of_reject(reject) for reject in batch.rejects if reject.line >= line][:count]
        if len(records) >= count:
            break
    records = sorted(records)[:count]
    # A reject does not know what came before it, but the line numbers tell.
    for position, (above, record) in enumerate(itertools.pairwise(records[:]), 1):
        if above.line + above.text.count("\n") + above.text.count("\r") + 1 < record.line:
            records[position] = record._replace(after_gap=True)
    return records


def line_from_end(batches: Sequence[Batch], count: int) -> int:
    """Where the last `count` records start."""
    lines: list[int] = []
    for batch in batches:
        lines += batch.rows.places[-count:].to_pylist()
        lines += [reject.line for reject in batch.rejects[-count:]]
    return min(sorted(lines)[-count:])


@dataclass(frozen=True)
class Shape:
    names: list[str]
    header: Record | None
    width: int  # of most records; more than `names` where they end in a delimiter
    padded: bool = False  # any number of empty cells may follow the last column, as in a spreadsheet

    def fits(self, cells: list[str]) -> bool:
        """A stray empty field at the end does not pass: it is what an unquoted delimiter leaves behind."""
        count = len(self.names)
        if len(cells) == count:
            return self.padded or self.width == count or bool(cells[-1])
        expected = self.padded or len(cells) in (self.width, self.header and len(self.header.cells))
        return len(cells) > count and expected and is_blank(cells[count:])

    def repeats_header(self, cells: list[str]) -> bool:
        if self.header is None or len(self.names) < 2 or cells[1] != self.header.cells[1]:
            return False
        # Files that were joined end to end bring their byte-order marks along.
        row = [cells[0].removeprefix("\ufeff"), *cells[1 : len(self.names)]]
        return row == self.header.cells[: len(self.names)]

    def misfit(self, record: Record) -> Reject:
        count = len(record.cells)
        found = "1 field" if count == 1 else f"{count} fields"
        origin = f"the header on line {self.header.line}" if self.header else "the table"
        reason = f"it has {found} where {origin} has {len(self.names)}"
        if count == len(self.names):
            reason = f"it has {found} where the other rows, which end in a delimiter, have {self.width}"
            return Reject(record.line, record.text, reason, record.cells[:-1])
        return Reject(record.line, record.text, reason, record.cells)

    def batch(self, records: Iterable[Record]) -> Batch:
        rows: list[list[str]] = []
        places, rejects, after_gaps = [], [], []
        for record in records:
            if not self.fits(record.cells):
                rejects.append(self.misfit(record))
            elif self.repeats_header(record.cells):
                cells = dict(zip(self.names, record.cells, strict=False))
                rejects.append(Reject(record.line, record.text, "it repeats the header", cells))
            else:
                if record.after_gap:
                    after_gaps.append(len(rows))
                rows.append(record.cells)
                places.append(record.line)
        columns = zip(*rows, strict=False) if rows else [()] * len(self.names)
        arrays = [pa.array(cells, pa.string()) for _, cells in zip(self.names, columns, strict=False)]
        return Batch(
            make_rows(Kind.TEXT, pa.Table.from_arrays(arrays, self.names), places), rejects, after_gaps
        )
