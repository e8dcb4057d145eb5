"""A workbook's cell as text: numbers with a decimal point, dates as ISO 8601."""

import contextlib
import datetime as dt
import decimal
import functools
import re
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601

from bridge.sources.base import Source
from bridge.sources.workbook.package import Package

_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_GENERAL = ("general", "standard", "standaard", "estándar")  # whose d and s are no day and second
# The East Asian and Thai ones differ by country, but each shows a date or a time.
_BUILT_IN = {
    str(number): code
    for number, code in (
        BUILTIN_FORMATS
        | dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 75), 81], "y-m-d")
        | dict.fromkeys([32, 33, 75, 76, 77, 78, 80], "h:mm:ss")
        | {79: "[h]:mm:ss"}
    ).items()
}


class Cells:
    def __init__(self, package: Package, source: Source) -> None:
        self._epoch = MAC_EPOCH if package.is_1904 else WINDOWS_EPOCH
        self._formats = _formats(package, source)
        self._shared: list[str] = []
        if part := package.find("sharedStrings", "sharedstrings.xml"):
            package.check_held(part)
            self._shared = [_rich_text(each) for each in package.elements(part, "si", depth=1)]
        self._number = functools.lru_cache(2**14)(self._spell_number)

    def text(self, cell: Element, kind: str) -> str | None:
        """None where it holds no value."""
        value = None
        for child in cell:
            if child.tag.endswith(("}v", "}is")) or child.tag in ("v", "is"):
                if kind == "inlineStr" and len(child):
                    return _rich_text(child)
                value = child.text
        if not value:
            return None
        if kind == "n":
            return self._number(value, cell.get("s"))
        if kind == "s":
            return self._shared[int(value)]
        if kind == "b":
            return "FALSE" if value.strip() in ("0", "false") else "TRUE"
        if kind == "d":
            return _moment(_from_iso(value), self._formats.get(cell.get("s", "0"), ""))
        return _unescaped(value)

    def _spell_number(self, written: str, style: str | None) -> str:
        return spell_number(written, self._formats.get(style or "0", ""), self._epoch)


def spell_number(written: str, shown: str, epoch: dt.datetime) -> str:
    """`shown` is the cell's number format."""
    if not shown and written.isdigit() and written[0] != "0" and len(written) < 19:
        return written
    if not written.strip():
        return ""
    try:
        value = int(written) if written.lstrip("-").isdigit() else float(written)
    except ValueError:  # text that its writer did not mark as such
        return _unescaped(written)
    if _is_date(shown):
        with contextlib.suppress(OverflowError, ValueError):  # too large for a date
            return _moment(from_excel(value, epoch, is_timedelta_format(shown)), shown)
    # Excel keeps 15 digits; any further ones of a fraction are binary noise.
    if value % 1 == 0 and abs(value) < 2**63:
        number = decimal.Decimal(int(value))
    else:
        number = decimal.Decimal(f"{float(written):.15g}")
    digits = f"{number:f}"
    if not digits.isdigit():
        return digits
    mask = re.sub(r'[\\"]', "", shown)
    if re.fullmatch(r"0+(?:-0+)*", mask):
        padded = iter(digits.zfill(mask.count("0")))  # a postcode or another padded code
        return re.sub("0", lambda _: next(padded), mask) + "".join(padded)
    return digits


_is_date = functools.lru_cache(256)(is_date_format)


def _formats(package: Package, source: Source) -> dict[str, str]:
    """The number format of each style. Nothing else of a style is read."""
    part = package.find("styles", "styles.xml")
    if not part:
        return {}
    try:
        styles = package.tree(part)
    except (ParseError, ValueError, LookupError):  # the last two for an unknown encoding
        message = "its styles cannot be read, so any dates came as numbers; save it again in Excel"
        source.warn(message, is_misread=True)
        return {}
    own = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    # Some programs wrap a style in a choice of two, which counts as one.
    entries = (next(each.iterfind(".//{*}xf"), each) for each in styles.iterfind("{*}cellXfs/*"))
    return {str(style): number_format(each.get("numFmtId", "0"), own) for style, each in enumerate(entries)}


def number_format(number: str, own: Mapping[Any, str]) -> str:
    """The code of a format that the workbook defines or that is built in. Empty for General."""
    code = own.get(number, _BUILT_IN.get(number, ""))
    if code.lower() in _GENERAL:
        return ""
    return code


def _rich_text(item: Element) -> str:
    """Without the phonetic guides of Japanese text."""
    if len(item) == 1 and item[0].tag.endswith("}t"):
        return _unescaped(item[0].text or "")
    return "".join(
        _unescaped(run.text or "") for run in (*item.iterfind("{*}t"), *item.iterfind("{*}r/{*}t"))
    )


def _unescaped(text: str) -> str:
    """In one pass, since _x005F_ is the underscore that keeps the next escape as text."""

    def characters(run: re.Match[str]) -> str:
        try:
            return bytes.fromhex(re.sub("[_x]", "", run[0])).decode("utf-16-be")
        except UnicodeDecodeError:
            return run[0]

    if "_x" not in text:
        return text
    return _ESCAPES.sub(characters, text)


def _from_iso(written: str) -> object:
    """The Strict format spells out the binary noise of a time, as in 10:14:59.99999999999."""
    if ":" not in written:
        return from_ISO8601(written)
    has_day = "-" in written[:5]
    if not has_day:
        written = f"2000-01-01T{written.lstrip('T')}"
    moment = dt.datetime.fromisoformat(written)
    moment += dt.timedelta(microseconds=round(moment.microsecond, -3) - moment.microsecond)
    if has_day:
        return moment.replace(tzinfo=None)
    return moment.time()


def _moment(value: object, shown: str) -> str:
    match value:
        case dt.datetime():
            if value.time() == dt.time() and "h" not in shown.lower():
                return value.date().isoformat()
            return value.isoformat(" ")
        case dt.timedelta():
            minutes, seconds = divmod(abs(value).total_seconds(), 60)
            sign = "-" if value < dt.timedelta() else ""
            return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(value)
