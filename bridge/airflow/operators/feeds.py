"""The two tasks of a feed's DAG. Airflow parses them for every task, so the core is imported late."""

import dataclasses
import time
from typing import TYPE_CHECKING, Any, NoReturn

from airflow.sdk import Asset, AssetAlias, BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from bridge.airflow.failures import failing_the_task
from bridge.airflow.triggers.feeds import FeedTrigger, polling_in_airflow
from bridge.core.errors import BridgeError

if TYPE_CHECKING:
    from bridge.feeds.polling import Polling

# The task looks this often for itself, in case the triggerer cannot see the folder or tickets were lost.
_LONGEST_WAIT_FOR_FILES = 600
_LONGEST_WAIT_FOR_IMPORT = 60
_IMPORT_POLL_SECONDS = 2
_IDLE_RUN_SECONDS = 6 * 3600
_POKES_AFTER_AN_ERROR = 5


@dataclasses.dataclass
class _Run:
    """What the task keeps while it is deferred."""

    idle_until: float  # a run that has found nothing ends then
    failures: list[str] = dataclasses.field(default_factory=list)
    is_over: bool = False


class PollOperator(BaseOperator):
    """Polls a feed, deferred while it waits. It succeeds although a file is broken, since Airflow emits
    Asset events only for a task that does."""

    def __init__(
        self, *, feed: str, config: str, poke_interval: float, is_continuous: bool, **task_options: Any
    ) -> None:
        self._alias = AssetAlias(f"imports of the feed {feed}")
        super().__init__(outlets=[self._alias], **task_options)
        self.feed = feed
        self.config = config
        self.poke_interval = poke_interval
        self.is_continuous = is_continuous

    def execute(self, context: Context) -> dict[str, Any]:
        # Any other schedule, or a person, asks for what is there now.
        waits = self.is_continuous and context["dag_run"].run_type == "scheduled"
        return self._poll(context, _Run(time.time() + _IDLE_RUN_SECONDS if waits else 0))

    def look(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        run = _Run(**event["kept"])
        if run.is_over:
            return self._finish(context, run)
        return self._poll(context, run)

    def _poll(self, context: Context, run: _Run) -> dict[str, Any]:
        outcomes = self._outcomes_of_a_poll(context, run)
        if "loading" in outcomes:
            self._wait(run, self.feed, _IMPORT_POLL_SECONDS, _LONGEST_WAIT_FOR_IMPORT)
        if "error" in outcomes and run.idle_until:
            # The next run begins as this one ends, and would meet the same error at once.
            run.is_over = True
            self._wait(run, None, self.poke_interval, self.poke_interval * _POKES_AFTER_AN_ERROR)
        has_news = run.failures or outcomes & {"loaded", "already_loaded"}
        if not has_news and time.time() < run.idle_until:
            self._wait(run, self.feed, self.poke_interval, _LONGEST_WAIT_FOR_FILES)
        return self._finish(context, run)

    def _outcomes_of_a_poll(self, context: Context, run: _Run) -> set[str]:
        outcomes: set[str] = set()
        try:
            for result in self._polling(context).once([self.feed]):
                outcomes.add(result.outcome)
                self.log.info("%s", result)
                if result.failed:
                    run.failures.append(str(result))
        except BridgeError as error:
            outcomes.add("error")
            run.failures.append(str(error))
        return outcomes

    def _polling(self, context: Context) -> "Polling":
        task = {"dag_id": self.dag_id, "run_id": context["ti"].run_id, "task_id": self.task_id}
        return dataclasses.replace(polling_in_airflow(self.config), wait=False, task=task)

    def _wait(self, run: _Run, feed: str | None, every: float, longest: float) -> NoReturn:
        until = time.time() + longest
        trigger = FeedTrigger(
            config=self.config, feed=feed, every=every, until=until, kept=dataclasses.asdict(run)
        )
        self.defer(trigger=trigger, method_name="look")

    def _finish(self, context: Context, run: _Run) -> dict[str, Any]:
        """The ledger says which imports have no event yet, so a task that was killed loses none."""
        from bridge.airflow.following import event_extra
        from bridge.ledger import feeds, queries

        with failing_the_task():
            ledger = self._polling(context).ledger_of(self.feed)
            records = feeds.read_files(ledger, self.feed, to_announce=True).values()
            for record in records:
                for import_id in record.to_announce or ():
                    extra = event_extra(queries.report(ledger, import_id))
                    extra |= {"feed": self.feed, "file": record.name, "parts": record.parts}
                    context["outlet_events"][self._alias].add(Asset(self.dag_id), extra=extra)
        return {"imports": {record.name: record.to_announce for record in records}, "failures": run.failures}


class AlertOperator(BaseOperator):
    """Fails if the poll met a broken file or an error. By now Airflow has the poll's Asset events."""

    def __init__(self, *, feed: str, config: str, **task_options: Any) -> None:
        super().__init__(**task_options)
        self.feed = feed
        self.config = config

    def execute(self, context: Context) -> None:
        from bridge.ledger import feeds

        polled = context["ti"].xcom_pull(task_ids="poll")
        with failing_the_task():
            feeds.note_announced(
                polling_in_airflow(self.config).ledger_of(self.feed), self.feed, polled["imports"]
            )
        if polled["failures"]:
            raise AirflowFailException("\n".join(dict.fromkeys(polled["failures"])))
