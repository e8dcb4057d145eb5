"""Tells a service that was away from a fault in the rows or the code."""

import errno
import socket
from http import HTTPStatus

import sqlalchemy as sa

from bridge.core.interruptions import Unavailable

_AWAY = (Unavailable, ConnectionError, TimeoutError, socket.gaierror, sa.exc.TimeoutError)
# The roots of libraries that may not be installed, and whose errors may hide the socket's.
_AWAY_IN_LIBRARIES = {
    ("aiohttp", "ClientConnectionError"),
    ("botocore", "ConnectionError"),
    ("botocore", "HTTPClientError"),
    ("httpx", "NetworkError"),
    ("httpx", "RemoteProtocolError"),
    ("httpx", "TimeoutException"),
    ("redis", "ConnectionError"),
    ("redis", "TimeoutError"),
    ("requests", "ConnectionError"),
    ("requests", "Timeout"),
}
_UNREACHABLE = (errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH)
_HTTP_STATUSES = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
_POSTGRESQL_STATES = ("08", "57P", "53300")  # the connection, a shutdown, too many clients
_MYSQL_CODES = ((1040,), (1053,), (1927,), (2002,), (2003,), (2006,), (2013,))


def is_outage(error: BaseException | None) -> bool:
    """By its type, or by that of an error which led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        if _says_away(error):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def _says_away(error: BaseException) -> bool:
    if isinstance(error, _AWAY) or (isinstance(error, OSError) and error.errno in _UNREACHABLE):
        return True
    classes = {(each.__module__.partition(".")[0], each.__name__) for each in type(error).__mro__}
    if ("psycopg", "OperationalError") in classes:
        state = getattr(error, "sqlstate", None)  # there is none where no server answered
        return state is None or state.startswith(_POSTGRESQL_STATES)
    if ("pymysql", "OperationalError") in classes:
        return error.args[:1] in _MYSQL_CODES
    if classes & _AWAY_IN_LIBRARIES:
        return True
    status = getattr(getattr(error, "response", None), "status_code", None) or getattr(error, "status", None)
    return status in _HTTP_STATUSES
