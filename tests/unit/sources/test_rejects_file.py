import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bridge.core.report import Reject
from bridge.core.rows import Kind
from bridge.sources.rejects_file import write_rejects
from tests.unit.sources.reading import read_file


def written(rejects, columns, kind=Kind.TEXT):
    out = io.StringIO(newline="")
    write_rejects(out, iter(rejects), columns, kind, "a" * 32)
    return out.getvalue()


def grid(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def resaved(text, delimiter=";"):
    """As a spreadsheet saves it: padded, and with few quotes."""
    rows, out = grid(text), io.StringIO()
    width = max(map(len, rows))
    csv.writer(out, delimiter=delimiter).writerows(row + [""] * (width - len(row)) for row in rows)
    return "\ufeff" + out.getvalue()


cells = st.text("=+-@'\t\r\n 01a,;\"", max_size=5) | st.sampled_from(["<missing field>", "'<surplus field>"])


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.fixed_dictionaries({"=a": cells, "reject_line": cells}), max_size=5), cells)
def test_no_cell_is_a_formula_and_every_cell_comes_back(rows, reason):
    text = written([Reject(9, "", reason, row) for row in rows], ["=a", "reject_line"])
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in grid(text) for cell in row)
    for saved in (text, resaved(text), resaved(text, "\t")):
        result = read_file(saved)
        assert (result.rows, result.rejects, result.warnings) == (rows, [], [])


def test_codes_that_a_spreadsheet_would_rewrite_are_escaped():
    row = dict(zip("abcd", ["00501", "5-14", "1" * 25, "12.5"], strict=True))
    assert grid(written([Reject(2, "", "bad", row)], "abcd"))[1][2:] == [
        "'00501",
        "'5-14",
        "'" + "1" * 25,
        "12.5",
    ]


@pytest.mark.parametrize("save", [str, resaved])
def test_an_uneven_row_is_rejected_until_it_is_mended(save):
    first = read_file("id,name,note\n1,Ana\n2,Roy, Li,\n3,Roy, Al,x\n4,Sam,\n5,Eve,\n")
    text = written(first.rejects, first.source.columns)
    again = read_file(save(text))
    assert (again.rows, [reject.cells for reject in again.rejects]) == ([], [r.cells for r in first.rejects])
    mended = text.replace("<missing field>", "").replace('Roy"," ', "Roy, ").replace("<surplus field>", "")
    assert [list(row.values()) for row in read_file(save(mended)).rows] == [
        ["1", "Ana", ""],
        ["2", "Roy, Li", ""],
        ["3", "Roy, Al", "x"],
    ]


def test_json_comes_back_as_json():
    text = written(read_file('{"a": 1,}\n{"b":\n', "in.jsonl").rejects, [], Kind.JSON)
    result = read_file(text.replace("1,}", "1}"))
    assert (result.rows, [reject.text for reject in result.rejects]) == ([{"a": 1}], ['{"b":'])


def test_lines_come_back_as_lines():
    result = read_file(written([Reject(1, "=a,b", "no"), Reject(2, "", "no")], ["line"], Kind.LINES))
    assert (result.rows, result.source.kind) == (["=a,b", ""], Kind.LINES)


def test_uneven_python_rows_share_one_header():
    rejects = [Reject(1, "", "no", {"a": "1"}), Reject(2, "", "no", {"b": "2"}), Reject(3, "7", "no")]
    assert [row[2:] for row in grid(written(rejects, [], Kind.VALUES))] == [
        ["a", "b", "value"],
        ["1", "", ""],
        ["", "2", ""],
        ["", "", "7"],
    ]


def without_columns(text, count):
    out = io.StringIO()
    csv.writer(out).writerows(row[count:] for row in grid(text))
    return out.getvalue()


@pytest.mark.parametrize("deleted", [1, 2])
def test_a_file_that_lost_our_columns_names_the_cause_and_the_advice_gives_the_values(deleted):
    row = {"phone": "+49 30 5", "amount": "-2.50", "name": "'t Hart"}
    text = without_columns(written([Reject(2, "", "bad", row)], list(row)), deleted)
    [cause] = read_file(text).source.misreadings
    assert 'line 2 has "\'+49 30 5"' in cause
    assert "--escape) to apostrophe" in cause
    mended = read_file(text, escape="apostrophe")
    assert (mended.rows, mended.warnings) == ([row], [])
    kept = read_file(text, escape="none")
    assert (kept.rows[0]["phone"], kept.warnings) == ("'+49 30 5", [])


def test_a_marker_is_a_sign_too():
    text = without_columns(written([Reject(2, "", "short", ["1"])], ["id", "name"]), 2)
    assert "<missing field>" in read_file(text).source.misreadings[0]
    assert read_file(text, escape="apostrophe").rows == []


def test_apostrophes_that_may_be_text_refuse_nothing():
    assert read_file("id,name\n1,'t Hart\n2,'-5'\n3,O'Brien\n").warnings == []
    stray = read_file("id,note\n1,'- and so on\n" + "2,fine\n" * 200)
    assert (len(stray.warnings), stray.source.misreadings) == (1, [])
