"""A source is known by its rows. The worker runs in this process, when the test says so."""

import datetime as dt
import random
import re
import shutil
import uuid
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from bridge import SourceError, UsageError, files, schedule_tasks
from bridge.cli import manage
from bridge.client.previewing import Sample, foresee
from bridge.client.request import make_request
from bridge.coordination import backend, pruning
from bridge.ledger.ledger import Ledger
from bridge.runner import Runner, Settings
from bridge.sources.opening import open_source
from tests import handlers, transforms
from tests.machine.backend import QUEUES, ByHand
from tests.sites import Site


class Shop(Site):
    def __init__(self, folder, url):
        super().__init__("local", folder, database_url=url)
        self.given = {"database_url": url, "queue": uuid.uuid4().hex}
        known = Settings.load(**self.given)
        self.ledger, self.worker = Ledger(known), Runner(known, ByHand(known))

    def options(self, options):
        where = {} if "handler" in options else {"table": "t"}
        return {"backend": ByHand.name, "retries": 0, **where, **self.given, **options}

    def start(self, source, **options):
        return self.finish(schedule_tasks(source, **self.options(options)))

    def finish(self, run):
        while tickets := QUEUES[self.given["queue"]]:
            self.worker.run(tickets.pop(0))
        return run

    def load(self, source, **options):
        return self.start(source, **options).wait()

    def outcome(self, source, **options):
        try:
            report = self.load(source, **options)
        except SourceError as error:
            return "refused" if "would be doubled" in str(error) else str(error)
        return "already loaded" if report.already_loaded else (report.rows_done, report.rows_skipped)

    def preview(self, source, **options):
        request = make_request(**self.options(options))
        sample = Sample(open_source(source, request.reading), 1)
        return foresee(request, sample).outcome, sample.rows_skipped


@pytest.fixture
def shop_at(tmp_path, monkeypatch):
    monkeypatch.setitem(backend._OURS, ByHand.name, "tests.machine.backend:ByHand")
    return lambda url: Shop(tmp_path, url)


@pytest.fixture
def shop(shop_at, sqlite_url):
    with shop_at(sqlite_url) as shop:
        yield shop


def written(lines, name="a.csv", header="n"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in (header, *lines)))
    return name


AFTER_100_ROWS = {
    "sorted": (range(99, -1, -1), "already loaded"),
    "with leading zeros": ([f"{n:04}" for n in range(100)], "already loaded"),
    "grown": (range(130), (30, 100)),
    "grown by rows that it had": ([*range(100), 1, 2], (2, 100)),
    "grown at its start": ([100, *range(100)], "refused"),
    "corrected": ([*range(99), 1000], "refused"),
    "cut": (range(60), "refused"),
    "one of its rows": ([57], "refused"),
    "half": (range(50, 150), "refused"),
    "less than half": (range(51, 151), (100, 0)),
}


@pytest.mark.parametrize(
    "how",
    [{}, {"transform": transforms.same}, {"handler": handlers.echo}],
    ids=["table", "transform", "handler"],
)
def test_what_a_second_file_does(shop, how):
    shop.sql("CREATE TABLE t (n bigint)")
    found = {}
    for name, (lines, _) in AFTER_100_ROWS.items():
        options = how | {"idempotency_key": name, "chunk_size": 40}
        assert shop.outcome(written(range(100)), **options) == (100, 0)
        found[name] = shop.outcome(written(lines, "b.csv"), **options)
    assert found == {name: outcome for name, (_, outcome) in AFTER_100_ROWS.items()}


def test_a_log_that_grows_reports_each_malformed_line_once(shop):
    def log(*lines):
        return written(lines, header="n,v")

    start = ["1,a", "2,a,spare", "3,a", "4,a", "5,a,spare"]
    assert shop.load(log(*start), max_rejects=2).rows_rejected == 2
    assert shop.preview(log(*start, "6,a")) == ("load", 5)
    assert shop.outcome("a.csv") == (1, 5)
    run = shop.start(log(*start, "6,a", "7,a,spare", "8,a"), max_rejects=1)
    assert ([reject.line for reject in run.rejects()], run.wait().rows_skipped) == ([8], 6)
    edited = shop.load(log(*start, "6,a", "7,b,spare", "8,a", "9,a"), max_rejects=3)
    assert (edited.rows_done, edited.rows_rejected) == (1, 3)


def test_a_log_grows_on_each_database(shop_at, database_url):
    with shop_at(database_url) as shop:
        first = shop.start(written(range(5)), lineage=True)
        assert shop.preview(written(range(7000))) == ("load", 5)
        second = shop.start("a.csv", lineage=True)
        assert second.status().warnings == [f"skipped its first 5 rows, which import {first.id} already had"]
        third = shop.start(written(range(7010)), lineage=True)
        assert shop.outcome(written(range(7000))) == "already loaded"
        assert shop.sql("SELECT count(*), max(n), max(_line) FROM t") == [(7010, 7009, 7011)]

        corrected = written([*range(7009), -1])
        with pytest.raises(SourceError, match=f"`fanout undo {third.id}`"):
            shop.load(corrected)
        with pytest.raises(UsageError, match=f"later import {third.id} skipped"):
            second.undo()
        third.undo()
        assert shop.outcome(corrected) == (10, 7000)
        assert shop.numbers("t") == list(range(-1, 7009))


def test_the_new_rows_of_a_log_are_compared_too(shop):
    shop.load(written(range(1000)))
    shop.load(written(range(1000, 1010), "early.csv"))
    assert shop.outcome(written(range(1012))) == "refused"


def test_a_spreadsheet_or_another_format_changes_no_row(shop):
    shop.load(written(["007,2026-01-05,1.50", "012,2026-01-06,2.00"], header="zip,day,amount"))
    days = [dt.date(2026, 1, 5), dt.date(2026, 1, 6)]
    pq.write_table(pa.table({"day": days, "zip": ["007", "012"], "amount": [1.5, 2.0]}), "a.parquet")
    forms = [
        "a.parquet",
        written(["7,1/5/2026,1.5", "12,1/6/2026,2"], "us.csv", "zip,day,amount"),
        written(["7,05/01/2026,1.5", "12,06/01/2026,2"], "uk.csv", "zip,day,amount"),
        written(["7;05.01.2026;1,5", "12;06.01.2026;2"], "de.csv", "zip;day;amount"),
    ]
    assert [shop.outcome(form) for form in forms] == ["already loaded"] * 4
    assert shop.outcome("uk.csv", date_order="dmy") == "already loaded"
    assert shop.outcome("uk.csv", date_order="mdy") == (2, 0)


def test_a_month_to_date_goes_on_once_its_dates_show_their_order(shop):
    def month(days):
        return written([f"{day:02}/03/2026" for day in range(1, days + 1)], header="day")

    found = [shop.outcome(month(days), handler=handlers.echo) for days in (11, 12, 13, 14)]
    assert found == [(11, 0), (1, 11), (1, 12), (1, 13)]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y"])
def test_a_tills_log_is_never_refused(shop, spelling):
    pick = random.Random(0)
    for day in (dt.date(2026, month, day) for month in (1, 5) for day in (1, 5, 15)):
        lines = [f"{day:{spelling}},{pick.choice(['tea', 'bun'])},{pick.randint(1, 2)}" for _ in range(20)]
        assert shop.outcome(written(lines, header="day,item,count"), handler=handlers.echo) == (20, 0)


def test_a_table_that_remembers_the_order_of_dates_does_not_take_1_may_for_5_january(shop):
    shop.load(written(["05/01/2026"], header="day"), date_order="dmy")
    assert shop.outcome(written(["01/05/2026"], header="day")) == (1, 0)


def test_rows_that_come_every_day_hide_no_repeat_and_do_not_swell_the_index(shop):
    for day in range(10):
        shop.load(written([*range(10), *range(100 * day + 100, 100 * day + 120)]))
    assert shop.outcome(written([*range(10), *range(100, 119), -1])) == "refused"
    assert shop.sql("SELECT max(n) FROM (SELECT count(*) AS n FROM bridge_sketch_keys GROUP BY hash)") == [
        (8,)
    ]


def test_a_large_file_is_told_from_its_sample(shop):
    shop.load(written(range(20_000)), chunk_size=20_000)
    with pytest.raises(SourceError, match=r"about 1[3-5],000 would be doubled"):
        shop.load(written(range(6000, 26_000)))
    assert shop.outcome(written(range(3000, 5000))) == "refused"
    assert shop.outcome(written(range(14_000, 34_000)), chunk_size=20_000) == (20_000, 0)


@pytest.mark.parametrize(
    "other",
    [{"constants": {"shop": "south"}}, {"params": {"a": 1}}, {"idempotency_key": "b"}, {"force": True}],
)
def test_other_rows_and_force_load(shop, other):
    north = {"constants": {"shop": "north"}}
    shop.load(written(range(3)), **north)
    assert shop.outcome(written(range(4)), **north | other) == (4, 0)


@pytest.mark.parametrize(
    ("columns", "first", "outcome"),
    [
        ("n bigint PRIMARY KEY, v text", "0", (1, 0)),
        ("n bigint UNIQUE, v text", "0", (1, 0)),
        ("n bigint UNIQUE, v text", "", "refused"),
        ("id integer PRIMARY KEY, n bigint, v text", "0", "refused"),
    ],
)
def test_a_unique_key_needs_no_refusal_if_it_stops_the_doubles(shop, columns, first, outcome):
    shop.sql(f"CREATE TABLE t ({columns})")
    shop.load(written([f"{first},a", "1,a", "2,a"], header="n,v"))
    assert shop.outcome(written([f"{first},a", "1,a", "3,a"], header="n,v"), max_rejects=2) == outcome


def test_each_of_several_files_is_compared(shop):
    def parts(folder, start):
        return [written(range(n, n + 50), f"{folder}/{n}.csv") for n in range(start, start + 2000, 50)]

    parts("monday", 0)
    shop.load(files("monday"))
    parts("tuesday", 2000)
    stray = written([-1, *range(549, 500, -1)], "tuesday/stray.csv")
    with pytest.raises(SourceError, match=r"stray\.csv repeats import"):
        shop.load(files("tuesday"))
    written([-1, *range(2501, 2550)], stray)
    with pytest.raises(SourceError, match=r"stray\.csv is a copy of .*2500\.csv"):
        shop.load(files("tuesday"))
    Path(stray).unlink()
    assert shop.outcome(files("tuesday")) == (2000, 0)


@pytest.mark.parametrize("is_pruned", [False, True])
def test_rejected_rows_load_later_but_only_once(shop, is_pruned):
    shop.sql("CREATE TABLE t (n bigint)")
    shop.load(written([1, 2, "NA", "NA", "NA"]), max_rejects=3)
    if is_pruned:
        pruning.prune(shop.ledger, 0)
    assert shop.outcome(written([1, 2, 3, 4, 5])) == "refused"
    assert shop.outcome(written(["NA"] * 3), nulls=["NA"]) == (3, 0)
    rejects = written(["4,,NA"] * 2, header="reject_line,reject_reason,n")
    assert shop.outcome(rejects, nulls=["NA"]) == "refused"


def test_an_append_is_not_already_loaded_once_a_slice_has_replaced_its_rows(shop):
    def replace(day):
        return shop.start(written([9], "b.csv"), mode="replace", where={"day": day}, lineage=True)

    shop.load(written(["2026-01-05,1", "2026-01-06,2"], header="day,n"))
    replace("2026-01-07")
    assert shop.outcome("a.csv") == "already loaded"
    monday = replace("2026-01-05")
    with pytest.raises(SourceError, match=f"import {monday.id} has since replaced 1 of those rows"):
        shop.load("a.csv")
    replace("2026-01-06")
    assert shop.preview("a.csv") == ("load", 0)
    assert [shop.outcome("a.csv") for _ in range(2)] == [(2, 0), "already loaded"]
    with pytest.raises(UsageError, match="undo"):
        monday.undo()
    assert shop.numbers("t") == [1, 2, 9, 9, 9]


@pytest.mark.parametrize(
    ("first", "day", "advice"),
    [
        ({"mode": "replace", "where": {"day": 1}}, 1, "do not load them, as import"),
        ({"constants": {"day": 1}}, 1, "do not load them, as import"),
        ({"mode": "replace", "where": {"day": 1}}, 2, "once they are mended, run `fanout run"),
    ],
)
def test_the_rejects_of_a_replaced_import_are_not_advised(shop, first, day, advice):
    shop.sql("CREATE TABLE t (day bigint, n bigint)")
    report = shop.load(written([1, "x"]), max_rejects=1, **first)
    shop.load(written([1, 2]), mode="replace", where={"day": day})
    output = mock.Mock()
    manage.rejects(output, report.id, "bad.csv", **shop.given)
    assert advice in output.result.call_args.args[1]


@pytest.mark.parametrize("atomic", [False, True])
def test_its_own_source_mends_an_import_whose_store_lost_its_chunks(shop, atomic):
    shop.sql("CREATE TABLE t (n bigint CHECK (n <> 55))")
    shop.load(written(range(15)))
    options = {"chunk_size": 10, "store_url": "store", "atomic": atomic}
    assert shop.start(written(range(100)), **options).status().state == "failed"
    shutil.rmtree("store")
    assert shop.outcome("a.csv", max_rejects=1, **options) == (84, 15)
    assert shop.numbers("t") == [n for n in range(100) if n != 55]


@pytest.mark.parametrize("way", ["undo", "resume", "atomic"])
def test_two_versions_of_a_transform_are_mixed_only_by_choice(shop, tmp_path, monkeypatch, way):
    monkeypatch.syspath_prepend(tmp_path)
    module = f"shaping_{uuid.uuid4().hex}"

    def edit(sign):
        Path(f"{module}.py").write_text(f"def f(row):\n    return {{'n': {sign}int(row['n'])}}\n")
        monkeypatch.setattr(f"{module}.f", lambda row: {"n": int(sign + row["n"])})

    shop.sql("CREATE TABLE t (n bigint CHECK (n <> 3))")
    edit("+")
    options = {"transform": f"{module}:f", "chunk_size": 2, "lineage": True, "atomic": way == "atomic"}
    run = shop.start(written(range(1, 7)), **options)
    edit("-")
    with pytest.raises(UsageError, match=f"its transform {module}:f was edited"):
        run.resume()
    if way != "atomic":
        with pytest.raises(SourceError, match=f"edited.*`fanout undo {run.id}`.*`fanout resume .* --force`"):
            shop.load("a.csv", **options)
    if way == "resume":
        shop.finish(run.resume(force=True, max_rejects=1))
        assert shop.numbers("t") == [-6, -5, 1, 2, 4]
        return
    if way == "undo":
        run.undo()
    shop.load("a.csv", **options)
    assert shop.numbers("t") == list(range(-6, 0))


def test_a_prune_leaves_no_cell_in_the_ledger(shop_at, database_url):
    with shop_at(database_url) as shop:
        shop.load(written([*range(50), "secret@example.com"]), table="texts")
        shop.sql("CREATE TABLE t (n bigint)")
        shop.load(written([1, "secret"]), max_rejects=1)
        failed = shop.start(written(["secret"], "b.csv"))
        with pytest.raises(SourceError, match=re.escape("01/02/2026")):
            shop.load(written(["01/02/2026"]), table="days")
        pruning.give_up(shop.ledger, failed.id)
        pruning.prune(shop.ledger, 0)
        ours = [name for name in sa.inspect(shop.database.engine).get_table_names() if "bridge" in name]
        stored = repr([shop.sql(f"SELECT * FROM {name}") for name in ours])
        assert failed.id in stored
        assert not re.search("secret|01/02/2026", stored)
