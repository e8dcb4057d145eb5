"""Work on several threads. Arrow and the compressors let go of Python's lock, so each gets a core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, Self, TypeVar

import pyarrow as pa

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 4  # in one stage of reading: with more, another stage is the slowest, and only memory grows
_MOST_BEHIND = 1  # item: more take memory, and save no time


def thread_count() -> int:
    """One core is left for the stages before and after."""
    return max(min(int(pa.cpu_count()) - 1, _MOST_THREADS), 1)


def in_order(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`, errors included, but a few items ahead. Only the calling thread draws from `items`."""
    items, threads = iter(items), thread_count()
    for first in items:  # most files are small, and need no thread
        yield work(first)
        break
    ahead: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads, "bridge-reading") as pool:
        while True:
            try:
                ahead.append(pool.submit(work, next(items)))
            except Exception as end:
                yield from (future.result() for future in ahead)
                if isinstance(end, StopIteration):
                    return
                raise
            if len(ahead) > threads:
                yield ahead.popleft().result()


class Stage(Generic[T]):
    """Works on items in order, in a thread of its own. An error comes from a later `put`, or at the exit."""

    def __init__(self, work: Callable[[T], object], name: str) -> None:
        self._work = work
        self._thread = ThreadPoolExecutor(1, name)
        self._behind: deque[Future[None]] = deque()
        self._is_broken = False

    def put(self, item: T) -> None:
        self._behind.append(self._thread.submit(self._take, item))
        self.catch_up(_MOST_BEHIND)

    def catch_up(self, most_behind: int = 0) -> None:
        while len(self._behind) > most_behind:
            self._behind.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._thread:
            self.catch_up()  # an error here is about an earlier item than the caller's

    def _take(self, item: T) -> None:
        if self._is_broken:
            return
        try:
            self._work(item)
        except BaseException:
            self._is_broken = True
            raise
