"""What has come: each file of data with its marker and checksum, and whether it is ready."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bridge.feeds.feed import Feed
from bridge.feeds.folder import Folder
from bridge.feeds.patterns import natural_order
from bridge.ledger.feeds import FileRecord
from bridge.sources.parts.listing import Files
from bridge.sources.versions import Entry

_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # by the number of hex digits
_HEX = re.compile(r"(?<![\w.-])(?:[0-9a-f]{128}|[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32})(?![\w.-])", re.I)
_MOST_CHECKSUM_BYTES = 2**24


@dataclass
class Delivery:
    """What becomes one import: a file, or the files that share a marker."""

    name: str  # the file's path, or that of the marker of several
    parts: dict[str, str]
    marker: str | None = None
    problem: str | None = None  # what is wrong with its name
    versions: dict[str, str] = field(default_factory=dict)  # of its files of data, by path
    checksums: dict[str, str] = field(default_factory=dict)  # for each of them, the path of its checksum

    @property
    def companions(self) -> list[str]:
        return [path for path in dict.fromkeys([self.marker, *self.checksums.values()]) if path is not None]

    def source_in(self, folder: Folder) -> str | Files:
        urls = tuple(map(folder.url_of, self.versions))
        if len(urls) == 1:
            return urls[0]
        return Files(urls)


def order_of(delivery: Delivery | FileRecord) -> list[Any]:
    return [list(map(natural_order, delivery.parts.values())), natural_order(delivery.name)]


def find_deliveries(feed: Feed, listing: Mapping[str, Entry]) -> dict[str, Delivery]:
    naming, options = feed.naming, feed.options
    found: dict[str, Delivery] = {}
    for path, entry in listing.items():
        spelled = naming.parts_of(path)
        if spelled is None:
            continue
        try:
            if "\n" in path:
                raise ValueError("its name has a line break; rename it")
            parts = naming.files.read_dates(spelled)
        except ValueError as error:
            found[path] = Delivery(path, {}, problem=str(error), versions={path: entry.version})
            continue
        marker = options.marker and naming.companion_of(options.marker, path, spelled)
        name = marker if marker and naming.groups_files else path
        if name not in found:
            found[name] = Delivery(name, {part: parts[part] for part in naming.shared_parts}, marker)
        found[name].versions[path] = entry.version
        if options.checksum:
            found[name].checksums[path] = naming.companion_of(options.checksum, path, spelled)
    return found


def why_checksums_disagree(delivery: Delivery, folder: Folder) -> str | None:
    texts: dict[str, str] = {}
    for path, checksum in delivery.checksums.items():
        if checksum not in texts:
            with folder.translated_errors(f"{checksum} cannot be read"), folder.open(checksum) as file:
                texts[checksum] = _decode(file.read(_MOST_CHECKSUM_BYTES))
        expected = _checksum_for(posixpath.basename(path), texts[checksum])
        if expected is None:
            return f"{checksum} holds no MD5, SHA-1, SHA-256 or SHA-512 for {path}"
        if folder.hash(path, _ALGORITHMS[len(expected)]) != expected.lower():
            return f"{path} does not have the checksum in {checksum}"
    return None


def _decode(data: bytes) -> str:
    # PowerShell's `>` writes UTF-16.
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return data.decode(encoding, errors="replace")


def _checksum_for(name: str, text: str) -> str | None:
    """The only one in `text`, or else that on the line which names the file."""
    checksums: list[str] = _HEX.findall(text)
    if len(checksums) != 1:
        names_it = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])").search
        checksums = _HEX.findall("\n".join(filter(names_it, text.splitlines())))
    return next(iter(checksums), None)
