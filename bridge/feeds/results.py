"""What a poll says about a file."""

from dataclasses import dataclass
from typing import Any, Literal

from bridge.core.wording import counted

Outcome = Literal[
    "loaded", "already_loaded", "loading", "waiting", "ready", "broken", "skipped", "error", "busy"
]


@dataclass(frozen=True)
class PollResult:
    feed: str
    file: str | None  # None where it is about the whole feed
    outcome: Outcome
    reason: str | None = None
    import_id: str | None = None
    rows_done: int = 0
    rows_rejected: int = 0
    warnings: tuple[str, ...] = ()  # of its import
    is_new: bool = True  # False where an earlier poll has said the same

    @property
    def failed(self) -> bool:
        """Whether it should alert. A broken file does so once, and a service that is away each time."""
        return self.is_new and self.outcome in ("broken", "skipped", "error")

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "failed": self.failed}

    def __str__(self) -> str:
        file = self.file
        if file and not file.isprintable():  # the sender chose it
            file = repr(file)
        line = ": ".join(word for word in (self.feed, file, self._verdict(), self.reason) if word)
        return "\n  warning: ".join([line, *self.warnings])

    def _verdict(self) -> str:
        if self.outcome == "loaded":
            rejected = f", {self.rows_rejected:,} rejected" if self.rows_rejected else ""
            return f"loaded {counted(self.rows_done, 'row')}{rejected} (import {self.import_id})"
        verdict = self.outcome.replace("_", " ")
        if self.outcome == "broken" and not self.is_new:
            verdict = "still broken"
        if self.import_id is None:
            return verdict
        return f"{verdict} (import {self.import_id})"
