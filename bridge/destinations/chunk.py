"""What a handler is told about the rows that it was given."""

import functools
from collections import Counter
from collections.abc import Awaitable, Generator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from bridge.commits.base import Attempt
from bridge.core import event_loop, places
from bridge.core.errors import UsageError
from bridge.core.identity import digest
from bridge.core.rates import interval_of
from bridge.core.report import Reject
from bridge.core.rows import Rows


class Place(NamedTuple):
    file: str
    line: int  # where the row starts in a text file; elsewhere its number, from 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class _Permit:
    """It has been waited for already, so a function gets the same whether or not it awaits this."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


class Chunk:
    """A handler's second argument. With `each_row`, it holds the one row, and its `key` is the row's."""

    import_id: str
    index: int  # from 0
    key: str  # the same on every attempt: give it to outside systems as an idempotency key
    params: Mapping[str, Any]

    def __init__(
        self,
        attempt: Attempt,
        params: Mapping[str, Any],
        staged: Rows,
        files: Sequence[str],
        only: tuple[int, Any] | None = None,
    ) -> None:
        """`only` is the position in `staged` of the one row that it holds, and that row."""
        self.import_id = attempt.import_id
        self.index = attempt.number
        self.key = f"{self.import_id}-{self.index}"
        self.params = params
        self._attempt = attempt
        self._whole = staged
        self._files = files
        if only is None:
            self._start, self._rows = 0, staged.to_list()
        else:
            self._start, self._rows = only[0], [only[1]]
            self.key += f"-{self._start}"
        self._reasons: dict[int, str] = {}
        self._times_placed: Counter[int] = Counter()

    @functools.cached_property
    def arrow(self) -> pa.Table:
        return self._staged.to_arrow()

    @functools.cached_property
    def connection(self) -> sa.Connection:
        """Inside the chunk's transaction: what is written here commits with the done mark, or not at all."""
        return event_loop.call_in_caller(self._attempt.connect)

    def reject(self, row: Any, reason: str) -> None:
        """Keep `row`, one of this chunk's, as a reject instead of counting it as done."""
        same = self._find(row, "reject")
        # Equal rows can be one object, as small numbers are: each call then takes the next of them.
        position = next((at for at in same if at not in self._reasons), same[-1])
        earlier = self._reasons.get(position)
        self._reasons[position] = f"{earlier}; {reason}" if earlier else str(reason)

    def place(self, row: Any) -> Place:
        """Where `row` was read. With `import_id`, it is a key for the row that no retry changes."""
        same = self._find(row, "place")
        position = same[self._times_placed[same[0]] % len(same)]  # as in `reject`
        self._times_placed[same[0]] += 1
        return Place(*places.file_and_line(self._files, self._staged.places[position].as_py()))

    def throttle(self, rate: str, name: str | None = None) -> Awaitable[None]:
        """Wait for a permit. All workers share this import's; all imports share those of a `name`."""
        if name is not None and not (isinstance(name, str) and name):
            raise UsageError(f"a throttle's name must be some text, not {name!r}")
        key = digest("name", name) if name else digest("import", self.import_id)
        book_permit = functools.partial(self._attempt.book_permit, key, interval_of(rate))
        event_loop.sleep(event_loop.call_in_caller(book_permit))
        return _Permit()

    def _find(self, row: Any, method: str) -> list[int]:
        same = self._positions.get(id(row)) or [at for at, other in enumerate(self._rows) if other == row]
        if not same:
            raise UsageError(f"chunk.{method}() takes one of the rows that the handler was given")
        return same

    @functools.cached_property
    def _staged(self) -> Rows:
        return self._whole.slice(self._start, len(self._rows))

    @functools.cached_property
    def _positions(self) -> dict[int, list[int]]:
        positions: dict[int, list[int]] = {}
        for position, row in enumerate(self._rows):
            positions.setdefault(id(row), []).append(position)
        return positions

    def _rejects(self) -> list[Reject]:
        return self._staged.rejects(self._reasons) if self._reasons else []
