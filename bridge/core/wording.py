"""Phrases that messages share."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rows_were(count: int) -> str:
    if count == 1:
        return "1 row was"
    return f"{count:,} rows were"
