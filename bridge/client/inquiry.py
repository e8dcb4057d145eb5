"""Gathers what the rules need to know about a source, and asks them. A run and a preview both do."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence

import sqlalchemy as sa

from bridge.client.comparing import Comparison, Match
from bridge.client.request import Request
from bridge.client.verifying import Verification
from bridge.coordination import resuming
from bridge.core.errors import UsageError
from bridge.core.identity import Identity, digest
from bridge.core.rows import Rows
from bridge.destinations.kinds import destination_of
from bridge.imports.changes import Change, apply_changes
from bridge.imports.entries import LOST, UNDONE, Entry
from bridge.imports.questions import Arrival, Overlap, Replaced
from bridge.imports.repeats import find_continued, is_related
from bridge.imports.rules import decide
from bridge.imports.verdicts import Resume, RunVerdict
from bridge.ledger import history, parts
from bridge.ledger.ledger import job_of
from bridge.sketches.slices import count_in_slices, values_of
from bridge.sketches.source import SourceHashes
from bridge.sources.base import Part, Source

Chunks = Callable[[], Iterable[Rows]]


class Inquiry:
    """About a source that has been read to its end, and has `rows` rows. It writes nothing."""

    def __init__(
        self, request: Request, source: Source, hashes: SourceHashes, import_id: str, rows: int
    ) -> None:
        self._request = request
        self._planner = planner = request.planner
        self._source = source
        self._hashes = hashes
        self.comparison = Comparison(request, source, hashes, rows)
        self._identities = {}
        if source.is_file or request.options.idempotency_key:
            self._identities = {part.name: _identity(request, part) for part in source.parts}
            self._identities[source.name] = _identity(request, source)
        self.arrival = Arrival(
            id=import_id,
            source=source.name,
            identity=self._identities.get(source.name, Identity()),
            effect=history.effect_of(planner.mode),
            is_table=planner.mode is not None,
            slice=planner.slice,
            force=request.options.force,
            if_changed=request.if_changed,
            last_version=request.last_version,
            rows=rows,
            files=[part.name for part in source.parts],
        )
        if hashes.readings and not self.arrival.effect.overwrites:
            self.arrival = dataclasses.replace(self.arrival, copied_files=hashes.readings[0].find_copies())

    def respell_slice(self, connection: sa.Connection) -> None:
        """A column may take `North` for `north`. The history must have one spelling for such a slice."""
        planner = self._planner
        for name, text in planner.slice.items():
            known = history.slice_values(connection, planner.key, name)
            for spelling in planner.find_respellings(connection, name, [text], known).values():
                planner.slice = {**planner.slice, name: spelling}
        self.arrival = dataclasses.replace(self.arrival, slice=planner.slice)

    def gather(
        self, connection: sa.Connection, chunks: Chunks, changes: Sequence[Change] = ()
    ) -> tuple[list[Entry], Arrival]:
        """`changes` are what the destination shows and the history has not been told."""

        def read_entries(also: Iterable[str]) -> list[Entry]:
            wanted = {*also, *(change.import_id for change in changes)}
            return apply_changes(
                history.entries_for_source(connection, self._planner.key, new, wanted), changes
            )

        new = self.arrival
        if new.effect.overwrites:
            return read_entries(()), new
        by_bytes = parts.find_imports(connection, self._identities)
        start = 0
        prefixes: dict[str, int] = {}
        malformed: dict[str, int] = {}
        while True:  # again for the rows that follow, if it begins with those of an import
            matches = self.comparison.find_matches(connection, start)
            for match in matches:
                if match.is_prefix:
                    prefixes[match.stored.import_id] = match.stored.sketch.rows
                    malformed[match.stored.import_id] = self.comparison.count_malformed_again(match)
            same = {match.stored.import_id for match in matches if self.comparison.is_same_source(match)}
            new = dataclasses.replace(
                new, prefixes=prefixes, malformed=malformed, same_rows=new.same_rows | same
            )
            matched = {match.stored.import_id for match in matches} | {each for each, _ in by_bytes}
            entries = read_entries([*matched, *prefixes, *new.same_rows])
            continued = find_continued(entries, new)
            if continued is None or prefixes[continued.id] <= start:
                break
            start = prefixes[continued.id]

        new = dataclasses.replace(new, overlaps=self._overlaps(connection, entries, matches, by_bytes))
        if self._hashes.readings and (new.overlaps or new.prefixes or new.copied_files):
            filled = self._hashes.readings[0].hashes.filled_columns
            keys = self._planner.unique_keys(self._source)
            new = dataclasses.replace(new, has_unique_key=any(key <= filled for key in keys))
        return entries, dataclasses.replace(new, replaced=self._replaced(connection, entries, new, chunks))

    def verdict(self, connection: sa.Connection, entries: Sequence[Entry], new: Arrival) -> RunVerdict:
        """An import that would go on is first held against its table and its transform."""
        verdict = decide(entries, new)
        while isinstance(verdict, Resume):
            entry = verdict.entry
            edited = resuming.find_edited_transform(job_of(connection, entry.id))
            if not (entry.active or entry.landed) and (edited or self._is_outdated(connection, entry)):
                new = dataclasses.replace(new, outdated=new.outdated | {entry.id})
            elif edited and not new.edited_transform:
                new = dataclasses.replace(new, edited_transform=edited)
            else:
                break
            verdict = decide(entries, new)
        return verdict

    def verification(self, connection: sa.Connection, chunks: Chunks) -> Verification:
        identity_in = functools.partial(_identity, self._request, self._source)
        return Verification(connection, self._planner, self._source, chunks, identity_in)

    def _is_outdated(self, connection: sa.Connection, entry: Entry) -> bool:
        """Whether it would not load its source as is now asked."""
        job = job_of(connection, entry.id)
        if not self._planner.accepts(job):
            return True
        try:
            destination_of(job).refreshed(connection, job, trusted=True)
        except UsageError:
            return True
        return False

    def _overlaps(
        self,
        connection: sa.Connection,
        entries: Sequence[Entry],
        matches: Sequence[Match],
        by_bytes: set[tuple[str, str]],
    ) -> list[Overlap]:
        by_id = {entry.id: entry for entry in entries}
        overlaps = [match.overlap(connection, by_id[match.stored.import_id]) for match in matches]
        for import_id, name in sorted(by_bytes):
            file = None if name == self._source.name else name
            overlaps.append(Overlap(import_id, file, is_copy=True))
        return overlaps

    def _replaced(
        self, connection: sa.Connection, entries: Sequence[Entry], new: Arrival, chunks: Chunks
    ) -> dict[str, Replaced]:
        """For each import that it repeats, how many of its rows lie in slices that were replaced since."""
        repeated = [entry for entry in entries if entry.is_in_destination and is_related(entry, new)]
        if not (new.is_table and repeated and self._hashes.readings):
            return {}
        later = history.replaced_slices(connection, self._planner.key, repeated[0].position, new.slice)
        later = {position: each for position, each in later.items() if _is_in_effect(entries, each.import_id)}
        if not later:
            return {}
        hashes, counts = self._hashes.readings[0].hashes, None
        if "transform" not in self._planner.options:  # a transform may give any column another value
            slices = {position: each.slice for position, each in later.items()}
            shaping, respellings = self._hashes.shaping, {}
            for name in {name for where in slices.values() for name in where}:
                known = [where[name] for where in slices.values() if name in where]
                texts = values_of(chunks(), name, shaping)
                respellings[name] = self._planner.find_respellings(connection, name, texts, known)
            counts = count_in_slices(chunks(), slices, respellings, shaping, hashes.speller)
        found = {}
        for entry in repeated:
            positions = sorted(
                each for each in (later if counts is None else counts) if each > entry.position
            )
            if positions:
                count = None if counts is None else sum(counts[position] for position in positions)
                by = [later[position].import_id for position in positions]
                found[entry.id] = Replaced(by, count, is_all=count == len(hashes))
        return found


def _is_in_effect(entries: Sequence[Entry], import_id: str) -> bool:
    return not any(entry.id == import_id and entry.removed_by in (LOST, UNDONE) for entry in entries)


def _identity(request: Request, source: Source | Part, table: str | None = None) -> Identity:
    """`table` is the key of another table than the request's."""
    planner, key = request.planner, request.options.idempotency_key
    destination = (table, None) if table else planner.identity
    purpose = (*destination, request.options.params, key, *filter(None, [planner.constants]))
    name = digest(purpose, source.name)
    if (
        request.if_changed and key
    ):  # the key stands for one content, so a correction is noticed under any name
        name = digest(*destination, key)
    fingerprint = digest(purpose, source.digest, (source.decisions, dict(planner.options)))
    if not planner.mode:  # what a handler makes of rows that are read another way is its own affair
        return Identity(fingerprint, fingerprint, name)
    content = digest(purpose, source.digest, source.decisions.get("sheet"))
    return Identity(fingerprint, content, name, plain=digest(purpose, source.digest, (source.decisions, {})))
