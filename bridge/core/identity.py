"""What tells one import from another. Digests are stored, so what goes into one must never change."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Identity:
    """Rows from Python without a key have none of these, and are always new."""

    fingerprint: str | None = None  # the content, how it is read, and what it is for
    content: str | None = None  # the same, however it is read
    name: str | None = None  # the same, with the source's name in place of its content
    plain: str | None = None  # the fingerprint without options, as ledger 0001 kept no `content`

    @property
    def digests(self) -> set[str]:
        """Those under which an import of the same bytes may be stored."""
        return {each for each in (self.fingerprint, self.content, self.plain) if each}
