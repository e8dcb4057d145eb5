"""Where a file is: on this machine, or behind a URL."""

import abc
import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from bridge.core.errors import BridgeError, SourceError, UsageError, missing_extra
from bridge.core.redact import ESCAPING_ADVICE, describe, may_hide_password, redact, secrets_in
from bridge.sources.versions import Entry, entry_of, plain_entry

_URL = re.compile(r"(?:\w+::)*([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_EXTRAS = {"http": "http", "https": "http", "s3": "s3", "s3a": "s3", "sftp": "sftp", "ssh": "sftp"}
# What a source's name leaves out. Names go into stored digests, so this must never change.
_LOGIN = re.compile(r"(?<=://)(?:[^/?#]*@|[^/:@]*:(?!\d+/)[^?]*@)")


class NotThere(SourceError):
    """The file is missing or its server is away, which waiting may mend."""


class CutShort(SourceError):
    """Its disk or server failed while the file was read, so another try may succeed."""


class Tally:
    """Bytes unpacked so far."""

    size = 0


class Location(abc.ABC):
    name: str  # safe to show
    filename: str
    is_cheap_to_open = False
    tally: Tally | None = None  # the files of an archive share one, since the limit is for them all
    may_arrive_unpacked = False  # HTTP can undo a file's compression on the way
    content_encodings: Sequence[str] = ()  # or add some, which is known once it is open

    @abc.abstractmethod
    def open(self) -> contextlib.AbstractContextManager[IO[bytes]]: ...

    def probe(self) -> Entry | None:
        """Its version, if it may be seen half written. Raises `NotThere`, if only opening would tell."""
        return None

    def explain(self, error: BaseException) -> str:
        return error.strerror if isinstance(error, OSError) and error.strerror else describe(error)


def locate(text: str, storage_options: Mapping[str, Any], *, was_just_listed: bool = False) -> Location:
    if not text or "\0" in text or "\n" in text:
        raise UsageError("a source given as text must be a path or a URL; give rows as a list")
    url = _URL.match(text)
    if not url:
        return LocalFile(text)
    if text.lower().startswith(("http://", "https://")):
        return HttpFile(text, url[1].lower(), storage_options)
    return FsspecFile(text, url[1].lower(), storage_options, was_just_listed)


def is_sftp(url: str) -> bool:
    return url.lower().startswith(("sftp://", "ssh://"))


def open_filesystem(url: str, storage_options: Mapping[str, Any]) -> tuple[Any, str]:
    """An fsspec file system, and the path within it. Every URL goes through here, for SFTP's host keys."""
    import fsspec

    if is_sftp(url):
        from bridge.sources.sftp import open_sftp

        return open_sftp(url, storage_options)
    if _wraps_sftp(url, storage_options):
        raise UsageError(
            "SFTP cannot lie within another file system, as after `::`: its host key would not be checked"
        )
    found: tuple[Any, str] = fsspec.core.url_to_fs(url, **storage_options)  # noqa: TID251
    return found


def _wraps_sftp(url: str, storage_options: Mapping[str, Any]) -> bool:
    if "::" in url and any(is_sftp(f"{link.partition('://')[0]}://") for link in url.split("::")):
        return True
    for name, value in storage_options.items():
        if isinstance(value, Mapping) and _wraps_sftp("", value):
            return True
        if (name == "fo" or name.endswith("protocol")) and _wraps_sftp(f"::{value}", {}):
            return True
    return False


class LocalFile(Location):
    def __init__(self, text: str) -> None:
        self._path = Path(text)
        with contextlib.suppress(RuntimeError):  # "~$orders.xlsx" names no user
            self._path = self._path.expanduser()
        self._path = self._path.absolute()
        self.name = str(self._path).encode(errors="backslashreplace").decode()
        self.filename = self._path.name
        try:
            status = self._path.stat()
        except FileNotFoundError:
            raise NotThere(f"{self.name}: no such file") from None
        except OSError as error:
            raise SourceError(f"{self.name}: {self.explain(error)}") from None
        self._entry = plain_entry(status.st_size, status.st_mtime)
        self.is_cheap_to_open = stat.S_ISREG(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            raise SourceError(f"{self.name}: this is a folder; name one file in it")

    def probe(self) -> Entry:
        return self._entry

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._path.open("rb") as file:
            before = os.fstat(file.fileno())
            yield file
            after = os.fstat(file.fileno())
        changed = (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns)
        if changed and stat.S_ISREG(before.st_mode):
            raise SourceError(f"{self.name}: it changed while it was read; import it once it is complete")


class RemoteFile(Location):
    def __init__(self, url: str, protocol: str, storage_options: Mapping[str, Any]) -> None:
        self._url = url
        self._protocol = protocol
        self._storage_options = storage_options
        address, _, query = _LOGIN.sub("", url).partition("?")
        self.name = address.partition("#")[0] if isinstance(self, HttpFile) else address
        path = self.name.partition("::")[0] if "://" in url.partition("::")[0] else self.name
        self.filename = unquote(path).rpartition("/")[2]
        if query:
            self.name += "#" + hashlib.sha256(query.encode(errors="replace")).hexdigest()[:8]
        # Until the file is found there, what looks like a port and a path may be a password.
        self._is_name_safe = not may_hide_password(url)

    def explain(self, error: BaseException) -> str:
        if isinstance(error, FileNotFoundError):
            return "no such file"
        return self._without_secrets(describe(error))

    def _without_secrets(self, text: str) -> str:
        for secret in filter(None, secrets_in(self._url)):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return text

    @contextlib.contextmanager
    def _finding(self) -> Iterator[None]:
        name = self.name if self._is_name_safe else redact(self._url)
        try:
            yield
        except ImportError as error:
            if self._protocol in _EXTRAS:
                raise missing_extra(f"reading {self._protocol}:// URLs", _EXTRAS[self._protocol]) from None
            raise UsageError(f"{name}: {self.explain(error)}") from None
        except BridgeError:
            raise
        except Exception as error:  # each file system has errors of its own
            status = getattr(error.__cause__, "status", None) or getattr(error, "status", None)
            cause = self.explain(error)
            if not (self._is_name_safe or status or isinstance(error, FileNotFoundError)):
                cause = f"it cannot be opened ({type(error).__name__}); {ESCAPING_ADVICE}"
            # Not 403, which is also how a bucket answers for a missing file.
            raise (SourceError if status == HTTPStatus.UNAUTHORIZED else NotThere)(
                f"{name}: {cause}"
            ) from None
        self._is_name_safe = True


class FsspecFile(RemoteFile):
    def __init__(
        self, url: str, protocol: str, storage_options: Mapping[str, Any], was_just_listed: bool
    ) -> None:
        super().__init__(url, protocol, storage_options)
        with self._finding():
            self._files, self._path = open_filesystem(url, storage_options)
            if not was_just_listed:  # s3fs would take its size from a listing of any age
                self._files.invalidate_cache()
            self._info = self._files.info(self._path)
        if self._info["type"] == "directory":
            raise SourceError(f"{self.name}: this is a folder; name one file in it")

    def probe(self) -> Entry | None:
        if self._files.async_impl:  # an object appears only once it is whole
            return None
        return entry_of(self._info)

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            file = self._files.open(self._path, "rb")
        except Exception as error:
            raise NotThere(f"{self.name}: {self.explain(error)}") from None
        with file:
            yield file


class HttpFile(RemoteFile):
    """It is asked for once, and as late as can be, since a signed link may work only once."""

    may_arrive_unpacked = True

    def __init__(self, url: str, protocol: str, storage_options: Mapping[str, Any]) -> None:
        super().__init__(url, protocol, storage_options)
        self._begun = None if self._is_name_safe else self._request("GET")

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        begun, self._begun = self._begun, None
        with begun or self._request("GET") as download:
            self.content_encodings = download.content_encodings
            yield download

    def probe(self) -> None:
        try:
            (self._begun or self._request("HEAD")).close()
        except SourceError:  # a signature holds for GET alone, and some servers know no HEAD
            self._request("GET").close()
        self._begun = None

    def explain(self, error: BaseException) -> str:
        if type(error).__name__ == "TooManyRedirects":
            return "its redirects are too many, or go round in a circle"
        if status := getattr(error, "status", None):
            reason = self._without_secrets(getattr(error, "message", ""))
            return f"the server answered {status} {reason}".strip()
        return super().explain(error)

    def _request(self, method: str) -> Any:
        with self._finding():
            from bridge.sources.download import Download

            return Download(self._url, self._storage_options, method)
