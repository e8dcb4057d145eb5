"""The one way to say that something has no counterpart."""

import re

from bridge.errors import BridgeError

# Begins the text of a value that only Airflow could give.
LOST_VALUE = "<not converted: "
# The same, also after a change of case, spaces that were replaced, or quoting for a URL.
_LOST = re.compile(r"(?:<|%3C)not(?:.|%20)?converted(?::|%3A) ?([^>]{0,100})", re.IGNORECASE)
# What the tasks that are sent say of themselves, which is how a check counts them.
PLACEHOLDER = "was not converted from Airflow"
END_OF_PROGRAM = "END_OF_PROGRAM"
LOST_RULE = "TODO: its trigger rule is lost"


class Unconvertible(BridgeError):
    """A finding while converting, and a task that fails while submitting."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class NeedsScheduler(Unconvertible):
    """Not even Airflow's command for one task can do it."""


def raise_if_lost(text: str) -> None:
    if found := _LOST.search(text):
        raise Unconvertible(f"it needs {found[1]}")
