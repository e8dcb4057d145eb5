"""A ledger that the release e69d48c wrote opens, and its imports go on."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from bridge import BridgeError, get_import
from tests.releases import imports, shop
from tests.releases.imports import GOOD_ROWS, OLD_ROWS, ROWS

# One process takes all tests of a database, so that the release fills it once.
DATABASES = [
    pytest.param(kind, marks=pytest.mark.xdist_group(f"release_{kind}"))
    for kind in ("sqlite", "postgres", "mariadb")
]


@pytest.fixture(scope="module", params=DATABASES)
def database(request):
    return request.param


@pytest.fixture(scope="module")
def filled(request, check_out, database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ledger")
    url = f"sqlite:///{folder / 'ledger.sqlite'}"
    if database != "sqlite":
        server = request.getfixturevalue(f"{database}_server")
        server.start()
        url = server.create_database()
    release = check_out("e69d48c")
    with release.start("-m", "tests.releases.programs.fill_ledger", url, cwd=folder) as caller:
        caller.wait_until(lambda: (folder / "reports.json").exists() and (folder / "hanging").exists(), 240)
        caller.kill()
    return SimpleNamespace(url=url, folder=folder, reports=json.loads((folder / "reports.json").read_text()))


@pytest.fixture
def ledger(filled, monkeypatch):
    monkeypatch.chdir(filled.folder)
    return filled


def reopen(ledger, name):
    """The import, once its report is seen to be what the release gave."""
    before = ledger.reports[name]
    found = get_import(before["id"], database_url=ledger.url, workers=1)
    now = found.status().as_dict()
    assert {field: now[field] for field in before} == before
    return found


@pytest.mark.parametrize("name", imports.FINISHED)
def test_a_finished_import_is_already_loaded(ledger, name):
    found = reopen(ledger, name)
    source, options = imports.FINISHED[name]
    report = imports.start(name, source, ledger.url, **options).wait()
    assert (report.id, report.already_loaded, report.rows_done) == (found.id, True, len(ROWS))
    assert shop.rows_of(ledger.url, name) == ROWS


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("append_resumed", OLD_ROWS + GOOD_ROWS[:5], OLD_ROWS + GOOD_ROWS),
        ("append_repeated", OLD_ROWS + GOOD_ROWS[:5], OLD_ROWS + GOOD_ROWS),
        ("atomic_resumed", OLD_ROWS, OLD_ROWS + GOOD_ROWS),
        ("atomic_repeated", OLD_ROWS, OLD_ROWS + GOOD_ROWS),
        ("upsert_resumed", OLD_ROWS, OLD_ROWS[1:] + GOOD_ROWS),
        ("replace_resumed", OLD_ROWS, GOOD_ROWS),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failed_import_loads_the_rest(ledger, name, before, after):
    found, options = reopen(ledger, name), imports.FAILED[name]
    assert found.status().state == "failed"
    assert sorted(shop.rows_of(ledger.url, name)) == sorted(before)
    if name.endswith("resumed"):
        report = found.resume(max_rejects=1).wait()
    else:
        report = imports.start(name, f"{name}.csv", ledger.url, max_rejects=1, **options).wait()
    assert (report.id, report.rows_done, report.rows_rejected) == (found.id, 7, 1)
    assert [(reject.line, reject.cells["id"]) for reject in found.rejects()] == [(6, "five")]
    assert imports.start(name, f"{name}.csv", ledger.url, max_rejects=1, **options).wait().already_loaded
    assert sorted(shop.rows_of(ledger.url, name)) == sorted(after)


def test_a_half_loaded_file_that_comes_back_changed_is_refused(ledger):
    reopen(ledger, "append_changed")
    imports.write_csv("append_changed.csv", ROWS)
    with pytest.raises(BridgeError, match=ledger.reports["append_changed"]["id"]):
        imports.start("append_changed", "append_changed.csv", ledger.url, max_rejects=1).wait()
    assert sorted(shop.rows_of(ledger.url, "append_changed")) == sorted(OLD_ROWS + GOOD_ROWS[:5])


def test_a_handler_that_raised_gets_its_other_chunks_from_the_store(ledger):
    found = reopen(ledger, "raised")
    assert shop.rows_of(ledger.url, "raised") == ROWS[:4]
    assert any(path.is_file() for path in Path("store").rglob("*"))
    found.resume().wait()
    assert shop.rows_of(ledger.url, "raised") == ROWS
    assert [row for result in found.results() for row in result] == imports.PYTHON_ROWS
    assert shop.rows_of(ledger.url, "summaries") == [(8, "done")]


def test_an_import_whose_caller_was_killed_in_a_chunk_goes_on(ledger):
    found = reopen(ledger, "killed")
    assert (found.status().state, shop.rows_of(ledger.url, "killed")) == ("running", ROWS[:4])
    assert found.resume(retries=10).wait().rows_done == len(ROWS)
    assert shop.rows_of(ledger.url, "killed") == ROWS
