"""What is done a column at a time must agree with what is done cell by cell."""

import re
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.tables.cells import forms
from bridge.tables.cells.base import BadValue, Reading, matches, number_matches
from bridge.tables.cells.converters import converter
from bridge.tables.columns import Column
from bridge.warehouses.sql.writer import sift

quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)
NUMBERS = st.text("0019.,-e ", max_size=9) | st.from_regex(r"\A-?[0-9]{1,19}([.,][0-9]{1,4}){0,2}\Z")
MOMENTS = st.from_regex(
    r"\A(2024|0000|1900)-[01][0-4]-[0-3][019]([T ][0-2][34]:00:[056]0(\.[05]{1,8})?(Z|[+-]0[01]:00)?)?\Z"
)


def agree(column, reading, cells, value):
    fitter = converter(column, reading)
    converted, problems = fitter.convert(pa.array(["pad", *cells])[1:])
    for position, (cell, text) in enumerate(zip(cells, converted.to_pylist(), strict=True)):
        try:
            expected = fitter.read_cell(cell)
        except BadValue:
            assert position in problems, cell
        else:
            assert position not in problems, cell
            assert (text and value(text)) == (expected and value(expected)), cell


@pytest.mark.parametrize("cell", ["7", "0", "007", "", "32767", "32768", "-1", "1a"])
def test_a_column_of_digits(cell):
    agree(Column("v", "", "integer", bits=16), Reading(), ["1", cell], int)


@pytest.mark.parametrize("mark", [None, ".", ","])
@quick
@given(st.lists(NUMBERS, min_size=15, max_size=15))
def test_numbers(mark, cells):
    for traits in ({"bits": 16}, {"bits": 64, "unsigned": True}):
        agree(Column("v", "", "integer", **traits), Reading(mark), cells, int)
    for traits in ({"as_float": True}, {"precision": 5, "scale": 2}, {"precision": 3, "scale": 3}):
        agree(Column("v", "", "decimal", **traits), Reading(mark), cells, Decimal)
    agree(Column("v", "", "float"), Reading(mark), cells, float)


@quick
@given(st.lists(MOMENTS, min_size=15, max_size=15))
def test_moments(cells):
    agree(Column("v", "", "date"), Reading(), cells, str)
    for zone in ("kept", "marked_utc", "utc", "none", "session"):
        column = Column("v", "", "timestamp", scale=3, zone=zone)
        agree(column, Reading(), cells, lambda text: text.replace("-00:00", "+00:00"))


@pytest.mark.parametrize(("form", "pattern"), [*forms.NUMBER_PATTERNS.items(), *forms.DATE_PATTERNS.items()])
@quick
@given(data=st.data())
def test_forms(form, pattern, data):
    text = data.draw(st.from_regex(re.compile(pattern, re.A), fullmatch=True))
    assert (forms.number_form if form in forms.NUMBER_PATTERNS else forms.date_form)(text) == form


@quick
@given(st.lists(st.booleans(), max_size=60), st.none() | st.integers(-1, 9))
def test_sifting_writes_each_good_row_once_and_in_order_whatever_is_guessed(is_bad, guess):
    written = []

    def attempt(start, stop):
        return "bad" if any(is_bad[start:stop]) else written.extend(range(start, stop))

    assert list(sift(len(is_bad), attempt, lambda: guess)) == [
        index for index, bad in enumerate(is_bad) if bad
    ]
    assert written == [index for index, bad in enumerate(is_bad) if not bad]


@quick
@given(st.lists(st.none() | NUMBERS, max_size=15))
def test_matching_numbers_by_their_outline(cells):
    array = pa.array(["pad", *cells])[1:]
    for pattern in forms.NUMBER_PATTERNS.values():
        assert number_matches(array, pattern) == matches(array, pattern)
