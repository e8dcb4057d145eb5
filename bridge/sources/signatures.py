"""What a file is, by its first bytes, so that a name that belies it gets the right advice."""

import re

from bridge.sources.base import Source
from bridge.sources.options import named
from bridge.sources.streams import Stream

_HEAD_BYTES = 4096
_EXPORT = "export its rows as CSV or Parquet"
# Each kind of file, its signature, and the formats that read it or else what to do.
_KINDS: list[tuple[str, bytes, tuple[str, ...] | str]] = [
    ("Parquet", rb"PAR1[\x00-\x1f](?<![\t\r\n])", ("parquet",)),
    ("an OpenDocument file", rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis", "save it as .xlsx or .csv"),
    ("a workbook in Excel's old format", rb"\xd0\xcf\x11\xe0", ("xls", "xlsx")),
    ("a PDF document", rb"%PDF-\d", "ask for its rows as CSV"),
    ("an image", rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "ask for its rows as CSV"),
    ("a SQLite database", rb"SQLite format 3\0", _EXPORT),
    ("an Avro file", rb"Obj\x01", _EXPORT),
    ("an ORC file", rb"ORC[\x00-\x08\x0b-\x0c\x0e-\x1f]", _EXPORT),
    ("an Arrow or Feather file", rb"ARROW1\0", _EXPORT),
    ("a 7z archive", rb"7z\xbc\xaf", "unpack it first"),
    ("a RAR archive", rb"Rar!\x1a", "unpack it first"),
    ("encrypted with PGP", rb"-----BEGIN PGP MESSAGE|\x85[\x01\x02].\x03|\x84.\x03", "end its name in .gpg"),
]
_MARKUP = re.compile(rb"\s*<(?:!doctype|html|\?xml|table|head|meta)\b", re.IGNORECASE)
_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\r\n]*"\s*:')
_START_OF_JSON = re.compile(rb'\s*(?:[\[{]|(?:"(?:[^"\\]|\\.)*"|[-+.\w]+)\s*$)', re.MULTILINE)


def check_signature(stream: Stream, source: Source) -> None:
    head, format = stream.peek(_HEAD_BYTES), source.decisions["format"]
    for kind, signature, remedy in _KINDS:
        if not re.match(signature, head, re.DOTALL):
            continue
        if isinstance(remedy, str):
            raise source.refusal(f"this is {kind}, not {format}; {remedy}")
        if format not in remedy:
            raise source.refusal(f"this is {kind}, not {format}; set {named('format')} to {remedy[0]}")
        return
    head = head.removeprefix(b"\xef\xbb\xbf")
    if format != "lines" and _MARKUP.match(head):
        raise source.refusal("this is a web page or XML, not a table; export or download it again", 1)
    if actual := _other_text_format(head, format, source):
        kind = {"json": "JSON", "csv": "text, such as CSV"}[actual]
        raise source.refusal(f"this is {kind}, not {format}; set {named('format')} to {actual}")


def _other_text_format(head: bytes, format: str, source: Source) -> str | None:
    if not head or b"\0" in head or head.startswith((b"PK", b"PAR1")):
        return None
    if format in ("parquet", "xlsx", "xls"):
        return "json" if _JSON.match(head) else "csv"
    if source.options.format:
        return None
    if format in ("csv", "tsv") and _JSON.match(head):
        return "json"
    lines = [line for line in head.splitlines()[:5] if line.strip()]
    is_delimited = bool(re.search(rb"[,;|\t]", head)) and not any(map(_START_OF_JSON.match, lines))
    if format in ("json", "jsonl") and is_delimited:
        return "csv"
    return None
