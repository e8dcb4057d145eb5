"""The same file loads once, but real work is never skipped and recovery never doubles rows."""

import gzip
import json
from pathlib import Path

import pytest

from bridge import ImportFailed, SourceError, UsageError
from tests import handlers
from tests.sites import FANOUT, failure_of, numbers_file


@pytest.fixture
def site(local_on_each_database):
    return local_on_each_database


def load(site, source, **options):
    return site.schedule(source, 10, **{"table": "numbers", **options}).wait()


def partly_loaded(site, source):
    job = site.recording(fault="raise", at=[1])
    run = job.start(source, retries=0)
    failure_of(run)
    return job, run


def test_only_content_reading_destination_params_and_key_tell_imports_apart(local):
    source = numbers_file(5)

    def id_of(path=source, chunk_size=2, handler=handlers.echo, **options):
        return local.schedule(path, chunk_size, handler=handler, **options).wait().id

    first = id_of()
    Path("copy.csv.gz").write_bytes(gzip.compress(source.read_bytes()))
    same = [
        id_of("copy.csv.gz"),
        id_of(chunk_size=3),
        id_of(retries=9, max_in_flight=1),
        id_of(encoding="UTF8"),
    ]
    assert same == [first] * 4
    others = [
        id_of(numbers_file(6, "longer.csv")),
        id_of(format="lines"),
        id_of(handler=handlers.reject_odd, max_rejects=5),
        id_of(params={"day": 2}),
        id_of(idempotency_key="tuesday"),
        id_of(force=True),
    ]
    assert len({first, *others}) == 7
    assert local.sql("SELECT count(*) FROM bridge_imports") == [(7,)]
    assert local.sql("SELECT count(*) FROM bridge_payloads") == [(0,)]


def test_rows_from_python_are_new_unless_they_have_a_key(local):
    rows = [{"n": 1}]
    assert [load(local, rows).already_loaded for _ in range(2)] == [False, False]
    assert [load(local, rows, idempotency_key="a").already_loaded for _ in range(2)] == [False, True]
    assert local.numbers("numbers") == [1, 1, 1]


@pytest.mark.parametrize("statement", ["DROP TABLE numbers", "DELETE FROM numbers"])
def test_a_dropped_or_emptied_table_is_loaded_again_even_after_another_file(site, statement):
    first, second = numbers_file(3), numbers_file(2, "second.csv", start=3)
    load(site, first)
    site.sql(statement)
    assert not load(site, first).already_loaded
    site.sql(statement)
    load(site, second)
    assert not load(site, first).already_loaded
    assert load(site, second).already_loaded
    assert site.numbers("numbers") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("options", [{"mode": "replace"}, {"mode": "upsert", "key": "k"}])
def test_upsert_and_replace_skip_only_the_latest_import(site, options):
    Path("a.csv").write_text("k,n\n7,1\n")
    Path("b.csv").write_text("k,n\n7,2\n")
    skipped = [load(site, f"{name}.csv", **options).already_loaded for name in "aabaa"]
    assert skipped == [False, True, False, False, True]
    assert site.numbers("numbers") == [1]


def test_an_append_that_a_replace_removed_is_loaded_again(local):
    appended = numbers_file(2)
    load(local, appended)
    load(local, numbers_file(1, "other.csv", start=9), mode="replace")
    load(local, appended)
    assert local.numbers("numbers") == [0, 1, 9]


def test_callers_at_once_on_an_empty_database_get_one_import(site):
    source = numbers_file(5000)
    callers = [
        site.spawn(*FANOUT, "run", source, "--table", "numbers", "--chunk-size", 500, "--json")
        for _ in range(4)
    ]
    assert [caller.wait(200) for caller in callers] == [0] * 4, [caller.output() for caller in callers]
    reports = [json.loads(caller.output()[caller.output().index("{") :]) for caller in callers]
    assert len({report["id"] for report in reports}) == 1
    assert site.numbers("numbers") == list(range(5000))


def test_the_same_call_resumes_with_its_new_limits(site):
    job = site.recording(fault="raise", at=[1], times=2)
    source = numbers_file(30)
    failed = job.start(source, retries=0)
    failure_of(failed)
    report = job.start(source, 7, retries=1).wait()
    assert (report.id, report.chunks, report.already_loaded) == (failed.id, 3, False)
    assert job.numbers() == list(range(30))


def test_changed_content_over_a_partial_load_is_refused_until_forced(local):
    job, old = partly_loaded(local, numbers_file(30))
    job.mend()
    with pytest.raises(SourceError, match=f"loaded 20 of its 30 rows.*fanout resume {old.id}.*--force"):
        job.start(numbers_file(31))
    assert len(job.numbers()) == 20
    job.start(numbers_file(31), force=True).wait()
    with pytest.raises(UsageError, match="another import took its place"):
        old.resume()
    assert job.start(numbers_file(32)).wait().rows_done == 1


def test_changed_content_is_taken_once_the_partial_load_is_finished(local):
    job, old = partly_loaded(local, numbers_file(30))
    job.mend()
    old.resume().wait()
    assert job.start(numbers_file(5, start=30)).wait().rows_done == 5


def test_changed_content_is_refused_while_the_first_still_runs(local):
    job = local.recording(fault="block", at=[0], fault_first=True)
    running = job.start(numbers_file(5))
    with pytest.raises(SourceError, match=f"import {running.id} of it is still running"):
        job.start(numbers_file(6))
    job.mend()
    running.wait()


def test_emptying_the_table_is_a_way_out_of_a_partial_load(site):
    table = site.new_table("n bigint CHECK (n < 25)")
    run = site.schedule(numbers_file(30), 10, table=table)
    failure_of(run)
    with pytest.raises(SourceError, match="empty the table"):
        load(site, numbers_file(25), table=table)
    site.sql(f"DELETE FROM {table}")
    with pytest.raises(UsageError, match="dropped or emptied"):
        run.resume(max_rejects=5)
    load(site, numbers_file(25), table=table)
    assert site.numbers(table) == list(range(25))


def test_a_mended_file_replaces_an_import_that_loaded_nothing(local):
    Path("day.csv").write_text("a,n\nx,1\ny,2,3\nz,4\n")
    with pytest.raises(ImportFailed):
        load(local, "day.csv")
    Path("day.csv").write_text("a,n\nx,1\ny,2\nz,4\n")
    load(local, "day.csv")
    assert local.numbers("numbers") == [1, 2, 4]
    assert local.sql("SELECT count(*) FROM bridge_payloads") == [(0,)]


def test_prune_keeps_unfinished_imports_and_remembers_what_was_loaded(site):
    loaded = site.schedule(numbers_file(5, "loaded.csv"), table="numbers")
    loaded.wait()
    job, unfinished = partly_loaded(site, numbers_file(30))
    assert site.fanout("prune", "--json")["imports"] == 0
    assert site.fanout("prune", "--older-than", "0", "--json")["imports"] == 1
    assert site.sql("SELECT DISTINCT import_id FROM bridge_chunks") == [(unfinished.id,)]
    assert load(site, "loaded.csv").already_loaded
    with pytest.raises(UsageError, match="pruned"):
        list(loaded.rejects())
    job.mend()
    assert unfinished.resume().wait().rows_done == 30


def test_an_unfinished_import_can_be_given_up(local):
    job, run = partly_loaded(local, numbers_file(30))
    local.fanout("prune", run.id)
    assert local.sql("SELECT count(*) FROM bridge_payloads") == [(0,)]
    with pytest.raises(UsageError, match="given up"):
        run.resume()
    job.mend()
    with pytest.raises(SourceError, match=r"given up with 20 of its 30 rows.*doubled; use --force"):
        job.start(numbers_file(30))
    assert job.start(numbers_file(30), force=True).wait().rows_done == 30


def test_a_source_that_was_given_up_loads_again_into_an_emptied_table(local):
    table = local.new_table("n bigint CHECK (n < 25)")
    run = local.schedule(numbers_file(30), 10, table=table)
    failure_of(run)
    local.fanout("prune", run.id)
    with pytest.raises(SourceError, match="empty the table"):
        load(local, numbers_file(30), table=table, max_rejects=5)
    local.sql(f"DELETE FROM {table}")
    load(local, numbers_file(30), table=table, max_rejects=5)
    assert local.numbers(table) == list(range(25))
