"""Counts that a source must meet before any of it lands."""

import math
from fractions import Fraction

from bridge.core.errors import SourceError
from bridge.core.import_options import ImportOptions
from bridge.core.previous import Previous
from bridge.core.wording import counted
from bridge.sources.options import named


def check_expected(options: ImportOptions, source: str, rows: int) -> None:
    if options.expect_rows is not None and rows != int(options.expect_rows):
        raise _failure(source, rows, f"{named('expect_rows')} is {int(options.expect_rows):,}")


def check_minimum(options: ImportOptions, source: str, rows: int, previous: Previous | None) -> list[str]:
    """Returns the warnings."""
    given = str(options.min_rows or 0)
    least, basis = 0, ""
    if not given.endswith("%"):
        least = int(given)
    elif previous is None:
        return [f"min_rows of {given} was not checked, as there is no earlier import to compare with"]
    else:
        least = math.ceil(Fraction(given[:-1]) * previous.rows / 100)
        basis = f", which is {given} of the {previous.rows:,} of import {previous.id}"
    if rows < least:
        raise _failure(source, rows, f"{named('min_rows')} asks for {least:,}{basis}")
    return []


def _failure(source: str, rows: int, wanted: str) -> SourceError:
    return SourceError(f"{source} has {counted(rows, 'row')}, and {wanted}; nothing was loaded")
