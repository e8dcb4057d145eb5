"""Feeds and their files as people read them."""

import dataclasses
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bridge.cli.output import table
from bridge.client.commands import config_flag, feed_command
from bridge.core.redact import redact
from bridge.core.times import show_moment
from bridge.feeds.config import Config
from bridge.feeds.places import server_of
from bridge.feeds.results import PollResult
from bridge.feeds.state import FeedFile, FeedState
from bridge.sources.locations import is_sftp

_FILES_SHOWN = 10


def poll_line(result: PollResult, config: Config) -> str:
    """With the commands that deal with a broken file."""
    if result.file is None or not result.failed or result.outcome == "error":
        return str(result)
    by_hand = feed_command(_path_to(config, result.feed, result.file), result.feed, config.path)
    if result.outcome == "skipped":
        return f"{result}\n  to apply it all the same, run `{by_hand}`"
    poll = shlex.join(["fanout", "poll", result.feed, *config_flag(config.path)])
    ways = [
        f"mend the file, or the feed's keys in {config.path.name}, and poll again",
        f"or mend something else, and run `{poll} --try-again`",
        f"or load only this file, by adding flags to `{by_hand}`",
        f"or leave it out with `{poll} --give-up={shlex.quote(result.file)}`",
    ]
    return "\n  ".join([str(result), *ways])


def _path_to(config: Config, feed: str, file: str) -> str:
    """With no login, which `--feed` adds."""
    folder = config.feed(feed).options.source.rstrip("/")
    if is_sftp(folder):
        folder = "/".join([server_of(folder), *folder.split("/")[3:]])
    return f"{redact(folder)}/{file}".removeprefix(f"{Path.cwd()}/")


def listing(feeds: list[tuple[FeedState, list[FeedFile]]], *, every_file: bool = False) -> str:
    heading = ["FEED", "STATE", "LAST SUCCESS", "NEXT DUE", "LAST POLL", "WAITING", "BROKEN", "DESTINATION"]
    heading_line, *feed_lines = table([heading, *(_row(feed) for feed, _ in feeds)]).split("\n")
    lines = [heading_line]
    for line, (feed, files) in zip(feed_lines, feeds, strict=True):
        lines.append(line)
        if feed.error:
            lines.append(f"  error: {feed.error}")
        shown = files if every_file else files[:_FILES_SHOWN]
        lines += map(_file_line, shown)
        if len(shown) < len(files):
            lines.append(f"  and {len(files) - len(shown):,} more: see `fanout status --feed {feed.name}`")
    return "\n".join(lines)


def as_dict(feed: FeedState, files: list[FeedFile]) -> dict[str, Any]:
    found = _with_iso_times(dataclasses.asdict(feed))
    found["counts"] = found["files"]
    found["files"] = [_with_iso_times(dataclasses.asdict(file)) for file in files]
    return found


def _row(feed: FeedState) -> list[str]:
    troubles = {"overdue": feed.overdue, "broken": feed.files["broken"], "error": feed.error}
    state = ", ".join(word for word, applies in troubles.items() if applies) or "ok"
    times = [
        show_moment(time) if time else "-"
        for time in (feed.last_success_at, feed.next_due_at, feed.last_poll_at)
    ]
    counts = [f"{feed.files[state]:,}" for state in ("waiting", "broken")]
    return [feed.name, state, *times, *counts, " ".join(feed.destination.split())]


def _file_line(file: FeedFile) -> str:
    line = f"  {file.name}: {file.state.replace('_', ' ')}"
    if file.import_id and file.state != "waiting":
        line += f" (import {file.import_id})"
    if file.reason:
        line += f": {file.reason}"
    return line


def _with_iso_times(values: dict[str, Any]) -> dict[str, Any]:
    for name, value in values.items():
        if name.endswith("_at") and value is not None:
            values[name] = datetime.fromtimestamp(value, UTC).isoformat()
    return values
