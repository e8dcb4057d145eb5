"""Two stray quotes on different lines make one valid field of the rows between them."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from bridge.sources.base import Source
from bridge.sources.batches import joined
from bridge.sources.delimited.splitter import Dialect
from bridge.sources.grid.looks import column_looks
from bridge.sources.grid.records import Batch, Record, Shape
from bridge.sources.options import named

_BREAK = r"[\r\n](?s:.*[\r\n])?"  # with any lines between the first and the last
_CHANCE = 5  # among real line breaks, fewer than one in so many look like rows


class PairedQuotes:
    """Finds records whose first and last line would each be a row if their quotes were text."""

    def __init__(self, dialect: Dialect, shape: Shape, sample: Sequence[Record]) -> None:
        self._first_line: int | None = None
        self._like_rows = self._tall = 0
        self._sure_line: int | None = None
        sample = [record for record in sample if shape.fits(record.cells)]
        looks = column_looks(sample)
        self._dialect = dialect
        self._mark = rf"\x{ord(dialect.one_byte_delimiter):02x}"
        other = rf"[^{self._mark}\r\n]"
        no_letters = rf"[^{self._mark}\r\n\pL]*"
        self._any = f"{other}*"
        # With no numbers to go by, the space after a comma tells an address from a row.
        by_space = dialect.delimiter in ",;" and not dialect.trim_spaces and "number" not in looks.values()

        def field(position: int) -> str:
            look = looks.get(position)
            if look not in ("number", "year", "date"):
                if by_space:
                    return rf"(?:[^{self._mark}\r\n ]{other}*)?"
                return self._any
            around = self._any if look == "date" else no_letters
            pattern = rf"(?:{around}\d{around}|(?i:n/?a|nan|null|none|\\N|[-.?]))"
            # An indented line of text starts with what would be an empty cell.
            if position == 0 and all(record.cells[0].strip() for record in sample):
                return pattern
            return f"{pattern}?"

        self._fields = [field(position) for position in range(shape.width)]
        self._row = self._mark.join(self._fields)
        self._typed = {position for position, look in looks.items() if look != "address"}

    def look(self, batch: Batch) -> Batch:
        if len(self._fields) < 2:
            return batch
        lines = []
        if len(batch.rows):
            lines = self._among_rows(batch)
        if tall := [reject for reject in batch.rejects if "\n" in reject.text or "\r" in reject.text]:
            texts = self._with_one_byte_delimiter(pa.array(each.text for each in tall))
            found = pc.match_substring_regex(texts, f"^{self._row}{_BREAK}{self._row}$")
            lines += [reject.line for reject, is_pair in zip(tall, found.to_pylist(), strict=True) if is_pair]
        self._like_rows += len(lines)
        self._first_line = self._first_line or min(lines, default=None)
        return batch

    def report(self, source: Source) -> None:
        line = self._sure_line
        if line is None and self._like_rows * _CHANCE >= self._tall:
            line = self._first_line
        if line is None:
            return
        doubt = (
            f"encloses lines that look like rows; set {named('quote')} to none if quotes are plain text, "
            "or to '\"' if that is one field"
        )
        if self._typed:
            raise source.refusal(f"a quote here {doubt}", line)
        # Among words alone, the lines of an address look like rows too.
        source.warn(f"a quote on line {line} {doubt}", is_misread=line == self._sure_line)

    def _with_one_byte_delimiter(self, texts: pa.Array) -> pa.Array:
        return pc.replace_substring(texts, self._dialect.delimiter, self._dialect.one_byte_delimiter)

    def _among_rows(self, batch: Batch) -> list[int]:
        places = batch.rows.places.combine_chunks()
        lines = []
        # Only a row that the next one does not follow at once can hold a line break.
        apart = pc.indices_nonzero(pc.not_equal(pc.pairwise_diff(places, -1), -1).fill_null(True))
        data, places = batch.rows.data.take(apart), places.take(apart)
        for position, column in enumerate(data.columns):
            text = b"".join(map(joined, column.chunks))
            if b"\n" not in text and b"\r" not in text:
                continue
            line_break = "\n" if b"\n" in text else "\r"
            self._tall += pc.sum(pc.match_substring(column, line_break)).as_py()
            if pc.max(pc.count_substring(column, self._dialect.delimiter)).as_py() < len(self._fields) - 1:
                continue  # and spare the slow search
            column = self._with_one_byte_delimiter(column)
            first = self._mark.join([self._any, *self._fields[position + 1 :]])
            last = self._mark.join(self._fields[: position + 1])
            found = pc.match_substring_regex(column, f"^{first}{_BREAK}{last}$")
            if paired := places.filter(found).to_pylist():
                lines += paired
                self._sure_line = self._sure_line or self._beyond_chance(column, places, found, position)
        return lines

    def _beyond_chance(
        self, column: pa.ChunkedArray, places: pa.Array, found: pa.ChunkedArray, position: int
    ) -> int | None:
        """The first with a whole row inside, or with several numbers or dates in their places."""
        if len(self._typed - {position}) < 2:
            found = pc.and_(found, pc.match_substring_regex(column, rf"[\r\n]{self._row}[\r\n]"))
        return next(iter(places.filter(found).to_pylist()), None)
