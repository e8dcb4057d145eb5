"""A chunk's transaction belongs to one thread. Other threads and tasks ask that thread to act for them."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

# How long an attempt that has broken off waits for its calls. A pool's child is ended before that.
SECONDS_TO_END = 10


class Abandoned(BaseException):
    """Ends a call that is waiting while its attempt ends. A handler's `except Exception` lets it pass."""


class _Errand(NamedTuple):
    function: Callable[[], Any]
    asker: object
    answer: Future[Any]


class Errands:
    """The thread that makes it is the one that does them."""

    def __init__(self, wait: Callable[[list[Future[Any]]], None]) -> None:
        """`wait` is how an asker waits for its answer."""
        self._wait = wait
        self._owner = threading.get_ident()
        self._asked: list[_Errand] = []
        self._is_closed = False
        self._wakings: queue.SimpleQueue[None] = queue.SimpleQueue()

    def ask(self, function: Callable[[], T], asker: object = None) -> T:
        if threading.get_ident() == self._owner:
            return function()
        answer: Future[T] = Future()
        self._asked.append(_Errand(function, asker, answer))
        if self._is_closed:  # looked at afterwards, so that either this or `close` refuses the errand
            raise Abandoned
        self.wake()
        self._wait([answer])
        return answer.result()

    def do_next(self, only_for: object = None) -> bool:
        """False if there is none."""
        for errand in self._asked:
            if only_for is None or errand.asker == only_for:
                try:
                    errand.answer.set_result(errand.function())
                except Exception as error:
                    errand.answer.set_exception(error)
                self._asked.remove(errand)
                return True
        return False

    def wait(self, seconds: float | None = None) -> None:
        """Until an errand is asked, or `wake` is called."""
        try:
            self._wakings.get(timeout=seconds)
        except queue.Empty:
            return

    def wake(self, *_: object) -> None:
        self._wakings.put(None)

    def close(self) -> None:
        self._is_closed = True
        for errand in self._asked:
            if not errand.answer.done():
                errand.answer.set_exception(Abandoned())
