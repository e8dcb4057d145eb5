"""Files that repeat their header: the pages of a SQL client's output, and a web server's log."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.rows import Rows
from bridge.sources.base import Source, excerpt
from bridge.sources.grid.records import Batch, Record, Shape
from bridge.sources.options import named

_FIELDS = re.compile(r"#\s?Fields(?::\s*|\t)(\S.*)", re.IGNORECASE)


@dataclass(frozen=True)
class LogHeader:
    """The comments that open a W3C or Zeek log, one of which names the columns."""

    header: Record
    delimiter: str
    first_row: int  # its line


def find_log_header(head: bytes, line: int, source: Source) -> LogHeader | None:
    if not head.lstrip().startswith(b"#"):
        return None
    lines = [each.decode() for each in head.splitlines()]
    comments = next((at for at, text in enumerate(lines) if text and not text.startswith("#")), len(lines))
    first_row = "".join(lines[comments : comments + 1])
    for number, text in enumerate(lines[:comments], line):
        if names := _field_names(text):
            if re.split(r"[\s,;|]+", first_row.strip()) == names:  # it has an ordinary header too
                return None
            delimiter = source.options.delimiter or _log_delimiter(first_row, len(names))
            return LogHeader(Record(number, names, text), delimiter, line + comments)
    return None


def _log_delimiter(row: str, width: int) -> str:
    for mark in "\t,;| ":
        if row.count(mark) == width - 1:
            return mark
    if "\t" in row:
        return "\t"
    return " "


def _field_names(text: str) -> list[str]:
    found = _FIELDS.fullmatch(text.strip())
    if not found:
        return []
    return re.split(r"[\s,;|]+", found[1])


def without_log_comments(batch: Batch, shape: Shape, source: Source) -> Batch:
    """A server writes its comments again whenever it starts."""

    def is_comment(record: Record) -> bool:
        names = _field_names(" ".join(record.cells))
        if names and shape.header and names != shape.header.cells:
            cause = (
                f"{excerpt(record.text)} names other columns and starts a second table; split the file here"
            )
            raise source.refusal(cause, record.line)
        return bool(re.match(r"#[A-Za-z_-]+(?::|$)", record.cells[0]))

    return _without(batch, ["#"], is_comment)


def without_page_headers(batch: Batch, shape: Shape, rule: Record) -> Batch:
    """SQL*Plus prints the header and its rule again on each page."""

    def is_page_header(record: Record) -> bool:
        cells = [cell.strip() for cell in record.cells]
        return cells in (shape.names, rule.cells)

    return _without(batch, [rule.cells[0], shape.names[0]], is_page_header)


def without_padding(batch: Batch) -> Batch:
    """SQL*Plus pads with tabs as well as spaces."""
    data = batch.rows.data
    trimmed = pa.Table.from_arrays(
        [pc.utf8_trim(column, " \t") for column in data.columns], data.column_names
    )
    return Batch(Rows(batch.rows.kind, trimmed, batch.rows.places), batch.rejects, batch.after_gaps)


def doubt_fixed_widths(header: Record, rule: Record, source: Source) -> None:
    """With spaces between its columns, a SQL client's output has no delimiter. The rule gives the widths."""
    spans = [found.span() for found in re.finditer(r"-+ ?", rule.text)]
    if len(header.cells) == 1 and len(spans) > 1:
        text = header.text.expandtabs()
        widths = ",".join(f"{text[start:end].strip()}={end - start}" for start, end in spans)
        source.warn(
            f"line {rule.line} shows columns of fixed widths; set {named('widths')} to {widths!r}",
            is_misread=True,
        )


def _without(batch: Batch, starts: list[str], is_left_out: Callable[[Record], bool]) -> Batch:
    """Of the rows, only those whose first cell has one of these starts are looked at."""
    pattern = "|".join(map(re.escape, starts))
    suspects = pc.match_substring_regex(batch.rows.data.column(0), f"^(?:{pattern})").combine_chunks()
    records = map(batch.record, pc.indices_nonzero(suspects).to_pylist())
    lines = pa.array([record.line for record in records if is_left_out(record)], pa.int64())
    rejects = [reject for reject in batch.rejects if not is_left_out(Record.of_reject(reject))]
    if not len(lines):
        return Batch(batch.rows, rejects, batch.after_gaps)
    kept = pc.invert(pc.is_in(batch.rows.places, lines))
    return Batch(Rows(batch.rows.kind, batch.rows.data.filter(kept), batch.rows.places.filter(kept)), rejects)
