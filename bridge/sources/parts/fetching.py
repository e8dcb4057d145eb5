"""Small files are fetched whole, and those of a bucket several at a time."""

import collections
import contextlib
import io
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, TypeVar

from bridge.core.errors import SourceError
from bridge.sources.locations import Location, NotThere, is_sftp, locate
from bridge.sources.parts.listing import is_url

SMALL_BYTES = 2**19
_AT_ONCE = 16

T = TypeVar("T")


class Fetched(Location):
    is_cheap_to_open = True

    def __init__(self, name: str, filename: str, data: bytes) -> None:
        self.name, self.filename, self._data = name, filename, data

    def open(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        return io.BytesIO(self._data)


def fetch(path: str, size: int | None, access: Mapping[str, Any]) -> Location:
    location = locate(path, access, was_just_listed=size is not None)
    if size is None or size > SMALL_BYTES:
        return location
    try:
        with location.open() as file:
            return Fetched(location.name, location.filename, file.read())
    except SourceError:
        raise
    except Exception as error:  # each file system has errors of its own
        raise NotThere(f"{location.name}: {location.explain(error)}") from None


def each(paths: list[str], work: Callable[[str], T]) -> Iterator[T]:
    """In the order of `paths`."""
    # An SFTP server allows few connections at once.
    if not any(map(is_url, paths)) or any(map(is_sftp, paths)):
        yield from map(work, paths)
        return
    with ThreadPoolExecutor(_AT_ONCE, "bridge-fetching") as pool:
        ahead: collections.deque[Future[T]] = collections.deque()
        for path in paths:
            ahead.append(pool.submit(work, path))
            if len(ahead) > _AT_ONCE:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
