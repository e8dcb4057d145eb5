"""What a write mode does to the rows that were there before it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effect:
    """An append and a handler do neither."""

    overwrites: bool = False  # it may change or delete rows of earlier imports
    clears: bool = False  # afterwards its slice holds no row of an earlier import
