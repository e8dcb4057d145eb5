"""Weighs the evidence that a record is not a row: a header, a total, a trailer or a note.

A word alone is weak evidence, since a shop may be called Total. Strong evidence is a number that agrees with
the other rows, or a cell that does not fit its column.
"""

import enum
import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bridge.sources.grid.looks import (
    column_looks,
    fits_look,
    is_like_the_words_below,
    look_of,
    looks_like_data,
    looks_like_names,
    strict_looks,
)
from bridge.sources.grid.records import Record, is_blank
from bridge.sources.grid.sums import Numbers

_DIGITS_BY_CHANCE = 3
_ROWS_BY_CHANCE = 2  # 1 + 2 = 3 in many a small file
_SUM = (
    r"(?:(?:grand|sub)[- ]?)?(?:totals?|sum|summe|gesamt(?:summe)?|insgesamt|totaal|totale|totalt|somme"
    r"|(?:gesamt)?ergebnis|zwischensumme|suma|summa|razem|toplam|celkem|összesen|yhteensä|합계|итого"
    r"|合计|合計|总计|総計)"
)
_TOTAL = re.compile(
    rf"\W*(?:(?:report|overall) )?{_SUM}(?: général| general)?"
    r"(?:\W*(?:\d+ \w+\W*)?|(?: ?[:(]| [-\u2013\u2014] | for ).*)",
    re.IGNORECASE,
)
_SUM_WORD = re.compile(rf"\b{_SUM}\b", re.IGNORECASE)
_SUMMARY_WORD = re.compile(
    rf"\b(?:{_SUM}|all|overall|summary|average|avg|mean|count|balance|saldo|trailer)\b", re.IGNORECASE
)
_NAME = re.compile(r"[\w#%]")
_BALANCE = re.compile(r"(?:closing|ending) balance\b", re.IGNORECASE)
_NOTE = re.compile(
    r"#(?![\w/]+[!?]?$)|©|\*[* ]|[-=_]{3}|```|SQL>|(?:sources?|notes?|elapsed|completion time) ?:"
    r"|(?:generated|exported|printed|copyright|confidential|end of|eof)\b",
    re.IGNORECASE,
)
_ROWS = r"(?:rows?|records?|lines?)(?:\(s\))?"
_ROW_COUNT = re.compile(
    rf"\W*(?:total\W+)?(?P<before>\d[\d,.]{{0,15}}|no) ?{_ROWS}"
    r"(?: ?(?:selected|affected|returned|exported|fetched|written|in set.*))?\W*"
    rf"|\W*(?:(?:total|number of|no\.? of) {_ROWS}|(?:total )?(?:row|record|line)[ _]?count|rows|records)"
    r"\W+(?P<after>\d[\d,.]{0,15})\W*",
    re.IGNORECASE,
)
_TRAILER = re.compile(
    r"\W*(?:trailer|trlr?|tlr|footer|ftr|eof)(?:[\W_]*(?:record|count))*[\W_]*?(?=\d|$)", re.IGNORECASE
)
_SHORT_TRAILER = re.compile(r"T|TR|Z|END|9+")
_COUNT = re.compile(r"(?<![\w.,:/-])(?!(?:19|20)\d{6})0*(\d{1,11})(?![\d.,:/-])", re.ASCII)


class Verdict(enum.Enum):
    ROW = enum.auto()
    HINT = enum.auto()  # weak evidence: it loads, with a warning
    NOTE = enum.auto()  # text, and no row
    SUSPECT = enum.auto()  # strong evidence, but no proof
    MISCOUNT = enum.auto()  # it states another number of rows than there are
    PROVEN = enum.auto()  # it sums or counts the rows


@dataclass(frozen=True)
class OtherRows:
    """What a record is compared with."""

    sample: Sequence[Record]  # the first of them
    width: int
    count: int  # rejects included
    sums: Numbers
    has_rejects: bool = False  # whose numbers the sums lack

    @functools.cached_property
    def looks(self) -> dict[int, str]:
        return column_looks(self.sample)

    @functools.cached_property
    def fewest_filled(self) -> int:
        return min((record.filled for record in self.sample), default=self.width)

    @functools.cached_property
    def have_gaps(self) -> bool:
        return any(record.after_gap for record in self.sample[1:])

    @functools.cached_property
    def first_cells(self) -> set[str]:
        return {record.cells[0].strip() for record in self.sample}


def weigh_header(header: Record, below: Sequence[Record]) -> Verdict:
    """The evidence that the header is the first row of a file that has none."""
    below = [record for record in below if record.cells != header.cells and not may_be_footer(record.text)]
    looks = column_looks(below)
    if not looks_like_data(header, below):
        if not looks and is_like_the_words_below(header, below):
            return Verdict.SUSPECT
        return Verdict.ROW
    # Names may be numbers, as of weeks or years. Then a word tends to head the first column of numbers.
    own = [look_of(header.cells[position]) for position in sorted(looks) if position < len(header.cells)]
    are_years = len(own) > 1 and set(own) == {"year"} and len(set(header.cells)) == len(header.cells)
    if own[:1] == ["words"] or own.count("words") * 2 > len(own) or are_years:
        return Verdict.HINT
    return Verdict.SUSPECT


def weigh_first_row(record: Record, below: Sequence[Record]) -> Verdict:
    """The evidence that the first row is more of the header, such as units."""
    if not looks_like_names(record.cells, column_looks(below)):
        return Verdict.ROW
    misplaced = sum(look_of(record.cells[position]) == "words" for position in strict_looks(below))
    is_sparse = misplaced == record.filled < min(other.filled for other in below)
    if len(below) > 1 and (misplaced > 1 or is_sparse):
        return Verdict.SUSPECT
    return Verdict.HINT  # as likely one bad value


def is_rule(record: Record, header: Record) -> bool:
    """Whether it is the dashes that SQL*Plus, sqlcmd and psql print below the names."""
    marks = "".join(record.cells)
    names = "".join(cell.strip() for cell in header.cells)
    return not marks.strip("-+ ") and marks.count("-") >= max(len(names.replace(" ", "")), 2)


def says_no_rows(record: Record) -> bool:
    """With no rows, SQL*Plus prints no header either."""
    return record.text.strip() == "no rows selected"


def could_be_names(record: Record) -> bool:
    return all(look_of(cell) in ("words", "year", None) for cell in record.cells)


def starts_second_table(records: Sequence[Record], names: Sequence[str], above: Sequence[Record]) -> bool:
    """Whether these records, which follow an empty row, are any titles, a header and its first rows."""
    position = next((at for at, record in enumerate(records) if record.filled > 1), len(records))
    if position + 1 >= len(records) or not could_be_names(records[position]):
        return False
    header, *below = records[position:]
    own = [cell.strip("\ufeff ") for cell in header.cells if cell.strip()]
    if own == list(names) or len(set(own)) < len(own) or not all(map(_NAME.search, own)):
        return False
    rows = [record for record in below if len(record.cells) == len(header.cells)]
    if len(rows) * 2 <= len(below):
        return False
    looks = strict_looks(above)
    if len(header.cells) == len(names) and looks_like_names(header.cells, looks):
        # In the first table's columns, the rows below must not mix words and numbers as bad values would.
        kinds = [
            {look_of(row.cells[at]) == "words" for row in rows if look_of(row.cells[at])} for at in looks
        ]
        return all(len(each) < 2 for each in kinds)
    new_looks = strict_looks(rows)
    if len(header.cells) == len(names):
        # Only a column that held nothing but words says something by holding numbers now.
        new_looks = {
            at: look
            for at, look in new_looks.items()
            if all(look_of(row.cells[at]) == "words" for row in above)
        }
    if looks_like_names(header.cells, new_looks):
        return True
    # Among words alone, only a name from the first header gives a second one away.
    return not column_looks(above) and not set(own).isdisjoint(names)


def weigh_last_row(record: Record, numbers: Numbers, above: OtherRows) -> Verdict:
    """The evidence that it belongs to a footer. `numbers` are its own."""
    for verdict in (_weigh_count(record, numbers, above), weigh_total(record, numbers, above)):
        if verdict is not Verdict.ROW:
            return verdict
    return _weigh_text(record, above)


def weigh_total(record: Record, numbers: Numbers, others: OtherRows) -> Verdict:
    position, label = _label(record)
    is_labelled = bool(_SUM_WORD.search(label))
    numbers = {
        at: number for at, number in numbers.items() if "%" not in record.cells[at] or len(numbers) < 2
    }
    if is_labelled:  # an id to the left of the label proves nothing
        numbers = {at: number for at, number in numbers.items() if at > position and number}
    sums = [at for at in numbers if _is_sum(record.cells[at], numbers[at], others, at, is_labelled)]
    digits = sum(len(re.sub(r"\D", "", record.cells[at]).strip("0")) for at in sums)
    if has_total_label(record) and not numbers and _is_zero_total(record, others):
        return Verdict.PROVEN
    if not sums or (others.count < 2 and not has_total_label(record)):
        return Verdict.ROW
    is_convincing = len(sums) * 2 > len(numbers) or digits >= _DIGITS_BY_CHANCE
    if is_labelled:
        if not has_total_label(record) and others.count <= _ROWS_BY_CHANCE:  # "Total Wine", by chance
            return Verdict.SUSPECT
        if is_convincing:
            return Verdict.PROVEN
        return Verdict.SUSPECT
    first = record.cells[0].strip()
    has_id = 0 in others.looks and fits_look(first, others.looks[0])  # or a date, as a row has
    if _SUMMARY_WORD.search(label) and not has_id:
        return Verdict.SUSPECT
    addends = min(sum(bool(other.cells[at].strip("0., ")) for other in others.sample) for at in sums)
    if addends <= _ROWS_BY_CHANCE:
        return Verdict.ROW
    is_beyond_chance = is_convincing and digits > 1
    if not label and not first and "" not in others.first_cells:
        if is_beyond_chance:
            return Verdict.PROVEN
        return Verdict.SUSPECT
    if has_id and digits > _DIGITS_BY_CHANCE:
        return Verdict.HINT
    if digits < _DIGITS_BY_CHANCE and _has_only_usual_words(record, others):
        return Verdict.ROW
    if not has_id and is_beyond_chance:
        return Verdict.SUSPECT
    return Verdict.ROW


def _has_only_usual_words(record: Record, others: OtherRows) -> bool:
    """Whether it is as full as the other rows, and has no word but theirs to mark it as a total."""
    if record.filled < others.fewest_filled:
        return False
    words = {(at, cell) for at, cell in enumerate(record.cells) if look_of(cell) == "words"}
    usual = {pair for other in others.sample for pair in enumerate(other.cells)}
    return bool(words) and words <= usual


def has_total_label(record: Record) -> bool:
    _, label = _label(record)
    return len(label) < 100 and bool(_TOTAL.fullmatch(label))


def has_sum_word(record: Record) -> bool:
    return bool(_SUM_WORD.search(_label(record)[1]))


def may_be_footer(text: str) -> bool:
    """A quick test of a line's text, true of any total, trailer or count that has a label."""
    text = text[:200].lstrip("\"' ")
    first = re.split(r"[,;|\t\"']", text)[0].strip()
    if _SUM_WORD.search(text) or _ROW_COUNT.match(text) or _NOTE.match(text) or _TRAILER.match(first):
        return True
    return not first.isdigit() and bool(_SHORT_TRAILER.fullmatch(first))


def is_unusual(record: Record, others: OtherRows) -> bool:
    """Whether anything sets it apart from an ordinary row."""
    _, label = _label(record)
    return (
        len(record.cells) != others.width
        or (record.filled < others.width and (record.filled <= 2 or not record.cells[0].strip()))
        or bool(_NOTE.match(label) or _SUMMARY_WORD.search(label))
        or bool(stated_counts(record, others))
        or _has_misplaced_count(record, others)
        or looks_like_names(record.cells, others.looks)
    )


def is_like_the_rows(record: Record, above: OtherRows) -> bool:
    """For a record with the verdict ROW: whether it could not even be a footer that the user has named."""
    first = record.cells[0].strip()
    if _SUMMARY_WORD.search(_label(record)[1]) or _NOTE.match(first) or _is_apart(record, above):
        return False
    if not first and "" not in above.first_cells:
        return False
    if _TRAILER.match(first) or first == "END" or _is_bare_count(record, above):
        return False
    if 0 in above.looks:
        return fits_look(first, above.looks[0])
    if len(record.cells) != above.width or looks_like_names(record.cells, above.looks):
        return False
    if len(above.sample) > _ROWS_BY_CHANCE and len(above.first_cells) == 1 and first not in above.first_cells:
        return not _SHORT_TRAILER.fullmatch(first) and len(first) > 1  # a column of record types
    return record.filled > 1 or above.fewest_filled == 1


def stated_counts(record: Record, above: OtherRows) -> list[int]:
    """The numbers of a trailer or of a tool's last line, one of which should be the count of rows."""
    text = " ".join(cell.strip() for cell in record.cells).strip()[:200]
    uncut = "".join(record.cells)[:200]  # columns of fixed widths cut through words
    if found := _ROW_COUNT.fullmatch(text) or _ROW_COUNT.fullmatch(uncut):
        return [int(re.sub(r"\D", "", found["before"] or found["after"]) or 0)]
    if _is_bare_count(record, above) and 0 not in above.looks:  # else it may be the id of a row cut short
        return [above.count]
    first = record.cells[0].strip()
    if first in above.first_cells:
        return []
    for spelling, start in ((text, first), (text, text), (uncut, uncut)):
        if found := _TRAILER.match(start):
            return list(map(int, _COUNT.findall(spelling[found.end() :])))
    has_record_types = len(above.first_cells) == 1 and len(above.sample) > _ROWS_BY_CHANCE
    if first.isdigit() and (0 in above.looks or not above.sample) and not has_record_types:
        return []
    if _SHORT_TRAILER.fullmatch(first) and (has_record_types or _is_misfit(record, above)):
        counts = [int(cell) for cell in record.cells[1:] if _COUNT.fullmatch(cell.strip())]
        is_plain = _is_misfit(record, above) and not first.isdigit()
        if is_plain or above.count in counts:
            return counts
    return []


def _weigh_count(record: Record, numbers: Numbers, above: OtherRows) -> Verdict:
    counts = stated_counts(record, above)
    if not counts:
        return Verdict.ROW
    # A dealer's list may end in "Trailer,12", and a list of metrics in "rows,120".
    first = record.cells[0].strip()
    is_tag = first.isupper() or _SHORT_TRAILER.fullmatch(first)
    may_be_row = record.filled > 1 and not is_tag and not _is_misfit(record, above)
    if _SHORT_TRAILER.fullmatch(first) and not above.sample:  # no row shows that it is unlike one
        may_be_row = len(record.cells) == above.width
    if above.count in counts:
        if may_be_row:
            return Verdict.SUSPECT
        return Verdict.PROVEN
    if may_be_row:
        return Verdict.HINT
    if len(counts) == 1 and any(math.isclose(counts[0], above.sums[at]) for at in numbers):
        return Verdict.PROVEN  # its one number is a control total
    return Verdict.MISCOUNT


def _weigh_text(record: Record, above: OtherRows) -> Verdict:
    first = record.cells[0].strip()
    position, label = _label(record)
    is_sparse = record.filled < above.fewest_filled
    is_apart = _is_apart(record, above)
    is_misplaced = _has_misplaced_label(record, above)
    if _TRAILER.match(first) and first.isupper() and (record.filled == 1 or _is_misfit(record, above)):
        return Verdict.SUSPECT
    if _has_misplaced_count(record, above) and (first.isupper() or _SUMMARY_WORD.search(first)):
        return Verdict.SUSPECT
    if above.width < 2:
        if is_misplaced and (_SUMMARY_WORD.search(label) or _NOTE.match(label)):
            return Verdict.SUSPECT
        return Verdict.ROW
    if has_total_label(record) and is_blank(record.cells[:position]):
        if any(_label(other) == (position, label) for other in above.sample):
            return Verdict.ROW
        if is_sparse or is_apart or is_misplaced or above.has_rejects:
            return Verdict.SUSPECT
        return Verdict.HINT
    if _NOTE.match(first) and (is_sparse or is_apart or _is_misfit(record, above)):
        if record.filled <= 2 or not first.strip("-=_"):
            return Verdict.NOTE
        return Verdict.SUSPECT
    if not above.sample:
        return Verdict.ROW
    if is_apart and record.filled > 1 and looks_like_names(record.cells, strict_looks(above.sample)):
        return Verdict.SUSPECT
    if record.filled == 1 and position == 0 and is_sparse:
        if is_apart and (is_misplaced or above.width > 2 or " " in label):
            return Verdict.NOTE
        if len(record.cells) == 1 or is_apart or is_misplaced or len(label.split()) > 2:
            return Verdict.HINT
    if _SUMMARY_WORD.search(label):
        if is_apart or (is_sparse and is_misplaced):
            return Verdict.SUSPECT
        if is_sparse or is_misplaced or _BALANCE.match(label):
            return Verdict.HINT
    if is_sparse and not first and "" not in above.first_cells and (is_apart or not label):
        return Verdict.HINT
    return Verdict.ROW


def _label(record: Record) -> tuple[int, str]:
    """The position and text of its first cell of words."""
    for position, cell in enumerate(record.cells):
        if look_of(cell) == "words":
            return position, cell.strip()[:200]
    return -1, ""


def _is_sum(cell: str, number: float, others: OtherRows, position: int, is_labelled: bool) -> bool:
    rounding = 0.0
    if is_labelled and number % 1:
        fraction = re.search(r"[.,](\d+)\D*$", cell)
        if fraction:  # the rows were rounded one by one, and their total only once
            rounding = min(math.sqrt(others.count) * 10 ** -len(fraction[1]), abs(number) / 200)
    return bool(number) and math.isclose(number, others.sums[position], rel_tol=1e-11, abs_tol=rounding)


def _is_zero_total(record: Record, others: OtherRows) -> bool:
    """As on a day with no rows, or below debits and credits that cancel out."""
    cells = [cell for cell in record.cells if look_of(cell) == "number"]
    are_zeros = bool(cells) and not re.search("[1-9]", "".join(cells))
    has_sums = bool(others.sums) or not others.count
    return are_zeros and has_sums and all(abs(total) < 1e-6 for total in others.sums.values())


def _is_bare_count(record: Record, above: OtherRows) -> bool:
    return above.width > 1 and record.cells == [str(above.count)]


def _has_misplaced_count(record: Record, above: OtherRows) -> bool:
    """Whether the number of rows stands in a column of words."""
    for position, cell in enumerate(record.cells[: above.width]):
        if position and cell.strip().lstrip("0") == str(above.count):
            return all(look_of(row.cells[position]) == "words" for row in above.sample)
    return False


def _is_apart(record: Record, above: OtherRows) -> bool:
    return record.after_gap and not above.have_gaps


def _has_misplaced_label(record: Record, others: OtherRows) -> bool:
    return _label(record)[0] in others.looks


def _is_misfit(record: Record, others: OtherRows) -> bool:
    """Whether it has other fields than the rows, or another kind of value in one."""
    if len(record.cells) != others.width or record.filled < others.fewest_filled or not others.sample:
        return True
    for position, cell in enumerate(record.cells):
        if look_of(cell) and not any(look_of(row.cells[position]) == look_of(cell) for row in others.sample):
            return not fits_look(cell, others.looks.get(position, "words"))
    return False
