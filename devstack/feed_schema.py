"""Writes the JSON Schema of fanout.yaml, from the fields that declare the options."""

import json
from pathlib import Path

from bridge.feeds import keys

PATH = Path(keys.__file__).with_name("fanout.schema.json")


def schema_text() -> str:
    return json.dumps(keys.json_schema(), indent=2) + "\n"


if __name__ == "__main__":
    PATH.write_text(schema_text())
