"""Checks JSON documents one by one, and makes rows and rejects of them."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NoReturn

from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources.base import Source, excerpt
from bridge.sources.batches import single_column
from bridge.sources.options import past

_ALL_BUT_BRACKETS = re.compile(r'"[^"\\]*+(?>\\.[^"\\]*+)*+"?|[^"\[\]{}]++')


def json_rows(lines: Iterable[tuple[int, str]], source: Source) -> Iterator[Rows | Reject]:
    """The valid documents, after a reject for each other line that is not blank."""
    documents, places = [], []
    limit = source.options.max_json_depth
    for place, line in lines:
        if len(line) > limit and line.count("[") + line.count("{") > limit and _deeper_than(limit, line):
            raise source.refusal(f"this JSON is nested {past(source.options, 'max_json_depth')}", place)
        try:
            _parse(line)
        except json.JSONDecodeError as error:
            if line.strip():
                problem = error.msg.removesuffix(" at")
                yield Reject(place, line, f"not valid JSON: {problem} at character {error.pos + 1}")
        except ValueError as error:
            yield Reject(place, line, str(error).partition("; use sys.")[0])
        else:
            documents.append(line)
            places.append(place)
    if documents:
        yield single_column(Kind.JSON, documents, places)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number; write null")


def _no_repeated_key(pairs: list[tuple[str, object]]) -> None:
    if len(dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {excerpt(key)} is repeated, and one value would be lost")


_parse = json.JSONDecoder(parse_constant=_no_constant, object_pairs_hook=_no_repeated_key).decode


def _deeper_than(limit: int, line: str) -> bool:
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", line))
    return any(depth > limit for depth in itertools.accumulate(steps))
