"""The workflows that the running file has made, and the one that a new task joins."""

import logging
from collections.abc import Mapping
from typing import Any

from pydolphinscheduler.core.workflow import Workflow

from bridge.dolphin.problem import Unconvertible

log = logging.getLogger("fanout migrate")
unsubmitted: list[Any] = []
# Those whose `with` block is running, the innermost last.
entered: list[Any] = []


def current(given: object = None) -> Any:
    if isinstance(given, Workflow):
        return given
    if not unsubmitted:
        raise Unconvertible("a task was made before any workflow")
    return (entered or unsubmitted)[-1]


def as_dict(value: object) -> dict[str, Any]:
    """Nothing, for None and for the stand-in of what was not converted."""
    if not isinstance(value, Mapping):
        return {}
    return dict(value)
