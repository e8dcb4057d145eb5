"""MongoDB's extended JSON, such as {"$oid": "65a0..."}, as the plain values that a table's columns take."""

import datetime as dt
import re

_FORM = re.compile(
    r'\{\s*"\$(?:(?:oid|uuid|date)"\s*:\s*(?P<text>"[^"\\]*")'
    r'|number(?:Int|Long|Double|Decimal)"\s*:\s*(?:"(?P<number>-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)"'
    r'|(?P<word>"(?:NaN|-?Infinity)"))'
    r'|date"\s*:\s*(?:(?P<bare>-?\d{1,16})|\{\s*"\$numberLong"\s*:\s*"(?P<long>-?\d{1,16})"\s*\}))\s*\}',
    re.ASCII,
)
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def without_mongodb_forms(documents: str) -> str:
    """Of valid JSON, where no string can hold a form, since its quotes would be escaped."""
    if '"$' not in documents:
        return documents
    return _FORM.sub(_plain, documents)


def _plain(form: re.Match[str]) -> str:
    milliseconds = form["bare"] or form["long"]
    if milliseconds is None:
        return form["text"] or form["number"] or form["word"]
    try:
        return f'"{(_EPOCH + dt.timedelta(milliseconds=int(milliseconds))).isoformat()}"'
    except OverflowError:
        return form[0]
