import contextlib
import html
import re
import socket
import threading
import time
from datetime import date, timedelta
from pathlib import Path

import httpx
import pytest
import uvicorn

from bridge.coordination.dispatching import Dispatcher
from bridge.core.settings import Settings
from bridge.ledger import queries
from bridge.ledger.ledger import Ledger
from bridge.web import create_app
from devstack.process import HOST
from tests.by_hand import ByHandSite


@pytest.fixture
def serve():
    """Gives a client of an app that runs in a thread."""
    with contextlib.ExitStack() as stack:

        def client_of(app):
            listener = stack.enter_context(socket.create_server((HOST, 0)))
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
            thread = threading.Thread(target=server.run, args=([listener],))
            url = f"http://{HOST}:{listener.getsockname()[1]}"
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            client = httpx.Client(
                base_url=url, headers={"Origin": url}, trust_env=False, verify=False, timeout=90
            )
            return stack.enter_context(client)

        yield client_of


class Shop(ByHandSite):
    """A table of orders, and its pages."""

    def __init__(self, folder, url, serve):
        super().__init__(folder, url)
        self.sql("CREATE TABLE orders (id integer, day date)")
        self.ledger = Ledger(Settings.load(**self.settings))
        app = create_app(database_url=url, may_change=lambda request: "viewer" not in request.headers)
        self.pages = serve(app)
        self.pages.follow_redirects = True
        self._today = date(*time.gmtime()[:3])

    def day(self, ago):
        return str(self._today - timedelta(ago))

    def load(self, name, ids, header="id", **options):
        Path(name).write_text("".join(f"{line}\n" for line in [header, *ids]))
        return self.run(name, **{"table": "orders", **options})

    def replace(self, day, name, ids, **options):
        return self.load(name, ids, mode="replace", where={"day": day}, **options)

    def work_off_uploads(self):
        for import_id in queries.unfinished_on(self.ledger, self._backend.name, self._backend.route):
            Dispatcher(self.ledger, self._backend).heal(import_id)
        self.work()

    def text(self, page):
        if isinstance(page, str):
            page = self.pages.get(page).raise_for_status()
        return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.text)).split())

    def days_shown(self):
        """The state and rows of each day that has an import."""
        found = re.findall(r"(\d{4}-\d\d-\d\d) ([a-z]+) (\d+) (?!No import)", self.text("/tables/orders"))
        return {day: (state, int(rows)) for day, state, rows in found}

    def days_held(self):
        counts = self.sql("SELECT day, count(*) FROM orders GROUP BY day")
        return {str(day): ("loaded", count) for day, count in counts}


@pytest.fixture
def shop(tmp_path, sqlite_url, serve):
    with Shop(tmp_path, sqlite_url, serve) as site:
        yield site


@pytest.fixture
def shop_on_each_database(tmp_path, database_url, serve):
    with Shop(tmp_path, database_url, serve) as site:
        yield site
