"""What the pages say of a table, held against the table."""

import re

import pytest

from bridge import SourceError
from bridge.destinations import slice_counts


def last_success(shop):
    metrics = shop.pages.get("/metrics").text
    [seconds] = re.findall(r"^fanout_last_success_timestamp_seconds\S+ (.*)", metrics, re.MULTILINE)
    for page in ("/", "/tables/orders"):
        assert (" none " in shop.text(page)) == (float(seconds) == 0)
    return float(seconds)


@pytest.mark.parametrize("day_is_in", ["its name", "a constant", "its rows"])
def test_an_undone_correction_gives_the_day_its_first_rows_back(shop, day_is_in):
    day = shop.day(1)
    if day_is_in == "a constant":
        shop.load("first.csv", range(3), constants={"day": day}, lineage=True)
    else:
        name = f"{day}.csv" if day_is_in == "its name" else "first.csv"
        shop.load(name, [f"{n},{day}" for n in range(3)], "id,day", lineage=True)
    correction = shop.replace(day, "corrected.csv", [7], lineage=True)
    assert shop.days_shown() == shop.days_held() == {day: ("loaded", 1)}
    correction.undo()
    assert shop.days_shown() == shop.days_held() == {day: ("loaded", 3)}


def test_the_last_success_goes_with_its_rows(shop_on_each_database):
    shop = shop_on_each_database
    shop.replace(shop.day(2), "first.csv", [1], lineage=True)
    first = last_success(shop)
    second = shop.replace(shop.day(1), "second.csv", [2], lineage=True)
    assert last_success(shop) > first > 0
    second.undo()
    assert last_success(shop) == first

    empty = shop.replace(shop.day(2), "empty.csv", [], lineage=True)
    assert "empty.csv nothing loaded" in shop.text(f"/imports/{empty.id}")
    assert (last_success(shop), shop.days_shown()[shop.day(2)]) == (first, ("loaded", 1))

    shop.sql("DELETE FROM orders")
    assert last_success(shop) == 0
    assert {rows for _, rows in shop.days_shown().values()} == {0}


def test_a_table_is_one_table_under_all_its_names(shop):
    first = shop.load("a.csv", [1])
    shop.load("b.csv", [2], schema="main")
    shop.load("c.csv", [3], table="ORDERS")
    assert re.findall(r'href="/tables/(.*?)"', shop.pages.get("/").text) == ["orders"]
    assert last_success(shop) > 0
    assert re.findall(r"(\w)\.csv", shop.text("/imports?table=Orders")) == ["c", "b", "a"]
    assert shop.pages.get(f"/imports/{first.id[:8]}").url.path == f"/imports/{first.id}"


def test_a_refused_slice_is_under_its_day_and_the_days_since_are_missing(shop):
    shop.replace(shop.day(4), "good.csv", [1])
    assert "missing or partial 3 " in shop.text("/tables/orders")
    assert "overdue" in shop.text("/")
    with pytest.raises(SourceError):
        shop.replace(shop.day(3), "cut.csv", ['"1'])
    assert shop.days_shown() == {shop.day(4): ("loaded", 1), shop.day(3): ("missing", 0)}
    for ago, name in ((4, "good"), (3, "cut")):
        assert set(re.findall(r"(\w+)\.csv", shop.text(f"/imports?search={shop.day(ago)}"))) == {name}


@pytest.mark.parametrize("options", [{}, {"atomic": True}, {"table": "new", "types": {"id": "integer"}}])
def test_a_failure_counts_the_rejects_of_every_chunk(shop, options):
    run = shop.load("bad.csv", ["1,surplus", 2, *(f"x{n}" for n in range(99))], chunk_size=40, **options)
    page = shop.text(f"/imports/{run.id}")
    assert "100 rows were rejected" in page
    assert re.search(r"99 id .* 1 the whole row", page)
    assert shop.days_held() == {}
    shop.pages.post(f"/imports/{run.id}", data={"do": "resume", "max_rejects": "1,000"})
    shop.work_off_uploads()
    assert (run.status().state, run.status().rows_rejected) == ("succeeded", 100)
    assert shop.sql(f"SELECT id FROM {options.get('table', 'orders')}") == [(2,)]


def test_a_second_upsert_of_a_day_adds_only_its_new_keys(shop):
    day = shop.day(1)
    shop.sql("CREATE UNIQUE INDEX by_id ON orders (id)")
    for name, ids in (("a.csv", [1, 2, 3]), ("b.csv", [3, 4])):
        shop.load(name, ids, mode="upsert", key="id", constants={"day": day})
    assert shop.days_shown() == shop.days_held() == {day: ("loaded", 4)}


def test_a_day_that_is_emptied_on_purpose_is_a_success(shop):
    day = shop.day(1)
    shop.load("a.csv", [1], constants={"day": day})
    shop.replace(day, "nothing.csv", [], allow_empty=True)
    assert (shop.days_shown(), shop.days_held()) == ({day: ("empty", 0)}, {})
    assert last_success(shop) > 0


@pytest.mark.parametrize("day_is_in", ["where", "constants"])
def test_rows_that_are_deleted_or_moved_by_hand_are_seen(shop_on_each_database, day_is_in, monkeypatch):
    shop = shop_on_each_database
    first, second, third = days = [shop.day(ago) for ago in (3, 2, 1)]
    mode = "replace" if day_is_in == "where" else "append"
    for n, day in enumerate(days):
        shop.load("a.csv", range(3 * n, 3 * n + 3), mode=mode, **{day_is_in: {"Day": day}})
    assert "These imports left" not in shop.text("/tables/orders")
    shop.sql(f"DELETE FROM orders WHERE id = 0 OR day = '{second}'")
    shop.sql(f"UPDATE orders SET day = '{third}' WHERE id = 1")
    assert shop.days_held() == {first: ("loaded", 1), third: ("loaded", 4)}
    assert shop.days_shown() == shop.days_held() | {second: ("missing", 0)}
    assert shop.text("/tables/orders").count("These imports left 3 rows") == 3

    shop.sql("INSERT INTO orders (id) VALUES (1), (2), (3), (4), (5)")
    monkeypatch.setattr(slice_counts, "MOST_ROWS", 9)
    assert shop.days_shown() == dict.fromkeys(days, ("loaded", 3))


def test_days_that_no_column_tells_apart_go_by_the_history(shop):
    first, second = shop.day(2), shop.day(1)
    shop.load(f"{first}.csv", [1], constants={"day": second})
    shop.load(f"{second}.csv", [2, 3], constants={"day": second})
    assert shop.days_shown() == {first: ("loaded", 1), second: ("loaded", 2)}


def test_a_renamed_day_column_leaves_the_page_to_the_history(shop):
    shop.replace(shop.day(1), "a.csv", [1, 2])
    shop.sql("ALTER TABLE orders RENAME day TO sold_on")
    assert shop.days_shown() == {shop.day(1): ("loaded", 2)}
