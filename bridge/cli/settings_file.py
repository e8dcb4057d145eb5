"""Lets every command find the servers that the settings file names."""

import os
from typing import Any

from bridge.feeds.locating import find_config

# The commands that do more with `--config` and `--feed` than find the servers.
_TAKE_CONFIG = ("run", "preview", "poll", "status", "metrics")
_TAKE_FEED = ("run", "preview", "poll", "status")


def with_settings_file(command: str, given: dict[str, Any]) -> dict[str, Any]:
    """The command's options. A flag wins over the file, and the file over a variable."""
    config, feed = given["config"], given["feed"]
    if command == "poll" or (command in ("run", "preview") and feed is not None):
        return given  # it reads all of a feed's settings itself
    options = dict(given)
    if command not in _TAKE_CONFIG:
        del options["config"]
    if command not in _TAKE_FEED:
        del options["feed"]
    if command == "worker" and config is not None:
        os.environ["BRIDGE_CONFIG"] = config  # for the task `bridge.poll`
    # The ledger alone can tell the status of a feed.
    if find_config(config) is None and (feed is None or command == "status"):
        return options
    from bridge.feeds.config import Config

    flags = [name for name, value in options.items() if value is not None]
    for name, value in Config(config).server_settings(feed, but=flags).items():
        if name in options:
            options[name] = value
    return options
