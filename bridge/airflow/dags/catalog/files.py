"""Entries from a JSON or YAML file."""

import json
import os
import re
from dataclasses import KW_ONLY, dataclass
from pathlib import PurePath
from typing import Any, ClassVar

import yaml

from bridge.airflow.dags.catalog.entries import MAX_BYTES, Entry, checked_entries, require_small
from bridge.airflow.dags.catalog.source import Listing, Source
from bridge.core.errors import SourceError
from bridge.core.redact import describe, redact
from bridge.sources.locations import open_filesystem


@dataclass(repr=False)
class File(Source):
    """A list of objects at a path or an fsspec URL: the whole file, or what it has under `key`."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    key: str | None = None

    def fetch(self) -> Listing:
        return Listing(self.read())

    def read(self) -> list[Entry]:
        """The entries, for a file that is deployed with its DAG and so needs no snapshot."""
        url = os.fspath(self.path)
        place = redact(url)
        is_json = PurePath(url.partition("?")[0]).suffix.lower() == ".json"
        content = self._patiently(place, lambda: _download(url, place))
        try:
            text = content.decode("utf-8-sig")
            listed = json.loads(text, object_pairs_hook=_fields) if is_json else yaml.load(text, _Loader)
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise SourceError(f"{place}{line}: {error.problem}") from None
        except UnicodeDecodeError as error:
            line_number = error.object.count(b"\n", 0, error.start) + 1
            raise SourceError(f"{place}, line {line_number}: save the file as UTF-8") from None
        except (ValueError, yaml.YAMLError, RecursionError) as error:
            raise SourceError(f"{place}: {describe(error)}") from None
        if isinstance(listed, dict):
            if self.key not in listed:
                names = ", ".join(map(str, listed))
                raise SourceError(f"{place}: set key= to the field that holds the list; it has {names}")
            listed = listed[self.key]
        return checked_entries([] if listed is None else listed, place)


def _download(url: str, place: str) -> bytes:
    files, path = open_filesystem(url, {})
    files.invalidate_cache()
    try:
        with files.open(path, "rb") as file:
            content: bytes = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError) as error:
        if url.startswith(("http://", "https://")):  # fsspec calls every failed request a missing file
            raise OSError(describe(error.__cause__ or error)) from None
        raise SourceError(f"{place}: no such file") from None
    require_small(len(content), place)
    return content


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"an object has {name!r} twice")
        fields[name] = value
    return fields


class _Loader(yaml.SafeLoader):
    """Only what JSON would call a number or a boolean is one, so `no`, `007` and `1.10` stay as typed."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        # A forgotten dash would otherwise melt two entries into one.
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "0|-?[1-9][0-9]*",
    "float": r"-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9])",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)
