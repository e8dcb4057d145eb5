"""Finds the totals, trailer and notes below a table, and checks those that `footer_rows` names."""

import dataclasses
from collections.abc import Sequence

from bridge.core.errors import SourceError
from bridge.core.wording import counted
from bridge.sources.base import Source, excerpt
from bridge.sources.grid import evidence
from bridge.sources.grid.evidence import OtherRows, Verdict
from bridge.sources.grid.records import Batch, Record
from bridge.sources.grid.sums import Numbers
from bridge.sources.options import named

LONGEST_FOOTER = 50
_ROWS_OF_SUMS = 6  # how far from the end a total is looked for, where ordinary rows follow it


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One of the last records."""

    record: Record
    numbers: Numbers
    above: OtherRows
    is_reject: bool


@dataclasses.dataclass(frozen=True)
class Footer:
    """Records up to the end, each weighed against the rows above the first."""

    candidates: Sequence[Candidate]
    verdicts: Sequence[Verdict]

    @classmethod
    def weigh(cls, candidates: Sequence[Candidate]) -> "Footer":
        above = candidates[0].above
        verdicts = [evidence.weigh_last_row(each.record, each.numbers, above) for each in candidates]
        return cls(candidates, verdicts)

    @property
    def first(self) -> Candidate:
        return self.candidates[0]

    @property
    def is_proven(self) -> bool:
        if Verdict.PROVEN not in self.verdicts:
            return False
        proof = self.verdicts.index(Verdict.PROVEN)
        for position, (each, verdict) in enumerate(zip(self.candidates, self.verdicts, strict=True)):
            is_text_below = position > proof and verdict is Verdict.HINT and each.record.filled == 1
            if verdict not in (Verdict.PROVEN, Verdict.NOTE) and not is_text_below:
                return False
        return True


def find_footer(last: Sequence[Candidate]) -> Footer | None:
    """The longest one with strong evidence, or else the longest with any."""
    unusual = 0
    while unusual < len(last) and evidence.is_unusual(last[-unusual - 1].record, last[-unusual - 1].above):
        unusual += 1
    hinted = None
    for count in range(min(max(unusual + 1, _ROWS_OF_SUMS), len(last)), 0, -1):
        first = last[-count]
        if count <= unusual:
            verdict = evidence.weigh_last_row(first.record, first.numbers, first.above)
        elif count == unusual + 1 or _is_last_total(last[-count:]):
            verdict = evidence.weigh_total(first.record, first.numbers, first.above)
        else:
            continue
        if verdict is Verdict.HINT:
            hinted = hinted or Footer.weigh(last[-count:])
        elif verdict is not Verdict.ROW:
            return Footer.weigh(last[-count:])
    return hinted


def _is_last_total(candidates: Sequence[Candidate]) -> bool:
    """With rows and another total below it, it would be a subtotal."""
    labelled = [evidence.has_total_label(each.record) for each in candidates]
    return labelled[0] and not any(labelled[1:])


def settle_footer(footer: Footer, ending: Sequence[Batch], source: Source) -> int:
    """How many records to leave out. Raises where that is in doubt, and one of them would land as a row."""
    check_counts(footer, source)
    count, first = len(footer.candidates), footer.first.record
    if footer.is_proven:
        return count
    if count == 1:
        looks, advice = "looks", f"set {named('footer_rows')} to 1 to leave it out, or to 0 if it is data"
    else:
        looks = f"and the {count - 1} below it look"
        advice = f"set {named('footer_rows')} to {count} to leave them out, or to 0 if they are data"
    doubt = f"{looks} like totals, a trailer or notes; {advice}"
    would_land = not all(each.is_reject for each in footer.candidates)
    if would_land and footer.verdicts[0] is not Verdict.HINT:
        raise source.refusal(f"{excerpt(first.text)} {doubt}", first.line)
    source.warnings.append(f"line {first.line} ({excerpt(first.text)}) {doubt}")
    for batch in ending:
        for position, reject in enumerate(batch.rejects):
            if reject.line >= first.line:
                reason = f"{reject.reason}; if it is part of a footer, {advice.partition(', or')[0]}"
                batch.rejects[position] = dataclasses.replace(reject, reason=reason)
    return 0


def check_given_footer(footer: Footer, source: Source) -> None:
    """Refuses to leave out an ordinary row, as on a day when the vendor sends no totals."""
    first = footer.first
    if footer.verdicts[0] is Verdict.ROW and evidence.is_like_the_rows(first.record, first.above):
        raise source.refusal(
            f"{named('footer_rows')} would leave out {excerpt(first.record.text)}, which looks like the "
            "rows above it; without that option, totals and trailers are found on the days that have them",
            first.record.line,
        )
    check_counts(footer, source)


def check_counts(footer: Footer, source: Source) -> None:
    for each, verdict in zip(footer.candidates, footer.verdicts, strict=True):
        if verdict is Verdict.MISCOUNT and (refusal := _miscount(each.record, footer, source)):
            raise refusal


def _miscount(record: Record, footer: Footer, source: Source) -> SourceError | None:
    """Some trailers count the header and themselves. That also hides a lost row, so it needs the option."""
    above, option = footer.first.above, named("footer_rows")
    counts = evidence.stated_counts(record, above)
    header_lines = source.decisions["header_line"] + max(source.decisions["header_rows"] - 1, 0)
    most = above.count + header_lines + len(footer.candidates)
    counts_other_lines = any(above.count < count <= most for count in counts)
    if counts_other_lines and source.options.footer_rows:
        return None
    advice = f"get the whole file again, or set {option} to 0 if this line is data"
    if counts_other_lines:
        advice = (
            f"get the whole file again, or set {option} to {len(footer.candidates)} if the count takes in "
            "the header or the trailer"
        )
    return source.refusal(
        f"the trailer {excerpt(record.text)} does not agree with the {counted(above.count, 'row')} above "
        f"it; {advice}",
        record.line,
    )
