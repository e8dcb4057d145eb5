"""Calls a function for single rows: in this thread, in other threads, or as tasks on the event loop."""

import asyncio
import contextlib
import contextvars
import dataclasses
import functools
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

import sqlalchemy as sa

from bridge.commits.base import Attempt
from bridge.core import django_project, event_loop, functions
from bridge.core.errands import SECONDS_TO_END, Abandoned, Errands
from bridge.core.handler_errors import AbortImport, RetryLater
from bridge.core.watch import ChunkTimeout
from bridge.destinations.chunk import Chunk

_QUICK_SECONDS = 0.25  # a row that waited longer could start well after its import was stopped


class RowCalls:
    """Rows share the chunk's transaction. It is lent to one row at a time, inside a savepoint.

    While calls are quick, some rows wait in hand, so that a free place is filled at once, even during a save.
    A row is known by its position in the chunk.
    """

    attempt: Attempt  # whose transaction is lent; it changes with each save

    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        self._function = function
        self._concurrency = concurrency
        self._is_async = functions.is_async(function)
        self._takes_chunk = functions.takes_second(function)
        self._threads = futures.ThreadPoolExecutor(concurrency, "bridge-row")
        self._places = asyncio.Semaphore(concurrency)
        self._errands = Errands(event_loop.wait)
        self._in_hand: dict[int, futures.Future[Any]] = {}
        self._unstarted: list[event_loop.Task] = []
        self._is_quick = False  # the latest call was quick, and succeeded
        self._ended: deque[int] = deque()
        self._borrower: int | None = None
        self._stopped: futures.Future[None] = futures.Future()

    def __len__(self) -> int:
        return len(self._in_hand)

    @property
    def has_room(self) -> bool:
        waiting = self._concurrency - 1 if self._is_quick else 0
        return len(self._in_hand) < self._concurrency + waiting

    @property
    def is_lent(self) -> bool:
        return self._borrower is not None

    def attempt_for(self, position: int, count: int) -> Attempt:
        """As the row's `chunk` needs it, in whichever thread or task it runs."""

        def connect() -> sa.Connection:
            return self._errands.ask(functools.partial(self._lend, position), position)

        def book_permit(name: str, interval: float) -> float:
            seconds = self._errands.ask(lambda: self.attempt.book_permit(name, interval), position)
            event_loop.wait([self._stopped], seconds)
            if self._stopped.done():
                raise Abandoned
            return 0  # it has waited here, where a stop can end the wait

        return dataclasses.replace(self.attempt, count=count, connect=connect, book_permit=book_permit)

    def start(self, position: int, chunk: Chunk) -> None:
        given = (chunk._rows[0], chunk) if self._takes_chunk else (chunk._rows[0],)
        arguments = (self._function, given, chunk.key, chunk._attempt.count)
        call: futures.Future[Any]
        if self._is_async:
            call = event_loop.Task(self._await_call(arguments))
            self._unstarted.append(call)
        elif self._concurrency > 1:
            context = contextvars.copy_context()
            call = self._threads.submit(context.run, self._call_in_thread, arguments)
        else:  # here, where a time limit can interrupt it and Django has its transaction
            call = self._in_hand[position] = futures.Future()
            call.set_running_or_notify_cancel()
            try:
                call.set_result(functions.call_with(*arguments))
            except BaseException as error:
                call.set_exception(error)
                if isinstance(error, ChunkTimeout):
                    raise
        self._in_hand[position] = call
        call.add_done_callback(functools.partial(self._note_end, position))

    def serve(self, seconds: float) -> None:
        """Do one thing that a row has asked for, or else wait that long for something to happen."""
        self._start_tasks()
        if not self._errands.do_next(only_for=self._borrower):
            self._errands.wait(seconds)

    def take_ended(self) -> list[tuple[int, Any, BaseException | None]]:
        """The position, result and error of each. One with an error has left no writes."""
        ended = []
        while self._ended:
            position = self._ended.popleft()
            call = self._in_hand.pop(position)
            error = call.exception()
            if position == self._borrower:
                error = self._take_back(error)
            ended.append((position, None if error else call.result(), error))
        return ended

    def stop_waits(self) -> None:
        """Rows that are waiting for a place or a permit give up, and stay unfinished."""
        with contextlib.suppress(futures.InvalidStateError):  # another thread was first
            self._stopped.set_result(None)

    def close(self) -> None:
        """Only an attempt that broke off has calls left."""
        self.stop_waits()
        self._errands.close()
        self._start_tasks()
        for call in self._in_hand.values():
            if isinstance(call, event_loop.Task):
                call.interrupt()
        futures.wait(self._in_hand.values(), SECONDS_TO_END)
        self._threads.shutdown(wait=False)

    def _start_tasks(self) -> None:
        tasks, self._unstarted = self._unstarted, []
        if tasks:
            event_loop.start(tasks)

    async def _await_call(self, arguments: tuple[Any, ...]) -> Any:
        async with self._places:
            with self._unless_stopped():
                return await functions.begin_call(*arguments)

    def _call_in_thread(self, arguments: tuple[Any, ...]) -> Any:
        # Django keeps a connection for each thread.
        with self._unless_stopped(), django_project.old_connections_closed():
            return functions.call_with(*arguments)

    @contextlib.contextmanager
    def _unless_stopped(self) -> Iterator[None]:
        if self._stopped.done():
            raise Abandoned
        began = time.monotonic()
        try:
            yield
        except BaseException as error:
            self._is_quick = False
            if isinstance(error, RetryLater | AbortImport):
                self.stop_waits()  # before the next row takes this one's place
            raise
        self._is_quick = time.monotonic() - began < _QUICK_SECONDS

    def _note_end(self, position: int, call: futures.Future[Any]) -> None:
        """A change of threads costs as much as a quick call, so ends are taken in batches while rows wait."""
        self._ended.append(position)
        waiting = len(self._in_hand) - len(self._ended) - self._concurrency
        if waiting <= self._concurrency / 2 or position == self._borrower or call.exception():
            self._errands.wake()

    def _lend(self, position: int) -> sa.Connection:
        if position not in self._in_hand:
            raise RuntimeError("chunk.connection was asked for after its row had ended")
        connection = self.attempt.connect()
        if self._borrower is None:
            connection.exec_driver_sql("SAVEPOINT bridge_row")
            self._borrower = position
        return connection

    def _take_back(self, error: BaseException | None) -> BaseException | None:
        connection, self._borrower = self.attempt.connect(), None
        if error is None:
            try:
                connection.exec_driver_sql("RELEASE SAVEPOINT bridge_row")
                return None
            except sa.exc.DBAPIError as refusal:  # PostgreSQL's, after an error that the row has caught
                error = refusal
        connection.exec_driver_sql("ROLLBACK TO SAVEPOINT bridge_row")
        connection.exec_driver_sql("RELEASE SAVEPOINT bridge_row")
        return error
