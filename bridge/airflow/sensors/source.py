"""A sensor for a file: local, behind HTTP or in a bucket."""

import time
from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowSensorTimeout, TaskDeferred

from bridge.airflow.failures import failing_the_task
from bridge.airflow.masking import WithSecretSource

# The task looks this often for itself, in case the triggerer cannot see the worker's folders.
_LONGEST_DEFERRAL_SECONDS = 600


class SourceSensor(WithSecretSource, BaseSensorOperator):
    """Waits, deferred, until `source` is there, and returns it.

    `conn_id` gives the credentials, and the folder of a `source` that is no URL. A local file must
    have been left alone for `settle_seconds`.
    """

    template_fields: Sequence[str] = ("source",)

    def __init__(
        self, *, source: str, conn_id: str | None = None, settle_seconds: float = 5, **task_options: Any
    ) -> None:
        super().__init__(**task_options)
        self.source = source
        self.conn_id = conn_id
        self.settle_seconds = settle_seconds

    def execute(self, context: Context) -> str:
        # As if woken, so that `soft_fail` applies to the first look too.
        return str(self.resume_execution("look", {"deadline": time.time() + self.timeout}, context))

    def look(self, context: Context, deadline: float | None = None, event: Any = None) -> str:
        from bridge.airflow.addresses import address_of
        from bridge.airflow.triggers.source import SourceTrigger, near_names, why_not_ready

        if deadline is None:
            deadline = event["kept"]
        with failing_the_task():
            address = address_of(self.source, self.conn_id)
            reason = why_not_ready(address, self.settle_seconds)
        if reason is None:
            return str(self.source)
        if time.time() >= deadline:
            raise AirflowSensorTimeout(
                f"the file did not come within {self.timeout:g} s, so nothing was loaded; {reason}"
            )
        self.log.info("waiting for %s", reason)
        near = near_names(address)
        if near:
            self.log.info("its folder has these near names: %s", ", ".join(near))
        trigger = SourceTrigger(
            source=self.source,
            conn_id=self.conn_id,
            settle_seconds=self.settle_seconds,
            every=self.poke_interval,
            until=min(deadline, time.time() + _LONGEST_DEFERRAL_SECONDS),
            kept=deadline,
        )
        raise TaskDeferred(trigger=trigger, method_name="look")
