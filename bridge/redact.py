"""Keeps passwords and tokens out of logs, messages and the ledger."""

import re

# Greedy up to the last "@", since people leave "@" and "/" unescaped in passwords.
_PASSWORD = re.compile(r"(://[^\s:/@]*):(?!\d+/)\S*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]+")


def redact(text: str) -> str:
    """Hide the password and the query, where signed URLs carry their secret, of each URL in `text`."""
    return _QUERY.sub(r"\1?***", _PASSWORD.sub(r"\1:***@", text))


def describe(error: BaseException) -> str:
    """Another library's error as one line that is safe to show."""
    lines = str(error).strip().splitlines()
    return redact(" ".join(lines[0].split())) if lines else type(error).__name__
