"""What handlers returned. A large result goes to the import's store, and the ledger keeps its name."""

import tempfile
import uuid
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from bridge.core import places, values
from bridge.core.outcome import LARGE_RESULT_BYTES, Outcome
from bridge.core.report import RowResult
from bridge.ledger import queries, saves
from bridge.ledger.ledger import Ledger
from bridge.ledger.schema import chunks
from bridge.ledger.schema import saves as saves_table
from bridge.ledger.store import FileStore, Store

_IN_STORE = b"\xc1"  # begins no MessagePack value
_BYTES_SORTED_IN_MEMORY = 16 * 2**20


def folder_of(import_id: str) -> str:
    """Apart from the staged chunks, which go when the import succeeds."""
    return f"{import_id}-results"


def with_result_stored(outcome: Outcome, store: Store, import_id: str) -> Outcome:
    """Where the store is the ledger's database, the result commits with the outcome instead."""
    if isinstance(store, FileStore) and len(outcome.result or b"") > LARGE_RESULT_BYTES:
        name = uuid.uuid4()  # its own, since an attempt that has lost its lease may write here too
        store.put(None, folder_of(import_id), {name.int: outcome.result or b""})
        outcome.result = _IN_STORE + name.bytes
    return outcome


def of_chunks(ledger: Ledger, import_id: str) -> Iterator[tuple[int, Any]]:
    """The number and the result of each chunk that is done."""
    store = ledger.store(ledger.read(import_id).store)
    is_large = sa.exists().where(
        saves_table.c.import_id == chunks.c.import_id, saves_table.c.number == chunks.c.number
    )
    query = sa.select(chunks.c.number, chunks.c.result, is_large.label("is_large"))
    query = query.where(chunks.c.import_id == import_id, chunks.c.state == "done")
    for row in queries.paged(ledger, import_id, query, chunks.c.number):
        data = row.result
        if row.is_large:
            data = _read_save(ledger, import_id, row.number, 0)
        if data is None:
            yield row.number, None
        else:
            yield row.number, _unpack(data, store, import_id)


def of_rows(ledger: Ledger, import_id: str) -> Iterator[RowResult]:
    """Of each row that is done, in the order of the source."""
    store, files = ledger.store(ledger.read(import_id).store), ledger.job(import_id).files
    query = sa.select(saves_table.c.number, sa.func.max(saves_table.c.save).label("saves"))
    query = query.where(saves_table.c.import_id == import_id).group_by(saves_table.c.number)
    for chunk in queries.paged(ledger, import_id, query, saves_table.c.number):
        # Rows finish in any order, and a chunk's results together may not fit in memory.
        with tempfile.SpooledTemporaryFile(_BYTES_SORTED_IN_MEMORY) as spool:
            spans = []
            for save in range(1, chunk.saves + 1):
                saved = _read_save(ledger, import_id, chunk.number, save)
                for place, data in _unpack(saved, store, import_id):
                    spans.append((place, spool.tell(), spool.write(data)))
            for place, start, length in sorted(spans):
                spool.seek(start)
                file, line = places.part_and_line(files, place)
                yield RowResult(line, values.unpack(spool.read(length)), file)


def _read_save(ledger: Ledger, import_id: str, number: int, save: int) -> bytes:
    parts = sa.select(saves_table.c.result).where(
        saves.of_chunk(import_id, number), saves_table.c.save == save
    )
    with ledger.database.transaction(reading=True) as connection:
        return b"".join(connection.scalars(parts.order_by(saves_table.c.part)))


def _unpack(data: bytes, store: Store, import_id: str) -> Any:
    if data.startswith(_IN_STORE):
        data = store.get(folder_of(import_id), int.from_bytes(data.removeprefix(_IN_STORE)))
    return values.unpack(data)
