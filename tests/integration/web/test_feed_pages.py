"""The home page and a feed's calendar."""

import html
import json
import re
import shlex
from pathlib import Path

from bridge import get_import, poll

FEED = {
    "source": "in",
    "files": "orders-{day}.csv",
    "settle": 0,
    "due": "0 0 * * *",
    "table": "orders",
    "mode": "replace",
    "where": {"day": "{day}"},
    "lineage": True,
    "workers": 1,
}


def calendar(shop):
    """For the last five days, the oldest first."""
    page = shop.pages.get("/feeds/daily").text
    cells = dict(re.findall(r'id="day-(.*?)".*?</time>(.*?)</div>', page, re.DOTALL))
    return [" ".join(re.sub(r"<[^>]+>", " ", cells[shop.day(ago)]).split()) for ago in (4, 3, 2, 1, 0)]


def test_a_feed_shows_its_days_and_a_broken_file_is_tried_again_or_given_up(shop):
    def press(do, **options):
        return shop.pages.post("/feeds/daily", data={"do": do, "file": broken.name}, **options)

    Path("fanout.yaml").write_text(json.dumps({"feeds": {"daily": FEED}}))
    Path("in").mkdir()
    Path(f"in/orders-{shop.day(3)}.csv").write_text("id\n1\n2\n")
    broken = Path(f"in/orders-{shop.day(2)}.csv")
    broken.write_text('id\n"3\n')
    loaded, _ = poll(**shop.settings)
    shop.load("other.csv", [1], table="other")
    assert re.search(r"daily into table orders .* 1 broken .* other a table with no feed", shop.text("/"))
    assert "/tables/orders" not in shop.pages.get("/").text
    assert calendar(shop) == ["", "2 loaded", "0 broken", "missing", "missing"]
    assert "Days missing or partial 3 " in shop.text("/feeds/daily")
    assert f"no file for {shop.day(1)} or since" in shop.text("/")

    assert press("give_up", headers={"viewer": "yes"}).status_code == 403
    press("try_again")
    assert calendar(shop)[2] == "0 waiting"
    assert "so it cannot be tried again" in shop.text(press("try_again"))
    press("give_up")
    assert calendar(shop)[2] == "0 given up"
    assert poll(**shop.settings) == []

    shop.replace(shop.day(1), "by-hand.csv", [4, 5, 6], lineage=True)
    get_import(loaded.import_id, **shop.settings).undo()
    assert calendar(shop)[1::2] == ["0 missing", "3 loaded"]
    assert shop.days_held() == {shop.day(1): ("loaded", 3)}
    assert "daily overdue" in shop.text("/feeds/daily")
    assert 'fanout_feed_last_success_timestamp_seconds{feed="daily"} 0.0' in shop.pages.get("/metrics").text
    assert shop.pages.get("/feeds/absent").status_code == 404


def test_the_command_on_a_broken_files_page_mends_its_day_before_the_next_poll(shop):
    Path("fanout.yaml").write_text(json.dumps({"feeds": {"daily": FEED}}))
    Path("in").mkdir()
    name = f"orders-{shop.day(0)}.csv"
    Path("in", name).write_text('id\n"3\n')
    [broken] = poll(**shop.settings)
    [command] = re.findall(
        "<code>fanout (run .*?)</code>", shop.pages.get(f"/imports/{broken.import_id}").text
    )
    Path(name).write_text("id\n3\n4\n")
    shop.fanout(*shlex.split(html.unescape(command)))
    assert calendar(shop)[-1] == "2 loaded"
    assert not re.search(r"\b(broken|loading)\b", shop.text("/") + shop.text("/feeds/daily"))
    shop.sql("DELETE FROM orders WHERE id = 3")
    assert calendar(shop)[-1] == "1 loaded"
