"""What the rules answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bridge.imports.entries import Entry


@dataclass(frozen=True)
class Load:
    supersedes: Mapping[str, str]  # the stopped imports whose place it takes, each with the reason
    doubts: Mapping[str, str]  # the stopped imports whose resume will now need force, likewise
    warnings: Sequence[str]
    reloads: Sequence[str] = ()  # these two are as in `Entry`
    continues: str | None = None
    rows_to_skip: int = 0
    malformed_to_skip: int = 0  # lines among those rows, which are not rejected again


@dataclass(frozen=True)
class AlreadyLoaded:
    entry: Entry


@dataclass(frozen=True)
class Resume:
    entry: Entry
    is_forced: bool = False  # it lands over what came since, so it moves to the end of the history


@dataclass(frozen=True)
class Undo:
    entry: Entry


@dataclass(frozen=True)
class Refuse:
    reason: str


RunVerdict = Load | AlreadyLoaded | Resume | Refuse
