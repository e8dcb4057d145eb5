import json
from pathlib import Path

import pytest

from bridge.airflow.ui.advice import in_words_of_form
from bridge.airflow.ui.fields import Field
from bridge.airflow.ui.forms import read_forms

EXAMPLE = Path(__file__).parents[3] / "dags/launch_forms/config.json"


@pytest.fixture
def read(monkeypatch, tmp_path):
    monkeypatch.setenv("BRIDGE_LAUNCH_CONFIG", str(tmp_path / "forms.json"))

    def read(content):
        (tmp_path / "forms.json").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_forms()

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_example_is_read_as_editors_save_it(read, encoding):
    found = read(EXAMPLE.read_text().replace("\n", "\r\n").encode(encoding))
    assert (found.problem, found.broken) == (None, {})
    assert list(found.forms["daily_import"])[:5] == ["day", "backend", "chunks_per_run", "file", "if_changed"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "line 1 column 1"),
        ("[]", "must map DAG ids to fields"),
        ('{"a": {}, "a": {}}', "'a' is repeated"),
        (b'{"a": {"b": {"label": "\xe4"}}}', "not UTF-8"),
        pytest.param("[" * 100_000, "recursion", id="deep"),
        pytest.param("{}" + " " * 2**20, "larger than 1 MiB", id="large"),
    ],
)
def test_a_broken_file_gives_its_cause(read, content, cause):
    found = read(content)
    assert cause in found.problem
    assert "forms.json" in found.problem


def test_a_named_file_that_is_missing_is_a_problem(read):
    assert "forms.json cannot be read" in read_forms().problem


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([{"label": "x"}], "must map names to fields"),
        ({"a b": {}}, "the name 'a b'"),
        ({"x": {"lable": "X"}}, "did you mean 'label'?"),
        ({"x": {"type": "colour"}}, "field 'x', type: Input should be 'text', 'number'"),
        ({"x": {"required": "no"}}, "field 'x', required"),
        ({"x": {"pattern": "("}}, "no regular expression"),
        ({"x": {"type": "choice"}}, '"choices" go together'),
        ({"x": {"type": "choice", "choices": [[]]}}, "each choice"),
        ({"x": {"type": "choice", "choices": ["a"], "default": "b"}}, "default would be refused"),
        ({"x": {"type": "checkbox", "default": "no"}}, "default does not suit"),
        ({"x": {"type": "number", "default": float("nan")}}, "default would be refused"),
    ],
)
def test_a_broken_form_is_named_and_leaves_the_others(read, fields, cause):
    found = read(json.dumps({"bad": fields, "good": {"x": {}}}))
    assert cause in found.broken["bad"]
    assert list(found.forms) == ["good"]


@pytest.mark.parametrize(
    ("options", "text", "value"),
    [
        ({}, " 007 ", " 007 "),
        ({"pattern": "x"}, " ", None),
        ({"type": "number"}, " -12 ", -12),
        ({"type": "number", "required": True}, "0", 0),
        ({"type": "number"}, "0.10", 0.1),
        ({"type": "date"}, "2024-02-29", "2024-02-29"),
        ({"type": "choice", "choices": ["a", 2]}, "2", 2),
        ({"type": "checkbox"}, "on", True),
        ({"type": "checkbox", "default": True}, "", False),
    ],
)
def test_typed_text_becomes_a_value(options, text, value):
    found = Field(**options).read(text)
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        ({"required": True}, " ", "required"),
        ({}, "a\0", "control character"),
        pytest.param({}, "a" * 2001, "2,000 characters", id="long"),
        ({"pattern": "a|b"}, "ab", "in the form that this field takes"),
        *(({"type": "number"}, text, "Enter a number") for text in ("1,5", "nan", "1_0", "1e999", "٣")),
        *(({"type": "number"}, text, "more digits") for text in (str(2**63), "0.12345678901234567891")),
        *(({"type": "date"}, text, "Enter a date") for text in ("2026-02-30", "01/02/2026", "2026-W01-1")),
        ({"type": "choice", "choices": ["a"]}, "b", "Choose one of a"),
        ({"type": "checkbox", "required": True}, "", "Tick this box"),
        ({"type": "checkbox"}, "no", "Tick this box"),
    ],
)
def test_a_bad_value_is_refused(options, text, cause):
    with pytest.raises(ValueError, match=cause):
        Field(**options).read(text)


def test_a_comma_is_taken_only_where_it_can_mean_one_thing():
    assert Field(type="number").read("1,334", {"type": ["null", "integer"]}) == 1334
    assert Field(type="number").read("1,334.5") == 1334.5
    with pytest.raises(ValueError, match=r"write 1334 or 1\.334"):
        Field(type="number").read("1,334")


@pytest.mark.parametrize("typed", ["1 334", "1\u202f334", "1'334", "1334.0", "1,334.00"])
def test_a_count_may_have_its_digits_grouped(typed):
    assert repr(Field(type="number").read(typed, {"type": "integer"})) == "1334"


def test_a_dot_that_may_group_digits_does_not_make_a_count_smaller():
    with pytest.raises(ValueError, match="no dot, such as 1000"):
        Field(type="number").read("1.000", {"type": "integer"})
    assert Field(type="number").read("1.000") == 1


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("set if_changed to 'replace'", "set “If changed” to 'replace'"),
        ("give if_changed (--if-changed), or --if-changed", "give “If changed”, or “If changed”"),
        ("set quote (--quote) to none", "set the DAG's option quote to none"),
        ("give --rename m=n", "give the DAG's option rename m=n"),
        ("more than max_rejects (0)", "more than the limit (0)"),
        ("the day of /in/if_changed.csv has 'if_changed' and '--x'", None),
        ("run `fanout resume 1 --force`", None),
    ],
)
def test_advice_has_the_forms_labels_and_no_flags(message, reworded):
    assert in_words_of_form(message, {"if_changed": "If changed", "day": "Day"}) == (reworded or message)
