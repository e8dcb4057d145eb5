"""Patterns of file names, such as `orders-{day:%Y%m%d}.csv`, and the settings that their parts fill."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from bridge.core.errors import UsageError

_PART = r"\{(?P<name>[A-Za-z_]\w*)(?::(?P<format>[^{}]+))?\}"
_PLACEHOLDER = re.compile(rf"\{{(?P<literal>\{{[^{{}}]*\}})\}}|{_PART}")
_TOKEN = re.compile(rf"{_PART}|\*\*/|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}
_DIRECTIVES = {
    "%Y": r"\d{4}",
    "%j": r"\d{3}",
    "%b": "[A-Za-z]{3}",
    "%B": "[A-Za-z]+",
    **dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), r"\d\d"),
}


class Pattern:
    def __init__(self, key: str, text: str) -> None:
        """`key` is what a message calls it."""
        if not text or text.startswith("/") or "://" in text or ".." in text.split("/"):
            raise UsageError(f"{key} must be a path within the source's folder, not {text!r}")
        self.text = text
        self.formats: dict[str, str | None] = {}  # of each part, in their order
        self._key = key
        self._regex = re.compile("".join(map(self._regex_of, _TOKEN.finditer(text))), re.DOTALL)

    @property
    def depth(self) -> int | None:
        """How many levels of folders it reaches, or None for any number."""
        if "**/" in self.text:
            return None
        return self.text.count("/") + 1

    def match(self, path: str) -> dict[str, str] | None:
        """Each part as the path spells it."""
        found = self._regex.fullmatch(path)
        if found is None:
            return None
        return found.groupdict()

    def read_dates(self, parts: Mapping[str, str]) -> dict[str, str]:
        """The same parts, with dates in ISO form. Raises `ValueError` for a date that does not exist."""
        values = dict(parts)
        for name, text in parts.items():
            format = self.formats[name]
            if format is None:
                continue
            try:
                moment = datetime.strptime(text, format)
            except ValueError:
                raise ValueError(f"{text!r} in its name is no date of the form {format}") from None
            values[name] = str(moment if "%H" in format else moment.date())
        return values

    def _regex_of(self, token: re.Match[str]) -> str:
        name, format = token["name"], token["format"]
        if name is None:
            if token[0] in "{}":
                raise UsageError(f"{self._key} has a stray {token[0]}; write a part as {{day}}")
            return _WILDCARDS.get(token[0]) or re.escape(token[0])
        if name in self.formats:
            if format not in (None, self.formats[name]):
                raise UsageError(f"{self._key} has {{{name}}} in two forms; give one of them another name")
            return f"(?P={name})"
        self.formats[name] = format
        if format is None:
            return f"(?P<{name}>[^/]+?)"
        return f"(?P<{name}>{self._date_regex(format)})"

    def _date_regex(self, format: str) -> str:
        pieces = re.findall("%.?|.", format)
        directives = [piece for piece in pieces if piece.startswith("%")]
        if not directives or len(set(directives) & _DIRECTIVES.keys()) != len(directives):
            known = " ".join(_DIRECTIVES)
            raise UsageError(f"{self._key} has the date format {format!r}; use each of {known} at most once")
        return "".join(_DIRECTIVES.get(piece) or re.escape(piece) for piece in pieces)


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def placeholders_in(value: Any) -> dict[str, str | None]:
    """The parts that a setting asks for, each with its date format if it has one."""
    found: dict[str, str | None] = {}

    def note(text: str) -> str:
        for placeholder in _PLACEHOLDER.finditer(text):
            if placeholder["name"]:
                found[placeholder["name"]] = placeholder["format"] or found.get(placeholder["name"])
        return text

    _map_texts(value, note)
    return found


def fill(value: Any, parts: Mapping[str, str], dates: Mapping[str, str] | None = None) -> Any:
    """Put the parts into each text of `value`. `{day:%Y}` is taken from `dates`, or else from `parts`."""

    def replacement(placeholder: re.Match[str]) -> str:
        if placeholder["literal"]:
            return placeholder["literal"]
        name, format = placeholder["name"], placeholder["format"]
        if format is None:
            return parts[name]
        return datetime.fromisoformat((dates or parts)[name]).strftime(format)

    return _map_texts(value, lambda text: _PLACEHOLDER.sub(replacement, text))


def natural_order(text: str) -> list[Any]:
    """A key that sorts part-9 before part-10."""
    pieces: list[Any] = re.split(r"([0-9]+)", text)
    pieces[1::2] = map(int, pieces[1::2])
    return pieces


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {name: _map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    return value
