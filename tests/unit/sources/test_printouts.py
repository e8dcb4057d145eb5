"""Files with no plain header line: titles, logs, a SQL client's output, and fixed widths."""

import pytest

from tests.unit.sources.reading import read_file, refusal, write

pytestmark = pytest.mark.usefixtures("each_path")

ROWS = [{"id": "1", "name": "ash"}, {"id": "2", "name": "elm"}]
PAGE = "\n        id,name      \n----------,----------\n"


@pytest.mark.parametrize(
    "title", ["Daily orders\nRun on 2026-01-05\n", "Report,Daily orders\nRun on,2026-01-05\n", "a, b, c\n"]
)
@pytest.mark.parametrize("mark", ",;")
@pytest.mark.parametrize("count", [0, 1, 2])
def test_an_existing_table_finds_the_header(title, mark, count):
    body = "".join(["ID,Name\n", "1,ash\n", "2,elm\n"][: count + 1]).replace(",", mark)
    result = read_file(title + body, table_columns=["id", "name", "loaded_at"])
    assert (result.source.columns, len(result.rows), result.rejects) == (["ID", "Name"], count, [])


def test_an_existing_table_finds_the_header_of_one_column():
    assert read_file("Daily names\nname\nash\n", table_columns=["name"]).rows == [{"name": "ash"}]


def test_an_existing_table_confirms_names_that_are_numbers():
    assert len(read_file("shop,1,2\nNorth,5,6\n", table_columns=["shop", "1", "2"]).rows) == 1


def test_rows_above_the_names_are_not_taken_for_a_title():
    assert "looks like data" in refusal(write("1,ash\nid,name\n2,elm\n3,oak\n"), table_columns=["id", "name"])


def test_the_names_do_not_land_as_a_row():
    assert "(--header-line) to 1" in refusal(
        write("id,name\n1,ash\n"), header_line=0, table_columns=["id", "name"]
    )


@pytest.mark.parametrize(
    "content",
    [
        "#Version: 1.0\n#Fields: id name\n1\tash\n2\telm\n",
        "#Fields: id name\n#Date: 2026-01-05\n1 ash\n#Date: 2026-01-06\n#Fields: id name\n2 elm\n",
        "#separator \\x09\n#fields\tid\tname\n#types\tcount\tstring\n1\tash\n2\telm\n#close\t2026\n",
        "#Fields: id,name\n1,ash\n2,elm\n",
        "id,name\n--,----\n1,ash\n2,elm\n\n(2 rows affected)\n",
        f"{PAGE}         1,ash       \n{PAGE}\t 2,elm\t\n\n2 rows selected.\n",
        " id | name \n----+------\n  1 | ash\n  2 | elm\n(2 rows)\n",
    ],
)
def test_a_log_or_a_sql_clients_output(content):
    result = read_file(content)
    assert (result.rows, result.rejects, result.warnings) == (ROWS, [], [])


def test_a_log_whose_fields_change_is_refused():
    assert "line 3: " in refusal(write("#Fields: id name\n1 ash\n#Fields: name id\nelm 2\n"))


def test_dashes_for_no_value_are_a_row():
    assert read_file("id,name\n-,-\n1,ash\n").places == [2, 3]


def test_a_printout_with_no_delimiter_names_its_widths():
    content = "  id name\n---- ------\n   1 ash\n\n  id name\n---- ------\n   2 elm\n\n2 rows selected.\n"
    assert "(--widths) to 'id=5,name=6'" in read_file(content).source.misreadings[0]
    result = read_file(content, widths="id=5,name=6")
    assert (result.rows, result.rejects) == (ROWS, [])


@pytest.mark.parametrize(
    "content",
    [
        "1   ash   \n2   elm   \n",
        "\ufeff   1ash\r\n\r\n   2elm\r\n\x1a",
        "ID  NAME  \n1   ash   \n2   elm   \n",
        "Daily list\nID  NAME\n1   ash\n2   elm\n",
        "1   ash\n2   elm\nTRAILER002\n",
    ],
)
def test_fixed_widths(content):
    result = read_file(content, "in.dat", format="fixed", widths={"id": 4, "name": 6})
    assert (result.rows, result.rejects) == (ROWS, [])


@pytest.mark.parametrize("content", ["Zoë  12\nLi   34\n", "Zoë 12\nLi   34\n"], ids=["characters", "bytes"])
def test_fixed_widths_beyond_ascii(content):
    assert read_file(content, widths="name=5,n=2").rows == [
        {"name": "Zoë", "n": "12"},
        {"name": "Li", "n": "34"},
    ]


def test_faults_of_fixed_widths():
    options = {"widths": "id=4,name=6"}
    assert [reject.line for reject in read_file("1   ash\n2   elm   tree\n3   oak\n", **options).rejects] == [
        2
    ]
    assert "(--header-line) to 1" in refusal(write("Nr. Baum\n1   ash\n2   elm\n"), **options)
    assert read_file("Nr. Baum\n1   ash\n2   elm\n", header_line=1, **options).rows == ROWS
    assert "--max-row-bytes" in refusal(write("x" * 99 + "\n"), max_row_bytes=50, **options)
    assert "--max-columns" in refusal(write("1\n"), max_columns=1, **options)
