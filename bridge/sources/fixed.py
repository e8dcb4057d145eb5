"""Files whose columns have fixed widths."""

import itertools
from collections.abc import Iterator, Mapping

import pyarrow as pa

from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.sources.base import Source, bare_name
from bridge.sources.batches import name_columns
from bridge.sources.grid.doubts import checked_rows
from bridge.sources.grid.evidence import Verdict, is_rule, weigh_first_row
from bridge.sources.grid.header import SAMPLE_RECORDS, warn_of_skipped
from bridge.sources.grid.records import Record, Shape
from bridge.sources.options import named
from bridge.sources.streams import Stream
from bridge.sources.text import Text

_BATCH_RECORDS = 4096


def read_fixed(stream: Stream, source: Source) -> Iterator[Rows | Reject]:
    widths = source.options.widths
    assert isinstance(widths, Mapping)
    source.decisions["widths"] = [[name, width] for name, width in widths.items()]
    names = name_columns(list(widths), source)
    records = _records(Text(stream, source), list(widths.values()))
    wanted = source.options.header_line or 0
    sample = list(
        itertools.islice(itertools.dropwhile(lambda each: each.line < wanted, records), SAMPLE_RECORDS)
    )
    position = _find_header(sample, names, source)
    header = rule = None
    header_line = header_rows = 0
    if position is not None:
        header, *sample = sample[position:]
        header_line = header.line
        header_rows = 1
        if sample and is_rule(sample[0], header):
            rule = sample[0]
            header_rows = 2
        header_rows = source.options.header_rows or header_rows
        sample = sample[header_rows - 1 :]
    source.decisions.update(header_line=header_line, header_rows=header_rows)
    body: Iterator[Record] = itertools.chain(sample, records)
    if header and rule:  # which SQL*Plus prints again on each page
        top = (header.text, rule.text)
        body = (record for record in body if record.text not in top)
        sample = [record for record in sample if record.text not in top]
    shape = Shape(names, None, len(names), padded=True)
    groups = iter(lambda: list(itertools.islice(body, _BATCH_RECORDS)), [])
    yield from checked_rows(map(shape.batch, groups), shape, sample, source)


def _records(text: Text, widths: list[int]) -> Iterator[Record]:
    """Text past the last column is one more cell, which makes the line a reject."""
    ends = list(itertools.accumulate(widths))
    spans = [slice(start, end) for start, end in itertools.pairwise([0, *ends])]
    last_line, is_padded = 0, True
    for lines, places in text.lines():
        for number, raw in zip(places, lines.view(pa.binary()).to_pylist(), strict=True):
            line = raw.decode()
            if not line.strip():
                continue
            if is_padded and len(line) < len(raw) == ends[-1]:  # its writer counted bytes
                cells = _cut_bytes(raw, spans)
            else:
                cells = [line[span].strip() for span in spans]
            is_padded = is_padded and (len(raw) >= ends[-1] or not last_line)
            if surplus := line[ends[-1] :].strip():
                cells.append(surplus)
            yield Record(number, cells, line, after_gap=0 < last_line < number - 1)
            last_line = number


def _cut_bytes(raw: bytes, spans: list[slice]) -> list[str]:
    try:
        return [raw[span].decode().strip() for span in spans]
    except UnicodeDecodeError:
        return [raw.decode()]


def _find_header(sample: list[Record], names: list[str], source: Source) -> int | None:
    """Its position in `sample`. Most such files have none, since `widths` names the columns."""
    wanted, option = source.options.header_line, named("header_line")
    if wanted == 0 or not (sample or wanted):
        return None
    if wanted:
        if not sample or sample[0].line != wanted:
            raise source.refusal(f"{option} names this line, but it holds no header", wanted)
        return 0
    for position, record in enumerate(sample):
        same = sum(
            bare_name(cell) == bare_name(name) for cell, name in zip(record.cells, names, strict=False)
        )
        is_ruled = position == 0 and len(sample) > 1 and is_rule(sample[1], record)
        if same * 2 > len(names) or is_ruled:
            if position and all(
                weigh_first_row(each, sample[position + 1 :]) is Verdict.ROW for each in sample[:position]
            ):
                break
            if position:
                warn_of_skipped(
                    sample[0].line, sample[position - 1].line, sample[0].text, record.line, source
                )
            return position
    if source.options.header_rows:
        return 0
    if len(sample) > 1 and weigh_first_row(sample[0], sample[1:]) is not Verdict.ROW:
        cause = (
            f"this may be a header; set {option} to {sample[0].line} to leave it out, or to 0 if it is data"
        )
        raise source.refusal(cause, sample[0].line)
    return None
