"""Reruns over many days: none doubles, loses or overwrites a row, and each refusal's advice works."""

import re
from pathlib import Path

import pytest

from bridge import SourceError, UsageError
from tests.sites import eventually, failure_of, numbers_file


@pytest.fixture
def site(local_on_each_database):
    return local_on_each_database


def load(site, source, table="numbers", **options):
    return site.schedule(source, 10, table=table, **options).wait()


def commands_in(refusal):
    return [command.split()[1:] for command in re.findall("`(.*?)`", str(refusal.value))]


def stopped_half_way(site, name="wed.csv"):
    """Of 0 to 29, it loads all below 20 but for 15."""
    table = site.new_table("n bigint CHECK (n <> 15)")
    run = site.schedule(numbers_file(30, name), 10, table=table, max_in_flight=1)
    assert failure_of(run).rows_done == 19
    return table, run


def test_a_replace_that_changed_nothing_leaves_an_append_loaded(site):
    load(site, numbers_file(3, "a.csv"))
    load(site, numbers_file(0, "header.csv"), mode="replace")
    assert load(site, "a.csv").already_loaded
    assert site.numbers("numbers") == [0, 1, 2]


def test_an_older_replace_lands_over_a_newer_one_only_when_forced(site):
    table = site.new_table()
    Path("monday.csv").write_text("n\n1\nbad\n2\n")
    monday = site.schedule("monday.csv", table=table, mode="replace")
    failure_of(monday)
    tuesday = load(site, numbers_file(2, "tuesday.csv", start=7), table, mode="replace")
    with pytest.raises(UsageError, match=f"over the newer import {tuesday.id}") as refusal:
        monday.resume(max_rejects=5)
    with pytest.raises(SourceError, match=f"over the newer import {tuesday.id}"):
        load(site, "monday.csv", table, mode="replace", max_rejects=5)
    assert site.numbers(table) == [7, 8]
    site.fanout(*commands_in(refusal)[0])
    assert site.numbers(table) == [1, 2]


def test_the_same_file_with_another_option_doubles_nothing_and_the_advice_loads_the_rest(site):
    table = site.new_table("n bigint, v bigint")
    Path("day.csv").write_text("n,v\n1,5\n2,NA\n3,5\n")
    assert load(site, "day.csv", table, max_rejects=1).rows_rejected == 1
    with pytest.raises(SourceError, match="would be doubled") as refusal:
        load(site, "day.csv", table, nulls=["NA"])
    site.fanout(*commands_in(refusal)[0])
    load(site, "rejects.csv", table, nulls=["NA"])
    assert site.sql(f"SELECT n, v FROM {table} ORDER BY n") == [(1, 5), (2, None), (3, 5)]


@pytest.mark.parametrize("given_up", [False, True])
def test_a_mended_file_is_refused_under_any_name(site, given_up):
    table, run = stopped_half_way(site)
    if given_up:
        site.fanout("prune", run.id)
    Path("wed-2.csv").write_text("n\n" + "".join(f"{n}.0\n" for n in range(29, -1, -1) if n != 15))
    with pytest.raises(SourceError, match=f"repeats import {run.id}") as refusal:
        load(site, "wed-2.csv", table)
    for command in commands_in(refusal):
        site.fanout(*command)
    assert site.numbers(table) == [n for n in range(20 if given_up else 30) if n != 15]


def test_any_other_file_loads_with_a_warning_that_names_the_unfinished_import(local):
    table, run = stopped_half_way(local)
    report = load(local, numbers_file(5, "wed.csv", start=100), table)
    assert report.rows_done == 5
    assert any(f"import {run.id} of this table is unfinished" in warning for warning in report.warnings)
    assert run.resume(max_rejects=1).wait().rows_done == 29


def test_an_import_whose_rest_came_in_another_file_is_not_resumed(local):
    table, run = stopped_half_way(local)
    rest = load(local, numbers_file(10, "rest.csv", start=20), table)
    with pytest.raises(UsageError, match=f"import {rest.id} has rows of it"):
        run.resume(max_rejects=1)


def test_a_replace_waits_for_an_older_append_and_status_says_so(celery):
    table = celery.new_table()
    append = celery.schedule(numbers_file(30), 10, table=table)
    replace = celery.schedule(numbers_file(2, "later.csv", start=50), table=table, mode="replace")
    eventually(lambda: replace.status().waiting_for)
    assert append.id in celery.fanout("status", replace.id).stdout
    celery.start_worker()
    replace.wait()
    assert append.wait().rows_done == 30
    assert celery.numbers(table) == [50, 51]


def test_forcing_another_days_file_under_the_same_name_forgets_no_landed_row(site):
    table, run = stopped_half_way(site, "daily.csv")
    load(site, numbers_file(2, "daily.csv", start=100), table, force=True)
    with pytest.raises(SourceError, match=f"repeats import {run.id}"):
        load(site, numbers_file(15, "mended.csv"), table)
    assert len(site.numbers(table)) == 21


def test_a_refusal_never_advises_emptying_a_table_that_holds_other_days(local):
    load(local, numbers_file(2, "monday.csv"))
    load(local, numbers_file(2, "tuesday.csv", start=2))
    load(local, numbers_file(2, "wednesday.csv", start=4), lineage=True)
    with pytest.raises(SourceError, match="would be doubled; load it as a correction"):
        load(local, "tuesday.csv", new_columns="add")
    with pytest.raises(SourceError, match="would be doubled; take that import back") as refusal:
        load(local, "wednesday.csv", new_columns="add")
    local.fanout(*commands_in(refusal)[0])
    load(local, "wednesday.csv", new_columns="add")
    assert local.numbers("numbers") == list(range(6))


def test_a_file_that_loaded_with_rejects_is_refused_once_it_is_mended(site):
    table = site.new_table("n bigint CHECK (n <> 15)")
    Path("day.csv").write_text("n\n1\nbad\n15\n4,4\n5\n")
    first = load(site, "day.csv", table, max_rejects=3)
    for name, text in {"day.csv": "n\n1\n2\n3\n4\n5\n", "cut.csv": "n\n1.0\n5\n"}.items():
        Path(name).write_text(text)
        with pytest.raises(SourceError, match=f"repeats import {first.id}, which loaded 2 of its 5"):
            load(site, name, table)
    load(site, numbers_file(3, "day.csv", start=5), table)  # one row in common makes no mended form
    assert site.numbers(table) == [1, 5, 5, 6, 7]


def test_the_same_file_loads_again_only_under_a_constant_of_another_value(local):
    table = local.new_table("n bigint, day date, shop text")
    load(local, numbers_file(2, "a.csv"), table, mode="replace", where={"day": "2026-01-05"})
    for constants in ({"day": "20260105"}, {"day": "2026-01-05", "shop": "north"}):
        with pytest.raises(SourceError, match="would be doubled"):
            load(local, "a.csv", table, constants=constants)
    load(local, numbers_file(1, "b.csv", start=2), table, constants={"shop": "north"})
    with pytest.raises(SourceError, match="would be doubled"):
        load(local, "b.csv", table)
    load(local, "b.csv", table, constants={"shop": "south"})
    assert local.numbers(table) == [0, 1, 2, 2]


def test_mended_rejects_go_with_their_slice(local):
    table, day = local.new_table("n bigint, day date"), {"day": "2026-01-05"}
    replace = {"mode": "replace", "where": day, "lineage": True, "max_rejects": 1}
    load(local, numbers_file(2, "first.csv"), table, **replace)
    Path("second.csv").write_text("n\n0\nbad\n")
    second = local.schedule("second.csv", table=table, **replace)
    second.wait()
    Path("rejects.csv").write_text("reject_line,reject_reason,n\n3,,2\n")
    mended = load(local, "rejects.csv", table, constants=day, lineage=True)
    with pytest.raises(UsageError, match=f"{mended.id} may hold its mended rejects"):
        second.undo()
    again = load(local, "second.csv", table, **replace)
    assert any(f"lands over the newer import {mended.id}" in warning for warning in again.warnings)
    back = load(local, "rejects.csv", table, constants=day)
    assert any(f"{again.id}, which replaced it" in warning for warning in back.warnings)
    assert local.numbers(table) == [0, 2]
