"""The lines of a source that its reader rejected. They have no cells, so they are known by their text."""

import array
from collections.abc import Iterable, Iterator

import xxhash

from bridge.core.report import Reject
from bridge.core.rows import Rows


class MalformedLines:
    def __init__(self) -> None:
        self.lines = array.array("q")
        self._digests = array.array("Q", [0])  # of those before each, and of all

    def noting(self, items: Iterable[Rows | Reject]) -> Iterator[Rows | Reject]:
        for item in items:
            if isinstance(item, Reject):
                self.lines.append(item.line)
                text = item.text.encode(errors="backslashreplace")
                self._digests.append(xxhash.xxh3_64_intdigest(text, seed=self.digest))
            yield item

    @property
    def digest(self) -> int:
        return self._digests[-1]

    def begin_with(self, count: int, digest: int) -> bool:
        return count <= len(self.lines) and self._digests[count] == digest
