"""A sensor for an import, whoever began it."""

import time
from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseSensorOperator, Context


class ImportSensor(BaseSensorOperator):
    """Waits, deferred, for an import. Returns its report, or fails as it did."""

    template_fields: Sequence[str] = ("import_id",)

    def __init__(self, *, import_id: str, poke_interval: float = 1, **task_options: Any) -> None:
        super().__init__(poke_interval=poke_interval, **task_options)
        self.import_id = import_id

    def execute(self, context: Context) -> dict[str, Any]:
        wait = {
            "import_id": self.import_id,
            "deadline": time.time() + self.timeout,
            "every": self.poke_interval,
        }
        # As if woken, so that `soft_fail` applies to the first look too.
        return dict(self.resume_execution("look", {"wait": wait}, context))

    def look(self, context: Context, wait: dict[str, Any] | None = None, event: Any = None) -> dict[str, Any]:
        from bridge.airflow.following import Wait, follow

        return follow(self, context, Wait(**(wait or event["kept"])))
