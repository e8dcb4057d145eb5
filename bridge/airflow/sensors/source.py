"""A sensor for a file: local, behind HTTP or in a bucket."""

import dataclasses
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

    `conn_id` gives the credentials, and the folder of a `source` that is no URL. With `marker`, `source` is a
    folder that must have a file of that name, and `glob` may choose among its other files. On a disk or an
    SFTP server, the files must have been left alone for `settle_seconds`.
    """

    template_fields: Sequence[str] = ("source", "marker", "glob")

    def __init__(
        self,
        *,
        source: str,
        conn_id: str | None = None,
        marker: str | None = None,
        glob: str | None = None,
        settle_seconds: float = 5,
        **task_options: Any,
    ) -> None:
        super().__init__(**task_options)
        self.source = source
        self.conn_id = conn_id
        self.marker = marker
        self.glob = glob
        self.settle_seconds = settle_seconds

    def execute(self, context: Context) -> str:
        # As if woken, so that `soft_fail` applies to the first look too.
        return str(self.resume_execution("look", {"deadline": time.time() + self.timeout}, context))

    def look(self, context: Context, deadline: float | None = None, event: Any = None) -> str:
        from bridge.airflow.addresses import address_of
        from bridge.airflow.triggers.source import SourceTrigger
        from bridge.feeds.awaiting import Awaited, Sighting

        seen = Sighting()
        if deadline is None:
            deadline, seen = event["kept"]["deadline"], Sighting(**event["kept"]["seen"])
        with failing_the_task():
            awaited = Awaited(*address_of(self.source, self.conn_id), self.marker, self.glob)
            reason = awaited.why_not_ready(self.settle_seconds, seen)
        if reason is None:
            return str(self.source)
        if time.time() >= deadline:
            raise AirflowSensorTimeout(
                f"the file did not come within {self.timeout:g} s, so nothing was loaded; {reason}"
            )
        self.log.info("waiting for %s", reason)
        near = awaited.near_names()
        if near:
            self.log.info("its folder has these near names: %s", ", ".join(near))
        trigger = SourceTrigger(
            source=self.source,
            conn_id=self.conn_id,
            marker=self.marker,
            glob=self.glob,
            settle_seconds=self.settle_seconds,
            every=self.poke_interval,
            until=min(deadline, time.time() + _LONGEST_DEFERRAL_SECONDS),
            kept={"deadline": deadline, "seen": dataclasses.asdict(seen)},
        )
        raise TaskDeferred(trigger=trigger, method_name="look")
