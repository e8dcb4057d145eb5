"""Forms of one table that must all give its rows."""

import pytest

from tests.unit.sources.reading import read_file

pytestmark = pytest.mark.usefixtures("each_path")

CLEAN = 'id,name,amount\n1,Zoë,12.50\n2,"Li, Wei",7\n3,Sam,\n'
ROWS = [
    {"id": "1", "name": "Zoë", "amount": "12.50"},
    {"id": "2", "name": "Li, Wei", "amount": "7"},
    {"id": "3", "name": "Sam", "amount": ""},
]
BODY = CLEAN.partition("\n")[2]


def delimited(mark):
    return CLEAN.replace(",", mark).replace(f"Li{mark} ", "Li, ")


QUIET = {
    "clean": (CLEAN, [2, 3, 4]),
    "semicolons": (delimited(";"), [2, 3, 4]),
    "semicolons, commas unquoted": (delimited(";").replace('"', ""), [2, 3, 4]),
    "tabs": (delimited("\t"), [2, 3, 4]),
    "pipes": (delimited("|"), [2, 3, 4]),
    "byte-order mark": ("\ufeff" + CLEAN, [2, 3, 4]),
    "mark before a quote": ('\ufeff"id",name,amount\n' + BODY, [2, 3, 4]),
    "crlf": (CLEAN.replace("\n", "\r\n"), [2, 3, 4]),
    "cr": (CLEAN.replace("\n", "\r"), [2, 3, 4]),
    "cr cr lf": (CLEAN.replace("\n", "\r\r\n"), [3, 5, 7]),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 1).replace("7\n", "7\r"), [2, 3, 4]),
    "no last line end": (CLEAN[:-1], [2, 3, 4]),
    "empty rows": ("\n" + CLEAN.replace("\n2", "\n\n  \n2") + "\n\n", [3, 6, 7]),
    "bare separators": (",,\n" + CLEAN.replace("\n2", '\n,,\n,\n"","",""\n2') + ",,,,\n , , \n", [3, 7, 8]),
    "trailing separator": (CLEAN.replace("\n", ",\n"), [2, 3, 4]),
    "trailing separator on rows": ("id,name,amount\n" + BODY.replace("\n", ",\n"), [2, 3, 4]),
    "trailing separator on header": ("id,name,amount,\n" + BODY, [2, 3, 4]),
    "space after separator": (delimited(", "), [2, 3, 4]),
    "aligned": (
        'id | name      | amount\n1  | Zoë       | 12.50\n2  | "Li, Wei" | 7\n3  | Sam |\n',
        [2, 3, 4],
    ),
    "spaces in header": ("id ,name ,amount \n" + BODY, [2, 3, 4]),
    "space after a closing quote": (CLEAN.replace('Wei"', 'Wei" '), [2, 3, 4]),
    "sep line": ("sep=;\n" + delimited(";"), [3, 4, 5]),
    "sep line, unusual": ("\ufeffsep=^\r\n" + delimited("^"), [3, 4, 5]),
}


@pytest.mark.parametrize("form", QUIET)
def test_a_harmless_form_draws_no_warning(form):
    content, places = QUIET[form]
    result = read_file(content)
    assert (result.rows, result.places, result.rejects, result.warnings) == (ROWS, places, [], [])
    assert result.source.columns == ["id", "name", "amount"]


@pytest.mark.parametrize(
    "preamble",
    [
        "Orders\n",
        "Orders\n\n",
        "Orders,,\n,,\n",
        "Orders, January\n",
        "# made by the shop\n# do not edit\n",
        "# made on Monday, at noon, by Ana, for Li\n",
        "# id, name, amount\n",
        "Exported,2026-01-31\nBy,Ana\nShop,North\nPage,1\nOf,1\n\n",
        "Exported,2026-01-31,\nBy,Ana,\n,,\n",
        "Customer,,Order\n",
        "```csv\n",
    ],
)
def test_lines_above_the_header_are_skipped_with_a_warning(preamble):
    line = preamble.count("\n") + 1
    result = read_file(preamble + CLEAN)
    assert (result.rows, result.rejects, result.places[0]) == (ROWS, [], line + 1)
    [warning] = result.warnings
    assert "skipped line" in warning
    assert f"line {line} as the header" in warning
    confirmed = read_file(preamble + CLEAN, header_line=line)
    assert (confirmed.rows, confirmed.warnings) == (ROWS, [])
    assert confirmed.source.decisions == result.source.decisions


@pytest.mark.parametrize("name", ["IN.CSV", "in.Tsv", "a*b[1]::c?.csv"])
def test_the_name_does_not_matter(name):
    assert read_file(delimited("\t"), name).rows == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-32", "utf-8-sig"])
def test_a_named_encoding(encoding):
    assert read_file(CLEAN.encode(encoding), encoding=encoding).rows == ROWS


def test_each_decision_has_an_option():
    result = read_file(
        "junk 'here\nid: name\n1: 'a: b'\n2: c\nend\n",
        "in.txt",
        format="csv",
        delimiter=":",
        quote="'",
        trim_spaces=True,
        header_line=2,
        footer_rows=1,
    )
    assert result.rows == [{"id": "1", "name": "a: b"}, {"id": "2", "name": "c"}]
    assert (result.rejects, result.warnings) == ([], [])
    assert result.source.decisions == {
        "format": "csv",
        "encoding": "utf-8",
        "delimiter": ":",
        "quote": "'",
        "trim_spaces": True,
        "header_line": 2,
        "header_rows": 1,
        "footer_rows": 1,
    }


def test_spaces_in_values_are_kept_unless_the_header_has_them():
    assert read_file("a,b\nx , y\n").rows == [{"a": "x ", "b": " y"}]
    assert read_file("a, b\nx, y\n", trim_spaces=False).rows == [{"a": "x", "b": " y"}]


def test_decimal_commas_do_not_outvote_semicolons():
    result = read_file("name;amount\nAna;12,5\nLi;3,5\n")
    assert (result.rows[0], result.warnings) == ({"name": "Ana", "amount": "12,5"}, [])


def test_one_column():
    result = read_file('name\nAna\n""\n\nLi; Wei\n')
    assert (result.rows, result.warnings) == ([{"name": name} for name in ("Ana", "", "Li; Wei")], [])
    assert read_file("name\nLi, Wei\nRoy, Ana\n", "in.tsv").rows == [
        {"name": "Li, Wei"},
        {"name": "Roy, Ana"},
    ]


@pytest.mark.parametrize(
    ("content", "columns"), [("", []), ("\ufeff", []), ("\n\n", []), ("a;b", ["a", "b"])]
)
def test_no_rows(content, columns):
    result = read_file(content)
    assert (result.rows, result.rejects, result.source.columns) == ([], [], columns)
