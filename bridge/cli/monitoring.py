"""The commands for whoever is on call: `status`, `metrics` and `ui`."""

import contextlib
import logging
import os
import socket
from typing import Any

from prometheus_client.core import Metric

from bridge.cli import feed_reports, manage
from bridge.cli.output import Output
from bridge.core.errors import UsageError, missing_extra
from bridge.core.options import take
from bridge.core.settings import Settings
from bridge.feeds import state
from bridge.feeds.config import Config
from bridge.feeds.feed import Feed
from bridge.feeds.locating import find_config
from bridge.ledger.ledger import Ledger
from bridge.web.metrics import Metrics

_NEEDING_ATTENTION = ("waiting", "loading", "broken", "skipped")


def status(output: Output, feeds: bool, feed: str | None, config: str | None, **options: Any) -> int:
    """The feeds come first, where there are any. `--json` alone gives only the list of imports."""
    chooses_imports = any(options[name] for name in ("import_id", "table", "state", "since"))
    if chooses_imports:
        if feeds:
            raise UsageError(
                "--feeds shows no imports, so it goes without an ID, --table, --state and --since"
            )
        return manage.status(output, **options)
    ledger = Ledger(Settings.load(**take(Settings, dict(options))))
    declared = _declared_feeds(config, ledger)
    if feed is not None:
        found = [(state.feed_state(ledger, feed, declared), state.feed_files(ledger, feed))]
    else:
        states = state.feed_states(ledger, declared)
        found = [(each, state.feed_files(ledger, each.name, _NEEDING_ATTENTION)) for each in states]
    if feeds or feed:
        text = "there are no feeds"
        if found:
            text = feed_reports.listing(found, every_file=bool(feed))
        output.result([feed_reports.as_dict(*pair) for pair in found], text)
        return 0
    if found and not output.as_json:
        output.result(None, feed_reports.listing(found) + "\n")
    return manage.status(output, **options)


def _declared_feeds(config: str | None, ledger: Ledger) -> list[Feed]:
    """Those of the settings file that use this ledger, so that one which nothing polls shows as overdue."""
    if find_config(config) is None:
        return []
    settings_file = Config(config)
    found = []
    for name in settings_file.names:
        with contextlib.suppress(UsageError):  # a poll says what is wrong with it
            feed = settings_file.feed(name)
            if (
                Settings.load(**take(Settings, dict(feed.import_options))).database_url
                == ledger.settings.database_url
            ):
                found.append(feed)
    return found


def metrics(output: Output, config: str | None, **settings: Any) -> int:
    ledger = Ledger(Settings.load(**settings))
    found = Metrics(ledger, _declared_feeds(config, ledger))
    if output.as_json:
        output.result({family.name: _samples(family) for family in found.collect()}, "")
    else:
        output.result(None, found.text().decode().rstrip("\n"))
    return 0


def _samples(family: Metric) -> list[dict[str, Any]]:
    return [{**sample.labels, "value": sample.value} for sample in family.samples]


def ui(
    output: Output,
    host: str,
    port: int,
    token: str | None,
    viewer_token: str | None,
    allow_host: list[str],
    **settings: Any,
) -> int:
    try:
        import uvicorn

        from bridge.web.standalone import create_gated_app
        from bridge.web.tokens import Gate
    except ModuleNotFoundError as error:
        raise missing_extra("fanout ui", "ui") from error

    token = token or os.environ.get("BRIDGE_UI_TOKEN")
    gate = Gate(host, allow_host, token, viewer_token or os.environ.get("BRIDGE_UI_VIEWER_TOKEN"))
    app = create_gated_app(Settings.load(**settings), gate)
    logging.getLogger("bridge").setLevel(logging.INFO)  # who pressed what
    with _listen(host, port) as listener:
        url = _url_of(host, listener.getsockname()[1])
        output.result({"url": url}, f"the pages are at {url}")
        config = uvicorn.Config(
            app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=5
        )
        uvicorn.Server(config).run([listener])
    return 0


def _url_of(host: str, port: int) -> str:
    if ":" in host:
        return f"http://[{host}]:{port}/"
    return f"http://{host}:{port}/"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot listen on port {port}: {cause}; choose another --port or --host") from None
    # Connections inherit it. Without it, a page waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
