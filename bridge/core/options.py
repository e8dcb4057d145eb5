"""Options are declared once, as dataclass fields; keywords, flags and the reference come from them."""

import dataclasses
import difflib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from bridge.core.errors import UsageError

T = TypeVar("T")


def option(
    default: T,
    help: str,
    parse: Callable[[str], Any] | type[dict[str, str]] | None = str,
    *,
    flag: str = "",
    word: str = "",
) -> T:
    """A field that is also a flag, unless `parse` is None. `word` stands for its value in the help.

    `parse` reads the flag's text. `bool` makes `--name` and `--no-name`; `dict` repeats with NAME=VALUE.
    """
    return dataclasses.field(
        default=default, metadata={"help": help, "parse": parse, "flag": flag, "word": word}
    )


def flag_of(field: dataclasses.Field[Any]) -> str | None:
    return field.metadata["parse"] and (field.metadata["flag"] or f"--{field.name.replace('_', '-')}")


def take(group: type[Any], options: dict[str, Any]) -> dict[str, Any]:
    """Remove from `options` those that belong to the dataclass `group`. `None` means not given."""
    taken = {field.name: options.pop(field.name, None) for field in dataclasses.fields(group)}
    return {name: value for name, value in taken.items() if value is not None}


def refuse_unknown(options: Iterable[str], *groups: type[Any]) -> None:
    for name in options:
        known = [field.name for group in groups for field in dataclasses.fields(group)]
        close = difflib.get_close_matches(name, known, n=1)
        if close:
            raise UsageError(f"there is no option {name!r}; did you mean {close[0]!r}?")
        raise UsageError(f"there is no option {name!r}")


def require_count(name: str, value: object, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not minimum <= value < 2**63:
        raise UsageError(f"{name} must be a whole number of at least {minimum}, not {value!r}")


def require_seconds(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 10**6:
        raise UsageError(f"{name} must be a number of seconds above 0 and up to a million, not {value!r}")
