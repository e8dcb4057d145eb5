"""Spells an import's options as the command that gives them."""

import dataclasses
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bridge.client.groups import OPTION_GROUPS
from bridge.core.options import flag_of

_FIELDS = {field.name: field for group in OPTION_GROUPS for field in dataclasses.fields(group)}


def run_command(path: str, options: Mapping[str, Any]) -> str:
    words = _run(path)
    for name, value in options.items():
        if value is not None and value != _FIELDS[name].default:
            words += _words(_FIELDS[name], value)
    return shlex.join(words)


def feed_command(path: str, feed: str, config: Path) -> str:
    return shlex.join([*_run(path), "--feed", feed, *config_flag(config)])


def config_flag(config: Path) -> list[str]:
    """Nothing for the settings file that a command finds by itself."""
    if config == Path(os.environ.get("BRIDGE_CONFIG") or "fanout.yaml").expanduser().absolute():
        return []
    return ["--config", str(config)]


def _run(path: str) -> list[str]:
    return ["fanout", "run", f"./{path}" if path.startswith("-") else path]


def _words(field: dataclasses.Field[Any], value: Any) -> list[str]:
    flag = str(flag_of(field))
    if value is True:
        return [flag]
    if value is False:
        return [f"--no-{flag.removeprefix('--')}"]
    if isinstance(value, dict):
        value = [f"{key}={'' if text is None else text}" for key, text in value.items()]
    if not isinstance(value, list):
        return _with_value(flag, str(value))
    if field.metadata["parse"] is dict or not value:  # its flag is repeated
        return [word for text in value for word in _with_value(flag, text)]
    return _with_value(flag, ",".join(value))


def _with_value(flag: str, text: str) -> list[str]:
    if text.startswith("-"):  # or it would be taken for a flag
        return [f"{flag}={text}"]
    return [flag, text]
