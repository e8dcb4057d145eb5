"""The one event loop of a process, on which users' coroutines run.

A client at the top of a module belongs to the loop that first used it, so the loop is never closed. It has a
thread of its own, and any other thread may start a coroutine there.
"""

import asyncio
import contextlib
import contextvars
import functools
import os
import threading
import time
from collections.abc import Callable, Collection, Coroutine, Sequence
from concurrent import futures
from typing import Any, TypeVar

import greenback

from bridge.core.errands import SECONDS_TO_END, Errands

T = TypeVar("T")

_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()
_caller: contextvars.ContextVar[Errands | None] = contextvars.ContextVar("caller", default=None)


class Task(futures.Future[Any]):
    """A coroutine for `start`, as other threads see it. It is done only once the coroutine has ended."""

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self._coroutine = coroutine

    def interrupt(self) -> None:
        _running_loop().call_soon_threadsafe(lambda: self._task.cancel())

    def _begin(self) -> None:
        self._task = asyncio.create_task(self._coroutine)
        self._task.add_done_callback(self._end)

    def _end(self, task: asyncio.Task[Any]) -> None:
        try:
            result = task.result()
        except BaseException as error:
            self.set_exception(error)
        else:
            self.set_result(result)


def start(tasks: Sequence[Task]) -> None:
    """Together, since waking the loop costs as much as a quick call."""

    def begin() -> None:
        for task in tasks:
            task._begin()

    _running_loop().call_soon_threadsafe(begin)


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Wait for its result, and meanwhile do what it asks through `call_in_caller`."""
    errands = Errands(wait)
    context = contextvars.copy_context()
    context.run(_caller.set, errands)
    task = Task(coroutine)
    context.run(start, [task])
    task.add_done_callback(errands.wake)
    try:
        while not task.done():
            if not errands.do_next():
                errands.wait()
    finally:
        errands.close()
        if not task.done():  # as at a time limit
            task.interrupt()
            futures.wait([task], SECONDS_TO_END)
    result: T = task.result()
    return result


def call_in_caller(function: Callable[[], T]) -> T:
    """Call it in the thread that is waiting for the current coroutine. Outside a coroutine, call it here."""
    errands = _caller.get()
    if errands is None:
        return function()
    return errands.ask(function)


def sleep(seconds: float) -> None:
    """In a task of our loop, the other tasks go on, though this is a plain function."""
    if greenback.has_portal():
        greenback.await_(asyncio.sleep(seconds))
    else:
        time.sleep(seconds)


def wait(any_of: Collection[futures.Future[Any]], seconds: float | None = None) -> None:
    """The same until one is done."""
    if greenback.has_portal():
        greenback.await_(_wait(any_of, seconds))
    else:
        futures.wait(any_of, seconds, futures.FIRST_COMPLETED)


async def _wait(any_of: Collection[futures.Future[Any]], seconds: float | None) -> None:
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    for future in any_of:
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(woken.set))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await woken.wait()


def _running_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            _loop.set_task_factory(_create_task)
            threading.Thread(target=_keep_running, args=[_loop], name="bridge-loop", daemon=True).start()
        return _loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with contextlib.suppress(SystemExit, KeyboardInterrupt):  # the task that raised it keeps it
            loop.run_forever()


def _create_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    """Every task gets the portal that `wait` needs, also those that a handler creates."""
    task = asyncio.Task(greenback.with_portal_run(lambda: coroutine), loop=loop, **options)
    task.add_done_callback(functools.partial(_close, coroutine))
    return task


def _close(coroutine: Coroutine[Any, Any, Any], _task: object) -> None:
    coroutine.close()  # one that was cancelled before it began would warn that it was never awaited


def _start_afresh_in_child() -> None:
    global _loop, _starting
    _inherited.append(_loop)
    _loop, _starting = None, threading.Lock()


_inherited: list[object] = []  # closing the parent's loop would take its sockets out of the shared selector

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh_in_child)
