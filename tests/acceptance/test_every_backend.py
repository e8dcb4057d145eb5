"""The suite that every backend, broker, database and store passes."""

import datetime
import decimal
import itertools
import json
import uuid
from pathlib import Path

import fsspec
import pytest

from bridge import ImportFailed, get_import
from tests import api_handlers, handlers, row_functions
from tests.sites import eventually, failure_of, numbers_file


@pytest.mark.parametrize(
    "name", ["GrippeWeb_Daten_des_Wochenberichts.tsv", "fivethirtyeight_election_deniers.csv"]
)
def test_a_public_file_loads_once(site, shared_data, name):
    rows = json.loads((shared_data / "real/expected.json").read_text())[name]["rows"]
    table = name[:9].lower()
    report = site.fanout("run", shared_data / "real" / name, "--table", table, "--json")
    assert (report["state"], report["rows"], report["rows_done"]) == ("succeeded", rows, rows)
    assert report["chunks"] == report["chunks_done"] == -(-rows // report["chunk_size"])
    assert not report["already_loaded"]

    again = site.schedule(shared_data / "real" / name, 500, table=table).wait()
    assert (again.id, again.already_loaded) == (report["id"], True)
    assert site.sql(f"SELECT count(*) FROM {table}") == [(rows,)]


@pytest.mark.short_form
def test_a_table_is_created_and_loaded_in_every_mode(site):
    table = f"t_{uuid.uuid4().hex[:8]}"

    def load(lines, **options):
        Path("rows.csv").write_text("\n".join(["n,name", *lines]))
        report = site.schedule("rows.csv", 2, table=table, **options).wait()
        return report, site.sql(f"SELECT n, name FROM {table} ORDER BY n")

    assert load(["1,a", "2,b", "3,c"], mode="upsert", key="n")[1] == [(1, "a"), (2, "b"), (3, "c")]
    for already_loaded in (False, True):
        report, rows = load(["3,again", "4,é", "x,bad"], max_rejects=2)
        assert (report.already_loaded, report.rows_rejected) == (already_loaded, 2)
        assert rows[2:] == [(3, "c"), (4, "é")]
    assert load(["5,e"], mode="replace")[1] == [(5, "e")]

    report, rows = load(["6,f", "7,f"], mode="replace", where={"name": "f"}, lineage=True)
    assert rows == [(5, "e"), (6, "f"), (7, "f")]
    report, rows = load(["7,g", "8,g"], mode="upsert", lineage=True)
    assert get_import(report.id, **site.settings).undo().rows_restored == 1
    assert site.sql(f"SELECT name, _line FROM {table} ORDER BY n") == [("e", None), ("f", 2), ("f", 3)]


def test_python_rows_arrive_as_given_and_results_come_in_order(site):
    rows = [
        {"a": 1},
        {"b": [2, (3,)], 4: None},
        10**30,
        "x",
        decimal.Decimal("1.10"),
        datetime.datetime(2026, 1, 2, 3),
    ]
    run = site.schedule(iter(rows), 4, handler=handlers.echo)
    assert run.wait().chunks == 2
    assert repr(list(run.results())) == repr([rows[:4], rows[4:]])


def test_no_rows_succeed_with_a_warning(site):
    report = site.schedule([], handler=handlers.echo).wait()
    assert (report.rows, report.chunks, report.warnings) == (0, 0, ["there were no rows"])


@pytest.mark.short_form
def test_a_retry_keeps_its_key_and_drops_the_writes_before_it(site):
    job = site.recording(fault="raise", at=[1], times=1)
    job.start(range(25)).wait()
    assert job.numbers() == list(range(25))
    first, second = job.attempts(1)
    assert first["key"] == second["key"] != job.attempts(0)[0]["key"]


@pytest.mark.parametrize(
    ("fault", "options", "cause"),
    [
        ("raise", {"retries": 1}, "ValueError: no luck with chunk 1"),
        ("kill", {"retries": 1}, "was killed by SIGKILL"),
        ("block", {"retries": 0, "chunk_timeout": 3}, "passed its time limit of 3 s"),
        ("hang_stubbornly", {"retries": 0, "chunk_timeout": 3}, "passed its time limit of 3 s"),
    ],
)
def test_a_bad_chunk_fails_alone_and_resumes_without_its_source(site, fault, options, cause):
    job = site.recording(fault=fault, at=[1], fault_first=site.database.is_sqlite)
    source = numbers_file(30)
    run = job.start(source, **options)
    with pytest.raises(ImportFailed, match=f"chunk 1 failed: .*{cause}") as failure:
        run.wait()
    report = failure.value.report
    assert (report.state, report.rows_done, report.chunks_done, report.chunks_failed) == ("failed", 20, 2, 1)
    assert job.numbers() == [*range(10), *range(20, 30)]
    assert len(job.attempts(1)) == options["retries"] + 1

    source.unlink()
    job.mend()
    assert get_import(run.id, **site.settings).resume().wait().rows_done == 30
    assert job.numbers() == list(range(30))
    assert len(job.attempts(0)) == len(job.attempts(2)) == 1


def test_a_chunk_outlives_its_lease(site):
    job = site.recording(seconds=7)
    job.start(range(5), lease_seconds=3, retries=0).wait()
    assert job.numbers() == list(range(5))


@pytest.mark.short_form
def test_cancel_stops_what_has_not_begun(site):
    job = site.recording(fault="block", at=[0], fault_first=True)
    run = job.start(range(30), max_in_flight=1)
    job.wait_until_blocked(0)
    assert run.cancel().state == "cancelled"
    job.mend()
    with pytest.raises(ImportFailed, match="was cancelled with 10 of 30 rows done"):
        run.wait()
    assert job.numbers() == list(range(10))
    run.resume(max_in_flight=5).wait()
    assert job.numbers() == list(range(30))


def test_max_in_flight_holds_over_all_workers(site):
    job = site.recording(seconds=0.5)
    job.start(range(30), max_in_flight=1).wait()
    starts = [attempt["at"] for attempt in job.attempts()]
    ends = [float(line) for line in (job.folder / "ends").read_text().split()]
    moments = list(itertools.chain(*zip(starts, ends, strict=True)))
    assert len(moments) == 6
    assert moments == sorted(moments)


@pytest.mark.short_form
def test_a_crashed_callback_runs_again_and_its_writes_land_once(site):
    log = site.new_table()
    Path("callback_table").write_text(log)
    Path("kill").touch()
    site.recording().start(
        numbers_file(15), on_success=handlers.call_back, on_failure=handlers.call_back
    ).wait()
    assert Path("calls").read_text().split() == ["succeeded", "succeeded"]
    assert site.numbers(log) == [15]


@pytest.mark.short_form
def test_packed_chunks_survive_the_death_of_one(site):
    job = site.recording(fault="kill", at=[1], times=1)
    job.start(range(60), chunks_per_run=4).wait()
    assert job.numbers() == list(range(60))
    assert len(job.attempts()) == 7


def test_staged_chunks_stay_until_their_import_succeeds(site):
    job = site.recording(fault="raise", at=[1])
    run = job.start(range(30), retries=0)
    failure_of(run)

    def staged():
        if "store_url" not in site.settings:
            return len(site.sql(f"SELECT number FROM bridge_payloads WHERE import_id = '{run.id}'"))
        files, root = fsspec.url_to_fs(site.settings["store_url"], use_listings_cache=False)
        return len(files.find(f"{root}/{run.id}"))

    assert staged() == 3
    job.mend()
    run.resume().wait()
    eventually(lambda: staged() == 0)


def test_a_handler_is_throttled_and_may_ask_to_retry_later(site):
    params = {"calls": str(Path("permits").resolve()), "rate": "20/s"}
    throttled = site.schedule(range(10), 5, handler=api_handlers.throttled, params=params)
    table = site.new_table()
    params = {"calls": str(Path("calls").resolve()), "table": table}
    params |= {"error": "RetryLater", "argument": 0.1, "times": 1}
    site.schedule(range(2), handler=api_handlers.raising, params=params, retries=0).wait()
    assert site.numbers(table) == [0, 1]
    throttled.wait()
    asked_at, permitted_at, _ = zip(*api_handlers.calls("permits"), strict=True)
    assert max(map(float, permitted_at)) - min(map(float, asked_at)) >= 9 / 20 - 0.002


@pytest.mark.short_form
def test_each_row_is_retried_alone_and_its_writes_land_once(site):
    table = site.new_table()
    params = {"table": table, "folder": str(Path.cwd()), "faults": {2: "flaky"}}
    run = site.schedule(range(5), each_row=row_functions.send_async, params=params, row_concurrency=3)
    assert (run.wait().rows_done, site.numbers(table)) == (5, [0, 1, 2, 3, 4])
    assert sorted(row_functions.calls()) == [0, 1, 2, 2, 3, 4]
    assert [each.result["n"] for each in run.results()] == [0, 1, 2, 3, 4]
