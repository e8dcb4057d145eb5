"""The keys of a settings file, and its JSON Schema. Both come from the declarations of the options."""

import dataclasses
import functools
import typing
from dataclasses import dataclass
from typing import Any

import msgspec

from bridge.client.groups import OPTION_GROUPS
from bridge.feeds.options import FeedOptions

FEED_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"


@dataclass(frozen=True)
class Key:
    group: type[Any]
    type: Any
    help: str
    parse: Any  # reads the text of its flag
    names_a_function: bool

    @property
    def has_short_form(self) -> bool:
        """Whether a list or a mapping may also be written as its flag is, as in `key: a,b`."""
        return self.parse not in (str, int, float, bool, dict, None)


@functools.cache
def declared_keys() -> dict[str, Key]:
    keys = {}
    for group in (FeedOptions, *OPTION_GROUPS):
        hints = typing.get_type_hints(group)
        for field in dataclasses.fields(group):
            names_a_function = field.metadata["word"] == "MODULE:NAME"
            hint = str | None if names_a_function else hints[field.name]
            keys[field.name] = Key(
                group, hint, field.metadata["help"], field.metadata["parse"], names_a_function
            )
    return keys


def json_schema() -> dict[str, Any]:
    properties = {}
    for name, key in declared_keys().items():
        forms = [msgspec.json.schema(key.type), {"$ref": "#/$defs/variable"}]
        if key.has_short_form:
            forms.append({"type": "string"})
        properties[name] = {"description": key.help, "anyOf": forms}
    feed = {"$ref": "#/$defs/feed"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "fanout.yaml",
        "type": "object",
        "properties": {
            "defaults": {"description": "keys for every feed", **feed},
            "feeds": {
                "type": "object",
                "propertyNames": {"pattern": f"^{FEED_NAME}$"},
                "additionalProperties": feed,
            },
        },
        "additionalProperties": False,
        "$defs": {
            "feed": {"type": "object", "properties": properties, "additionalProperties": False},
            "variable": {"type": "string", "pattern": r"\$\{\w+\}"},
        },
    }
