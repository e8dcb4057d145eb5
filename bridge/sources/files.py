"""A file as a source: finds its compression and format, and hands its bytes to that format's reader."""

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources import archives
from bridge.sources.base import Source, excerpt
from bridge.sources.decrypting import Decrypted, is_encrypted
from bridge.sources.locations import Location, Tally
from bridge.sources.options import FORMATS, ReadOptions, named
from bridge.sources.signatures import check_signature
from bridge.sources.streams import COMPRESSIONS, Stream, compression_of, decode, decompress

_EXTENSIONS = {
    **{f".{format}": format for format in FORMATS if format not in ("lines", "fixed")},
    **{".psv": "csv", ".tab": "tsv", ".txt": "lines", ".ndjson": "jsonl", ".pq": "parquet", ".xlsm": "xlsx"},
}
_KINDS = {"lines": Kind.LINES, "json": Kind.JSON, "jsonl": Kind.JSON, "parquet": Kind.TYPED}
_NESTED = "it holds another archive; unpack the outer one first"
_DAMAGED = "the archive is cut short or damaged"
_ADVICE = {".ods": "save it as .xlsx or .csv", ".7z": "unpack it first", ".rar": "unpack it first"}
# Options that would be silently ignored by the other formats.
_APPLIES_TO = {
    "delimiter": ("csv", "tsv"),
    "escape": ("csv", "tsv"),
    "trim_spaces": ("csv", "tsv"),
    "widths": ("fixed",),
    "header_line": ("csv", "tsv", "fixed", "xlsx", "xls"),
    "header_rows": ("csv", "tsv", "fixed", "xlsx", "xls"),
    "footer_rows": ("csv", "tsv", "fixed", "xlsx", "xls"),
    "sheet": ("xlsx", "xls"),
}


class FileSource(Source):
    is_file = True

    def __init__(self, location: Location, options: ReadOptions) -> None:
        if is_encrypted(location):
            location = Decrypted(location)
        super().__init__(location.name, Kind.TEXT, options)
        self.location = location
        self.is_archive = location.filename.lower().endswith(archives.EXTENSIONS)
        if not self.is_archive:
            self._choose_format(location.filename)

    @contextlib.contextmanager
    def members(self) -> Iterator[list[archives.Member]]:
        """In place of `read`, for an archive."""
        with contextlib.ExitStack() as stack:
            stream = self._open_decompressed(stack)
            if not archives.archive_kind(stream):
                raise self.refusal("it is cut short at its first bytes, or is no zip or tar archive")
            yield archives.list_members(stream, self, stack)

    def read(self) -> Iterator[Rows | Reject]:
        with contextlib.ExitStack() as stack:
            stream = self._open(stack)
            check_signature(stream, self)
            stream.start_hashing()
            yield from self._parse(stream, stack)
            self.digest = stream.hash.hexdigest()

    def content(self, most_bytes: int) -> bytes | None:
        """All of it, unpacked, unless there is more. This too sets `digest`."""
        with contextlib.ExitStack() as stack:
            stream = self._open(stack)
            stream.start_hashing()
            content = stream.read(most_bytes + 1)
            self.digest = stream.hash.hexdigest()
        if len(content) > most_bytes:
            return None
        return content

    def has_more_rows_than(self, count: int) -> bool:
        if not self.location.is_cheap_to_open:
            return False
        return self._count_again(FileSource(self.location, self.options), count)

    def _open(self, stack: contextlib.ExitStack) -> Stream:
        stream = self._open_decompressed(stack)
        kind = archives.archive_kind(stream)
        if kind is None or (kind == "zip" and self.decisions["format"] == "xlsx"):
            return stream
        if self.location.tally:
            raise self.refusal(_NESTED)
        # A download's name may not say that it is packed.
        members = archives.list_members(stream, self, stack)
        if len(members) != 1:
            raise self.refusal(
                f"this is a {kind} archive of {len(members)} files ({archives.listed(members)}); "
                f"end its name in .{kind} to load them as one import"
            )
        stream = Stream(stack.enter_context(members[0].open()), self, _DAMAGED, tally=Tally())
        if compression_of(stream) or (archives.archive_kind(stream) and self.decisions["format"] != "xlsx"):
            raise self.refusal(_NESTED)
        return stream

    def _open_decompressed(self, stack: contextlib.ExitStack) -> Stream:
        location = self.location
        try:
            file = stack.enter_context(location.open())
        except OSError as error:
            raise self.refusal(location.explain(error)) from None
        if location.tally:
            stream = Stream(file, self, _DAMAGED, tally=Tally())
        else:
            stream = Stream(file, self, "reading was cut short", location.explain)
        stream = decode(stream, location.content_encodings, self, stack)
        if compression := compression_of(stream):
            stream = decompress(stream, compression, self, stack, location.tally or Tally())
            if compression_of(stream):
                raise self.refusal(_NESTED)
        elif expected := COMPRESSIONS.get(PurePosixPath(location.filename).suffix.lower()):
            is_unpacked = location.may_arrive_unpacked and len(stream.peek(2)) == 2
            if not (is_unpacked or archives.archive_kind(stream)):
                raise self.refusal(f"it is cut short at its first bytes, or is no {expected} archive")
        return stream

    def _choose_format(self, filename: str) -> None:
        path = PurePosixPath(filename.lower())
        if path.suffix in COMPRESSIONS:
            path = path.with_suffix("")
        extension = path.suffix
        format = self.options.format or _EXTENSIONS.get(extension)
        if format is None:
            advice = _ADVICE.get(extension, f"set {named('format')} to one of {', '.join(FORMATS)}")
            raise self.refusal(f"the name {excerpt(filename)} tells no known format; {advice}")
        for name, formats in _APPLIES_TO.items():
            if getattr(self.options, name) is not None and format not in formats:
                raise self.refusal(
                    f"{named(name)} does not apply to a file read as {format}; "
                    f"leave it out, or set {named('format')} to {formats[0]}"
                )
        self.decisions["format"] = format
        self.kind = _KINDS.get(format, Kind.TEXT)

    def _parse(self, stream: Stream, stack: contextlib.ExitStack) -> Iterator[Rows | Reject]:
        # Imported here, so that a run pays for one format's libraries only.
        match self.decisions["format"]:
            case "parquet":
                from bridge.sources.parquet import read_parquet

                return read_parquet(stream.rewindable(stack), self)
            case "xlsx":
                from bridge.sources.workbook.reader import read_xlsx

                return read_xlsx(stream.rewindable(stack), self)
            case "xls":
                from bridge.sources.workbook.xls import read_xls

                return read_xls(stream.rewindable(stack), self)
            case "fixed":
                from bridge.sources.fixed import read_fixed

                return read_fixed(stream, self)
            case "json" | "jsonl":
                from bridge.sources.json_files.reader import read_json

                return read_json(stream, self)
            case "lines":
                from bridge.sources.lines import read_lines

                return read_lines(stream, self)
            case _:
                from bridge.sources.delimited.reader import read_delimited

                return read_delimited(stream, self)
