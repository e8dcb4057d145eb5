"""A settings file as YAML: its keys with their lines, and their values by the declared types."""

import difflib
import json
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import yaml

from bridge.core.errors import UsageError
from bridge.core.redact import redact
from bridge.feeds.keys import Key

Entries = dict[str, tuple[int, yaml.Node]]  # each key's line and value

VARIABLE = re.compile(r"\$\{(\w+)\}")
_NULL, _BOOL = "tag:yaml.org,2002:null", "tag:yaml.org,2002:bool"
_MOST_BYTES = 2**22
_DEEPEST = 8


class UnsetVariable(UsageError):
    pass


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > _MOST_BYTES:
                raise UsageError(f"{path} is over {_MOST_BYTES:,} bytes, so it is no settings file")
            self._loader = yaml.SafeLoader(path.read_bytes())
            self.root = self._loader.get_single_node()
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except (yaml.YAMLError, RecursionError):
            raise UsageError(f"{path} is not YAML in UTF-8") from None

    def error(self, line: int, message: str) -> UsageError:
        return UsageError(f"{self.path}, line {line}: {redact(message)}")

    def entries(self, node: yaml.Node | None, what: str, known: Collection[str] | None = None) -> Entries:
        if node is None or node.tag == _NULL:
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self.error(_line_of(node), f"{what} must be a mapping, with a `key: value` on each line")
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(_line_of(key), "put quotes around a value that begins with {")
            if key.value in seen:
                raise self.error(_line_of(key), f"{key.value!r} is given twice in {what}")
            seen.add(key.value)
        merged = yaml.MappingNode(node.tag, list(node.value), node.start_mark)
        try:
            self._loader.flatten_mapping(merged)  # `<<: *anchor`
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        entries = {key.value: (_line_of(key), value) for key, value in merged.value}
        for name, (line, _) in entries.items():
            if known is not None and name not in known:
                raise self.error(line, f"there is no key {name!r} in {what}{suggestion(name, known)}")
        return entries

    def value(self, name: str, key: Key, node: yaml.Node) -> Any:
        """None where the file leaves it empty. Raises `UnsetVariable`."""
        if node.tag == _NULL:
            return None
        if key.parse is bool and node.tag == _BOOL:
            return self._loader.construct_object(node)
        plain = self._plain(name, node, is_typed="Any" in str(key.type))
        try:
            if key.has_short_form and isinstance(plain, str):
                return key.parse(plain)
            return msgspec.convert(plain, key.type, strict=False)
        except msgspec.ValidationError:
            raise self.error(_line_of(node), f"{name} must be {_wanted(key)}") from None
        except ValueError as error:
            raise self.error(_line_of(node), str(error)) from None

    def _plain(self, name: str, node: yaml.Node, *, is_typed: bool, depth: int = 0) -> Any:
        """Scalars stay text, since YAML would make `NO` false, `007` seven and `1.50` one and a half."""
        if depth > _DEEPEST:
            raise self.error(_line_of(node), f"{name} is nested more than {_DEEPEST} deep")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(name, item, is_typed=is_typed, depth=depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            entries = self.entries(node, name)
            if depth and node.flow_style and [item.value for _, item in entries.values()] == [""]:
                raise self.error(_line_of(node), "put quotes around a value that begins with {")
            return {
                inner: self._plain(name, item, is_typed=is_typed, depth=depth + 1)
                for inner, (_, item) in entries.items()
            }
        if is_typed and isinstance(node, yaml.ScalarNode) and node.style is None:
            typed = _as_json(node.value)
            if not isinstance(typed, str):
                return typed
        return self._with_variables(node)

    def _with_variables(self, node: yaml.Node) -> str:
        text: str = node.value

        def value_of(variable: re.Match[str]) -> str:
            if variable[1] not in os.environ:
                unset = self.error(_line_of(node), f"the variable {variable[1]} is not set")
                raise UnsetVariable(str(unset))
            value = os.environ[variable[1]]
            before, after = text[: variable.start()], text[variable.end() :]
            if re.search(r"://[^/@]*$", before) and re.match("[^/@]*@", after):
                return quote(value, safe="")  # a URL's user or password
            return value

        return VARIABLE.sub(value_of, text)

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> UsageError:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = "check its indentation, and put quotes around a value with {, * or %"
        return self.error(line, f"this is not YAML ({error.problem}); {advice}")


def suggestion(wrong: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(wrong, [name for name in known if name != wrong], n=1)
    if not close:
        return ""
    return f"; did you mean {close[0]!r}?"


def _as_json(text: str) -> Any:
    """A number, true, false or null, if it would be written back the same. Otherwise the text."""
    try:
        value = json.loads(text or "null")
        is_exact = json.dumps(value, allow_nan=False) == (text or "null")
    except ValueError:
        return text
    return value if is_exact else text


def _wanted(key: Key) -> str:
    words = {int: "a whole number", float: "a number", bool: "true or false", str: "one value"}
    if key.parse in words:
        return words[key.parse]
    if "Mapping" in str(key.type):
        return "a mapping, such as {name: value}"
    return "a list, such as [a, b]"


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
