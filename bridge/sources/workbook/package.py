"""The parts of a workbook, found as Excel finds them, and their XML as a stream."""

import contextlib
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, parse

from bridge.core.redact import describe
from bridge.sources.base import Source, excerpt
from bridge.sources.options import named, past

_BLOCK_BYTES = 2**15
_MARKUP_BYTES = 2**21  # around the cells of the widest row
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)["']""")
_DAMAGE = (ParseError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, RuntimeError)


class Sheet(NamedTuple):
    title: str
    part: str
    is_visible: bool


@contextlib.contextmanager
def refusing_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise source.refusal(f"it is no workbook, or a damaged one: {describe(error)}") from None


def _normal(path: str, folder: str = "") -> str:
    return posixpath.normpath(posixpath.join("/", folder, unquote(path).replace("\\", "/"))).lower()


class Package:
    """Names are matched without their namespace, which is all that the Strict format changes in them."""

    def __init__(self, archive: zipfile.ZipFile, source: Source) -> None:
        self._archive, self._source = archive, source
        self._parts = {_normal(part.filename): part for part in archive.infolist()}
        self._links = self._links_of("/")
        main = self.find("officeDocument", "workbook.xml")
        if main is None:
            raise LookupError("it holds no workbook.xml")
        self._links = self._links_of(main)
        book = self.tree(main)
        self.is_1904 = any(each.get("date1904") in ("1", "true") for each in book.iterfind("{*}workbookPr"))
        self.sheets = [sheet for each in book.iterfind("{*}sheets/{*}sheet") if (sheet := self._sheet(each))]
        if not self.sheets:
            raise LookupError("it holds no sheet")

    def find(self, kind: str, usual_name: str) -> str | None:
        linked = [part for link, part in self._links.values() if link == kind and part in self._parts]
        return next(iter(linked or [part for part in self._parts if part.endswith(f"/{usual_name}")]), None)

    def tree(self, part: str) -> Element:
        self.check_held(part)
        with self._archive.open(self._parts[part]) as xml:
            return parse(xml).getroot()

    def check_held(self, part: str) -> None:
        if self._parts[part].file_size > self._source.options.max_chunk_bytes:
            limit = past(self._source.options, "max_chunk_bytes")
            raise self._source.refusal(f"the bytes of its shared text or styles are {limit}")

    def elements(self, part: str, name: str, depth: int) -> Iterator[Element]:
        """Each element of this name, 1 or 2 levels below the root. Little else is held meanwhile."""
        builder = TreeBuilder()
        document = builder.start("document", {})  # a handle on the tree while it grows
        parser = XMLParser(target=builder)
        options = self._source.options
        unfinished = 0
        with self._archive.open(self._parts[part]) as xml:
            while True:
                block = xml.read(_BLOCK_BYTES)
                if block:
                    parser.feed(block)
                else:
                    parser.close()
                unfinished += len(block)
                for parent in document.findall("/".join("*" * depth)):
                    finished = parent[:-1] if block else parent[:]
                    del parent[: len(finished)]
                    if finished:
                        unfinished = 0
                    yield from (each for each in finished if each.tag.rpartition("}")[2] == name)
                if unfinished > 2 * options.max_row_bytes + _MARKUP_BYTES:
                    cause = f"the bytes of a row in {excerpt(self._parts[part].filename)} are"
                    raise self._source.refusal(f"{cause} {past(options, 'max_row_bytes')}")
                if not block:
                    return

    def merged_ranges(self, sheet: Sheet) -> Iterator[str]:
        """They are listed below the rows, and a search gets there far sooner than a parser."""
        with self._archive.open(self._parts[sheet.part]) as xml:
            tail = b""
            while block := xml.read(2**20):
                window = tail + block
                end = 0
                if b"mergeCell" in window:
                    for found in _MERGED.finditer(window):
                        end = found.end()
                        yield found[1].decode()
                tail = window[max(end, len(window) - 2**8) :]

    def _links_of(self, part: str) -> dict[str | None, tuple[str, str]]:
        """By id, the kind and the part of each link."""
        folder, name = posixpath.split(part)
        listing = _normal(f"_rels/{name}.rels", folder)
        if listing not in self._parts:
            return {}
        return {
            link.get("Id"): (
                posixpath.basename(link.get("Type", "")),
                _normal(link.get("Target", ""), folder),
            )
            for link in self.tree(listing)
        }

    def _sheet(self, entry: Element) -> Sheet | None:
        link = next((value for name, value in entry.items() if name.endswith("}id")), "")
        kind, part = self._links.get(link, ("", ""))
        sheet = Sheet(entry.get("name", ""), part, entry.get("state", "visible") == "visible")
        if part not in self._parts and sheet.is_visible:
            self._source.warn(
                f"the sheet {excerpt(sheet.title)} is listed, but is not in the file; "
                f"get the file again, or set {named('sheet')} to the one to read",
                is_misread=self._source.options.sheet is None,
            )
        if part not in self._parts or kind == "chartsheet":
            return None
        return sheet
