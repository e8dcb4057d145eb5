"""What a file system says about a file that tells one version of it from the next."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

# What the file systems call a file's time, and what changes with its content.
_TIMES = ("mtime", "LastModified", "last_modified", "updated", "created")
_TAGS = ("ETag", "etag", "generation")


class Entry(NamedTuple):
    version: str  # changes when the file does
    modified_at: float | None


def plain_entry(size: int, modified_at: float | None) -> Entry:
    return Entry(f"{size} {modified_at}", modified_at)


def entry_of(info: Mapping[str, Any]) -> Entry:
    """`info` is fsspec's."""
    modified = _first_of(info, _TIMES)
    if isinstance(modified, str):
        modified = datetime.fromisoformat(modified)
    if isinstance(modified, datetime):
        modified = modified.timestamp()
    tag = _first_of(info, _TAGS)
    if tag is None:
        return plain_entry(info["size"], modified)
    # A bucket gives a listed file's time to the millisecond, and that of one file to the second.
    return Entry(f"{info['size']} {int(modified or 0)} {tag}", modified)


def _first_of(info: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    for name in names:
        if name in info:
            return info[name]
    return None
