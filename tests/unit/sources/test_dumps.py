"""Files that databases write, with backslash escapes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.sources.reading import buffers, read_file, refusal, write
from tests.unit.sources.test_csv_properties import seeded, sizes

DUMPS = {
    "COPY": ('id\tv\n1\ta\\nb\\tc\n2\t"x\n3\t\\N\n4\t\\\\N\n\\.\n', ["a\nb\tc", '"x', "", "\\N"]),
    "COPY, no NULL": ('id\tv\n1\tC:\\\\tmp\n2\t"x"\n3\ty\n', ["C:\\tmp", '"x"', "y"]),
    "OUTFILE": ("id\tv\n1\ta\\\nb\\\tc\n2\t\\N\n", ["a\nb\tc", ""]),
    "OUTFILE, commas": ("id,v\n1,a\\,b\n2,c\n", ["a,b", "c"]),
    "OUTFILE, enclosed": ('id,v\n1,"a \\"b\\", c"\n2,"D:\\\\"\n3,\\N\n', ['a "b", c', "D:\\", ""]),
    "OUTFILE, enclosed, tabs": ('id\tv\n1\t"a"\n2\t"b\\\\"\n3\t"c"\n4\t\\N\n', ["a", "b\\", "c", ""]),
    "Spark": ('id,v\n1,"say \\"hi\\""\n2,plain\n', ['say "hi"', "plain"]),
}


@pytest.mark.parametrize("dump", DUMPS)
def test_a_dump_is_named_and_the_option_reads_it(dump, each_path):
    content, values = DUMPS[dump]
    if dump == "COPY":
        assert "quote" in refusal(write(content))
    else:
        assert any("--escape" in warning for warning in read_file(content).warnings)
    result = read_file(content, escape="backslash")
    assert ([row["v"] for row in result.rows], result.rejects, result.warnings) == (values, [], [])
    assert result.source.decisions["escape"] == "backslash"


def test_an_escaped_quote_that_leaves_a_field_open_names_the_option(each_path):
    assert "--escape" in refusal(write('id,v\n1,"3\\""\n2,"x"\n'))
    assert "--escape" in refusal(write('id,v\n1,"3\\""\n'))


@pytest.mark.parametrize(
    "value", ["C:\\new\\table", "\\\\server\\share", '"dir\\"', '"{""a"": ""x\\ny""}"', "\\d+\\n", "a\\Nb"]
)
def test_other_backslashes_draw_no_warning(value, each_path):
    assert read_file(f"id,v\n1,{value}\n2,x\n").warnings == []


def test_saying_that_backslashes_are_text_changes_no_decision():
    content = "id,v\n1,\\N\n"
    confirmed = read_file(content, escape="none")
    assert (confirmed.rows, confirmed.warnings) == ([{"id": "1", "v": "\\N"}], [])
    assert confirmed.source.decisions == read_file(content).source.decisions


def test_a_row_of_nulls_is_a_row(each_path):
    assert read_file("a\tb\n\\N\t\\N\n1\t2\n", escape="backslash").places == [2, 3]


def test_a_dump_that_is_cut_after_a_backslash_is_refused():
    assert "line 2: the file ends in a backslash" in refusal(write("a\tb\n1\tx\\"), escape="backslash")


@pytest.mark.parametrize(("value", "is_misread"), [("\\N", True), ("CORP\\tina", False)])
def test_a_table_refuses_a_dumps_null_but_not_what_may_be_a_login(value, is_misread):
    assert bool(read_file(f"id,v\n1,{value}\n").source.misreadings) == is_misread


@seeded
@given(
    st.lists(st.text('aN\\"\t\n, n', max_size=5), max_size=20),
    st.sampled_from(["", '"']),
    st.booleans(),
    sizes,
)
def test_any_text_comes_back_from_a_dump(values, quote, by_letter, sizes):
    escapes = {"\\": "\\\\", "\n": "\\n" if by_letter else "\\\n", "\t": "\\t" if by_letter else "\\\t"}
    escapes |= {quote: '\\"'}
    lines = [f"1\t{quote}{''.join(escapes.get(c, c) for c in value)}{quote}\n" for value in values]
    options = {"escape": "backslash", "quote": quote or "none", "delimiter": "tab", "header_line": 1}
    with buffers(*sizes):
        assert [row["v"] for row in read_file("id\tv\n" + "".join(lines), **options).rows] == values
