"""Keeps passwords and tokens out of logs, messages and the ledger.

One rule serves every scheme: a URL's secrets are all between its login's ":" and its last "@", since people
leave "@" and "/" unescaped in passwords, and all after its "?", where a signed URL has its signature.
"""

import re
import urllib.parse

from bridge.core.errors import BridgeError

_URL = re.compile(
    r"""://
    (?=(?:[^\s:/?\[]*:(?P<password>\S*|[^\d\s][^\n@]{0,100})@)?)
    (?=(?:[^\s?]*\?(?P<query>(?:[^\s'"]|['"](?=[\w%&]))+))?)
    """,
    re.VERBOSE,
)
# URL parsers take the start of a password with a "/" for a port, and quote it.
_PORT = re.compile(r"""(Port could not be cast to integer value as|Invalid port:) ['"].*['"]""")
_SECRET_OPTION = re.compile(
    r"(pass(?!file)|pwd|\bpw\b|secret|token|credential|signature|(api|access|account)[_-]?key)[\w.-]*\s*=",
    re.IGNORECASE,
)
ESCAPING_ADVICE = "in a password, write / as %2F, ? as %3F and # as %23"


def redact(text: str) -> str:
    """Hide the password and the query of each URL in `text`."""
    text = _PORT.sub(f"its port is not a number; {ESCAPING_ADVICE}", text)
    for start, end in reversed(_secret_spans(text)):
        text = f"{text[:start]}***{text[end:]}"
    return text


def secrets_in(text: str) -> list[str]:
    """What `redact` would hide."""
    return [text[start:end] for start, end in _secret_spans(text)]


def may_hide_password(url: str) -> bool:
    """True where a parser would take part of the password for the address: is `a:12/b@c` a login?"""
    return any(re.search("[/?#]", found["password"] or "") for found in _URL.finditer(url))


def has_secret_in_query(url: str) -> bool:
    """By the names of its options, also those within another's value, as in `odbc_connect`."""
    return bool(_SECRET_OPTION.search(urllib.parse.unquote(url.partition("?")[2])))


def describe(error: BaseException) -> str:
    """Another library's error as one line that is safe to show."""
    lines = str(error).strip().splitlines()
    return redact(" ".join(lines[0].split())) if lines else type(error).__name__


def summarize(error: BaseException) -> str:
    """The same with the error's class, unless it is one of ours."""
    if isinstance(error, BridgeError) or not str(error):
        return describe(error)
    return f"{type(error).__name__}: {describe(error)}"


def _secret_spans(text: str) -> list[tuple[int, int]]:
    spans = [found.span(part) for found in _URL.finditer(text) for part in ("password", "query")]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(span for span in spans if span != (-1, -1)):
        if merged and start <= merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged
