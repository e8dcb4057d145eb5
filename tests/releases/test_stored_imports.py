"""What the release 65f0e2c stored in a ledger and its targets opens, goes on, and can be undone."""

import functools
import json
from types import SimpleNamespace

import deltalake
import duckdb
import pyarrow as pa
import pytest

from bridge import BridgeError, get_import
from tests.releases import imports, shop
from tests.releases.cases import CASES, MOMENTS, NEW_ROWS, OLD_ROWS, SOURCES
from tests.releases.checkout import TODAY

KEPT_FIELDS = [
    *("id", "state", "source", "backend", "params", "created_at", "finished_at"),
    *("rows", "rows_done", "rows_rejected", "rows_skipped", "chunks", "chunks_done", "chunks_failed"),
]
DATABASES = ["sqlite", "postgres", "mariadb"]


def on(kind, *values, name=None):
    """One process takes all tests of a database, so that the release fills it once."""
    group = pytest.mark.xdist_group(f"release_{kind.partition('-')[0]}")
    return pytest.param(kind, *values, marks=group, id=f"{kind}-{name}" if name else kind)


def cases_at(*moments):
    chosen = [
        on(kind, case, name=case.table)
        for kind, cases in CASES.items()
        for case in cases
        if case.moment in moments and case.load != "django"
    ]
    return pytest.mark.parametrize(("kind", "case"), chosen)


@pytest.fixture(scope="module")
def fill(request, check_out, tmp_path_factory):
    @functools.cache
    def filled(kind):
        folder = tmp_path_factory.mktemp("stored")
        url, warehouse = (f"sqlite:///{folder / name}.sqlite" for name in ("ledger", "warehouse"))
        if kind != "sqlite":
            server = request.getfixturevalue(f"{kind.partition('-')[0]}_server")
            server.start()
            url, warehouse = server.create_database(), server.create_database()
        variables = {
            "BRIDGE_TARGET_WAREHOUSE": warehouse,
            "BRIDGE_TARGET_DUCKDB": f"duckdb:///{folder / 'shop.duckdb'}",
            "BRIDGE_TARGET_DELTA": f"delta+file://{folder / 'lake'}",
        }
        if kind == "postgres-schema":
            variables["BRIDGE_LEDGER_SCHEMA"] = "fanout"
        check_out("65f0e2c").program("fill_65f0e2c", kind, url, cwd=folder, **variables)
        reports = json.loads((folder / "reports.json").read_text())
        return SimpleNamespace(url=url, folder=folder, variables=variables, reports=reports)

    return filled


@pytest.fixture
def stored(fill, kind, monkeypatch):
    filled = fill(kind)
    monkeypatch.chdir(filled.folder)
    for name, value in filled.variables.items():
        monkeypatch.setenv(name, value)
    return filled


def rows_of(stored, case, columns="id, name, shop"):
    query = f"SELECT {columns} FROM {case.table}"
    if case.place == "duckdb":
        with duckdb.connect("shop.duckdb", read_only=True) as connection:
            return sorted(connection.execute(query).fetchall())
    if case.place == "delta":
        lake = deltalake.QueryBuilder().register(case.table, deltalake.DeltaTable(f"lake/{case.table}"))
        return sorted(tuple(row.values()) for row in pa.table(lake.execute(query).read_all()).to_pylist())
    url = stored.url if case.place == "ledger" else stored.variables["BRIDGE_TARGET_WAREHOUSE"]
    return sorted(shop.sql(url, query))


def reopen(stored, name):
    """The import, once its report is seen to be what the release gave."""
    before = stored.reports[name]
    found = get_import(before["id"], database_url=stored.url, workers=1)
    now = found.status().as_dict()
    assert {field: now[field] for field in KEPT_FIELDS} == {field: before[field] for field in KEPT_FIELDS}
    return found


def assert_landed(stored, case, found):
    report = found.status()
    assert (report.state, report.rows, report.rows_done, report.rows_rejected) == ("succeeded", 8, 7, 1)
    assert rows_of(stored, case) == case.final_rows
    assert [(reject.line, reject.cells["id"]) for reject in found.rejects()] == [(6, "five")]
    if "handler" in case.options:
        assert list(found.results()) == [2, 2, 1, 2]
    if "new_columns" in case.options:
        assert rows_of(stored, case, "count(added)") == [(7,)]
    if case.lineage:
        lineage = rows_of(stored, case, "id, name, coalesce(_import_id, ''), coalesce(_line, 0)")
        lines = [(number, line) for number, _, import_id, line in lineage if import_id == found.id]
        assert lines == [(number, number + 1) for number, _, _ in NEW_ROWS]


def assert_already_loaded(stored, case, found):
    report = case.start(stored.url).wait(200)
    assert (report.id, report.already_loaded) == (found.id, True)
    assert rows_of(stored, case) == case.final_rows


def assert_can_be_undone(stored, case, found):
    displaced = [row for row in OLD_ROWS if row not in case.final_rows]
    assert found.undo().rows_restored == len(displaced)
    assert rows_of(stored, case) == OLD_ROWS
    assert case.start_earlier(stored.url).wait(200).already_loaded
    assert rows_of(stored, case) == OLD_ROWS


def assert_loads_again(stored, case):
    assert not case.start(stored.url).wait(200).already_loaded
    assert rows_of(stored, case) == case.final_rows


@pytest.mark.parametrize(
    ("kind", "name"), [on(kind, name, name=name) for kind in DATABASES for name in SOURCES]
)
def test_each_kind_of_source_is_already_loaded(stored, name):
    found = reopen(stored, name)
    source, options = SOURCES[name]
    report = imports.start(name, source, stored.url, **options).wait(200)
    assert (report.id, report.already_loaded) == (found.id, True)
    assert shop.rows_of(stored.url, name) == imports.ROWS


@cases_at("finished")
def test_a_finished_import_is_already_loaded_and_can_be_undone(stored, case):
    found = reopen(stored, case.table)
    assert_landed(stored, case, found)
    assert_already_loaded(stored, case, found)
    if case.lineage:
        assert_can_be_undone(stored, case, found)
        assert_loads_again(stored, case)


@cases_at("rejected", "failed", "queued", "unpublished", "unmarked")
def test_an_unfinished_import_lands_the_rest_once(stored, case):
    found = reopen(stored, case.table)
    assert found.status().state == MOMENTS[case.moment]
    if case.lands_at_once:
        assert rows_of(stored, case) == (case.final_rows if case.moment == "unmarked" else OLD_ROWS)

    # Both ways on are tried: the first command again, and a resume.
    if case.moment == "failed" and not case.lineage:
        assert case.start(stored.url, backend="local").wait(200).id == found.id
    else:
        found.resume(backend="local", max_rejects=1).wait(200)
    assert_landed(stored, case, found)
    assert_already_loaded(stored, case, found)
    if case.lineage:
        assert_can_be_undone(stored, case, found)


@cases_at("cancelled")
def test_a_cancelled_import_is_undone_or_resumed(stored, case):
    found = reopen(stored, case.table)
    if case.lands_at_once:
        found.resume(backend="local").wait(200)
        assert_landed(stored, case, found)
        return
    assert rows_of(stored, case) == sorted(OLD_ROWS + NEW_ROWS[:4])
    assert found.undo().rows_removed == 4
    assert rows_of(stored, case) == OLD_ROWS
    assert_loads_again(stored, case)


@cases_at("undone")
def test_the_file_of_an_undone_import_loads_again(stored, case):
    reopen(stored, case.table)
    assert case.start_earlier(stored.url).wait(200).already_loaded
    assert rows_of(stored, case) == OLD_ROWS
    assert_loads_again(stored, case)


@cases_at("pruned")
def test_a_pruned_import_stays_loaded(stored, case):
    found = reopen(stored, case.table)
    with pytest.raises(BridgeError):
        found.undo()
    assert_already_loaded(stored, case, found)


@pytest.mark.parametrize("kind", [on(kind) for kind in DATABASES])
def test_receipts_in_django_keep_chunks_from_running_again(stored, kind):
    cases = [case for case in CASES[kind] if case.load == "django"]
    found = {case: reopen(stored, case.table) for case in cases}
    printed = TODAY.program(
        "finish_django", kind, stored.url, DJANGO_SETTINGS_MODULE="tests.releases.django_shop"
    )
    for case in cases:
        report = json.loads(printed)[case.table]
        assert (report["id"], report["already_loaded"]) == (found[case].id, True)
        assert_landed(stored, case, found[case])
