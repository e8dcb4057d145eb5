"""Reads the feeds of `fanout.yaml`, and refuses a wrong key or value with its line."""

import contextlib
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import yaml

from bridge.client.groups import OPTION_GROUPS
from bridge.coordination.backend import backend_names
from bridge.core.errors import UsageError
from bridge.core.options import take
from bridge.core.settings import DEFAULT_DATABASE_FILE, Settings
from bridge.destinations.options import TableOptions
from bridge.feeds.document import VARIABLE, Document, Entries, UnsetVariable, suggestion
from bridge.feeds.feed import Feed
from bridge.feeds.keys import FEED_NAME, declared_keys
from bridge.feeds.locating import require_config
from bridge.feeds.patterns import placeholders_in
from bridge.sources.parts.listing import is_url

_FOLDERS = ("source", "archive", "store_url")
_DATABASES = ("database_url", "target")
_FILES_OF_STORAGE = ("key_filename", "known_hosts")
_KEPT_IN_THE_LEDGER = ("params", "constants", "where", "idempotency_key")
_SECRET = re.compile("passw|secret|token|api_?key|private", re.IGNORECASE)


class Config:
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        fallbacks: Mapping[str, Any] | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        """`path` defaults to BRIDGE_CONFIG, and then to `fanout.yaml` in the working folder.

        `fallbacks` are for the keys that the file leaves out, and `overrides` win over the file.
        """
        self._fallbacks = _without_nones(fallbacks or {})
        self._overrides = _without_nones(overrides or {})
        self.path = require_config(path)
        self._document = Document(self.path)
        top = self._document.entries(self._document.root, "the file's top level", ("defaults", "feeds"))
        nodes = {name: node for name, (_, node) in top.items()}
        self._defaults = self._document.entries(nodes.get("defaults"), "defaults", declared_keys())
        self._feeds = self._document.entries(nodes.get("feeds"), "feeds")
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))  # for functions beside the file

    def reload(self) -> "Config":
        return Config(self.path, fallbacks=self._fallbacks, overrides=self._overrides)

    @property
    def names(self) -> list[str]:
        return list(self._feeds)

    def choose(self, names: Iterable[str] = ()) -> list[str]:
        """Those named, or all, once every feed of the file has been checked."""
        if not self._feeds:
            raise UsageError(f"{self.path} has no feed; `fanout preview FILE --table T --as-feed` prints one")
        for name in self._feeds:
            with contextlib.suppress(UnsetVariable):  # that feed's own trouble, once it runs
                self.feed(name)
        chosen = list(dict.fromkeys(names)) or self.names
        for name in chosen:
            self._require_feed(name)
        return chosen

    def server_settings(self, feed: str | None = None, but: Collection[str] = ()) -> dict[str, Any]:
        """Those of one feed, or those under `defaults`. No other key is read, so none needs its variable."""
        entries = self._defaults
        if feed is not None:
            self._require_feed(feed)
            entries = self._entries_of(feed)
        keys = declared_keys()
        values = {}
        for name, (_, node) in entries.items():
            if keys[name].group is Settings and name not in but:
                values[name] = self._document.value(name, keys[name], node)
        return {name: value for name, value in self._completed(values).items() if name not in but}

    def feed(self, name: str) -> Feed:
        """Raises `UnsetVariable` if that is all that is wrong with it."""
        self._require_feed(name)
        values, unset = {}, None
        for key, (line, node) in self._entries_of(name).items():
            if key in self._overrides:
                continue
            if key in _KEPT_IN_THE_LEDGER:
                self._refuse_secrets(key, line, node)
            try:
                values[key] = self._document.value(key, declared_keys()[key], node)
            except UnsetVariable as error:
                unset = error
        if unset is not None:
            raise unset
        with self.locating_errors(name):
            feed = Feed(name, self.path, self._completed(values))
            _check_import_options(feed)
        return feed

    @contextlib.contextmanager
    def locating_errors(self, name: str) -> Iterator[None]:
        """Give an error about a feed's option the line of that option."""
        try:
            yield
        except UsageError as error:
            raise self._located(error, name) from None

    def _require_feed(self, name: str) -> None:
        if name not in self._feeds:
            advice = suggestion(name, self._feeds) or f"; it has {', '.join(self._feeds) or 'none'}"
            raise UsageError(f"there is no feed {name!r} in {self.path}{advice}")
        if not re.fullmatch(FEED_NAME, name):
            line, _ = self._feeds[name]
            raise self._document.error(line, f"{name!r} cannot name a feed: use letters, digits, _, . and -")

    def _entries_of(self, feed: str) -> Entries:
        keys = declared_keys()
        own = self._document.entries(self._feeds[feed][1], f"the feed {feed!r}", keys)
        defaults = self._defaults
        if "table" not in own and "table" not in defaults:
            # A handler's feed shares `defaults` with the tables' feeds.
            defaults = {
                name: entry
                for name, entry in defaults.items()
                if keys[name].group is not TableOptions or name == "timezone"
            }
        return defaults | own

    def _refuse_secrets(self, key: str, line: int, node: yaml.Node) -> None:
        for variable in VARIABLE.findall(yaml.serialize(node)):
            if _SECRET.search(variable):
                advice = f"have your function read {variable} from its environment"
                raise self._document.error(
                    line, f"{key} is kept in the ledger, so it takes no secret; {advice}"
                )

    def _completed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """With whole paths, the default ledger beside the file, and the fallbacks and overrides."""
        values = _without_nones(given)
        if not (os.environ.get("BRIDGE_DATABASE_URL") or "database_url" in self._fallbacks):
            values.setdefault("database_url", f"sqlite:///{DEFAULT_DATABASE_FILE}")
        for key in values.keys() & _FOLDERS:
            is_in_connection = key != "store_url" and "conn_id" in values
            if values[key] and not is_url(values[key]) and not is_in_connection:
                values[key] = self._beside(values[key])
        for key in values.keys() & _DATABASES:
            relative = re.fullmatch(r"((?:sqlite|duckdb)[\w+]*:///)([^/:].*)", values[key])
            if relative:
                values[key] = relative[1] + self._beside(relative[2])
        storage = values.get("storage_options", {})
        for key in storage.keys() & _FILES_OF_STORAGE:
            storage[key] = self._beside(str(storage[key]))
        return self._fallbacks | values | self._overrides

    def _beside(self, path: str) -> str:
        return os.path.normpath(self.path.parent / os.path.expanduser(path))  # noqa: PTH111

    def _located(self, error: UsageError, feed: str) -> UsageError:
        """An option's message begins with its name, and lists the values that it can have."""
        entries = self._entries_of(feed)
        words = re.findall(r"\w+", str(error))
        for word in words:
            if word in entries:
                line, node = entries[word]
                advice = ""
                lists_values = " such as " not in str(error)
                if lists_values and str(error).endswith(f"not {node.value!r}"):
                    advice = suggestion(node.value, words[3:])
                return self._document.error(line, f"{error}{advice}")
        return self._document.error(self._feeds[feed][0], str(error))


def _without_nones(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _check_import_options(feed: Feed) -> None:
    """All that needs no file, server or import of the user's code."""
    keys, options = declared_keys(), dict(feed.import_options)
    functions = [name for name in options if keys[name].names_a_function]
    for name in functions:
        if not re.fullmatch(r"[\w.]+:[\w.]+", options[name]):
            raise UsageError(f"{name} must name a function as MODULE:NAME, not {options[name]!r}")
    if not ("table" in options or functions or os.environ.get("BRIDGE_HANDLER")):
        raise UsageError("say where the rows go: give a table or a handler")
    if "backend" in options and options["backend"] not in backend_names():
        raise UsageError(f"backend must be one of {', '.join(backend_names())}, not {options['backend']!r}")
    for name in functions:
        del options[name]
    if placeholders_in(options.get("expect_rows")):
        del options["expect_rows"]
    for group in OPTION_GROUPS:
        group(**take(group, options))
