"""Finds the header among a file's first records, and from it the shape of the rows."""

from collections import Counter
from collections.abc import Sequence

from bridge.sources.base import Source, excerpt
from bridge.sources.batches import name_columns
from bridge.sources.grid.looks import column_looks, looks_like_data, looks_like_names
from bridge.sources.grid.records import Record, Shape, is_blank
from bridge.sources.options import named

SAMPLE_RECORDS = 200
_MOST_TITLES = 5  # above a single column, where a title cannot be told from a row


def usual_width(records: Sequence[Record]) -> int:
    """The commonest number of fields above one."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return _commonest(widths, default=1)


def _commonest(widths: Counter[int], default: int) -> int:
    if not widths:
        return default
    width, _ = widths.most_common(1)[0]
    return width


def check_header_line(header: Record | None, source: Source) -> None:
    """Refuses a `header_line` that names another line than the header's. An empty file may name line 1."""
    wanted = source.options.header_line
    found = header.line if header else 1
    if wanted and wanted != found:
        raise source.refusal(f"{named('header_line')} names this line, but it holds no header", wanted)


def find_header(sample: Sequence[Record], source: Source) -> int:
    """Its position in `sample`, below any titles, comments and export details."""
    by_layout, by_names = _find_by_layout(sample), find_by_names(sample, source)
    if by_names is None or count_names(sample[by_layout], source) >= count_names(sample[by_names], source):
        return by_layout
    return by_names


def count_names(record: Record, source: Source) -> int:
    """How many of an existing table's columns it names."""
    if not source.table_columns:
        return 0
    return sum(map(source.has_table_column, set(record.cells)))


def names_the_columns(record: Record, source: Source) -> bool:
    count = count_names(record, source)
    if count == 1:
        return record.filled == 1
    return count * 2 > min(record.filled, len(source.table_columns))


def find_by_names(sample: Sequence[Record], source: Source) -> int | None:
    """The record that names most of an existing table's columns, unless that would skip rows."""
    counts = [count_names(record, source) for record in sample]
    position = counts.index(max(counts))
    header, below = sample[position], sample[position + 1 :]
    if not names_the_columns(header, source):
        return None
    if header.filled == 1:
        if position > _MOST_TITLES or usual_width(below) != 1:
            return None
        return position
    if position and below and not header.after_gap:
        above = sample[position - 1]
        is_full = above.filled == header.filled and not above.text.startswith("#")
        if is_full and (looks_like_data(above, below) or not column_looks(below)):
            return None
    return position


def _is_opening_record(record: Record) -> bool:
    """As in a bank's file, with a date or a number."""
    return record.cells[0].strip() in ("H", "HDR", "HEADER") and looks_like_data(record, [])


def _find_by_layout(sample: Sequence[Record]) -> int:
    if len(sample) > 1 and _is_opening_record(sample[0]) and not looks_like_data(sample[1], []):
        return 1
    position = _below_details(sample) or _first_full(sample)
    if position and _is_first_row(sample, position):
        return _above_narrow_rows(sample, position - 1)
    while _is_above_names(sample, position):
        position += 1
    return position


def _below_details(sample: Sequence[Record]) -> int:
    """Lines such as "Exported by,Ana" can outnumber the rows, but an empty row parts them from the table."""
    for position, record in enumerate(sample):
        if record.filled > 2:
            is_header = record.after_gap and record.filled == record.extent
            outgrows = all(above.extent < record.extent for above in sample[:position])
            if position and is_header and outgrows and not looks_like_data(record, sample[position + 1 :]):
                return position
            break
    return 0


def _first_full(sample: Sequence[Record]) -> int:
    width = usual_width(sample)
    usual = [record for record in sample if len(record.cells) == width]
    most_filled = max((record.filled for record in usual), default=0)
    extent = 0
    if usual:
        extent = sorted(record.extent for record in usual)[len(usual) // 2]
    for position, record in enumerate(sample):
        is_wide = len(record.cells) >= max(extent, min(width, 2))
        is_full = record.filled * 2 > most_filled or (record.extent == width == record.filled + 1)
        is_comment = record.text.startswith("#") and len(record.cells) != width
        if is_wide and is_full and not (is_comment and _has_names_below(sample, position)):
            return position
    return 0


def _has_names_below(sample: Sequence[Record], position: int) -> bool:
    return position + 1 < len(sample) and not looks_like_data(sample[position + 1], sample[position + 2 :])


def _is_first_row(sample: Sequence[Record], position: int) -> bool:
    """Whether the record above is a header that is merely short or has unnamed columns."""
    above, record, below = sample[position - 1], sample[position], sample[position + 1 :]
    if looks_like_data(record, below):
        return True
    could_be_header = above.filled > 1 and not record.after_gap and not above.text.startswith("#")
    return could_be_header and not column_looks(below) and not looks_like_data(above, [])


def _above_narrow_rows(sample: Sequence[Record], position: int) -> int:
    """Where every later row is wider than this one, it may be the last of the rows that fit the header."""
    record, *below = sample[position:]
    width = len(record.cells)
    if all(other.extent > width for other in below) and not looks_like_names(
        record.cells, column_looks(below)
    ):
        while position and not sample[position].after_gap and len(sample[position - 1].cells) == width:
            position -= 1
    return position


def _is_above_names(sample: Sequence[Record], position: int) -> bool:
    """Whether it is a comment, or a row of group names, that is as wide as the header below it."""
    record, *below = sample[position:]
    if not below or not looks_like_names(below[0].cells, column_looks(below[1:])):
        return False
    if record.text.startswith("#"):
        return below[0].filled >= record.filled
    return below[0].filled > record.filled


def shape_of(
    header: Record | None, below: Sequence[Record], source: Source, *, padded: bool = False
) -> Shape:
    """Names the source's columns. Unnamed ones at the end are dropped if `below` has nothing in them."""
    widths = Counter(len(record.cells) for record in below)
    width = _commonest(widths, default=0)
    if header is None:
        given = [f"column_{number + 1}" for number in range(width)]
        return Shape(name_columns(given, source), None, width, padded)
    count = max(
        [header.extent, *(record.extent for record in below if len(record.cells) == len(header.cells))]
    )
    names = name_columns([cell.strip() for cell in header.cells[:count]], source)
    ending_empty = sum(len(record.cells) == width and is_blank(record.cells[count:]) for record in below)
    if width < count or ending_empty * 2 <= len(below):
        width = len(header.cells)
    elif width > len(header.cells) and (ending_empty < 2 or widths[len(header.cells)]):
        # Not the file's habit, so the last delimiter may as well be an unquoted one that shifted the cells.
        width = len(header.cells)
    return Shape(names, header, width, padded)


def warn_of_skipped(first: int, last: int, text: str, header_line: int, source: Source) -> None:
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    source.warnings.append(
        f"skipped {lines} ({excerpt(text)}) and took line {header_line} as the header; "
        f"set {named('header_line')} to confirm or change that"
    )
