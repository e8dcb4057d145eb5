"""Files that read without a fault but may not mean what they seem to: each is named, with its option."""

import pytest

from tests.unit.sources.reading import read_file, refusal, write

pytestmark = pytest.mark.usefixtures("each_path")

REPORT = "shop,orders,amount\nNorth,5,1.10\nSouth,6,2.20\nWest,1,0.05\n"


@pytest.mark.parametrize(
    "rows",
    [
        '2,"Open Road,2002\n3,Blue Door,2003\n4,Single 12",2004\n',
        '2,",2002\n3,",2003\n',
        '2,"Open Road,2002\r\n3,Blue Door,2003"\r\n',
    ],
)
@pytest.mark.parametrize("mark", ",\t")
def test_quotes_that_pair_up_across_rows_are_refused(rows, mark):
    content = f"id,title,year\n1,Hill,2001\n{rows}5,Last,2005\n6,More,2006\n".replace(",", mark)
    assert "line 3: a quote here encloses lines" in refusal(write(content))
    assert len(read_file(content, quote="none").rows) == content.count("\n") - 1
    assert read_file(content, quote='"').warnings == []


@pytest.mark.parametrize(
    ("header", "row", "strays"),
    [
        ("id,note", '1,"a\nb"', '2,"big\n3,mid\n4,small"'),
        ("id,note,qty", '1,"a\nb",1', '2,"big,2\n3,small",3'),
    ],
)
def test_real_line_breaks_do_not_hide_a_pair(header, row, strays):
    assert "line 22: a quote here" in refusal(write("\n".join([header, *[row] * 10, strays, row])))


def test_quotes_that_pair_up_among_words_are_named():
    assert "quote on line 2 " in read_file('name,city\nAna,"Bonn\nLi,Rome"\nSam,Oslo\n').warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        'id,address\n1,"Flat 2\n12 High St, Leeds"\n2,"Rue 1\nLyon,FR"\n',
        'name,address\nAna,"12 High St\nLeeds, UK"\nLi,Rome\n',
        'id,note,qty\n1,"a, b\nc, d",4\n2,"x\n\ny",5\n',
        'id,note\n1,"a,b\n2,c"\n2,d\n',
        'id\tnote\n1\t"first\n\tindented"\n2\tc\n',
    ],
)
def test_real_line_breaks_draw_no_warning(content):
    result = read_file(content)
    assert (len(result.rows), result.warnings) == (2, [])


@pytest.mark.parametrize(
    ("mark", "name"),
    [
        ("\x01", "ctrl-a"),
        ("\x01", "\\001"),
        ("\x01", "\\u0001"),
        ("\x1f", "\\x1f"),
        ("~", "~"),
        ("~|~", "~|~"),
        ("||", "||"),
    ],
)
def test_a_rare_delimiter_is_named(mark, name):
    content = "id,name\n1,Li Wei\n2,Ana\n".replace(",", mark)
    assert "--delimiter" in read_file(content).source.misreadings[0]
    result = read_file(content, delimiter=name)
    assert (result.rows[0], result.warnings) == ({"id": "1", "name": "Li Wei"}, [])


@pytest.mark.parametrize("mark", ["~|~", "||", "§", " | "])
def test_a_long_delimiter(mark):
    result = read_file('id,name\n1,a|b~\n2,\n3,"x,\ny"\n4,a,b\n5,c\n'.replace(",", mark), delimiter=mark)
    assert [row["name"] for row in result.rows] == ["a|b~", "", f"x{mark}\ny", "c"]
    assert [(reject.line, reject.text) for reject in result.rejects] == [(6, f"4{mark}a{mark}b")]


def test_text_in_single_quotes_is_named():
    content = "id,name\n1,'Li, Wei'\n2,'O''Neil'\n3,\n"
    assert '(--quote) to "\'"' in read_file(content).source.misreadings[0]
    assert [row["name"] for row in read_file(content, quote="'").rows] == ["Li, Wei", "O'Neil", ""]
    assert read_file(content, quote='"').warnings == []
    assert read_file("id,name\n1,'Tis the season\n2,'Allo 'Allo'\n3,Plain\n").warnings == []


def test_two_delimiters_that_fit_equally_well():
    content = "a;b,c\nd;e,f\n"
    assert "--delimiter" in read_file(content).source.misreadings[0]
    assert read_file(content, table_columns=["a;b", "c"]).rows == [{"a;b": "d;e", "c": "f"}]
    assert read_file("id;Price, net\n1;2,5\n").source.misreadings == []


def test_a_table_in_a_txt_file_is_named_and_still_gives_lines():
    result = read_file(REPORT, "in.txt")
    assert result.rows == REPORT.splitlines()
    assert "(--format) to csv" in result.source.misreadings[0]
    assert read_file(REPORT, "in.txt", table_columns=["entry"]).source.misreadings == []
    assert read_file(REPORT, "in.txt", format="lines").warnings == []
    assert read_file("Well, yes\nOh, no\n", "in.txt").warnings == []


def test_a_line_break_that_looks_like_rows_by_chance_draws_no_warning():
    assert read_file("id,note\n" + '1,"top\nbottom"\n' * 9 + '2,"sold\n12,500 units"\n').warnings == []


@pytest.mark.parametrize("rows", ["1,5\n2,6\n" + "3,6,ok\n" * 6, "a,b\nc,d\n" + "e,f,ok\n" * 6])
def test_rows_that_get_wider_are_rejects_under_the_first_header(rows):
    result = read_file(f"id,qty\n{rows}")
    assert (result.source.columns, result.places) == (["id", "qty"], [2, 3])
    assert [reject.cells[2] for reject in result.rejects] == ["ok"] * 6
