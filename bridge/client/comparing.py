"""Compares a source's rows with those of earlier imports, by the sketches in the ledger."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from bridge.client.request import Request
from bridge.core.identity import digest
from bridge.core.previous import Earlier
from bridge.imports.entries import Entry
from bridge.imports.questions import Overlap
from bridge.ledger import sketches
from bridge.ledger.sketches import Label, Stored
from bridge.sketches.hashing import Shaping
from bridge.sketches.sketch import LAST_HASH, count_shared
from bridge.sketches.slices import without_date_dashes
from bridge.sketches.source import Piece, Reading, SourceHashes
from bridge.sources.base import Part, Source
from bridge.tables.names import loose

_MOST_COMPARED = 20  # sketches for each piece, of those with most sampled rows in common
_SPELLING_OPTIONS = {"date_order", "decimal", "formats", "rename", "types"}  # another form may need others


def hashes_for(request: Request, earlier: Sequence[Earlier]) -> SourceHashes:
    """Once the destination has been inspected."""
    planner = request.planner
    rename = {loose(old): loose(new) for old, new in planner.options.get("rename", {}).items()}
    shaping = Shaping(rename, planner.constants, planner.slice)
    return SourceHashes(shaping, planner.options.get("date_order"), _remembered_date_order(earlier))


def _remembered_date_order(earlier: Sequence[Earlier]) -> str | None:
    """A table reads a doubtful date as its earlier imports did."""
    landed = [each.decisions.get("table_columns", {}) for each in earlier if each.landed]
    orders = {column.get("date_order") for columns in landed for column in columns.values()} - {None}
    if len(orders) == 1:
        return str(orders.pop())
    return None


@dataclass(frozen=True)
class Match:
    piece: Piece
    stored: Stored
    has_same_bytes: bool
    is_prefix: bool  # the source begins with all the rows of that import's, and goes on

    @property
    def has_same_rows(self) -> bool:
        return self.piece.sketch.has_rows_of(self.stored.sketch)

    def overlap(self, connection: sa.Connection, entry: Entry) -> Overlap:
        ours, theirs = self.piece.sketch, sketches.with_outcomes(connection, entry, self.stored.sketch)
        return Overlap(
            import_id=entry.id,
            file=self.piece.file,
            rows=ours.rows,
            their_rows=theirs.rows,
            their_rows_landed=theirs.count_landed(),
            shared=count_shared(ours, theirs),
            shared_landed=count_shared(ours, theirs, landed_only=True),
            is_exact=min(ours.limit, theirs.limit) == LAST_HASH,
            is_copy=self.has_same_bytes or (self.has_same_rows and not entry.succeeded),
        )


class Comparison:
    def __init__(self, request: Request, source: Source, hashes: SourceHashes, rows: int) -> None:
        planner, options = request.planner, request.options
        self._source = source
        self._hashes = hashes
        self._rows = rows
        self._constants = {**planner.slice, **planner.constants}
        self._options = {name: digest(value) for name, value in planner.options.items()}
        # Rows for another destination, or under other params or another key, are other rows.
        self._scope = _number(digest(planner.identity, options.params, options.idempotency_key))
        self._files: dict[str | None, Source | Part] = {}
        # What a handler makes of a file that is read another way is its own affair.
        if planner.mode and (source.is_file or options.idempotency_key):
            self._files = {None: source, **{part.name: part for part in source.parts}}

    def find_matches(self, connection: sa.Connection, start: int) -> list[Match]:
        """The sketches that resemble the rows from `start` on."""
        return [match for each in self._hashes.readings for match in self._matches(connection, each, start)]

    def is_same_source(self, match: Match) -> bool:
        """Whether that import loaded the same rows in the same way."""
        label = match.stored.label
        is_whole = label.is_whole and match.piece.file is None and not match.piece.rows.start
        if not (is_whole and match.has_same_rows and label.source_rows == self._rows):
            return False
        differing = {name for name, _ in label.options.items() ^ self._options.items()}
        if match.has_same_bytes:
            return not differing
        return differing <= _SPELLING_OPTIONS

    def count_malformed_again(self, prefix: Match) -> int:
        """How many of its first malformed lines that import has already reported or skipped."""
        label = prefix.stored.label
        count = label.source_rows - prefix.stored.sketch.rows
        return count if self._hashes.malformed.begin_with(count, label.malformed) else 0

    def store(self, connection: sa.Connection, import_id: str, start: int) -> None:
        """`start` is the first row that the import loads."""
        if not self._hashes.readings:
            return
        reading, new = self._hashes.readings[0], []
        pieces = reading.pieces(start)
        if start:
            pieces.append(reading.whole)
        for piece in pieces:
            is_whole = piece is reading.whole
            label = Label(
                is_whole,
                self._rows,
                self._constants,
                self._options,
                self._hashes.guesses_date_order,
                self._hashes.malformed.digest,
            )
            keys = {*self._row_keys(piece, piece.sizes.indexed), *self._exact_keys(piece)}
            new.append((Stored(import_id, label, piece.sketch.lowest(piece.sizes.stored)), keys))
        sketches.store(connection, new)

    def _matches(self, connection: sa.Connection, reading: Reading, start: int) -> Iterator[Match]:
        pieces = reading.pieces(start)
        row_keys = [self._row_keys(piece, piece.sizes.searched) for piece in pieces]
        exact_keys = [self._exact_keys(piece) for piece in pieces]
        holders = sketches.find_holders(connection, {key for keys in row_keys + exact_keys for key in keys})
        candidates = []
        for by_rows, exact in zip(row_keys, exact_keys, strict=True):
            hits = collections.Counter(each for key in by_rows for each in holders.get(key, ()))
            likeliest = {each for each, _ in hits.most_common(_MOST_COMPARED)}
            candidates.append(likeliest | {each for key in exact for each in holders.get(key, ())})
        found = sketches.read(connection, set().union(*candidates))

        for piece, sketch_ids in zip(pieces, candidates, strict=True):
            with_same_bytes = [each for key in self._bytes_keys(piece) for each in holders.get(key, ())]
            for sketch_id in sorted(sketch_ids):
                stored = found[sketch_id]
                if not self._is_comparable(reading, stored.label):
                    continue
                is_prefix = stored.label.is_whole and reading.hashes.begins_with(stored.sketch)
                match = Match(piece, stored, sketch_id in with_same_bytes, is_prefix)
                if (
                    is_prefix
                    or match.has_same_bytes
                    or match.has_same_rows
                    or count_shared(piece.sketch, stored.sketch)
                ):
                    yield match

    def _is_comparable(self, reading: Reading, label: Label) -> bool:
        for name in self._constants.keys() & label.constants.keys():
            ours, theirs = self._constants[name] or "", label.constants[name] or ""
            if without_date_dashes(ours) != without_date_dashes(theirs):
                return False
        # Where both guess, or neither does, the other reading would take 5 January for 1 May.
        is_other_reading = reading is not self._hashes.readings[0]
        return not is_other_reading or label.guesses_date_order != self._hashes.guesses_date_order

    def _row_keys(self, piece: Piece, count: int) -> list[int]:
        return [self._key(row_hash) for row_hash in piece.sketch.lowest(count).sample]

    def _exact_keys(self, piece: Piece) -> list[int]:
        """They find the same rows, a file that has grown, and the same bytes under other options."""
        named = (digest("rows", piece.sketch.digest), digest("first", piece.sketch.first))
        return [self._key(_number(each)) for each in named] + self._bytes_keys(piece)

    def _bytes_keys(self, piece: Piece) -> list[int]:
        file = self._files.get(piece.file)
        if file is None or (piece.file is None and piece.rows.start):
            return []
        return [self._key(_number(digest("bytes", file.digest, file.decisions.get("sheet"))))]

    def _key(self, number: int) -> int:
        """As a signed number, which every database can hold."""
        return (number ^ self._scope) - 2**63


def _number(hexadecimal: str) -> int:
    return int(hexadecimal[:16], 16)
