"""An import as its destination's history knows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bridge.core.effects import Effect
from bridge.core.identity import Identity

# In `removed_by`, where no import replaced the rows.
EMPTIED = "emptied"
UNDONE = "undone"
LOST = "lost"
GONE = {
    EMPTIED: "its table was dropped or emptied",
    UNDONE: "it was undone",
    LOST: "its target was restored from a backup that lacks it",
}


@dataclass(frozen=True)
class Entry:
    position: int
    id: str
    identity: Identity
    effect: Effect
    is_table: bool  # and not a handler
    slice: Mapping[str, str]
    landed: bool  # it has changed the destination
    removed_by: str | None  # the import that replaced its rows, or one of `GONE`
    superseded: bool  # another import of its source took its place
    lineage: bool
    doubt: str | None  # why only the user can tell that a resume is safe
    state: str
    active: bool  # some process is at work on it
    ended: bool
    complete: bool  # it has nothing left to write, though a callback may be left
    pruned: bool
    needs_source: bool  # it has chunks to write that are no longer staged
    rows: int
    rows_done: int
    rows_rejected: int
    rows_skipped: int
    chunks_done: int
    has_sketch: bool = True  # an earlier release kept none
    continues: str | None = None  # the import that had its first rows, which it skipped
    reloads: Sequence[str] = ()  # the imports that had replaced rows which it loaded again

    @property
    def succeeded(self) -> bool:
        return self.state == "succeeded"

    @property
    def is_in_destination(self) -> bool:
        return self.landed and not self.removed_by

    @property
    def is_writing(self) -> bool:
        return not (self.ended or self.complete)

    @property
    def is_stopped(self) -> bool:
        """It failed, stalled or was cancelled, and nothing has taken its place."""
        return not (self.active or self.is_final)

    @property
    def is_given_up(self) -> bool:
        return self.pruned and not self.succeeded

    @property
    def is_final(self) -> bool:
        """It will never run again, so `prune` may take its details."""
        return self.succeeded or self.superseded or self.removed_by is not None

    @property
    def why_removed(self) -> str:
        return GONE.get(self.removed_by or "", f"import {self.removed_by} replaced its rows")
