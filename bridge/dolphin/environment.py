"""Environment variables that a task reads on its worker, so that their values never reach the server.

While the file runs, a marker stands in the text where the value would. Each script puts a read in its place.
"""

import json
import re
import shlex
from collections.abc import Callable
from typing import Any

from bridge.dolphin.problem import Unconvertible

_MARKER = re.compile(r"<environment:([0-9a-f]*)>")
# The key that stands for all variables, as in `{**os.environ}`.
EVERY_VARIABLE = "<environment:>"
ONLY_IN_SCRIPTS = "only a shell, Docker or Python task can read an environment variable on its worker"


def _marker(*name_and_default: Any) -> str:
    """In hexadecimal, which no quoting changes."""
    return f"<environment:{json.dumps(name_and_default, default=str).encode().hex()}>"


class _Markers(dict[str, Any]):
    def __getitem__(self, key: str) -> str:
        return _marker(key)

    def get(self, key: str, default: Any = None) -> str:
        return _marker(key, default)


worker_environ = _Markers({EVERY_VARIABLE: ""})


def has_marker(text: str) -> bool:
    return bool(_MARKER.search(text))


def _pieces(text: str, quote: Callable[[str], str], read: Callable[..., str]) -> list[str]:
    if EVERY_VARIABLE in text:
        raise Unconvertible("the whole environment converts only as the env of a command")
    pieces = _MARKER.split(text)
    code = []
    for number, piece in enumerate(pieces):
        if number % 2:
            code.append(read(*json.loads(bytes.fromhex(piece))))
        elif piece or len(pieces) == 1:
            code.append(quote(piece))
    return code


def shell_word(text: str) -> str:
    def read(name: str, default: Any = None) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise Unconvertible(f"a shell cannot read the environment variable {name!r}")
        if default is None:
            return f'"${{{name}?is not set on this worker}}"'
        return f'"$(printenv {name} || printf %s {shlex.quote(str(default))})"'

    return "".join(_pieces(text, shlex.quote, read))


def python_text(text: str) -> str:
    def read(name: str, *default: Any) -> str:
        if default:
            return f"__import__('os').getenv({name!r}, {default[0]!r})"
        return f"__import__('os').environ[{name!r}]"

    pieces = _pieces(text, repr, read)
    if len(pieces) == 1:
        return pieces[0]
    return f"''.join(map(str, [{', '.join(pieces)}]))"
