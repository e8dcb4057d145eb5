"""A workbook's cell as text: numbers with a decimal point, dates as ISO 8601."""

import datetime as dt
import decimal
import re
from typing import Any

_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")


def as_text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            return _ESCAPED_CONTROL.sub(lambda code: chr(int(code[1], 16)), value)
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | float():
            # Excel keeps 15 digits; any further ones of a fraction are binary noise.
            number = decimal.Decimal(int(value) if value % 1 == 0 and abs(value) < 2**63 else f"{value:.15g}")
            digits = f"{number:f}"
            shown = re.sub(r'[\\"]', "", cell.number_format or "")
            if digits.isdigit() and re.fullmatch(r"0+(?:-0+)*", shown):  # a postcode or another padded code
                padded = iter(digits.zfill(shown.count("0")))
                return re.sub("0", lambda _: next(padded), shown) + "".join(padded)
            return digits
        case dt.datetime():
            is_date = value.time() == dt.time() and "h" not in cell.number_format.lower()
            return value.date().isoformat() if is_date else value.isoformat(" ")
        case dt.timedelta():
            minutes, seconds = divmod(abs(value).total_seconds(), 60)
            sign = "-" * (value < dt.timedelta())
            return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(value)
