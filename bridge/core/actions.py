"""What a row of a source asks of the table's row with its key."""

import enum


class Action(enum.IntEnum):
    """The numbers are stored with pending rows."""

    WRITE = 0
    DELETE = 1
    KEEP = 2  # the row was rejected, so its key is to be left as it is
