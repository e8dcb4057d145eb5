import dataclasses

import pytest

from bridge.core.errors import UsageError
from bridge.destinations.options import TableOptions


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "merge"},
        {"schema": ""},
        {"key": "id"},
        {"key": [1], "mode": "upsert"},
        {"types": {"a": "text); DROP TABLE t"}},
        {"types": {"a": "numeric(2,5)"}},
        {"types": "a=text"},
        {"date_order": "dym"},
        {"decimal": ";"},
        {"atomic": "no"},
        {"allow_empty": True},
    ],
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(UsageError, match=f"^{next(iter(options))} "):
        TableOptions(**options)


def test_identity_holds_only_what_changes_the_rows():
    assert TableOptions(schema="s", atomic=True).identity() == {}
    options = TableOptions(mode="upsert", key="id", types={"a": "DECIMAL(12, 2)"})
    assert options.identity() == {"mode": "upsert", "key": ["id"], "types": {"a": "numeric(12,2)"}}


def test_flags_are_split_at_commas():
    parse = {field.name: field.metadata["parse"] for field in dataclasses.fields(TableOptions)}
    assert parse["types"]("a b=numeric(12, 2), zip=text") == {"a b": "numeric(12, 2)", "zip": "text"}
    assert parse["key"]("a, b") == ["a", "b"]
