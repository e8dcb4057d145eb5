"""The chunk size that an import gets when none is given."""

from pathlib import Path

import pytest

from tests import handlers
from tests.sites import failure_of, numbers_file


def unchanged(row):
    return row


def test_a_table_gets_large_chunks_and_a_given_size_is_obeyed(local):
    path = numbers_file(50_001)
    report = local.schedule(path, table="chosen").wait()
    assert (report.chunk_size, report.chunks, report.rows_done) == (50_000, 2, 50_001)
    assert local.schedule(path, 3000, table="chosen").wait().already_loaded
    given = local.schedule(path, 60_000, table="given").wait()
    assert (given.chunk_size, given.chunks) == (60_000, 1)


@pytest.mark.parametrize("options", [{"handler": handlers.echo}, {"table": "t", "transform": unchanged}])
def test_a_function_of_the_users_gets_small_chunks(local, options):
    local.sql("CREATE TABLE t (n bigint)")
    report = local.schedule(numbers_file(3001), **options).wait()
    assert (report.chunk_size, report.chunks) == (3000, 2)


def test_an_import_that_was_cut_at_another_size_goes_on(local):
    table = local.new_table("n bigint CHECK (n <> 25)")
    path = numbers_file(40)
    stopped = failure_of(local.schedule(path, 10, table=table, max_in_flight=1))
    report = local.schedule(path, table=table, max_rejects=1).wait()
    assert (report.id, report.chunk_size) == (stopped.id, 10)
    assert local.numbers(table) == [n for n in range(40) if n != 25]


def test_rows_that_grow_far_wider_are_all_cut_again(local):
    """At the size that fits the first rows, a later chunk would be refused."""
    lines = [f"{n},{'x' * (1 if n < 50_000 else 200)}" for n in range(60_500)]
    Path("day.csv").write_text("\n".join(["n,note", *lines[:9], "1,2,3", *lines[9:]]))
    report = local.schedule("day.csv", table="t", max_chunk_bytes=2**20, max_rejects=1).wait()
    assert (report.chunk_size, report.chunks, report.rows) == (3000, 21, 60_501)
    assert local.sql("SELECT rows FROM bridge_chunks ORDER BY number") == [(3000,)] * 20 + [(500,)]
    assert local.numbers("t") == list(range(60_500))


@pytest.mark.parametrize(("chunk_size", "queued"), [(3000, 8), (13_000, 2)])
def test_fewer_large_chunks_are_queued_ahead_of_a_later_import(local, redis_url, chunk_size, queued):
    local.schedule(numbers_file(65_000), chunk_size, table="t", backend="celery", broker_url=redis_url)
    assert local.sql("SELECT count(*) FROM bridge_chunks WHERE state = 'queued'") == [(queued,)]
