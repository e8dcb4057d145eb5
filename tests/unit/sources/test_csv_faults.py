"""Files that are doubtful, partly bad or broken."""

import pytest

from bridge.core.report import Reject
from tests.unit.sources.reading import read_file, refusal, write

pytestmark = pytest.mark.usefixtures("each_path")

HEADER, BODY = "id,name,amount\n", "1,Ana,5\n2,Li,6\n3,Sam,7\n"


@pytest.mark.parametrize(
    ("content", "line", "option"),
    [
        (BODY, 1, "header_line"),
        ("1,Ana,5\n", 1, "header_line"),
        ("Order,Order,Money\n" + HEADER + BODY, 2, "header_line"),
        (HEADER + ",,EUR\n" + BODY, 2, "header_rows"),
        ("Ana,Bonn\nLi,Bonn\nSam,Rome\nKim,Bonn\n", 1, "header_line"),
        ("SKU-9,Nail\nSKU-10,Bolt\nSKU-11,Nut\n", 1, "header_line"),
    ],
)
def test_a_doubtful_header_is_refused(content, line, option):
    message = refusal(write(content))
    assert f"line {line}:" in message
    assert option in message
    assert len(read_file(content, header_line=1, header_rows=1).rows) == content.count("\n") - 1


@pytest.mark.parametrize(
    "content",
    ["id,1,2\n7,5,6\n8,3,4\n", "shop,2024,2025\nA,1990,2002\n", "name,amount\nAna,oops\nLi,6\nSam,7\n"],
)
def test_weak_evidence_against_the_header_is_only_a_warning(content):
    result = read_file(content)
    assert (len(result.rows), len(result.warnings)) == (content.count("\n") - 1, 1)


@pytest.mark.parametrize(
    "content",
    [
        "country,2024,2025\nChile,5,6\nPeru,7,8\n",
        "country,1/22/20,1/23/20\nChile,5,6\nPeru,7,8\n",
        "name,amount\nAna,n/a\nLi,6\nSam,7\n",
        "film,year\nAlien,1979\nTotal Recall,1990\n",
        "group,count\nTotal,5\nMen,2\nTotal,6\n",
        "name,type\nid,int\nname,text\ntype,text\n",
        "col1,col2\nval1,val2\nval3,val4\n",
        "#,name\n1,Ana\n2,Li\n",
        "# of items,name\n1,Ana\n2,Li\n",
        "name,city,note\nAna,,\nLi,Bonn,\nSam,,\n",
    ],
)
def test_an_ordinary_file_draws_no_doubt(content):
    result = read_file(content)
    assert (len(result.rows), result.warnings) == (content.count("\n") - 1, [])


def test_no_header():
    result = read_file(BODY, header_line=0)
    assert result.rows[0] == {"column_1": "1", "column_2": "Ana", "column_3": "5"}
    assert (result.places, result.warnings) == ([1, 2, 3], [])


def test_a_row_of_units_is_left_out_on_request():
    result = read_file(HEADER + ",,EUR\n" + BODY, header_rows=2)
    assert (result.source.columns, result.places, result.warnings) == (
        ["id", "name", "amount"],
        [3, 4, 5],
        [],
    )


def test_empty_and_repeated_names_become_distinct():
    result = read_file(",a,a,a_2,column_1,\n1,2,3,4,5,6\n")
    assert list(result.rows[0]) == ["column_1_2", "a", "a_3", "a_2", "column_1", "column_6"]
    assert "column 3 is called 'a_3'" in result.warnings[0]


def test_a_wrong_number_of_fields_is_a_reject_with_its_line_and_text():
    result = read_file(HEADER + '1,"A\nna",5\n2,"L\r\ni"\n\n3,Roy, Sam,\n4\n5,Eve,9\n6,Al,1\n7,Bo,2\n')
    assert result.places == [2, 9, 10, 11]
    assert result.rejects == [
        Reject(4, '2,"L\r\ni"', "it has 2 fields where the header on line 1 has 3", ["2", "L\r\ni"]),
        Reject(
            7, "3,Roy, Sam,", "it has 4 fields where the header on line 1 has 3", ["3", "Roy", " Sam", ""]
        ),
        Reject(8, "4", "it has 1 field where the header on line 1 has 3", ["4"]),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n1,Ana,5\n2,Li,6\n",
        "name,city\nAna,Bonn,DE\nLi,Rome,IT\n",
        "a,b,c\nx,y\nz,w\n",
        "amount\n12,5\n13,5\n",
        "id,name,note\n1,Roy, Ana,x\n2,Wei, Li,x\n",
    ],
)
def test_a_header_that_fits_no_row_is_not_taken_for_a_title(content):
    result = read_file(content)
    assert (result.rows, [reject.line for reject in result.rejects]) == ([], [2, 3])


def test_a_shifted_row_does_not_pass_for_one_with_a_trailing_separator():
    result = read_file("id,name,note\n1,Roy, Ana,\n")
    assert (result.rows, [reject.line for reject in result.rejects]) == ([], [2])


def test_text_under_a_dropped_trailing_separator_is_not_lost():
    result = read_file("a,b,\n" + "1,2,\n" * 250 + "3,4,5\n")
    assert (len(result.rows), [reject.text for reject in result.rejects]) == (250, ["3,4,5"])


def test_a_repeated_header_is_a_reject():
    result = read_file(HEADER + BODY + "\ufeff" + HEADER + BODY)
    assert [(reject.line, reject.reason) for reject in result.rejects] == [(5, "it repeats the header")]
    assert len(result.rows) == 6


def test_stray_quotes_are_kept():
    result = read_file('a,b\n0,ok\n1,abc"\n2,"Big" Jim\n3,5" x 7"\n')
    assert [row["b"] for row in result.rows] == ["ok", 'abc"', '"Big" Jim', '5" x 7"']
    [warning] = result.warnings
    assert "line 3 " in warning


@pytest.mark.parametrize("rest", ["3,x\n", '3,x\n4,"y"\n5,z\n', '3,""\n', ""])
def test_an_unclosed_quote_refuses_the_file(rest):
    name = write('a,b\n0,ok\n"1\n1","open\n' + rest)
    assert "in.csv, line 4: a quote opens here" in refusal(name)


def test_quotes_can_be_plain_text():
    assert read_file('a,b\n1,"open\n2,x\n', quote="none").rows == [
        {"a": "1", "b": '"open'},
        {"a": "2", "b": "x"},
    ]


@pytest.mark.parametrize(
    ("content", "encoding", "line"),
    [
        (b'a,b\r\n1,"x\r\ny"\r\n2,Zo\xeb\r\n', "utf-8", 4),
        (b"a,b\n1,Zo\xc3", "utf-8", 2),
        (b"a,b\n1,2\n3,\x81\n", "cp1252", 3),
        ("a,b\n1,2\n".encode("utf-16"), "utf-8", 1),
        ("id,b\n1,2\n".encode("utf-16-le"), "utf-8", 1),
        ("a,b\n1,2\n".encode("utf-16") + b"\x00", "utf-16", 3),
    ],
)
def test_other_bytes_are_refused_with_the_line_and_the_option(content, encoding, line):
    message = refusal(write(content), encoding=encoding)
    assert f"line {line}:" in message
    assert "--encoding" in message


def test_a_saved_error_page_is_refused():
    assert "web page" in refusal(write("<!DOCTYPE html>\n<p>Please log in</p>\n"))


@pytest.mark.parametrize("line", [2, 9])
def test_a_header_line_with_no_header(line):
    assert f"line {line}: header_line" in refusal(write("Title\n\n" + HEADER + BODY), header_line=line)


def test_the_row_limit_is_exact():
    name = write(HEADER + BODY + '4,"' + "x\n" * 20 + '",5\r\n' + BODY)
    assert len(read_file(HEADER + BODY + '4,"' + "x\n" * 20 + '",5\r\n' + BODY, max_row_bytes=46).rows) == 7
    assert "line 5: this row's bytes are past the limit of 45" in refusal(name, max_row_bytes=45)


def test_the_column_limit():
    assert len(read_file(HEADER + BODY, max_columns=3).rows) == 3
    assert "--max-columns" in refusal(write(HEADER + BODY), max_columns=2)
    assert "line 5" in refusal(write(HEADER + BODY + "x," * 50 + "\n" + BODY), max_columns=9)
    assert "line 1" in refusal(write("x," * 2000 + "\n"))
