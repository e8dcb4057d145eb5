"""The currency sign before or after an amount."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# A list, since any three capitals would also make amounts of codes such as SKU 100.
_CODES = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|MXN|MYR|NGN"
    "|NOK|NZD|PLN|RMB|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_COUNTRIES = "US|AU?|CA?|NZ|HK|SG?|R|MX|NT|CN|JP"  # and not M or K, which multiply
_SIGN = rf"(?:{_COUNTRIES})?[^\P{{Sc}}¢]|{_CODES}|[Kk]r\.?|Fr\.|Rs\.?|zł|Kč|Ft|円|元"
_GAP = r"[\s\p{Zs}]*"
_OPENING = rf"^{_GAP}([-+(\x{{2212}}]?){_GAP}"
_AMOUNT = r"[-+(\x{2212}]?[\d.,'\x{2019}\p{Zs}]*\d[-)]?"
_NO_AMOUNT = r"[a-z]{3}|[/:]|^[ -#%-@]*$"  # a quick way past words, dates and bare digits


def signs_of(cells: pa.Array) -> pa.Array:
    """The sign of each cell that is an amount with one, and NULL for the others."""
    if not pc.match_substring_regex(cells, _NO_AMOUNT).false_count:
        return pa.nulls(len(cells), pa.string())
    before = rf"^{_GAP}[-+(\x{{2212}}]?{_GAP}(?P<sign>{_SIGN}){_GAP}(?:{_AMOUNT}|-){_GAP}$"
    after = rf"^{_GAP}(?:{_AMOUNT}|-){_GAP}(?P<sign>{_SIGN})[-)]?{_GAP}$"
    signs = pc.extract_regex(cells, before).flatten()[0]
    if not signs.null_count:
        return signs
    return pc.coalesce(signs, pc.extract_regex(cells, after).flatten()[0])


def without_sign(cells: pa.Array, sign: str) -> pa.Array:
    """With a sign, a lone dash is the zero of a spreadsheet's accounting format."""
    mark = re.escape(sign)
    cells = pc.replace_substring_regex(cells, rf"^{_GAP}(?:{mark}{_GAP}-|-{_GAP}{mark}){_GAP}$", "0")
    cells = pc.replace_substring_regex(cells, rf"{_OPENING}{mark}{_GAP}", r"\1")
    return pc.replace_substring_regex(cells, rf"{_GAP}{mark}([-)]?){_GAP}$", r"\1")
