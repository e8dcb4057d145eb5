"""The manual's examples run as written, and its links lead somewhere."""

import contextlib
import http.server
import re
import shutil
import sqlite3
import threading
from pathlib import Path

import pytest

from devstack.command import FANOUT
from devstack.options_page import options_page
from devstack.orders import write_orders
from devstack.process import Process
from tests.sites import REPOSITORY, Site, numbers_file

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


def follow(page, site=None, api=None):
    """Runs the page in one shell. A Python block that begins with a file's name is saved under it."""
    text = (REPOSITORY / page).read_text()
    if api:
        text = text.replace("https://crm.example.org", api)
    if site:
        server = site.settings["database_url"].partition("://")[2]
        text = text.replace("me@localhost/shop", server)
        text = text.replace("redis://localhost:6379/0", site.settings["broker_url"])
    script = [f'PATH="{FANOUT.parent}:$PATH"']
    for number, (language, code) in enumerate(BLOCK.findall(text)):
        if language == "sh" and not code.startswith("make "):
            script.append(code)
        elif language == "python":
            named = re.match(r"# ([\w/]+\.py)\n", code)
            Path(named[1] if named else f"step_{number}.py").write_text(code)
            script += [] if named else [f"python step_{number}.py"]
    with Process(["bash", "-ec", "\n".join(script)], log=Path("shell.log")) as shell:
        assert shell.wait(240) == 0, shell.output()
        return shell.output()


def test_the_readme(celery):
    write_orders(Path("orders.csv"), 4000)
    output = follow("README.md", celery)
    assert "1000 rows, the first:" in output
    assert celery.sql("SELECT count(*) FROM orders") == [(4000,)]


def test_a_second_run():
    output = follow("docs/concepts/second-run.md")
    assert "was already loaded" in output
    assert "1 of 3 done, 2 skipped" in output


def test_the_quickstart(celery):
    output = follow("docs/tutorial.md", celery)
    for said in ("'soon'", "orders-2026-02-04.csv: already loaded", "exit status 1"):
        assert said in output
    assert celery.sql("SELECT postcode, ordered::text, amount::text FROM orders ORDER BY 1") == [
        ("00501", "2026-01-31", "12.50"),
        ("04109", "2026-02-13", "8.00"),
        ("10115", "2026-02-01", "1234.00"),
        ("20095", "2026-02-03", "3.10"),
        ("80331", "2026-02-02", "7.25"),
    ]


def test_the_handlers_page(local, monkeypatch):
    monkeypatch.setenv("BRIDGE_DATABASE_URL", local.settings["database_url"])
    local.sql("CREATE TABLE contacts (email text, day text)")
    Path("orders.csv").write_text("id,email\n" + "1,A@example.org\n" * 199 + "2,none\n")
    assert follow("docs/how-to/handlers.md").split() == ["199"]
    assert local.sql("SELECT DISTINCT * FROM contacts") == [("a@example.org", "Monday")]


def test_the_page_on_api_calls(monkeypatch):
    class Crm(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if b"@" in body else 422)
            self.end_headers()
            self.wfile.write(b'{"id": 7}')

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Crm) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        output = follow("docs/how-to/api-calls.md", api=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert output.endswith('{"line": 2, "result": {"id": 7}}\n')


def test_the_django_page(local, monkeypatch):
    shutil.copytree(REPOSITORY / "tests/django_shop", "shop")
    settings = Path("shop/settings.py")
    settings.write_text(settings.read_text().replace("tests.django_shop", "shop") + "del ROOT_URLCONF")
    monkeypatch.setenv("BRIDGE_DATABASE_URL", local.settings["database_url"])
    monkeypatch.setenv("SHOP_DATABASE_URL", "sqlite:///shop.sqlite")
    local.sql("CREATE TABLE contacts (email text)")
    numbers_file(3, "orders.csv")
    Path("contacts.csv").write_text("email\na@example.org\n")
    follow("docs/how-to/django.md")
    with Site("local", Path(), database_url=f"sqlite:///{Path.cwd()}/shop.sqlite") as shop:
        assert shop.numbers("shop_order") == [0, 1, 2]
    assert local.sql("SELECT * FROM contacts") == [("a@example.org",)]


def test_correcting_and_undoing():
    assert "tuesday-2.csv\n3 rows removed, and 2 restored" in follow("docs/how-to/corrections.md")
    with contextlib.closing(sqlite3.connect("bridge.sqlite")) as database:
        found = database.execute("SELECT amount, day FROM sales ORDER BY id").fetchall()
    assert found == [(10, "2026-01-05"), (20, "2026-01-05"), (30, "2026-01-06"), (400, "2026-01-06")]


def test_changes_snapshots_and_rules():
    assert "in the table: 1 inserted, 0 updated, 1 deleted" in follow("docs/how-to/changes.md")
    with contextlib.closing(sqlite3.connect("bridge.sqlite")) as database:
        assert database.execute("SELECT id, name FROM customers").fetchall() == [(2, "Bo"), (3, "Cyril")]
        assert database.execute("SELECT * FROM totals").fetchall() == [(2, 15), (3, 7)]


def test_another_database():
    numbers_file(3, "orders.csv")
    assert "warehouse.sqlite, with no import yet" in follow("docs/how-to/targets.md")
    with Site("local", Path(), database_url="sqlite:///warehouse.sqlite") as warehouse:
        assert warehouse.numbers("orders") == [0, 1, 2]


def test_duckdb_and_delta_lake():
    assert re.search(r"Decimal\('19\.750*'\).*\n[0-9a-f]{32}$", follow("docs/how-to/columnar.md"))


def test_the_pages_on_tables_and_vendors_files():
    follow("docs/reference/tables.md")
    follow("docs/how-to/vendor-files.md")
    with contextlib.closing(sqlite3.connect("bridge.sqlite")) as database:
        assert database.execute("SELECT * FROM prices").fetchall() == [("A-1", "12.50"), ("B-2", "7.25")]
        assert database.execute("SELECT day, rate FROM rates").fetchall() == [("2026-01-31", "0.0415")]
        assert database.execute("SELECT * FROM orders ORDER BY id").fetchall() == [
            (1, "ana@example.org", "north"),
            (2, "bo@example.org", "north"),
        ]


def test_the_options_page_is_current():
    assert (REPOSITORY / "docs/reference/options.md").read_text() == options_page(), "run make format"


def test_the_feeds_page():
    assert "orders-20260105.csv: loaded 1 row" in follow("docs/how-to/feeds.md")
    assert sorted(path.name for path in Path("done").iterdir()) == [
        "orders-20260105.csv",
        "orders-20260105.csv.done",
    ]


def test_a_feeds_week(local, monkeypatch):
    monkeypatch.setenv("BRIDGE_DATABASE_URL", local.settings["database_url"])
    output = follow("docs/how-to/a-week.md")
    assert output.count("exit status 1") == 3
    for said in ("--rename Mail=email", "rows that would be replaced: 3", "3 rows removed, and 3"):
        assert said in output
    rows = local.sql("SELECT id, day, email LIKE '%.org' FROM orders ORDER BY id")
    assert rows == [(n + 1, f"2026-01-0{5 + n // 3}", True) for n in range(15)]


def test_moving_from_a_loop(celery):
    celery.sql("CREATE TABLE contacts (email text)")
    write_orders(Path("orders.csv"), 4000)
    follow("docs/how-to/from-a-loop.md", celery)
    assert celery.sql("SELECT (SELECT count(*) FROM contacts), count(*) FROM orders") == [(8000, 4000)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], target


def test_the_index_lists_every_page():
    index = REPOSITORY / "docs/README.md"
    paths = [page.relative_to(index.parent) for page in PAGES[1:] if page != index]
    assert [path for path in paths if f"({path})" not in index.read_text()] == []
