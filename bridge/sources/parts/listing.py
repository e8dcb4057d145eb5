"""Which files make up an import of several."""

import contextlib
import fnmatch
import glob as globbing
import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bridge.core.errors import BridgeError, SourceError, UsageError
from bridge.core.redact import describe, redact
from bridge.sources.archives import EXTENSIONS, Member, listed
from bridge.sources.base import Source
from bridge.sources.locations import NotThere, locate, open_filesystem

# What Spark, Hadoop, desktops and editors leave beside the data. A name such as _1.csv is data.
_NO_DATA = re.compile(r"\..*|_[^.]*|.*\.crc|~\$.*|Thumbs\.db", re.DOTALL)
_ARCHIVE = re.compile(rf"(?:{'|'.join(map(re.escape, EXTENSIONS))})(?:\.gpg|\.pgp)?(?:$|\?)", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?[]")
_URL = re.compile(r"[\w:+.-]+://")
_Entry = tuple[str, bool, int | None]  # its name within the folder, whether it is a folder, and its size


@dataclass(frozen=True, repr=False)
class Files:
    """Get one from `files`."""

    paths: tuple[str, ...]
    glob: str | None = None
    marker: str | None = None  # the name of a file that only says that the others are complete


def files(*paths: str | os.PathLike[str], glob: str | None = None) -> Files:
    """Several files as one source. A path is a file, a URL or a folder, and never a pattern.

    `glob` picks the files of the folders, or of the archives. Otherwise it is a whole path or URL with
    wildcards.
    """
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(
                f"files() takes paths, not a {type(path).__name__}; for a list, write files(*paths)"
            )
    if glob is not None and not (isinstance(glob, str) and glob):
        raise UsageError(f"glob must be a pattern such as 'part-*.csv', not {glob!r}")
    if not paths and glob is None:
        raise UsageError("name at least one SOURCE, or give a pattern as glob (--glob)")
    return Files(tuple(map(os.fsdecode, paths)), glob)


@dataclass(frozen=True)
class Listing:
    sizes: dict[str, int | None]  # of each file, where that is known, in the order of their paths or URLs
    folders: list[str]  # those that were searched
    member_glob: str | None = None  # picks the files inside the archives that were named


def list_files(given: Files, access: Mapping[str, Any]) -> Listing:
    found: dict[str, int | None] = {}
    searches = []
    for path in given.paths:
        if _is_folder(path, access):
            searches.append((path, given.glob))
        else:
            found[_full_path(path)] = None
    names_archives = not searches and bool(found) and all(map(_ARCHIVE.search, found))
    if given.glob and not searches and not names_archives:
        before = _WILDCARD.split(given.glob)[0]
        folder = before[: before.rfind("/") + 1]
        searches.append((folder or ".", given.glob[len(folder) :]))
    searches = [(_full_path(folder), pattern) for folder, pattern in searches]
    for folder, pattern in searches:
        found |= _search(folder, pattern, given.marker, access)
    kept = sorted(path for path in found if is_data(path.rpartition("/")[2], given.marker))
    if not kept:
        raise SourceError("none of these files holds data: markers such as _SUCCESS are left out")
    sizes = {}
    for path in kept:
        sizes[path] = found[path] if is_url(path) else _local_size(path)
    member_pattern = given.glob if names_archives else None
    return Listing(sizes, [folder for folder, _ in searches], member_pattern)


def _full_path(path: str) -> str:
    if is_url(path):
        return path
    return _absolute(path)


def pick_members(members: list[Member], pattern: str | None, archive: Source) -> list[Member]:
    """A pattern with no slash matches a file's name in any folder of the archive."""
    data = [member for member in members if _is_data_path(member.path, None)]
    if not data:
        raise archive.refusal("it holds no file of data")
    if pattern is None:
        return data
    patterns = {pattern, pattern.replace("**/", "")}
    picked = []
    for member in data:
        name = member.path if "/" in pattern else member.filename
        if any(fnmatch.fnmatchcase(name, each) for each in patterns):
            picked.append(member)
    if not picked:
        raise archive.refusal(f"none of its files matches {pattern!r}; it holds {listed(data)}")
    return picked


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def is_data(name: str, marker: str | None = None) -> bool:
    return name != marker and not _NO_DATA.fullmatch(name)


def _is_data_path(path: str, marker: str | None) -> bool:
    *above, last = path.split("/")
    # Spark's _temporary holds unfinished attempts at the same rows.
    is_hidden = any(part.startswith(("_", ".")) and "=" not in part and part != ".." for part in above)
    return bool(last) and is_data(last, marker) and not is_hidden


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111  (links keep their names)


def _local_size(path: str) -> int | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):  # opening it will say why
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_size


def _is_folder(path: str, access: Mapping[str, Any]) -> bool:
    if not is_url(path):
        return bool(path) and os.path.isdir(_absolute(path))  # noqa: PTH112
    if is_web(path):
        return False
    with _bucket(path, access) as (system, inside):
        system.invalidate_cache()
        return path.endswith("/") or bool(system.isdir(inside))


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _search(
    folder: str, pattern: str | None, marker: str | None, access: Mapping[str, Any]
) -> dict[str, int | None]:
    if pattern and (pattern.startswith("/") or is_url(pattern)):
        raise UsageError("beside a folder, glob is a pattern within it, such as '*.csv'")
    if is_web(folder):
        raise UsageError("a web server cannot be asked which files it has; name each URL")
    if is_url(folder):
        entries = _in_bucket(folder, pattern or "*", access)
    else:
        entries = _on_disk(folder, pattern or "*")
    found = {}
    for name, is_folder, size in entries:
        if not _is_data_path(name, marker):
            continue
        if not is_folder:
            found[f"{folder.rstrip('/')}/{name}"] = size
        elif pattern is None:
            raise SourceError(
                f"{redact(folder)}: it holds the folder {name!r}; give glob (--glob) as '*' to leave folders "
                "out, or as '**' to load their files too"
            )
    if not found:
        cause = f"no file matches {pattern!r}" if pattern else "it holds no file of data"
        raise NotThere(f"{redact(folder)}: {cause}")
    return found


def _on_disk(folder: str, pattern: str) -> Iterator[_Entry]:
    for name in globbing.iglob(pattern, root_dir=folder, recursive=True):  # noqa: PTH207
        yield name, os.path.isdir(f"{folder}/{name}"), None  # noqa: PTH112


def _in_bucket(folder: str, pattern: str, access: Mapping[str, Any]) -> Iterator[_Entry]:
    with _bucket(folder, access) as (system, inside):
        inside = inside.rstrip("/")
        system.invalidate_cache()  # this process may have listed it before the last part came
        found = system.glob(f"{globbing.escape(inside)}/{pattern}", detail=True)
    for path, entry in found.items():
        yield path[len(inside) + 1 :], entry["type"] == "directory", entry.get("size")


@contextlib.contextmanager
def _bucket(url: str, access: Mapping[str, Any]) -> Iterator[tuple[Any, str]]:
    try:
        yield open_filesystem(url, access)
    except BridgeError:
        raise
    except ImportError:
        locate(url, access)  # which names the extra to install
        raise
    except Exception as error:  # each file system has errors of its own
        raise NotThere(f"{redact(url)}: it cannot be listed: {describe(error)}") from None
