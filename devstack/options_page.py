"""Prints docs/reference/options.md, from the fields that declare the options."""

import dataclasses

from bridge.client.groups import OPTION_GROUPS
from bridge.core.options import flag_of

HEAD = """# Options

Each is a keyword of `schedule_tasks` and of [`ImportOperator`](../how-to/daily-import.md),
and a flag of `fanout run`.
The operator takes `retries` and `queue` in its `options`, since Airflow has arguments of those names.
A flag that takes `NAME=VALUE` may be repeated, and its keyword takes a dict. `make format` writes this page
from the source.
"""
NOTES = {
    "import": "See [Handlers](../how-to/handlers.md) and [Backends](../concepts/backends.md).",
    "reading": "See [Reading](reading.md).",
    "table": "See [Tables](tables.md) and [Correcting and undoing](../how-to/corrections.md).",
    "limits": "A resume may change these.",
    "settings": "Each is also a variable, such as `BRIDGE_DATABASE_URL`. "
    "An operator takes only `queue` and `airflow_dag_id`.",
}


def options_page() -> str:
    lines = [HEAD]
    for group, title in OPTION_GROUPS.items():
        lines += [
            f"## {title.capitalize()}\n\n{NOTES[title]}\n",
            "| keyword | flag | meaning |",
            "| --- | --- | --- |",
        ]
        for field in dataclasses.fields(group):
            flag = flag_of(field)
            pair = " NAME=VALUE" * (field.metadata["parse"] is dict)
            lines.append(
                f"| `{field.name}` | {f'`{flag}{pair}`' if flag else ''} | {field.metadata['help']} |"
            )
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(options_page(), end="")
