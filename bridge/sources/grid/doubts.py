"""Passes on a table's rows. What `evidence` shows to be no row is left out, or refuses the file."""

import dataclasses
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from bridge.core.errors import SourceError
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.sources.base import Source, excerpt
from bridge.sources.grid import evidence, footer
from bridge.sources.grid.evidence import OtherRows, Verdict
from bridge.sources.grid.footer import LONGEST_FOOTER, Candidate, Footer
from bridge.sources.grid.header import names_the_columns
from bridge.sources.grid.looks import column_looks
from bridge.sources.grid.records import GAPS_CHECKED, Batch, Record, Shape, line_from_end, records_from
from bridge.sources.grid.sums import ColumnSums, Numbers
from bridge.sources.options import named
from bridge.sources.rejects_file import GuardSigns

_START_OF_TABLE = 8  # records: its titles, its header and a few rows


class NoHeader(SourceError):
    """The line that would be the header looks like a row."""


def checked_rows(
    batches: Iterable[Batch], shape: Shape, sample: Sequence[Record], source: Source
) -> Iterator[Rows | Reject]:
    """The rows and rejects of `batches` without the footer. `sample` is the first records."""
    sample = [
        record for record in sample if shape.fits(record.cells) and not shape.repeats_header(record.cells)
    ]
    source.decisions["footer_rows"] = source.options.footer_rows or 0
    header_rows = 0
    if shape.header:
        header_rows = source.options.header_rows or 1
    source.decisions.setdefault("header_rows", header_rows)
    if shape.header and source.options.header_line is None and source.options.header_rows is None:
        _check_header(shape.header, sample, source)
    elif not shape.header and sample and len(shape.names) > 1 and names_the_columns(sample[0], source):
        doubt = (
            f"would be a row but names the table's columns; set {named('header_line')} to {sample[0].line}"
        )
        _raise_or_warn(Verdict.SUSPECT, sample[0], doubt, source)
    guards = GuardSigns()
    for batch in _Body(shape, sample, source).batches(batches):
        yield from batch.rejects
        if len(batch.rows):
            guards.look(batch.rows)
            yield batch.rows
    guards.report(source)


def _check_header(header: Record, sample: Sequence[Record], source: Source) -> None:
    option = named("header_line")
    verdict = Verdict.ROW
    if not names_the_columns(header, source):
        verdict = evidence.weigh_header(header, sample)
    if verdict is not Verdict.ROW:
        doubt = (
            f"would be the header but looks like data; set {option} to 0 if there is no header, "
            f"or to {header.line} to confirm it"
        )
        _raise_or_warn(verdict, header, doubt, source, NoHeader)
    elif len(sample) > 1 and not evidence.has_total_label(sample[0]):
        doubt = (
            f"would be a row but looks like more of the header; set {named('header_rows')} to 2 to leave it "
            f"out, or to 1 if it is data, or {option} to {sample[0].line} if it names the columns"
        )
        _raise_or_warn(evidence.weigh_first_row(sample[0], sample[1:]), sample[0], doubt, source)
    if header.text.startswith("# ") and not column_looks(sample) and not names_the_columns(header, source):
        doubt = f"is the header but may be a comment; set {option} to confirm or change that"
        _raise_or_warn(Verdict.HINT, header, doubt, source)


def _raise_or_warn(
    verdict: Verdict, record: Record, doubt: str, source: Source, error: type[SourceError] = SourceError
) -> None:
    if verdict is Verdict.HINT:
        source.warnings.append(f"line {record.line} ({excerpt(record.text)}) {doubt}")
    elif verdict is not Verdict.ROW:
        raise source.refusal(f"{excerpt(record.text)} {doubt}", record.line, error)


class _Body:
    """Holds back the last batches, until it is known where the rows end."""

    def __init__(self, shape: Shape, sample: Sequence[Record], source: Source) -> None:
        self._shape, self._sample, self._source = shape, sample, source
        self._given = source.options.footer_rows
        # Some files have an empty line after every row.
        self._has_few_gaps = sum(record.after_gap for record in sample[1:]) * 2 <= len(sample)
        self._last_searched: list[Batch] = []
        self._second_table: tuple[Record, int] | None = None  # its start, and how many records are above
        self._sums = ColumnSums([record for record in sample if not evidence.has_total_label(record)])
        self._passed = 0  # records
        self._has_rejects = False

    def batches(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        if self._given == 0:  # every record is data
            yield from batches
            return
        held: deque[Batch] = deque()
        held_records = 0
        for batch in filter(len, batches):
            held.append(batch)
            held_records += len(batch)
            while held_records - len(held[0]) > (self._given or 0) + LONGEST_FOOTER:
                self._look_for_second_table(list(held), self._passed)
                held_records -= len(held[0])
                self._count(held[0])
                yield held.popleft()
        if held:
            yield from self._without_footer(list(held))

    def _count(self, batch: Batch) -> None:
        self._passed += len(batch)
        self._has_rejects = self._has_rejects or bool(batch.rejects)
        self._sums.add(batch.rows.data)

    def _without_footer(self, ending: list[Batch]) -> list[Batch]:
        total = self._passed
        start = line_from_end(ending, self._given or LONGEST_FOOTER)
        searched = ending
        if self._given:
            searched = [batch.above(start) for batch in ending]
        for position, batch in enumerate(ending):
            self._look_for_second_table(searched[position:], total)
            total += len(batch)
            self._count(batch.above(start))
        if self._second_table:
            raise self._second_table_refusal(*self._second_table, total)
        last = self._candidates(ending, start)
        found = Footer.weigh(last) if self._given else footer.find_footer(last)
        self._check_subtotals(found)
        left_out = 0
        if found and self._given:
            footer.check_given_footer(found, self._source)
            left_out = self._given
        elif found:
            left_out = footer.settle_footer(found, ending, self._source)
        self._source.decisions["footer_rows"] = left_out
        if not (found and left_out):
            self._check_total_on_top(_added(last[-1].above.sums, last[-1].numbers), total)
            return ending
        self._check_total_on_top(found.first.above.sums, found.first.above.count)
        return [batch.above(found.first.record.line) for batch in ending]

    def _candidates(self, ending: list[Batch], start: int) -> list[Candidate]:
        """The records from line `start` on. Those above it have been counted."""
        records = records_from(ending, start, LONGEST_FOOTER)
        rejected = {reject.line for batch in ending for reject in batch.rejects}
        sums, has_rejects = self._sums.totals, self._has_rejects
        candidates: list[Candidate] = []
        for record, numbers in zip(records, self._sums.numbers_of(records), strict=True):
            sample = [other for other in self._sample if other.line < record.line]
            above = OtherRows(
                sample, len(self._shape.names), self._passed + len(candidates), sums, has_rejects
            )
            candidates.append(Candidate(record, numbers, above, record.line in rejected))
            if record.line in rejected:
                has_rejects = True
            else:
                sums = _added(sums, numbers)
        return candidates

    def _look_for_second_table(self, batches: list[Batch], passed: int) -> None:
        """For one that starts in the first of `batches`, which `passed` records come before."""
        if self._second_table or not self._has_few_gaps:
            return
        batch, previous = batches[0], self._last_searched
        self._last_searched = [batch]
        starts = [batch.record(position) for position in batch.after_gaps[:GAPS_CHECKED]]
        starts += map(Record.of_reject, batch.rejects[:GAPS_CHECKED])
        for start in sorted(starts):
            if not evidence.could_be_names(start):
                continue
            records = records_from([*previous, *batches], start.line - 1, _START_OF_TABLE)
            if records[0].line < start.line:  # no empty row comes before it
                continue
            above = [record for record in self._sample if record.line < start.line]
            if above and evidence.starts_second_table(records, self._shape.names, above):
                self._second_table = start, passed + len(batch.above(start.line))
                return

    def _second_table_refusal(self, start: Record, above: int, total: int) -> SourceError:
        return self._source.refusal(
            f"{excerpt(start.text)} starts a second table; split the file, or set {named('footer_rows')} "
            f"to {total - above} to leave it out, or to 0 if these are rows of the first",
            start.line,
        )

    def _check_subtotals(self, found: Footer | None) -> None:
        advice = f"export the report without subtotals, or set {named('footer_rows')} to 0 if they are data"
        end = found.first.record.line if found else math.inf
        rows = [record for record in self._sample if record.line < end]
        if subtotal := self._first_subtotal(rows):
            cause = f"{excerpt(subtotal.text)} is the sum of the rows above it; {advice}"
            raise self._source.refusal(cause, subtotal.line)
        # Subtotals below the sample show only in the grand total, which is then half of the column's sum.
        if not found or found.first.above.count <= len(rows):
            return
        for each in found.candidates:
            halves = {position: total / 2 for position, total in each.above.sums.items()}
            if self._is_total_of(each.record, each.numbers, dataclasses.replace(each.above, sums=halves)):
                cause = f"{excerpt(each.record.text)} is half of its column's sum, so some rows are subtotals"
                raise self._source.refusal(f"{cause}; {advice}", each.record.line)

    def _first_subtotal(self, rows: Sequence[Record]) -> Record | None:
        if not any(map(evidence.has_sum_word, rows)):
            return None
        start = 0
        zeros = sums = dict.fromkeys(self._sums.totals, 0.0)
        for position, (record, numbers) in enumerate(zip(rows, self._sums.numbers_of(rows), strict=True)):
            if not evidence.has_sum_word(record):
                sums = _added(sums, numbers)
                continue
            group = OtherRows(rows[start:position], len(self._shape.names), position - start, sums)
            if group.count > 1 and self._is_total_of(record, numbers, group):
                return record
            start, sums = position + 1, zeros
        return None

    def _check_total_on_top(self, sums: Numbers, count: int) -> None:
        if count < 3 or not self._sample or not self._shape.header or self._source.options.header_rows:
            return
        first, *below = self._sample
        [numbers] = self._sums.numbers_of([first])
        rest = _added(sums, {position: -number for position, number in numbers.items()})
        if self._is_total_of(first, numbers, OtherRows(below, len(self._shape.names), count - 1, rest)):
            raise self._source.refusal(
                f"{excerpt(first.text)} is the total of the rows below it; "
                f"set {named('header_rows')} to 2 to leave it out, or to 1 if it is data",
                first.line,
            )

    def _is_total_of(self, record: Record, numbers: Numbers, rows: OtherRows) -> bool:
        is_labelled = evidence.has_sum_word(record) and any(numbers.values())
        return is_labelled and evidence.weigh_total(record, numbers, rows) is Verdict.PROVEN


def _added(sums: Numbers, numbers: Numbers) -> Numbers:
    return {position: total + numbers.get(position, 0) for position, total in sums.items()}
