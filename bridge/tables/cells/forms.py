"""What a cell's text could be, and what it says of how its column is written."""

import re
from decimal import Decimal
from typing import NamedTuple

from bridge.tables.cells import moments, numbers
from bridge.tables.cells.base import BadValue


class Form(NamedTuple):
    type: str  # the narrowest new column that loses nothing of it
    vote: str = ""  # the decimal mark or date order that it needs; after "?", it reads either way
    short_year: bool = False  # a date only if `date_order` is given
    abbreviation: bool = False  # a time only if `timezone` is given


TEXT = Form("text")
NULL_WORD = Form("null")  # as a dump writes it
DOTTED = Form("dotted", ",")  # 1.234.567, or an IP address
MOST_WHOLE_DIGITS, MOST_FRACTION_DIGITS = 35, 30  # in MariaDB's widest DECIMAL

_UNSURE = r"[1-9]\d{0,2}"
_SURE = (  # M is the decimal mark, and G the mark between thousands
    rf"(?:(?:0|[1-9]\d{{3,17}}|{_UNSURE}(?:G\d{{3}}){{1,5}})M\d{{1,30}}"
    rf"|{_UNSURE}M(?:\d{{1,2}}|\d{{4,30}}))"
)
_ISO_MOMENT = rf"{moments.ISO_DATE}[T ]{moments.ISO_TIME}(?:\.\d{{1,6}}0*)?"

# The common forms, to be told a column at a time. `number_form` and `date_form` say the same of each.
NUMBER_PATTERNS = {
    Form("bigint"): r"-?(?:0|[1-9]\d{0,17})",
    Form("numeric", "."): "-?" + _SURE.replace("M", r"\.").replace("G", ","),
    Form("numeric", ","): "-?" + _SURE.replace("M", ",").replace("G", r"\."),
    Form("bigint", "?."): rf"-?{_UNSURE}\.\d{{3}}",
    Form("bigint", "?,"): rf"-?{_UNSURE},\d{{3}}",
}
DATE_PATTERNS = {
    Form("date"): moments.ISO_DATE,
    Form("timestamp"): _ISO_MOMENT,
    Form("timestamptz"): rf"{_ISO_MOMENT}(?:Z|{moments.ISO_OFFSET})",
}

# Numbers to a numeric column, but as likely a telephone number, a rank or a code such as 12E3.
# With cents, brackets or a minus at the end are a bookkeeper's negative.
_CODE = re.compile(r"^(?!.*[.,]\d\d[-)]$)(?:[+(]|.*[-.,]$)|^-?\d+[eE]\d+$|^[\d ]+ \d+$")


def number_form(text: str) -> Form:
    point, comma = numbers.parse(text, "."), numbers.parse(text, ",")
    parsed = point or comma
    if parsed is None:
        return TEXT
    number, padded = parsed
    if point and comma and point != comma:
        vote = "?." if "." in text else "?,"
        if _CODE.search(text):
            return Form("text", vote)
        return Form("bigint", vote)
    if point and comma:
        vote = ""
    elif point:
        vote = "."
    else:
        vote = ","
    if padded or _CODE.search(text):
        return Form("text", vote)
    if numbers.is_shortened(text) and abs(number) < 2**63:  # an id, which will be a reject
        return Form("bigint", vote)
    if "e" not in text.lower() and not number.as_tuple().exponent:
        if not -(2**63) <= number < 2**63:
            return Form("text", vote)
        if vote == ",":
            return DOTTED
        return Form("bigint", vote)
    return Form(decimal_type(number), vote)


def decimal_type(number: Decimal) -> str:
    """Of a finite number."""
    fraction_digits = -int(number.as_tuple().exponent)
    if number.adjusted() >= MOST_WHOLE_DIGITS or fraction_digits > MOST_FRACTION_DIGITS:
        return "wide"
    return "numeric"


def date_form(text: str) -> Form:
    form = _date_form(text, short_years=False)
    # 10-11-12 and 1.2.10 are as likely a bank's code and a version.
    if form is TEXT and re.search("[A-Za-z/:]", text):
        form = _date_form(text, short_years=True)
        if form.type == "text":
            return TEXT
        return form._replace(short_year=True)
    return form


def _date_form(text: str, short_years: bool) -> Form:
    readings = {}
    for order in ("dmy", "mdy"):
        try:
            readings[order] = moments.parse(text, order, short_years)
        except BadValue:
            continue
    if not readings or text.isdigit():
        return TEXT
    if len(readings) == 1:
        (vote,) = readings
    elif readings["dmy"] == readings["mdy"]:
        vote = ""
    else:
        vote = "?"
    _, clock = next(iter(readings.values()))
    if clock is None:
        return Form("date", vote)
    if len(clock.fraction) > 6:
        return Form("text", vote)
    if clock.abbreviation:
        return Form("timestamptz", vote, abbreviation=True)
    if clock.offset is None:
        return Form("timestamp", vote)
    return Form("timestamptz", vote)
