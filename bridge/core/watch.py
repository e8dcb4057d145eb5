"""What goes on beside running work: renewing its lease, timing it, and holding back a request to stop."""

import contextlib
import contextvars
import faulthandler
import functools
import logging
import mmap
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator

from bridge.core.errors import BridgeError

log = logging.getLogger("bridge")

_GRACE_SECONDS = 5
_STDERR = 2


class ChunkTimeout(BaseException):
    """Not an `Exception`, so that a handler's own `except Exception` does not swallow it."""


class _Keeper(threading.Thread):
    """Renews whichever lease it has each time that it wakes, and ends if it has none."""

    def __init__(self, renew: Callable[[], None], lease_seconds: float) -> None:
        super().__init__(name="bridge-lease", daemon=True)
        self._renew: Callable[[], None] | None = renew
        self._lease_seconds: float | None = lease_seconds
        self._turn = threading.Lock()

    def run(self) -> None:
        while self._lease_seconds is not None:
            time.sleep(self._lease_seconds / 4)
            with self._turn:
                if self._renew is None:
                    self._lease_seconds = None
                else:
                    self._renew()

    def take_over(self, renew: Callable[[], None], lease_seconds: float) -> bool:
        if not self.is_alive():  # as after a fork, which may have copied a held lock
            return False
        with self._turn:
            self._renew = renew if lease_seconds == self._lease_seconds else None
            return self._renew is not None

    def let_go(self) -> None:
        with self._turn:
            self._renew = None


# Starting and joining a thread for each chunk would cost as much as several round trips.
_idle_keepers: list[_Keeper] = []


@contextlib.contextmanager
def renewing(renew: Callable[[], None], lease_seconds: float) -> Iterator[None]:
    def try_to_renew() -> None:
        try:
            renew()
        except BridgeError as error:
            log.warning("a lease could not be renewed: %s", error)

    in_context = functools.partial(contextvars.copy_context().run, try_to_renew)  # the log names the attempt
    keeper = None
    with contextlib.suppress(IndexError):
        keeper = _idle_keepers.pop()
    if keeper is None or not keeper.take_over(in_context, lease_seconds):
        keeper = _Keeper(in_context, lease_seconds)
        keeper.start()
    try:
        yield
    finally:
        keeper.let_go()
        _idle_keepers.append(keeper)


@contextlib.contextmanager
def time_limit(seconds: float | None, *, may_exit: bool) -> Iterator[None]:
    """Raise `ChunkTimeout` in the work; if that does not end it and `may_exit`, end the process."""
    if seconds is None or not _can_handle_signals():
        yield
        return

    def interrupt(*_: object) -> None:
        raise ChunkTimeout(f"it passed its time limit of {seconds:g} s")

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    if may_exit:
        # This timer needs no Python to run, so it also ends a hang inside C code.
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=_STDERR)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        if may_exit:
            faulthandler.cancel_dump_traceback_later()


class StopFlag:
    """Lets a pool's main process tell the children that it forks later, where a signal would kill them."""

    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, 1)
        _reasons_to_stop[:] = [lambda: bool(self._shared[0])]  # and not those of the pool's own parent

    def set(self, **_: object) -> None:
        self._shared[0] = 1


_reasons_to_stop: list[Callable[[], bool]] = []


def is_worker_stopping() -> bool:
    return any(is_there() for is_there in _reasons_to_stop)


@contextlib.contextmanager
def termination_deferred() -> Iterator[list[int]]:
    """Hold SIGTERM back until the block ends. The list is no longer empty once one has come."""
    received: list[int] = []
    if not _can_handle_signals():
        yield received
        return
    owner = os.getpid()

    def hold(number: int, _frame: object) -> None:
        received.append(number)
        if os.getpid() != owner:  # a handler's own child, which `multiprocessing` ends this way
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def has_come() -> bool:
        return bool(received)

    previous = signal.signal(signal.SIGTERM, hold)
    _reasons_to_stop.append(has_come)
    try:
        yield received
    finally:
        _reasons_to_stop.remove(has_come)
        signal.signal(signal.SIGTERM, previous)
        if received:
            signal.raise_signal(signal.SIGTERM)


def exit_with_parent() -> None:
    """End this process when its parent has gone, however busy it is."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, name="bridge-parent", daemon=True).start()


def cause_of_death(exit_code: int | None) -> str:
    if exit_code is None:
        return "died"
    return (
        f"was killed by {signal.Signals(-exit_code).name}"
        if exit_code < 0
        else f"exited with status {exit_code}"
    )


def _can_handle_signals() -> bool:
    return threading.current_thread() is threading.main_thread() and hasattr(signal, "setitimer")
