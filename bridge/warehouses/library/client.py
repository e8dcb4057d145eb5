"""Calls the library that opens a target's table."""

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from bridge.core.errors import ServiceError, UsageError
from bridge.core.interruptions import Blocked, Unavailable
from bridge.database import targets
from bridge.warehouses import warehouse_for
from bridge.warehouses.library import LibraryWarehouse, process
from bridge.warehouses.library.base import Place


class Held(Blocked, Unavailable):
    """Work waits for it as for a lock, and a question that cannot wait fails with it."""

    awaited = ""  # set by `Unavailable`

    def __init__(self, target: str, holder: str) -> None:
        Unavailable.__init__(self, target, f"is held by {holder}")

    def __str__(self) -> str:
        return self.awaited


class LibraryTable:
    def __init__(self, target: str, schema: str | None, name: str) -> None:
        """The target is looked up only when the table is needed."""
        self.target, self._schema, self._name = target, schema, name

    @functools.cached_property
    def warehouse(self) -> LibraryWarehouse:
        scheme = targets.scheme_of(self.target)
        warehouse = warehouse_for(scheme)
        if not isinstance(warehouse, LibraryWarehouse):
            raise UsageError(f"the target {self.target!r} is {scheme} here; give it the caller's URL")
        return warehouse

    @functools.cached_property
    def place(self) -> Place:
        place = self.warehouse.locate(targets.url_of(self.target), self._schema, self._name)
        if place is None:
            raise UsageError(f"the target {self.target!r} must have the form {self.warehouse.url_forms}")
        return place

    def warm_up(self) -> None:
        process.start(targets.scheme_of(self.target))

    def call(self, method: str, *arguments: object, chunks: Iterable[list[bytes]] = ()) -> Any:
        """A method of `Library`. Records come back as plain values."""
        request = [targets.scheme_of(self.target), self.place, method, arguments]
        match process.call(request, chunks):
            case "result", result:
                return result
            case "held", holder if re.search(rf"PID {os.getpid()}\b", holder):
                raise UsageError(f"this process has {self.place.location} open; close that connection first")
            case "held", holder:
                raise Held(self.target, holder)
            case "usage", message:
                raise UsageError(message)
            case "unreachable", message:
                raise Unavailable(self.target, f"cannot be reached: {message}")
            case _, message:
                raise ServiceError(f"the target {self.target!r} failed: {message}")

    def ask(self, kind: Any, method: str, *arguments: object, chunks: Iterable[list[bytes]] = ()) -> Any:
        """The same, with the answer made into a `kind`."""
        return msgspec.convert(self.call(method, *arguments, chunks=chunks), kind)
