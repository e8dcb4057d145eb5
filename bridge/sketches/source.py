"""A source's sketches: of all its rows, and of each of its files."""

import collections
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bridge.core.rows import Rows
from bridge.imports.questions import CopiedFile
from bridge.sketches.hashing import Shaping
from bridge.sketches.malformed import MalformedLines
from bridge.sketches.row_hashes import RowHashes
from bridge.sketches.sketch import Sketch, count_shared


@dataclass(frozen=True)
class Sizes:
    """In sampled rows. The files of one source share these, down to a least."""

    held: int = 4000  # in memory, while the source is compared
    searched: int = 1000  # for in the index
    stored: int = 400
    indexed: int = 100

    def among(self, files: int) -> "Sizes":
        return Sizes(
            held=max(self.held // files, 64),
            searched=max(self.searched // files, 16),
            stored=max(self.stored // files, 32),
            indexed=max(self.indexed // files, 4),
        )


@dataclass(frozen=True)
class Piece:
    """A run of a source's rows."""

    file: str | None  # None for all of them, or all that follow those which are skipped
    rows: range
    sketch: Sketch
    sizes: Sizes


class Reading:
    """The source with one order of day and month."""

    def __init__(self, hashes: RowHashes, files: Sequence[str]) -> None:
        self.hashes = hashes
        self._files = files
        self._pieces: dict[tuple[str | None, range], Piece] = {}

    @property
    def whole(self) -> Piece:
        return self._piece(None, range(len(self.hashes)), Sizes())

    def pieces(self, start: int) -> list[Piece]:
        """From this row on: all of them together, and then each file's."""
        found = [self._piece(None, range(start, len(self.hashes)), Sizes())]
        if len(self.hashes.files) == 1:
            return found
        sizes = Sizes().among(len(self.hashes.files))
        for number, rows in self.hashes.files.items():
            if rows.stop > start:
                found.append(
                    self._piece(self._files[number], range(max(rows.start, start), rows.stop), sizes)
                )
        return found

    def find_copies(self) -> list[CopiedFile]:
        copies = []
        files = self.pieces(0)[1:]
        holders: dict[int, int] = {}
        for number, piece in enumerate(files):
            lowest = piece.sketch.lowest(piece.sizes.searched).sample
            hits = collections.Counter(holders[each] for each in lowest if each in holders)
            if hits:
                other = files[hits.most_common(1)[0][0]]
                if 2 * count_shared(piece.sketch, other.sketch) >= min(len(piece.rows), len(other.rows)):
                    copies.append(CopiedFile(str(piece.file), str(other.file), piece.rows.stop))
            holders.update(dict.fromkeys(lowest, number))
        return copies

    def _piece(self, file: str | None, rows: range, sizes: Sizes) -> Piece:
        if (file, rows) not in self._pieces:
            self._pieces[file, rows] = Piece(file, rows, self.hashes.sketch(rows, sizes.held), sizes)
        return self._pieces[file, rows]


class SourceHashes:
    """Hashes a source while it is read.

    A date such as 1/5/2026 is read by `date_order`, or as the source's other dates show, or by `usual_order`,
    or else month first. That last is a guess, which another form of the file may show to be wrong. So both
    readings are compared.
    """

    def __init__(self, shaping: Shaping, date_order: str | None, usual_order: str | None) -> None:
        self._usual_order = usual_order
        self.shaping = shaping
        self._is_order_given = date_order is not None
        self._first = RowHashes(shaping, day_first=date_order == "dmy")
        self._second = RowHashes(shaping, day_first=True)
        self.malformed = MalformedLines()
        self.guesses_date_order = False
        self.readings: list[Reading] = []  # the first is the one to store; none without rows

    def add(self, rows: Rows) -> None:
        self._first.add(rows)

    def finish(self, files: Sequence[str], chunks: Callable[[], Iterable[Rows]]) -> None:
        """`chunks` gives the rows again, and `files` is `Source.files`."""
        self._first.flush()
        if self.readings or not len(self._first):
            return
        self.readings = [Reading(self._first, files)]
        seen = self._first.speller
        if self._is_order_given or seen.met_month_first or not seen.met_ambiguous_date:
            return
        for rows in chunks():
            self._second.add(rows)
        self._second.flush()
        self.readings.append(Reading(self._second, files))
        if seen.met_day_first or self._usual_order == "dmy":
            self.readings.reverse()
        elif self._usual_order is None:
            self.guesses_date_order = True

    def close(self) -> None:
        self._first.close()
        self._second.close()
