"""What `fanout preview` does for feeds: it takes a feed's settings, or prints a feed to begin from."""

import os
import re
from typing import Any

from bridge.cli.output import Output
from bridge.cli.preview import preview as preview_source
from bridge.cli.sources import source_of
from bridge.core.errors import UsageError
from bridge.core.settings import Settings
from bridge.sources.parts.listing import Files, is_url

_PARTS = {
    r"(?<!\d)(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d(?!\d)": r"{day:%Y\1%m\1%d}",
    r"\d+(?=[^\d.]*\.)": "{number}",
}


def preview(output: Output, feed: str | None, config: str | None, as_feed: bool, **options: Any) -> int:
    paths, glob, rows = options.pop("paths"), options.pop("glob"), options.pop("rows")
    if as_feed:
        if feed is not None or glob is not None or len(paths) != 1:
            raise UsageError("--as-feed takes one file, and neither --glob nor --feed")
        return _print_feed(output, paths[0], options)
    if feed is not None:
        from bridge.feeds.config import Config
        from bridge.feeds.single import FeedSource

        of_feed = FeedSource(source_of(paths, glob), Config(config).feed(feed), options)
        options = of_feed.options
        if isinstance(of_feed.source, str):
            paths = [of_feed.source]
        elif isinstance(of_feed.source, Files):
            paths, glob = list(of_feed.source.paths), of_feed.source.glob
    return preview_source(output, paths, glob, rows, **options)


def _print_feed(output: Output, path: str, options: dict[str, Any]) -> int:
    import yaml

    from bridge.client.request import make_request
    from bridge.feeds.keys import declared_keys

    make_request(**options)  # a wrong option is refused now
    options |= _settled_by(path, options)
    folder, _, filename = path.rpartition("/")
    if is_url(path):
        folder = re.sub(r"(://[^/:@]*):[^/]*@", r"\1:${SOURCE_PASSWORD}@", folder)
    else:
        folder = os.path.dirname(path) or "."  # noqa: PTH120
    keys = {"source": folder, "files": _pattern_for(filename)}
    for name, value in options.items():
        # The servers' settings may hold passwords.
        if value is not None and declared_keys()[name].group is not Settings and name != "force":
            keys[name] = value
    name = re.sub(r"[^A-Za-z0-9]+", "_", options["table"] or "").strip("_") or "files"
    settings = {"feeds": {name: keys}}
    output.result(settings, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).rstrip())
    return 0


class _KeptOutput(Output):
    def result(self, value: Any, text: str) -> None:
        self.value = value


def _settled_by(path: str, options: dict[str, Any]) -> dict[str, Any]:
    """How this file spells its dates and numbers. A later file may not tell."""
    if options["table"] is None or options["transform"] is not None:
        return {}
    output = _KeptOutput(as_json=False)
    preview_source(output, [path], None, 0, **options | {"table": None})
    columns = output.value["decisions"]["table_columns"].values()
    settled = {}
    for name in ("date_order", "decimal"):
        ways = {column[name] for column in columns if name in column}
        if len(ways) == 1:
            settled[name] = ways.pop()
    return settled


def _pattern_for(filename: str) -> str:
    """Its last date becomes a part, or else its last number."""
    filename = re.sub(r"[{}*]", "?", filename)
    for regex, part in _PARTS.items():
        found = list(re.finditer(regex, filename))
        if found:
            last = found[-1]
            return filename[: last.start()] + last.expand(part) + filename[last.end() :]
    return filename
