"""Mended rejects and corrected files, by command and by upload."""

import html
import re
import shlex
from pathlib import Path

import pytest

from bridge import SourceError
from bridge.web.mending import MOST_BYTES


def mended_rejects(shop, run):
    return shop.pages.get(f"/imports/{run.id}/rejects.csv").content.replace(b'"x', b'"')


def upload(shop, run, kind, content, name="mended.csv", **options):
    files = {"file": (name, content)}
    return shop.pages.post(f"/imports/{run.id}/upload", data={"kind": kind}, files=files, **options)


def hidden_fields(page):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page.text))


def confirm(shop, preview, **more):
    answer = shop.pages.post(preview.url, data=hidden_fields(preview) | more)
    shop.work_off_uploads()
    return answer


def commands(shop, run):
    found = re.findall(r"<code>fanout (run .*?)</code>", shop.pages.get(f"/imports/{run.id}").text)
    return [shlex.split(html.unescape(each)) for each in found]


def test_a_file_of_rejects_lands_in_its_slice_with_no_options(shop_on_each_database):
    shop = shop_on_each_database
    day = shop.day(1)
    run = shop.replace(day, "orders.csv", [1, "x2", "x3"], max_rejects=2)
    assert commands(shop, run)[0][2:] == ["--table", "orders", "--set", f"day={day}"]
    Path("mended.csv").write_bytes(mended_rejects(shop, run))
    shop.run("mended.csv", table="orders")
    assert shop.days_shown() == shop.days_held() == {day: ("loaded", 3)}

    shop.replace(day, "corrected.csv", [1, 2, 3, 4])
    with pytest.raises(SourceError, match="no longer belong in the table"):
        shop.run("mended.csv", table="orders")
    assert shop.days_shown() == shop.days_held() == {day: ("loaded", 4)}
    shop.run("mended.csv", table="elsewhere")
    assert shop.sql("SELECT * FROM elsewhere ORDER BY id") == [(2,), (3,)]


def test_the_rejects_of_two_slices_are_not_loaded_as_one(shop):
    first, second = (shop.replace(shop.day(n), "a.csv", [n, f"x{n}0"], max_rejects=1) for n in (1, 2))
    Path("both.csv").write_bytes(mended_rejects(shop, first) + mended_rejects(shop, second).splitlines()[1])
    with pytest.raises(SourceError, match="run those of each by themselves"):
        shop.run("both.csv", table="orders")
    assert shop.sql("SELECT id FROM orders ORDER BY id") == [(1,), (2,)]


def test_uploads_are_previewed_and_then_loaded_with_the_imports_options(shop):
    day = shop.day(1)
    options = {"rename": {"Nr": "id"}, "max_rejects": 2, "lineage": True}
    run = shop.replace(day, "orders.csv", [1, "x2", "x3"], header="Nr", **options)
    preview = upload(shop, run, "rejects", mended_rejects(shop, run))
    assert "Good rows 2 Rejects 0" in shop.text(preview)
    assert shop.days_held() == {day: ("loaded", 1)}
    pages = {confirm(shop, preview, table="other").url for _ in range(2)}
    [page] = pages
    assert "These are mended rejects of orders.csv" in shop.text(page.path)
    assert shop.days_shown() == shop.days_held() == {day: ("loaded", 3)}

    preview = upload(shop, run, "correction", b"Nr\n8\n9\n", "../../corrected.csv")
    assert f"Rejects 0 Rows to replace 3 It goes into orders for day={day}" in shop.text(preview)
    confirm(shop, preview)
    assert shop.days_shown() == shop.days_held() == {day: ("loaded", 2)}
    assert shop.sql("SELECT DISTINCT _source FROM orders") == [("corrected.csv",)]


def test_an_upload_that_does_not_belong_loads_nothing(shop):
    run, other = (shop.replace(shop.day(n), "a.csv", [n, f"x{n}0"], max_rejects=1) for n in (1, 2))
    appended = shop.load("b.csv", [5])
    own = mended_rejects(shop, run)
    answers = {
        "Upload them on its page": upload(shop, run, "rejects", mended_rejects(shop, other)),
        "is no file of rejects": upload(shop, run, "rejects", b"id\n7\n"),
        "is a file of rejects": upload(shop, run, "correction", own),
        "more than max_rejects": upload(shop, run, "correction", b"id\nx\ny\n"),
        "takes no such upload": upload(shop, appended, "correction", b"id\n7\n"),
        "more than a viewer's login": upload(shop, run, "rejects", own, headers={"viewer": "yes"}),
        "10 MiB at most": upload(shop, run, "correction", b"1" * (MOST_BYTES + 1)),
    }
    for cause, answer in answers.items():
        assert cause in shop.text(answer)
        assert "Load it<" not in answer.text
    assert shop.sql("SELECT count(*) FROM orders") == [(3,)]


def test_where_the_pages_cannot_load_a_file_their_command_does(shop):
    day = shop.day(1)
    Path("a.csv").write_text("id;note\n1;NA\n")
    options = {"delimiter": ";", "nulls": ["NA"], "new_columns": "ignore", "types": {"id": "integer"}}
    run = shop.schedule("a.csv", table="orders", mode="replace", where={"day": day}, workers=1, **options)
    run.wait()
    assert 'type="file"' not in shop.pages.get(f"/imports/{run.id}").text
    Path("a.csv").write_text("id;note\n2;NA\n3;NA\n")
    [command] = commands(shop, run)
    assert shop.fanout(*command).returncode == 0
    assert shop.days_shown() == shop.days_held() == {day: ("loaded", 2)}


def test_the_rejects_of_a_correction_with_no_good_row_do_not_join_the_rows_that_it_left(shop):
    kept, fresh = shop.day(2), shop.day(1)
    shop.replace(kept, "first.csv", [1])
    correction, first = (shop.replace(day, "bad.csv", ["x2", "x3"], max_rejects=2) for day in (kept, fresh))
    assert "so it replaced nothing" in shop.text(f"/imports/{correction.id}")
    Path("mended.csv").write_bytes(mended_rejects(shop, correction))
    with pytest.raises(SourceError, match="are still there"):
        shop.run("mended.csv", table="orders")
    confirm(shop, upload(shop, first, "rejects", mended_rejects(shop, first)))
    assert shop.days_held() == {kept: ("loaded", 1), fresh: ("loaded", 2)}

    confirm(shop, upload(shop, correction, "correction", b"id\n7\n8\n9\n", "whole.csv"))
    assert "whole.csv has been loaded in its place" in shop.text(f"/imports/{correction.id}")
    assert shop.days_shown() == shop.days_held() == {kept: ("loaded", 3), fresh: ("loaded", 2)}
