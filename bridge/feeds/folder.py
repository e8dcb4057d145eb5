"""A feed's folder, on this machine or behind a URL."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping
from typing import IO, Any

from fsspec.implementations.local import LocalFileSystem

from bridge.core.errors import BridgeError, ServiceError
from bridge.core.redact import ESCAPING_ADVICE, describe, may_hide_password, redact
from bridge.sources.locations import locate, open_filesystem
from bridge.sources.versions import Entry, entry_of, plain_entry

_BLOCK_BYTES = 2**20


# Its name, its entry or None for a folder, and whether it is a link.
_Child = tuple[str, Entry | None, bool]


class Folder:
    """Paths are relative to it. Whatever its file system raises becomes a `ServiceError`."""

    def __init__(self, url: str, storage_options: Mapping[str, Any]) -> None:
        self.url = url.rstrip("/")
        self.name = redact(self.url)
        self.storage_options = storage_options
        with self.translated_errors("it cannot be reached"):
            self.files, root = open_filesystem(url, storage_options)
        self._root = root.rstrip("/")
        self.is_bucket: bool = self.files.async_impl  # it has no folders, and a file is there whole or not

    def close(self) -> None:
        with contextlib.suppress(AttributeError):
            self.files.disconnect()

    def url_of(self, path: str) -> str:
        return f"{self.url}/{path}"

    def inside(self, path: str) -> str:
        return f"{self._root}/{path}"

    def list(self, depth: int | None, leave_out: str | None = None) -> dict[str, Entry]:
        """Its files, down to `depth` levels, but for those in the folder `leave_out`."""
        with self.translated_errors("it cannot be listed"):
            self.files.invalidate_cache()
            if self.is_bucket:
                start = len(self._root) + 1
                entries = {info["name"][start:]: entry_of(info) for info in self._list_bucket(depth)}
            else:
                entries = self._walk("", depth, leave_out)
        if leave_out is None:
            return entries
        return {path: entry for path, entry in entries.items() if not path.startswith(f"{leave_out}/")}

    def look(self, path: str) -> Entry | None:
        """The file as it is now, if it is there."""
        with self.translated_errors(f"{path} cannot be looked at"):
            self.files.invalidate_cache()
            try:
                return entry_of(self.files.info(self.inside(path)))
            except FileNotFoundError:
                return None

    def has_version(self, path: str, version: str) -> bool:
        entry = self.look(path)
        return entry is not None and entry.version == version

    def open(self, path: str) -> IO[bytes]:
        file: IO[bytes] = self.files.open(self.inside(path), "rb")
        return file

    def rename(self, old: str, new: str) -> None:
        """Both are whole paths of its file system."""
        if self.is_bucket:
            self.files.cp_file(old, new)
            self.files.rm_file(old)
        elif isinstance(self.files, LocalFileSystem):
            os.rename(old, new)  # noqa: PTH104  (fsspec's would copy to another disk, in plain sight)
        else:
            self.files.mv(old, new)

    def hash(self, path: str, algorithm: str) -> str:
        hashed = hashlib.new(algorithm, usedforsecurity=False)
        with self.translated_errors(f"{path} cannot be read"), self.open(path) as file:
            while block := file.read(_BLOCK_BYTES):
                hashed.update(block)
        return hashed.hexdigest()

    @contextlib.contextmanager
    def translated_errors(self, what: str) -> Iterator[None]:
        try:
            yield
        except BridgeError:
            raise
        except ImportError:
            locate(self.url, self.storage_options)  # which names the extra to install
            raise
        except Exception as error:  # each file system has errors of its own
            cause = getattr(error, "strerror", None) or describe(error)
            if may_hide_password(self.url):
                cause = ESCAPING_ADVICE
            raise ServiceError(f"{self.name}: {what}: {cause}") from None

    def _walk(self, prefix: str, depth: int | None, leave_out: str | None) -> dict[str, Entry]:
        """fsspec's own walk takes a folder that it cannot read for an empty one."""
        folder = self.inside(prefix).rstrip("/") or "/"
        is_local = isinstance(self.files, LocalFileSystem)
        found = {}
        for name, entry, is_link in _children_on_disk(folder) if is_local else self._children(folder):
            if entry is not None:
                found[prefix + name] = entry
            elif depth != 1 and prefix + name != leave_out:
                may_loop = is_link and depth is None
                if not (may_loop or name.startswith(".") or name == "lost+found"):
                    found |= self._walk(f"{prefix}{name}/", depth and depth - 1, leave_out)
        return found

    def _children(self, folder: str) -> Iterator[_Child]:
        for info in self.files.ls(folder, detail=True):
            name = info["name"].rstrip("/").rpartition("/")[2]
            is_link = info["type"] == "link" or bool(info.get("islink"))
            if is_link:
                try:
                    info = self.files.info(info["name"])
                except FileNotFoundError:
                    continue
            if info["type"] == "file":
                yield name, entry_of(info), is_link
            elif info["type"] == "directory":
                yield name, None, is_link

    def _list_bucket(self, depth: int | None) -> Iterator[dict[str, Any]]:
        try:
            if depth == 1:
                found = self.files.ls(self._root, detail=True)
            else:
                found = self.files.find(self._root, detail=True).values()
        except FileNotFoundError:
            found = []
        if not found:
            # An empty prefix is fine, and a missing bucket is not.
            self.files.ls(self._root.partition("/")[0])
        return (info for info in found if info["type"] == "file")


def _children_on_disk(folder: str) -> Iterator[_Child]:
    """Several times as quick as fsspec's listing."""
    with os.scandir(folder) as children:
        for child in children:
            if child.is_dir():
                yield child.name, None, child.is_symlink()
            elif child.is_file():
                try:
                    status = child.stat()
                except FileNotFoundError:
                    continue
                yield child.name, plain_entry(status.st_size, status.st_mtime), False
