"""A mode that is added as docs/architecture.md says."""

import sys
import types

import pytest

from bridge import UsageError, modes
from bridge.modes.base import Mode
from tests.by_hand import ByHandSite
from tests.sites import numbers_file


class EvenOnly(Mode):
    name = "even"

    def publish(self, change):
        is_even = f"{change.pending.cell('n')} % 2 = 0"
        change.skipped += change.pending.count(f"NOT ({is_even})")
        change.write(is_even)

    def undo(self, table, displaced):
        table.delete(table.is_own)


@pytest.fixture(autouse=True)
def even_only(monkeypatch):
    monkeypatch.setitem(sys.modules, "bridge.modes.even", types.SimpleNamespace(MODE=EvenOnly()))
    monkeypatch.setattr(modes, "NAMES", [*modes.NAMES, "even"])


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_it_publishes_pending_rows_unless_it_says_otherwise(tmp_path, request, database):
    with ByHandSite(tmp_path, request.getfixturevalue(f"{database}_url")) as site:
        table = site.new_table()
        report = site.run(numbers_file(5), None, table=table, mode="even").wait()
        assert (report.rows_done, report.rows_skipped, site.numbers(table)) == (3, 2, [0, 2, 4])


@pytest.mark.parametrize("target", ["duckdb:///a.duckdb", "delta+file:///lake"])
def test_a_library_refuses_it(tmp_path, sqlite_url, target):
    with ByHandSite(tmp_path, sqlite_url) as site, pytest.raises(UsageError, match="takes no mode='even'"):
        site.run(numbers_file(5), table="t", mode="even", target=target.replace("///lake", f"//{tmp_path}"))
