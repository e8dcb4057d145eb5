"""Why an attempt stops through no fault of its rows. The runner treats each in its own way."""

from bridge.core.errors import ServiceError, UsageError


class Blocked(Exception):
    """Nothing was committed: the import waits, and uses no retry. The message completes "waiting for"."""

    @property
    def awaited(self) -> str:
        return str(self)


class Disturbed(Exception):
    """Someone else took away what the import had written, so no retry can help."""


class Unavailable(ServiceError):
    """The attempt fails, and no other begins until the target has been looked at again."""

    def __init__(self, target: str, trouble: str) -> None:
        super().__init__(target, trouble)
        self.awaited = f"the target {target!r}, which {trouble}"

    def __str__(self) -> str:
        return "the target {!r} {}".format(*self.args)


class Fenced(Exception):
    """The attempt may not commit: it was ended in the ledger, or its chunk has a receipt."""

    def __str__(self) -> str:
        return "its lease ran out, or its import was stopped"


class CheckFailed(UsageError):
    """The table was not left as the mode requires. All is rolled back, and a retry would do no better."""
