import pytest

from tests.unit.sources.reading import read_file, refusal, write

pytestmark = pytest.mark.usefixtures("each_path")


def test_text_is_one_string_a_line():
    result = read_file('\ufeffa,"b\r\n\n c\u2028d\x0c\rlast', "in.txt")
    assert (result.rows, result.places) == (['a,"b', "", " c\u2028d\x0c", "last"], [1, 2, 3, 4])


def test_json_lines_keep_their_values_and_skip_blank_lines():
    result = read_file('{"a": 12345678901234567890123}\r\n\n[1, null]\n"x"', "in.jsonl")
    assert (result.rows, result.places) == ([{"a": 12345678901234567890123}, [1, None], "x"], [1, 3, 4])
    assert result.rejects == result.warnings == []


@pytest.mark.parametrize(
    "bad", ['{"a": ', "{'a': 1}", '{"a": NaN}', "{} {}", "1" * 5000, '{"a": 1, "a": 2}'], ids=len
)
def test_invalid_json_is_a_reject(bad):
    result = read_file(f"1\n\n{bad}\n2\n", "in.ndjson")
    assert (result.rows, [(reject.line, reject.text) for reject in result.rejects]) == ([1, 2], [(3, bad)])


def test_the_depth_limit_counts_nesting_not_brackets():
    assert (
        len(
            read_file(
                "[" * 100 + "]" * 100 + '\n"\\"' + "[" * 200 + '"\n[' + "[]," * 200 + "1]", "in.jsonl"
            ).rows
        )
        == 3
    )
    assert "line 2: this JSON is nested past" in refusal(write("1\n" + "[" * 101 + "]" * 101, "in.jsonl"))
    assert "--max-json-depth" in refusal(write("[" * 5000, "in.jsonl"))


@pytest.mark.parametrize("end", ["", "\nb\n"])
def test_the_row_limit(end):
    assert read_file("a\n" + "x" * 20 + end, "in.txt", max_row_bytes=20).rows[1] == "x" * 20
    assert "line 2: this row's bytes" in refusal(write("a\n" + "x" * 21 + end, "in.txt"), max_row_bytes=20)


def test_other_bytes_are_refused():
    assert "line 3: byte 0xEB" in refusal(write(b"a\nb\nZo\xeb\n", "in.txt"))
