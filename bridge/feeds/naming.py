"""What a feed's `files`, `marker` and `checksum` say about a path."""

import posixpath
import re
from collections.abc import Mapping

from bridge.core.errors import UsageError
from bridge.feeds.options import FeedOptions
from bridge.feeds.patterns import Pattern, fill, has_wildcard, placeholders_in
from bridge.sources.parts.listing import is_data

# The names that upload tools use until a file is complete.
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload")


class Naming:
    def __init__(self, options: FeedOptions) -> None:
        self.files = Pattern("files", options.files)
        if "file" in self.files.formats:
            raise UsageError("files cannot have a part named {file}, which means the whole name")
        self._companions = []
        for key, template in (("marker", options.marker), ("checksum", options.checksum)):
            if template is not None:
                self._companions.append(self._companion_pattern(key, template))
        # The parts that all files of one import have in common.
        self.shared_parts = list(self.files.formats)
        self.groups_files = False
        self.is_fixed_name = not (self.shared_parts or has_wildcard(options.files))
        if options.marker is not None and "file" not in placeholders_in(options.marker):
            self._group_by(options.marker)

    @property
    def depth(self) -> int | None:
        """How many levels of folders must be listed, or None for all."""
        if self.files.depth is None:
            return None
        return max([self.files.depth, *(pattern.depth or 1 for pattern in self._companions)])

    def parts_of(self, path: str) -> dict[str, str] | None:
        """None unless `path` is one of the feed's files of data."""
        parts = self.files.match(path)
        if parts is None:
            return None
        *folders, name = path.split("/")
        if self.is_fixed_name and not self.groups_files:
            return parts
        if not is_data(name) or self._is_unfinished(name, folders):
            return None
        for companion in self._companions:
            if companion.match(path if "/" in companion.text else name) is not None:
                return None
        return parts

    def companion_of(self, template: str, path: str, parts: Mapping[str, str]) -> str:
        """The path of a marker or checksum. It lies beside the file, unless its template has a folder."""
        folder, name = posixpath.split(path)
        filled: str = fill(template, {**parts, "file": name}, self.files.read_dates(parts))
        if "/" in template:
            return filled
        return posixpath.join(folder, filled)

    def _is_unfinished(self, name: str, folders: list[str]) -> bool:
        if name.lower().endswith(_UNFINISHED) and not self.files.text.lower().endswith(_UNFINISHED):
            return True
        named_folders = self.files.text.split("/")
        return any(folder.startswith(("_", ".")) and folder not in named_folders for folder in folders)

    def _companion_pattern(self, key: str, template: str) -> Pattern:
        if has_wildcard(template) or template == "{file}":
            raise UsageError(f"{key} must name one other file, such as {{file}}.done, not {template!r}")
        self.check_placeholders(key, template, [*self.files.formats, "file"])
        # `{file}.done` may be there before its file, so markers are told by their form.
        return Pattern(key, template)

    def check_placeholders(self, key: str, value: object, known: list[str]) -> None:
        for name, format in placeholders_in(value).items():
            if name not in known:
                choices = ", ".join(f"{{{each}}}" for each in known) or "no part"
                raise UsageError(f"{key} has {{{name}}}, but can use {choices}; a part is named in `files`")
            if format is not None and not self.files.formats.get(name):
                raise UsageError(f"{key} formats {{{name}}} as a date, but `files` gives it no date format")

    def _group_by(self, marker: str) -> None:
        """The files that share a marker are one import."""
        folder = ""
        if "/" not in marker:
            folder = re.sub(r"(\{[^{}]*\}|[^/{}])*$", "", self.files.text)
        in_common = placeholders_in([marker, folder])
        self.shared_parts = [name for name in self.files.formats if name in in_common]
        name = self.files.text[len(folder) :]
        self.groups_files = has_wildcard(name) or len(self.shared_parts) < len(self.files.formats)
        self.is_fixed_name = not (self.shared_parts or has_wildcard(folder))
