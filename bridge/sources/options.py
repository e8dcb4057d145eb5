"""How a source is read, and how large it may be."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bridge.core.errors import UsageError
from bridge.core.options import option, require_count

FORMATS = ("csv", "tsv", "fixed", "lines", "json", "jsonl", "parquet", "xlsx", "xls")
_LONGEST_DELIMITER = 8
_DEEPEST_JSON = 500  # Python's own parser gives up not far beyond
_LONGEST_ROW = 2**29  # a batch, which may hold a few, must fit Arrow's 32-bit offsets


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = option(None, f"one of {', '.join(FORMATS)} (default: from the file's extension)")
    encoding: str = option("utf-8", "the encoding of a text file, such as cp1252 or utf-16")
    delimiter: str | None = option(
        None, "what stands between fields, such as ';', '~|~', 'tab' or 'ctrl-a' (default: worked out)"
    )
    widths: Mapping[str, int] | str | None = option(
        None, "the columns of a file of fixed widths, in characters, as id=4,name=6"
    )
    quote: str | None = option(
        None, "the character around fields, or 'none' where quotes are plain text (default: \")"
    )
    escape: str | None = option(
        None, "'backslash' for a database's dump, 'apostrophe' for mended rejects, or 'none' (the default)"
    )
    trim_spaces: bool | None = option(
        None, "drop spaces around fields (default: if the header has one after each delimiter)", bool
    )
    header_line: int | None = option(
        None, "the line that names the columns, or 0 for none (default: worked out)", int
    )
    header_rows: int | None = option(
        None, "rows that the header takes; those below the names, such as units, are left out", int
    )
    footer_rows: int | None = option(None, "rows to leave out at the end, such as totals", int)
    sheet: str | None = option(None, "the name of a workbook's sheet (default: the first with a table)")
    max_row_bytes: int = option(16 * 2**20, "refuse a source with a longer row", int)
    max_columns: int = option(1500, "refuse a source with more columns", int)
    max_json_depth: int = option(100, "refuse JSON that is nested deeper", int)
    max_unpacked_bytes: int = option(16 * 2**30, "refuse a compressed file that unpacks to more", int)
    max_chunk_bytes: int = option(256 * 2**20, "refuse a source that makes a larger chunk", int)
    max_chunks: int = option(1_000_000, "refuse a source that makes more chunks", int)

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise UsageError(f"format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        try:
            "a".encode(self.encoding)
        except (LookupError, TypeError, ValueError):
            raise UsageError(f"encoding {self.encoding!r} is unknown; try utf-8, cp1252 or utf-16") from None
        self._check_dialect()
        self._check_widths()
        if self.sheet is not None and not isinstance(self.sheet, str):
            raise UsageError(f"sheet must be a sheet's name, not {self.sheet!r}")
        for name, least in (("header_line", 0), ("header_rows", 1), ("footer_rows", 0)):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least)
        if self.header_line == 0 and self.header_rows:
            raise UsageError("header_rows cannot be given where header_line is 0")
        for name in ("max_columns", "max_unpacked_bytes", "max_chunk_bytes", "max_chunks"):
            require_count(name, getattr(self, name))
        for name, most in (("max_row_bytes", _LONGEST_ROW), ("max_json_depth", _DEEPEST_JSON)):
            require_count(name, getattr(self, name))
            if getattr(self, name) > most:
                raise UsageError(f"{name} can be at most {most:,}, not {getattr(self, name):,}")

    @property
    def quote_mark(self) -> str:
        """Empty if fields are never quoted."""
        if self.quote == "none":
            return ""
        return self.quote or '"'

    def _check_widths(self) -> None:
        if self.widths is None:
            if self.format == "fixed":
                raise UsageError(f"format 'fixed' needs {named('widths')}, as id=4,name=6")
            return
        widths = self.widths
        if isinstance(widths, str):
            widths = _parse_widths(widths)
        if not isinstance(widths, Mapping) or not widths or not all(isinstance(name, str) for name in widths):
            raise UsageError(f"widths must give each column's name and width, not {self.widths!r}")
        for name, width in widths.items():
            require_count(f"in widths, {name!r}", width)
        object.__setattr__(self, "widths", dict(widths))
        object.__setattr__(self, "format", self.format or "fixed")

    def _check_dialect(self) -> None:
        if isinstance(self.delimiter, str):
            object.__setattr__(self, "delimiter", _spelled_out(self.delimiter))
        if self.escape not in (None, "backslash", "apostrophe", "none"):
            raise UsageError(f"escape must be 'backslash', 'apostrophe' or 'none', not {self.escape!r}")
        if self.escape == "apostrophe" and (self.header_line == 0 or self.footer_rows):
            raise UsageError("escape 'apostrophe' reads a file of rejects, which has a header and no footer")
        if self.escape == "backslash" and "\\" in f"{self.delimiter}{self.quote}":
            raise UsageError("a backslash cannot be both the escape and the delimiter or the quote")
        if self.delimiter is not None and not _is_delimiter(self.delimiter):
            raise UsageError(
                f"delimiter must be one character, up to {_LONGEST_DELIMITER} marks such as '~|~', 'tab' or "
                f"'ctrl-a', not {self.delimiter!r}"
            )
        quote = '"' if self.quote is None else self.quote
        if quote != "none" and not (_is_mark(quote) and quote not in " \t,;|"):
            raise UsageError(f"quote must be one ASCII quotation mark or 'none', not {self.quote!r}")
        if quote in (self.delimiter or ""):
            raise UsageError(f"delimiter and quote cannot both have {quote!r}")
        if self.trim_spaces is not None and not isinstance(self.trim_spaces, bool):
            raise UsageError(f"trim_spaces must be True or False, not {self.trim_spaces!r}")
        if self.trim_spaces and self.delimiter == " ":
            raise UsageError("trim_spaces cannot be used where the delimiter is a space")


def _spelled_out(delimiter: str) -> str:
    """A character that is hard to type, by its name or its code."""
    if code := re.fullmatch(r"\\(?:x|u00)([0-7][0-9a-fA-F])|\\([01][0-7]{2})", delimiter):
        hexadecimal, octal = code.groups()
        if hexadecimal:
            return chr(int(hexadecimal, 16))
        return chr(int(octal, 8))
    return {"tab": "\t", "\\t": "\t", "ctrl-a": "\x01", "^a": "\x01"}.get(delimiter.lower(), delimiter)


def _parse_widths(text: str) -> dict[str, int]:
    widths: dict[str, int] = {}
    for column in text.split(","):
        found = re.fullmatch(r"\s*(\S.*?)\s*=\s*([0-9]{1,9})\s*", column)
        if not found or found[1] in widths:
            raise UsageError(f"widths must name each column once, as id=4,name=6, not {text!r}")
        widths[found[1]] = int(found[2])
    return widths


def _is_delimiter(value: object) -> bool:
    """Several letters are more likely a name, such as "comma", that was meant to be understood."""
    if not isinstance(value, str) or not 0 < len(value) <= _LONGEST_DELIMITER:
        return False
    if len(value) > 1 and any(map(str.isalnum, value)):
        return False
    return not re.search("[\r\n\0\ud800-\udfff]", value)


def _is_mark(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in "\r\n\0"


def named(name: str) -> str:
    """An option as a message names it, for callers and for the command line."""
    return f"{name} (--{name.replace('_', '-')})"


def past(options: ReadOptions, limit: str) -> str:
    """The end of a message about input that is too large."""
    return f"past the limit of {getattr(options, limit):,}; raise {named(limit)}"
