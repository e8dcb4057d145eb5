"""Copies a folder between two fsspec file systems.

File by file, since Airflow's own copy misplaces subfolders between stores, and reads `[1]` as a pattern.
"""

import contextlib
import posixpath
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bridge.core.errors import SourceError

_FILES_AT_ONCE = 4
_BLOCK_BYTES = 8 * 2**20
_MOST_BLOCKS = 9000  # S3 takes an object in at most 10,000 parts


def copy_folder(source_files: Any, source: str, target_files: Any, target: str) -> dict[str, int]:
    sizes = {
        path: details["size"]
        for path, details in _listing(source_files, source).items()
        if details["type"] != "directory" and not path.endswith("/")
    }
    for path in sizes:
        if not f"{path}/".startswith(f"{source}/") or ".." in path.removeprefix(source).split("/"):
            raise SourceError(f"the object {path!r} would not stay in the folder {target}")

    making_folders = threading.Lock()  # on SFTP, the second of two that make one folder fails

    def copy(path: str) -> None:
        destination = target + path.removeprefix(source)
        if not target_files.async_impl:  # an object store has no folders, and would make a bucket
            with making_folders:
                target_files.makedirs(posixpath.dirname(destination), exist_ok=True)
        block = max(_BLOCK_BYTES, sizes[path] // _MOST_BLOCKS)
        with source_files.open(path, "rb", block_size=block) as reader:
            try:
                with target_files.open(destination, "wb", block_size=block) as writer:
                    shutil.copyfileobj(reader, writer, _BLOCK_BYTES)
            except BaseException:
                # Closing has published what was written so far, which must not pass for a backup.
                with contextlib.suppress(Exception):
                    target_files.rm_file(destination)
                raise

    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        list(pool.map(copy, sizes))
    return {"files": len(sizes), "bytes": sum(sizes.values())}


def _listing(files: Any, folder: str) -> dict[str, Any]:
    if files.async_impl:  # an object store, which lists a whole prefix at once
        return dict(files.find(folder, detail=True))
    # Elsewhere `find` takes a folder that it cannot read for an empty one.
    found: dict[str, Any] = {}
    ahead = [folder]
    while ahead:
        with contextlib.suppress(FileNotFoundError):
            for details in files.ls(ahead.pop(), detail=True):
                if details["type"] == "directory" and details["name"] not in found:
                    ahead.append(details["name"])
                found[details["name"]] = details
    return found
