"""A week of a feed, and a walk through its pages that is the same in each host."""

import csv
import json
import re
import time
import uuid
from datetime import date, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bridge import SourceError, poll
from tests.fixtures.browser import LAPTOP

PHONE = {"width": 375, "height": 700}
HEADER = "id,day,amount,phone\n"


def look(page, frame, name):
    """Leaves a screenshot in each theme. Nothing may be wider than the window."""
    for scheme, text in (("dark", "rgb(244, 247, 251)"), ("light", "rgb(20, 28, 46)")):
        page.emulate_media(color_scheme=scheme)
        expect(frame.locator("html")).to_have_css("color", text)
        page.screenshot(path=f"{name}-{scheme}.png", full_page=True)
    too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert not frame.locator("html, .scrolls, .card").evaluate_all(too_wide)


class Tour:
    """`frame` holds our pages: it is `page` itself, or the frame in Airflow's."""

    def __init__(self, site, page, frame):
        self.site, self.page, self.frame = site, page, frame
        self.table = f"sales_{uuid.uuid4().hex[:4]}"
        site.sql(f"CREATE TABLE {self.table} (id integer, day date, amount numeric(8, 2), phone text)")
        today = date(*time.gmtime()[:3])
        self.days = [str(today - timedelta(ago)) for ago in (4, 3, 2, 1)]
        first, _, third, fourth = self.days
        self.load(first, [f"{n},{first},1.50," for n in range(9)], lineage=True)
        bad = [f"3,{third},lots,", f"4,{third},some,", f"5,{third},n.a.,", f"six,{third},-2.50,+49 30 5"]
        self.load(third, [f"1,{third},2,", f"2,{third},3,", *bad], max_rejects="100%")
        with pytest.raises(SourceError):
            self.load(fourth, [f'1,{fourth},"2'])

    def load(self, day, lines, suffix="", **options):
        path = Path(f"sales-{day}{suffix}.csv")
        path.write_text(HEADER + "".join(f"{line}\n" for line in lines))
        return self.site.schedule(path, 4, table=self.table, **options).wait()

    def look(self, name):
        look(self.page, self.frame, name)
        if self.frame is self.page:
            self.page.set_viewport_size(PHONE)
            look(self.page, self.frame, f"{name}-phone")
            self.page.set_viewport_size(LAPTOP)

    def follow(self, name):
        self.frame.get_by_role("link", name=name, exact=True).first.click()

    def walk(self):
        """From the home page."""
        frame, (_, second, third, fourth) = self.frame, self.days
        expect(frame.locator("tr", has_text=self.table)).to_contain_text("1 failed")
        self.follow("All imports")
        frame.get_by_label("Table").fill(self.table.upper())
        frame.get_by_role("button", name="Filter").click()
        expect(frame.get_by_role("link", name="Clear")).to_be_visible()
        assert f"table={self.table.upper()}" in frame.locator("html").evaluate("() => location.search")
        imports = frame.locator(".imports tbody")
        expect(imports).to_contain_text(["line 2", re.compile(r"2 of 6\s+4 rejected\s+33%"), "9 of 9"])
        self.look("list")

        self.follow(f"sales-{fourth}.csv")
        expect(frame.get_by_text("The source was refused")).to_be_visible()
        expect(frame.locator("#heading button")).to_have_count(0)
        self.look("refused")

        self.follow(self.table)
        expect(frame.locator("#missing")).to_have_text("2")
        expect(frame.locator("tbody .badge")).to_have_text(["missing", "loaded", "missing", "loaded"])
        expect(frame.locator("tbody tr", has_text=second)).to_contain_text("No import")
        self.look("table")

        self.follow(f"sales-{third}.csv")
        expect(frame.locator("#groups tbody tr")).to_have_text(
            [re.compile(r"3\s*amount"), re.compile(r"1\s*id")]
        )
        self.look("rejects")
        self.mend_rejects()
        self.undo_a_correction()
        self.look_after_a_feed()

    def mend_rejects(self):
        """As in a spreadsheet, where our two columns are deleted."""
        with self.page.expect_download() as download:
            self.follow("Download CSV")
        with download.value.path().open(encoding="utf-8-sig") as file:
            header, *rows = (row[-4:] for row in csv.reader(file))
        assert len(rows) == 4
        assert not [cell for row in rows for cell in row if cell.startswith(("+", "-"))]
        Path("mended.csv").write_text(f"{','.join(header)}\n6,{','.join(rows[-1][1:])}\n")
        with pytest.raises(SourceError, match="to apostrophe"):
            self.site.schedule("mended.csv", table=self.table)
        self.site.schedule("mended.csv", table=self.table, escape="apostrophe").wait()
        mended = self.site.sql(f"SELECT amount, phone FROM {self.table} WHERE id = 6 AND amount < 0")
        assert mended == [(-2.5, "+49 30 5")]

    def undo_a_correction(self):
        frame, day = self.frame, self.days[0]
        count = f"SELECT count(*) FROM {self.table} WHERE day = '{day}'"
        self.load(
            day, [f"1,{day},7,", f"2,{day},8,"], "-new", mode="replace", where={"day": day}, lineage=True
        )
        self.follow(self.table)
        expect(frame.locator("tbody tr", has_text=day)).to_contain_text(re.compile(r"loaded\s+2\s"))
        self.look("slices")
        self.follow(f"sales-{day}-new.csv")
        frame.get_by_role("button", name="Undo…").click()
        expect(frame.get_by_role("button", name="Undo the import")).to_be_visible()
        expect(frame.locator("dd")).to_have_text(["2", "9"])
        self.look("undo")
        assert self.site.sql(count) == [(2,)]
        frame.get_by_role("button", name="Undo the import").dblclick()
        expect(frame.locator("h1 .badge")).to_have_text(["succeeded", "undone"])
        expect(frame.locator("#heading button")).to_have_count(0)
        self.look("undone")
        assert self.site.sql(count) == [(9,)]

    def look_after_a_feed(self):
        frame, name, (first, second, third, _) = self.frame, f"{self.table}_feed", self.days
        feed = {"source": "in", "files": "stock-{day}.csv", "settle": 0, "due": "0 0 * * *", "table": name}
        feed |= {"mode": "replace", "where": {"day": "{day}"}, "workers": 1}
        Path("feeds.yaml").write_text(json.dumps({"feeds": {name: feed}}))
        Path("in").mkdir()
        for day, rows in ((first, "1\n" * 1200), (second, '"2\n'), (third, "3\n")):
            Path(f"in/stock-{day}.csv").write_text(f"id\n{rows}")
        poll(config="feeds.yaml", database_url=self.site.settings["database_url"])
        self.follow("Feeds")
        expect(frame.locator("tr", has_text=name)).to_contain_text("1 broken")
        self.look("home")
        self.follow(name)
        expect(frame.locator(f"#day-{first} a")).to_have_text("1,200")
        assert self.site.sql(f"SELECT count(*) FROM {name} WHERE day = '{first}'") == [(1200,)]
        self.look("feed")
        broken = frame.locator("#files tr", has_text=f"stock-{second}.csv").first
        for button, state in (("Try again", "waiting"), ("Give up", "given up")):
            broken.get_by_role("button", name=button).click()
            expect(frame.locator(f"#day-{second} span")).to_have_text(state)
