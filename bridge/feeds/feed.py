"""One feed: where its files come from, and the options that each is imported with."""

import posixpath
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from bridge import modes
from bridge.core.errors import UsageError
from bridge.core.identity import digest
from bridge.core.options import take
from bridge.core.redact import redact
from bridge.core.settings import Settings
from bridge.feeds.due import Schedule
from bridge.feeds.keys import declared_keys
from bridge.feeds.naming import Naming
from bridge.feeds.options import FeedOptions
from bridge.feeds.patterns import fill

# The sender chooses a file's name, so its parts never reach a function's name or a server's address.
TAKES_PARTS = ("table", "where", "constants", "params", "idempotency_key", "expect_rows", "sheet")


class Feed:
    def __init__(self, name: str, config: Path, values: Mapping[str, Any]) -> None:
        self.name = name
        self.config = config
        self.import_options = dict(values)
        self.options = FeedOptions(**take(FeedOptions, self.import_options))
        self.naming = Naming(self.options)
        self.timezone: str | None = values.get("timezone")
        if self.options.due is not None:
            Schedule(self.options.due, self.timezone)
        mode = values.get("mode")
        self.order_matters = mode in modes.NAMES and modes.named(mode).effect.overwrites
        if "table" in values:
            self.import_options.setdefault("atomic", True)  # so that a mended file can simply load again
        else:
            self.import_options.pop("timezone", None)  # it is there for `due`; only a table takes it
        self._check()

    @property
    def destination(self) -> str:
        options = self.import_options
        if "table" in options:
            return "table " + ".".join(options[key] for key in ("schema", "table") if key in options)
        return f"handler {options.get('handler') or options.get('each_row', '')}".strip()

    @property
    def description(self) -> dict[str, Any]:
        """What the ledger keeps of its settings."""
        return {
            "source": f"{redact(self.options.source).rstrip('/')}/{self.options.files}",
            "destination": self.destination,
            "due": self.options.due,
            "timezone": self.timezone,
        }

    @cached_property
    def settings_digest(self) -> str:
        """Changes when a broken file is worth another try. No secret goes into it."""
        keys = declared_keys()
        shown = {
            name: redact(repr(value))
            for name, value in self.import_options.items()
            if keys[name].group is not Settings and name != "storage_options"
        }
        return digest(shown, self.options.files, self.options.if_changed)

    def options_for(self, name: str, parts: Mapping[str, str], without: Iterable[str] = ()) -> dict[str, Any]:
        """The keywords of `schedule_tasks` for one file."""
        options = {key: value for key, value in self.import_options.items() if key not in without}
        for key in options.keys() & TAKES_PARTS:
            options[key] = fill(options[key], {**parts, "file": posixpath.basename(name)})
        return options

    def slice_of(self, name: str, parts: Mapping[str, str]) -> str:
        """Equal for two files whose rows go to the same place."""
        place = [self.import_options.get("table"), self.import_options.get("where")]
        return repr(fill(place, {**parts, "file": posixpath.basename(name)}))

    def _check(self) -> None:
        options = self.import_options
        if options.get("force"):
            raise UsageError("force would load a file again after a crash; give it to `fanout run` instead")
        if self.options.if_changed == "replace" and not self.order_matters:
            raise UsageError("if_changed can be 'replace' only with a mode that replaces rows; use 'load'")
        known = list(self.naming.shared_parts)
        if not self.naming.groups_files:
            known.append("file")
        for key in TAKES_PARTS:
            self.naming.check_placeholders(key, options.get(key), known)
