"""Backslash escapes, as the dumps of MySQL and PostgreSQL write them: their meaning, and their signs."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from bridge.sources.base import Source
from bridge.sources.options import named
from bridge.sources.text import count_lines

ADVICE = f"set {named('escape')} to backslash"
NULL = r"\N"
_CONTROLS = dict(zip("nrtbfv0Z", "\n\r\t\b\f\v\0\x1a", strict=True))


class Escapes:
    def __init__(self, delimiter: str, quote: str) -> None:
        self._meanings = _CONTROLS | {
            mark: mark for mark in ("\\", '"', "'", "\r", "\n", delimiter[0], *quote)
        }
        # No dump writes any other escape, so such a backslash is kept as text.
        self.followers = f"[{re.escape(''.join(self._meanings))}]"
        pattern = rf"\\({self.followers})"
        if quote:
            pattern += f"|({re.escape(quote)}){{2}}"
        self._escape = re.compile(pattern)

    def undo(self, cell: str, is_quoted: bool = False) -> str:
        def meaning(found: re.Match[str]) -> str:
            if found[1]:
                return self._meanings[found[1]]
            if is_quoted:
                return found[2]
            return found[0]

        if cell == NULL:
            return ""
        return self._escape.sub(meaning, cell)

    def undo_column(self, cells: pa.Array) -> pa.Array:
        escaped = pc.match_substring(cells, "\\")
        if not escaped.true_count:
            return cells
        distinct = cells.filter(escaped).dictionary_encode()
        plain = pa.array(map(self.undo, distinct.dictionary.to_pylist()), pa.string())
        return pc.replace_with_mask(cells, escaped, plain.take(distinct.indices))


class EscapeSigns:
    """Watches a file that is read without `escape` for what only a dump would hold."""

    def __init__(self, delimiter: str, quote: str) -> None:
        followers = Escapes(delimiter, quote).followers.encode()
        marks = {
            b"d": re.escape(delimiter.encode()),
            b"q": re.escape(quote.encode() or b'"'),
            b"f": followers,
        }
        self._signs = {
            "null": re.compile(rb"\\N(?<![^%(d)b%(q)b\r\n]\\N)(?=[%(d)b%(q)b\r\n])" % marks),
            "quote": re.compile(rb"\\%(q)b" % marks),
            "other": re.compile(rb"\\[\\nrt0'%(d)b\r\n]" % marks),
        }
        # Up to the first backslash that is no escape, as in a Windows path.
        self._all_escapes = re.compile(
            rb"(?>[^\\]*+(?:\\\\|(?<!\b[A-Z]:)\\%(f)b|\\N(?=[%(d)b%(q)b\r\n])|\\\.[\r\n]))*+[^\\]*+" % marks
        )
        # JSON in a CSV field has backslashes of its own.
        self._json = re.compile(rb'""(?<=[{\[]"")')
        self._first: dict[str, tuple[int, str]] = {}
        self._may_be_dump = True

    def look(self, data: bytes, start: int, end: int, line: int) -> None:
        """`data[start:end]` is whole records, from `line` on."""
        if data.find(b"\\", start, end) < 0:
            return
        self._may_be_dump = self._may_be_dump and bool(self._all_escapes.fullmatch(data, start, end))
        for kind, sign in self._signs.items():
            is_wanted = kind not in self._first and (self._may_be_dump or kind != "other")
            if is_wanted and (found := sign.search(data, start, end)):
                row = max(data.rfind(b"\n", start, found.start()), start)
                if kind != "other" or not self._json.search(data, row, found.start()):
                    shown = re.sub(r"[\r\n]", " at its end", found[0].decode())
                    self._first[kind] = line + count_lines(data[start : found.start()]), shown

    def report(self, source: Source, has_stray_quotes: bool) -> bool:
        """Names the first sign. True if escapes explain the stray quotes."""
        counts = {
            "null": NULL not in source.nulls,
            "quote": has_stray_quotes,
            "other": self._may_be_dump,
        }
        signs = {kind: place for kind, place in self._first.items() if counts[kind]}
        if not signs:
            return False
        line, sign = signs.get("quote") or min(signs.values())
        message = (
            f"line {line} has {sign}, as in a database's dump; {ADVICE} to read such escapes, "
            "or to none if backslashes are plain text"
        )
        if list(signs) == ["null"]:
            message += f"; {named('nulls')} can name {NULL} alone"
        # Alone, a \t or \n is as likely part of a path or a login, such as CORP\tina.
        source.warn(message, is_misread=self._may_be_dump and list(signs) != ["other"])
        return self._may_be_dump and "quote" in signs
