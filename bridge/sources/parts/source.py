"""Reads the parts one after another, as if they were one file."""

import contextlib
import dataclasses
import posixpath
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.errors import SourceError
from bridge.core.identity import digest
from bridge.core.places import first_place
from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources import archives
from bridge.sources.base import Part, Source, bare_name, excerpt
from bridge.sources.batches import integers
from bridge.sources.files import FileSource
from bridge.sources.grid.doubts import NoHeader
from bridge.sources.locations import Location, locate
from bridge.sources.options import ReadOptions, named
from bridge.sources.parts import aligning, fetching, joining, partitions
from bridge.sources.parts.listing import Files, Listing, is_web, list_files, pick_members

_MOST_WARNINGS = 10


class PartsSource(Source):
    is_file = True

    @classmethod
    def of_files(cls, given: Files, options: ReadOptions, access: Mapping[str, Any]) -> "PartsSource":
        listing = list_files(given, access)
        first = FileSource(_locate(next(iter(listing.sizes)), listing, access), options)
        return cls(first, listing, access)

    def __init__(
        self, first: FileSource, listing: Listing | None = None, access: Mapping[str, Any] | None = None
    ) -> None:
        """With no `listing`, the source is one file: an archive, or a file in a partition's folder."""
        self._first = first
        self._is_one_file = listing is None
        self._listing = listing or Listing({first.name: None}, [])
        self._access = access or {}
        self._paths = list(self._listing.sizes)
        super().__init__(_name_of_all(first.name, len(self._paths) - 1), first.kind, first.options)
        self._aligner: aligning.Aligner | None = None
        self._types: dict[str, pa.DataType] = {}
        self._folder_types = partitions.types_of(self._paths)
        self._shared_folders = partitions.values_in(self._top_folder())
        self._without_rows: list[Source] = []
        self._warnings_left_out = 0

    def read(self) -> Iterator[Rows | Reject]:
        if self.kind is Kind.TYPED and len(self._paths) > 1:
            self._types = aligning.common_types(fetching.each(self._paths, self._parquet_schema))
        with contextlib.closing(self._members()) as members:
            for run in joining.runs(members):
                yield from self._read_run(run)
        self._check_parts_without_rows()
        if self._warnings_left_out:
            self.warnings.append(f"{self._warnings_left_out:,} more warnings about these files are left out")
        digests = [part.digest for part in self.parts]
        # One file is the same import, whether it is named or found.
        if len(digests) == 1:
            self.digest = digests[0]
        elif len(self.files) > 1:
            self.digest = digest(digests)
        if len(self.files) == 1:
            self.parts = []

    def has_more_rows_than(self, count: int) -> bool:
        if not (self._is_one_file and self._first.location.is_cheap_to_open):
            return False
        return self._count_again(PartsSource(self._first), count)

    def _top_folder(self) -> str:
        """The folder that was named, or else the one that holds all the files. It ends in a slash."""
        folders = [folder.rstrip("/") + "/" for folder in self._listing.folders]
        shared = posixpath.commonprefix([*folders, *self._paths])
        return shared[: shared.rfind("/") + 1]

    def _parquet_schema(self, path: str) -> Any:
        if is_web(path):
            return None
        return aligning.parquet_schema(_locate(path, self._listing, self._access))

    def _members(self) -> Generator[joining.Member, None, None]:
        def fetch(path: str) -> Location:
            size = self._listing.sizes[path]
            if path == self._paths[0] and size is None:
                return self._first.location  # a signed link may work only once
            return fetching.fetch(path, size, self._access)

        for location in fetching.each(self._paths, fetch):
            file = FileSource(location, self.options)
            if file.is_archive:
                with file.members() as members:
                    yield from self._members_of(file, members)
            else:
                is_small = isinstance(location, fetching.Fetched)
                yield self._member(file, file.name, is_small=is_small, is_whole=self._is_one_file)

    def _members_of(self, archive: FileSource, members: list[archives.Member]) -> Iterator[joining.Member]:
        pattern = self._listing.member_glob
        members = pick_members(members, pattern, archive)
        paths = [member.name for member in members]
        if len(members) == 1 and pattern is None:  # the archive is that file, compressed
            members[0].name = archive.name
        parts = [self._open_member(member, members, archive) for member in members]
        if len({part.decisions["format"] for part in parts}) > 1:
            raise _unlike_members(members, archive)
        if self._aligner is None and parts[0].kind is Kind.TYPED:
            self._types = aligning.common_types(map(aligning.parquet_schema, members))
            self._folder_types |= partitions.types_of(paths)
        for part, member, path in zip(parts, members, paths, strict=True):
            is_small = member.size <= fetching.SMALL_BYTES
            if is_small:
                member.fetch()
            yield self._member(part, path, is_small=is_small, is_whole=self._is_one_file and len(parts) == 1)

    def _open_member(
        self, member: archives.Member, members: list[archives.Member], archive: Source
    ) -> FileSource:
        try:
            part = FileSource(member, self.options)
        except SourceError:
            if len({posixpath.splitext(each.filename)[1] for each in members}) == 1:
                raise
            raise _unlike_members(members, archive) from None
        if part.is_archive:
            raise archive.refusal("it holds another archive; unpack the outer one first")
        return part

    def _member(self, part: FileSource, path: str, *, is_small: bool, is_whole: bool) -> joining.Member:
        """The lines of a part that is the whole source need no file beside them."""
        if not is_whole:
            self.files.append(part.name)
        part.nulls, part.table_columns = self.nulls, self.table_columns
        values = {
            name: value
            for name, value in partitions.values_in(path).items()
            if name not in self._shared_folders or self.has_table_column(name)
        }
        return joining.member(len(self.files) - 1, part, values, is_small=is_small and not is_whole)

    def _read_run(self, run: list[joining.Member]) -> Iterator[Rows | Reject]:
        if len(run) > 1 and (joined := joining.read_joined(run)):
            reader, batches = joined
            yield from self._aligned(batches, reader, run[0].values)
            for each in run:
                self._note(each, reader, has_rows=bool(each.body.strip()))
        else:
            for each in run:
                yield from self._read_alone(each)

    def _read_alone(self, member: joining.Member) -> Iterator[Rows | Reject]:
        part, shift, has_rows = member.source, first_place(member.number), False
        try:
            for item in self._aligned(part.read(), part, member.values):
                has_rows = True
                if isinstance(item, Rows):
                    yield dataclasses.replace(item, places=pc.add(item.places, integers([shift])[0]))
                else:
                    yield dataclasses.replace(item, line=item.line + shift)
        except NoHeader as doubt:
            if self.parts:
                raise self._no_header(part) from None
            if member.number:
                raise SourceError(f"{doubt}; the header must be in all of the files or in none") from None
            raise
        self._note(member, part, has_rows=has_rows)

    def _aligned(
        self, items: Iterable[Rows | Reject], part: Source, values: partitions.Values
    ) -> Iterator[Rows | Reject]:
        order = None
        for item in items:
            if order is None:
                values = _added_values(part, values)
                columns = _columns_with(part, values)
                if self._aligner is None:
                    self._aligner = aligning.Aligner(part, columns, self._types)
                    self._take_form(part, columns)
                order = self._aligner.order_of(part, columns)
                self._note_misreadings(part)
            assert self._aligner is not None
            if isinstance(item, Rows):
                if values:
                    item = partitions.add_to_rows(item, values, self._folder_types)
                yield self._aligner.rows(item, order, part)
            else:
                if values:
                    item = partitions.add_to_reject(item, values, len(part.columns))
                yield self._aligner.reject(item, order, columns)
        for name, position in zip(self.columns, order or (), strict=False):
            if columns[position] in part.with_fractions:
                self.with_fractions |= {name}
            if columns[position] in part.with_unsure_text:
                self.with_unsure_text |= {name}

    def _take_form(self, part: Source, columns: list[str]) -> None:
        self.kind, self.columns, self.decisions = part.kind, columns, part.decisions

    def _note(self, member: joining.Member, reader: Source, *, has_rows: bool) -> None:
        part = member.source
        values = _added_values(reader, member.values)
        content = part.digest
        if values:  # the same bytes in another day's folder are other rows
            content = digest(part.digest, values)
        if has_rows:
            self.parts.append(Part(part.name, content, reader.decisions))
        elif self._aligner is None and not self.columns:
            self._take_form(reader, _columns_with(reader, values))
        for import_id in reader.decisions.get("rejects_of", ()):
            if import_id not in self.decisions.setdefault("rejects_of", []):
                self.decisions["rejects_of"].append(import_id)
        if not has_rows and part.columns:
            self._without_rows.append(part)
        if member.number == 0:
            self.digest = content
        self._note_misreadings(part)
        for message in part.warnings:
            if len(self.warnings) < _MOST_WARNINGS:
                self.warnings.append(self._about(part, message))
            else:
                self._warnings_left_out += 1

    def _note_misreadings(self, part: Source) -> None:
        self.misreadings += [self._about(part, message) for message in part.misreadings]
        part.misreadings = []

    def _about(self, part: Source, message: str) -> str:
        if len(self.files) == 1:
            return message
        return f"{part.name}: {message}"

    def _check_parts_without_rows(self) -> None:
        """The only line of a part with no header has been taken for one."""
        names = set(map(bare_name, self.columns))
        for part in self._without_rows:
            shared = names.intersection(map(bare_name, part.columns))
            if part.kind is Kind.TEXT and len(shared) * 2 < min(len(part.columns), len(names)) + 1:
                raise self._no_header(part)

    def _no_header(self, part: Source) -> SourceError:
        header = excerpt(", ".join(self.columns))
        return part.refusal(
            f"it lacks the header of the other files ({header}); add that, "
            f"or import it apart with {named('header_line')} set to 0"
        )


def _locate(path: str, listing: Listing, access: Mapping[str, Any]) -> Location:
    return locate(path, access, was_just_listed=listing.sizes[path] is not None)


def _added_values(part: Source, values: partitions.Values) -> partitions.Values:
    """Lines of text have no columns to add them to."""
    if part.kind is Kind.LINES:
        return {}
    return partitions.lacking(values, part.columns)


def _name_of_all(first: str, more: int) -> str:
    if not more:
        return first
    if more == 1:
        return f"{first} and 1 more file"
    return f"{first} and {more:,} more files"


def _columns_with(part: Source, values: partitions.Values) -> list[str]:
    if not part.columns:
        return []
    return [*part.columns, *values]


def _unlike_members(members: list[archives.Member], archive: Source) -> SourceError:
    return archive.refusal(
        f"its {len(members)} files ({archives.listed(members)}) are not all of one format; "
        "set glob (--glob) to those to load, such as '*.csv'"
    )
