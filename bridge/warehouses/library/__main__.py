"""Answers calls, one at a time. It has all of a call before it opens a table, and has closed it before it
answers, so a worker that freezes holds no lock."""

import contextlib
import inspect
import os
import select
import signal
import sys
import tempfile
from typing import IO, Any

import msgspec

from bridge.core.errors import UsageError, missing_extra
from bridge.core.redact import describe
from bridge.warehouses import warehouse_for
from bridge.warehouses.library import LibraryWarehouse, wire
from bridge.warehouses.library.base import Chunks, IsHeld, Library, Place


def _library(scheme: str) -> type[Library]:
    warehouse = warehouse_for(scheme)
    assert isinstance(warehouse, LibraryWarehouse)
    try:
        return warehouse.load()
    except ImportError:
        raise missing_extra("this target", warehouse.extra) from None


def _call(scheme: str, place: object, method: str, arguments: list[object], chunks: Chunks) -> Any:
    """Each argument is made into what the method's annotation says."""
    function = getattr(_library(scheme)(chunks, msgspec.convert(place, Place)), method)
    parameters = inspect.signature(function).parameters.values()
    return function(*map(msgspec.convert, arguments, [each.annotation for each in parameters]))


def _answer(calls: IO[bytes]) -> tuple[str, Any]:
    scheme, place, method, arguments = wire.receive(calls)
    with tempfile.TemporaryFile() as file:
        chunks = Chunks(file)
        while (chunk := wire.receive(calls)) is not None:
            chunks.add(chunk)
        try:
            return "result", _call(scheme, place, method, arguments, chunks)
        except IsHeld as error:
            return "held", str(error)
        except UsageError as error:
            return "usage", str(error)
        except OSError as error:
            return "unreachable", describe(error)
        except Exception as error:
            return "failed", describe(error)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # its owner decides when to stop
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for scheme in sys.argv[1:]:
        with contextlib.suppress(Exception):  # the first call will tell of it
            _library(scheme)
    with contextlib.suppress(EOFError, BrokenPipeError):
        while select.select([sys.stdin], [], [], wire.IDLE_SECONDS)[0]:
            wire.send(answers, _answer(sys.stdin.buffer))
    os._exit(0)  # or it would flush the answer that nobody reads


if __name__ == "__main__":
    main()
